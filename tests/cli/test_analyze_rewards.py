"""`analyze` on bounded rewards with a small spread, and on pulls with several outcomes."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from purex.cli.main import main
from purex.files.tables.numbers import last_place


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
