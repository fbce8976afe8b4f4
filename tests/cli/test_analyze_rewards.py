"""`analyze` on bounded rewards with a small spread, and on pulls with several outcomes."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from purex import Experiment, registry
from purex.cli.main import main
from purex.files.tables.numbers import last_place

PARETO = 'structure = "pareto-set"\nfamily = "bounded"\n'
MEANS = {"small": (0.3, 0.9), "large": (0.8, 0.4), "poor": (0.1, 0.2)}


@pytest.fixture
def purex(tmp_path, monkeypatch, capsys):
    """Runs a command on data.csv and problem.toml. It gives the JSON, or else the error."""
    monkeypatch.chdir(tmp_path)

    def run(data, problem=None, flags="", command="analyze data.csv"):
        Path("data.csv").write_text(data, encoding="utf-8")
        if problem is not None:
            Path("problem.toml").write_text(problem, encoding="utf-8")
            flags += " --problem problem.toml" * command.startswith("analyze")
        status, printed = main(shlex.split(f"{command} {flags} --json")), capsys.readouterr()
        return " ".join(printed.err.split()) if status else json.loads(printed.out)

    return run


def table(header, rows):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def summaries(sd, n=400):
    return table("arm,n,mean,sd", [("a", n, 0.7, sd), ("b", n, 0.75, sd)])


def by_arm(found, key):
    return dict(zip(found["arms"], found[key], strict=True))


def test_a_log_pays_for_its_spread_unless_a_rule_is_named(purex):
    rng = np.random.default_rng(0)
    draws = zip(rng.beta(14, 6, 500), rng.beta(15, 5, 500), strict=True)
    log = table("arm,reward", [row for a, b in draws for row in (("a", a), ("b", b))])
    found = purex(log, flags="--family bounded")
    plain = purex(log, flags="--family bounded --stopping mixture")
    assert (found["decided"], found["stopping"], found["guarantee"]) == (True, "mixture", "proven")
    assert not plain["decided"]
    widths = [np.ptp(by_arm(each, "intervals")["a"]) for each in (found, plain)]
    assert widths[0] < 0.5 * widths[1]


def test_a_rounded_sd_is_taken_at_the_most_that_it_can_have_been(purex):
    rounded, most, exact = (
        purex(summaries(sd), flags="--family bounded") for sd in ("0.1", "0.1500000", "0.1000000")
    )
    assert rounded["statistic"] == pytest.approx(most["statistic"], rel=1e-4)
    assert rounded["statistic"] < 0.8 * exact["statistic"]


@pytest.mark.parametrize(
    ("cell", "value", "unit"),
    [
        ("0.120", 0.12, 0.001),
        ("12", 12, 1),
        ("1.234,5", 1234.5, 0.1),
        ("2.5E-03", 0.0025, 0.0001),
        ("5%", 0.05, 0.01),
        ("€ 3,50", 3.5, 0.01),
        ("0.00", 0, 0.01),
        ("0", 0, 1),
        ("0.0E+03", 0, 100),
    ],
)
def test_the_last_place_of_a_cell(cell, value, unit):
    assert last_place(cell, value) == pytest.approx(unit)


def test_an_impossible_sd_counts_as_the_largest_and_gets_a_note(purex):
    impossible, largest = (purex(summaries(sd), flags="--family bounded") for sd in (3.0, 0.46))
    assert impossible["statistic"] == pytest.approx(largest["statistic"])
    assert "cannot have both" in impossible["notes"][0]
    assert not largest["notes"]


def test_the_forecast_is_where_the_same_summaries_would_decide(purex):
    def at(n):
        return purex(summaries("0.10000", n), flags="--family bounded")

    needed = 50 + at(50)["more_samples"] / 2
    assert at(round(1.1 * needed))["decided"]
    assert not at(round(0.85 * needed))["decided"]


def pulls():
    rng = np.random.default_rng(1)
    return [
        (name, *(np.array(means) + rng.uniform(-0.1, 0.1, 2)).round(3).tolist())
        for _ in range(150)
        for name, means in MEANS.items()
    ]


def test_every_layout_of_the_same_pulls_gives_the_same_verdict(purex):
    rows = pulls()
    found = purex(table("model,score,speed", rows), PARETO)
    assert found["decided"]
    assert found["answer"] == [0, 1]
    means = by_arm(found, "means")
    assert means["large: speed"] == pytest.approx(np.mean([row[2] for row in rows[1::3]]))

    log = [(f"{n}: {what}", x) for n, a, b in rows for what, x in (("score", a), ("speed", b))]
    wide = np.reshape([reward for _, reward in log], (-1, 6))
    swapped = [(i, b, name, a) for i, (name, a, b) in enumerate(rows)]
    named = PARETO + 'objectives = ["score", "speed"]\n'
    for other in (
        purex(table("arm,reward", log), PARETO),
        purex(table(",".join(means), wide), PARETO),
        purex(table("seed,speed,model,score", swapped), named),
        purex(table("seed,b,who,a", swapped), named, "--columns arm=who,outcomes=a,outcomes=b"),
    ):
        assert by_arm(other, "means") == pytest.approx(means)
        assert other["statistic"] == pytest.approx(found["statistic"])


def test_a_blank_outcome_is_unseen(purex):
    found = purex("model,x,y,notes\na,0.5,,late\na,0.4,0.2,\nb,NA,0.3,\n", PARETO)
    assert by_arm(found, "counts") == {"a: x": 2, "a: y": 1, "b: x": 0, "b: y": 1}
    assert any("first on line 2" in note for note in found["notes"])


def test_an_experiment_starts_from_pulls(purex):
    data = table("model,score,speed", pulls())
    started = purex(data, PARETO, command="start problem.toml trial.db --data data.csv")
    assert started["arms"][:3] == ["small: score", "small: speed", "large: score"]
    with Experiment.open("trial.db") as experiment:
        assert experiment.result().means.tolist() == pytest.approx(purex(data, PARETO)["means"])


def test_what_export_writes_can_be_analysed(purex):
    problem = PARETO + 'arms = ["small", "large", "poor"]\nobjectives = ["score", "speed"]\n'
    purex("", problem, "--stopping mixture", command="start problem.toml trial.db")
    with Experiment.open("trial.db") as experiment:
        while tickets := experiment.ask(100):
            experiment.settle((t, list(MEANS.values())[t.action]) for t in tickets)
        expected = experiment.result()
    found = {}
    for rows in ("settled", "arms", "tickets"):
        purex("", command=f"export trial.db {rows}.csv --rows {rows}")
        found[rows] = purex("", problem, command=f"analyze {rows}.csv")
    assert "--rows settled" in found.pop("tickets")
    for each in found.values():
        assert each["counts"] == expected.counts.tolist()
        assert each["decided"]
        assert tuple(each["answer"]) == expected.answer


def test_outcomes_with_a_meaning_are_found_by_name_and_never_swapped(purex):
    problem = 'structure = "safe-best-arm"\nfamily = "bounded"\ncap = 0.7\n'
    found = purex(table("model,risk,gain", [(n, b, a) for n, a, b in pulls()]), problem)
    assert found["arms"][:2] == ["small: gain", "small: risk"]
    assert (found["decided"], found["answer"]) == (True, 1)
    assert "Say which are which" in purex(table("model,risk,profit", pulls()), problem)


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        ("model,x,y\na,0.5,0.1\nb,0.4,7\n", "", "Line 3 of the data"),
        ("model,x,y\na,0.5,0.1\nb,0.4,slow\n", "", "line 3, column 'y'"),
        ("model,x,y\na,0.5,0.1\nc,0.4,0.2\n", 'arms = ["a", "b"]', "Line 3 of the data: There"),
        ("model,x,y\na,0.5,0.1\nTotal,0.4,0.2\n", "", "line 3: 'Total' seems to sum up"),
        ("model,x,y\na,0.5,0.1\nSource: us,,\n", "", "line 3"),
        ("model,seed,x\na,1,0.1\nb,2,0.2\n", "", "column 'seed': it may be an outcome"),
        ("model,x,y\na,0.5,0.1\nb,0.4,0.2\n", 'objectives = ["x", "z"]', "no column 'z'"),
        ("model,x,y\na,0.5,0.1\nb,0.4,0.2\n", "costs = [1, 9]", "gives costs in an order"),
    ],
)
def test_bad_pulls_are_refused_with_the_cause(purex, data, keys, message):
    assert message in purex(data, PARETO + keys)


PLUGIN = """
import purex

class Pairs(purex.BestArm):
    def actions(self):
        return [(0, 1), (2, 1), (2,)]

@purex.hookimpl
def purex_structures():
    return {"best-from-pairs": Pairs}
"""


def test_actions_that_are_not_items(purex, request):
    request.addfinalizer(registry.installed.cache_clear)
    plugin = Path("best_from_pairs.py")
    plugin.write_text(PLUGIN, encoding="utf-8")
    flags = f"--plugin {plugin}"
    problem = 'structure = "best-from-pairs"\nfamily = "bounded"\narms = ["a", "b", "c"]\n'
    in_order = "action,first,second\n1,0.9,0.4\n0,0.1,0.2\n2,0.7,\n"
    by_name = "action,c,b,a\ncb,0.9,0.4,\nab,,0.2,0.1\nc,0.7,,\n"
    for data in (in_order, by_name):
        found = purex(data, problem, flags)
        assert by_arm(found, "means") == pytest.approx({"a": 0.1, "b": 0.3, "c": 0.8})
    assert "Line 5 of the data: '3' is not" in purex(in_order + "3,0.5,0.5\n", problem, flags)
    assert "Line 5 of the data: there is an" in purex(in_order + "2,0.5,0.5\n", problem, flags)
