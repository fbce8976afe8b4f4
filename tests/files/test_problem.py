"""Problem files."""

from pathlib import Path

import pytest
from problems import reference_times

import purex
from purex import registry
from purex.files.problem import build_problem, name_arms, read_problem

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


ROWS = {"structure": "pareto-set", "means": [[0.2, 300, 1], [0.3, 20, 2]]}
REVENUE = {"name": "bounded", "high": 500}


def test_rows_of_means_give_the_items_and_their_objectives():
    problem = build_problem(ROWS)
    assert (problem.structure.n_items, problem.structure.n_objectives) == (2, 3)
    assert problem.truth.tolist() == [0.2, 300, 1, 0.3, 20, 2]
    assert (problem.items, problem.arms[4]) == (("item 0", "item 1"), "item 1: objective 1")
    assert problem.costs is None
    named = build_problem(ROWS | {"arms": ["a: 1", "b"], "objectives": ["x", "y", "z"]})
    assert (named.items, named.arms[1]) == (("a: 1", "b"), "a: 1: y")
    assert name_arms(named.structure, named.names) == (named.arms, named.items)


@pytest.mark.parametrize(
    "keys",
    [
        {"arms": ["a", "b", "c"]},
        {"n_items": 3},
        {"means": [1, 0, 2, 0, 3, 0]},
        {"means": [[1, 0]] * 3, "arms": ["a", "b", "c"], "objectives": ["speed", "faults"]},
    ],
)
def test_any_key_may_give_the_number_of_items(keys):
    assert build_problem({"structure": "safe-best-arm", "cap": 0.5, **keys}).structure.n_items == 3


@pytest.mark.parametrize(
    ("keys", "scales"),
    [
        ({"variances": [1, 2, 4]}, [1, 0.5, 0.25] * 2),
        ({"variances": [[1, 2, 4], [5, 8, 10]]}, [1, 0.5, 0.25, 0.2, 0.125, 0.1]),
        ({"family": ["bernoulli", REVENUE, "gaussian"], "variances": 4}, [1, 1, 0.25] * 2),
        ({"family": ["bernoulli", "bounded", "poisson"] * 2, "high": 500}, [1] * 6),
        (
            {"family": ["bernoulli", REVENUE, {"name": "gaussian", "variances": [2, 4]}]},
            [1, 1, 0.5, 1, 1, 0.25],
        ),
        (
            {"family": ["bernoulli", "gaussian", "gaussian"], "variances": [[1, 2, 4], [1, 5, 8]]},
            [1, 0.5, 0.25, 1, 0.2, 0.125],
        ),
    ],
)
def test_families_and_variances_go_by_objective_or_by_arm(keys, scales):
    family = build_problem(ROWS | keys).structure.family
    assert family.scales(6).tolist() == scales
    assert (family.of_arm(3) == purex.Bernoulli()) == ("family" in keys)


def test_costs_are_one_for_each_action():
    assert build_problem(ROWS | {"costs": [1, 2.5]}).costs.tolist() == [1, 2.5]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"costs": [1] * 6}, "6 costs for 2 actions"),
        ({"costs": [1, 0]}, "costs must be positive"),
        ({"family": ["bernoulli", "poisson"]}, "each of the 3 objectives, or for each of the 6"),
        ({"family": []}, "empty list"),
        ({"family": ["bernoulli", 3, "poisson"]}, "family must be a name"),
        ({"family": ["bernoulli"] * 3}, "mean 300 of arm 1"),
        ({"family": ["bernoulli", REVENUE, "poisson"], "high": 9}, "'high' goes only with"),
        ({"variances": [[1, 2], [3, 4], [5, 6]]}, "3 rows of 2, for 2 items with 3"),
        ({"means": [[1, 2], [3]]}, "means must be"),
        ({"n_items": 3}, "number of items: 2 by means, 3 by n_items"),
        ({"objectives": ["x", "y"]}, "number of objectives: 3 by means, 2 by objectives"),
        ({"objectives": ["x", "y", "z: w"]}, "cannot hold ': '"),
        ({"arms": ["a", "b", "c"]}, "names the 2 items; it has 3"),
        ({"items": ["a", "b"]}, "names of the items as arms"),
        ({"structure": "safe-best-arm", "cap": 1}, "3 by means, 2 by the structure"),
        ({"structure": "best-arm"}, "means must be a list of numbers"),
        ({"structure": "best-arm", "means": [1, 2], "objectives": ["x"]}, "no objectives to name"),
    ],
)
def test_bad_rows_families_and_costs_are_named(keys, message):
    with pytest.raises(purex.InputError, match=message):
        build_problem(ROWS | keys)
