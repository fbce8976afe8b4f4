"""Problem files."""

from pathlib import Path

import pytest
from problems import reference_times

import purex
from purex import registry
from purex.files.problem import build_problem, read_problem

EXAMPLES = Path(__file__).parent.parent.parent / "examples"
CLEAN = 'structure = "top-m"\nm = 2\nfamily = "bernoulli"\narms = ["é", "b", "c"]\n'
CLEAN += "means = [0.1, 0.5, 0.3]\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "p.toml").write_bytes(text.encode(encoding))
        return read_problem(tmp_path / "p.toml")

    return read


def test_each_built_in_structure_has_an_example():
    entries = registry.installed().entries()
    for name in (e.name for e in entries if (e.kind, e.package) == ("structure", "purex-bandits")):
        assert read_problem(EXAMPLES / f"{name}.toml").description["structure"] == name


@pytest.mark.parametrize("entry", reference_times())
def test_reference_problems_have_their_answers(entry):
    if entry["problem"]["structure"] not in {e.name for e in registry.installed().entries()}:
        pytest.skip("its plugin is not installed")
    problem = build_problem(entry["problem"])
    answer = problem.structure.answer(problem.truth)
    assert (list(answer) if isinstance(answer, tuple) else answer) == entry["answer"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace("top-m", "Top_M").replace("bernoulli", "Bernoulli "), "utf-8"),
    ],
)
def test_files_as_people_save_them(read, text, encoding):
    problem = read(text, encoding)
    assert (problem.arms, problem.truth.tolist()) == (("é", "b", "c"), [0.1, 0.5, 0.3])
    assert (problem.structure.m, problem.structure.family) == (2, purex.Bernoulli())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("means", "mean", "Did you mean 'means'"),
        ("structure", "Structure", "Did you mean 'structure'"),
        ("family", "famly", "Did you mean 'family'"),
        ("m = 2", "m = 2\nepsilom = 1", "Did you mean 'epsilon'"),
        ('"bernoulli"', '"gaussian"\nvariance = 2', "Did you mean 'variances'"),
        ('"bernoulli"', '"bernoulli"\nlow = 2', 'only with family = "bounded"'),
        ("top-m", "top-n", "Did you mean 'top-m'"),
        ("top-m", "os:system", "Unknown structure"),
        ("m = 2", "m = 2\ndelta = 0.1", "--delta"),
        ("m = 2\n", "", "missing a required argument: 'm'"),
        ("m = 2", 'm = "two"', "whole number"),
        ("m = 2", "m = 2\nm = 1", "line 3.*twice"),
        ('"bernoulli"', "bernoulli", "line 3.*quotation marks"),
        ('"bernoulli"', "“bernoulli”", "straight"),
        ("m = 2", "m = 2\nminimize = True", "lower case"),
        ("0.1, 0.5, 0.3", "0,1, 0,5, 0,3", "line 5: 0,1 could be one number or two"),
        ("0.1,", "10%,", "fraction"),
        ("0.1,", "1.1,", "outside the range"),
        ("0.1,", "nan,", "finite"),
        ("0.1,", "", "2 by means, 3 by arms"),
        ('"c"', '"b"', "twice"),
        ("means", "theta", "means, not theta"),
    ],
)
def test_mistakes_are_explained(read, old, new, message):
    with pytest.raises(purex.InputError, match=message) as caught:
        read(CLEAN.replace(old, new))
    assert "p.toml" in str(caught.value)


@pytest.mark.parametrize(
    ("keys", "n_arms"),
    [
        ({"structure": "best-arm", "variances": [1, 2, 3]}, 3),
        ({"structure": "best-arm", "n_arms": 4, "family": {"name": "bounded", "high": 9}}, 4),
        ({"structure": "dueling-top-m", "m": 1, "arms": ["a", "b", "c", "d"]}, 6),
        ({"structure": "dueling-top-m", "m": 1, "means": [0.6] * 10}, 10),
        ({"structure": "lipschitz-best-arm", "positions": [0, 1], "lipschitz_constant": 1}, 2),
    ],
)
def test_the_number_of_arms_is_inferred(keys, n_arms):
    assert len(build_problem(keys).arms) == n_arms


def test_too_many_arms_are_refused():
    with pytest.raises(purex.InputError, match="100,000"):
        build_problem({"structure": "best-arm", "n_arms": 10**12})
