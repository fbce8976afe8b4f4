"""The questions about a control, capped revenue, and the days that a test takes."""

import json
import math

import numpy as np
import pytest
from scipy import stats

import purex
from purex.cli.main import main
from purex.engine.control import compare_with_control
from purex.estimation.totals import check_rewards
from purex.evidence.item_monitor import monitor_of_scores
from purex.families.mixed import as_family, capped
from purex.files.problem import build_problem
from purex.testing import check_structure

BERNOULLI = purex.Bernoulli()
STRUCTURES = [
    purex.BeatsControl(3, BERNOULLI, control=1, margin=-0.05, epsilon=0.02, minimize=True),
    purex.GuardedBestArm(3, 0.1, [purex.Gaussian(), BERNOULLI], control=1, epsilon=0.2),
]


@pytest.mark.parametrize("structure", STRUCTURES, ids=lambda each: type(each).__name__)
def test_they_pass_the_checks(structure):
    checks = ["pieces_cover_alternative", "pieces_exclude_right_models", "projection_matches_cvxpy"]
    results = check_structure(structure, checks=checks, effort=0.1)
    assert {each.status for each in results} == {"passed"}


def test_beating_a_control_is_as_hard_as_the_formula_says():
    # For two arms of variance 1, T* is 8 over the square of the distance from the margin.
    bound = purex.lower_bound(purex.BeatsControl(2, control=1, margin=0.25), [0.75, 0.0])
    assert bound.answer == (0,) and bound.characteristic_time == pytest.approx(32, rel=1e-3)
    lowest = purex.BeatsControl(3, margin=-0.1, minimize=True)
    assert lowest.answer([1.0, 1.05, 1.2]) == (1,)
    assert lowest.describe((1,), "abc") == "not above a by 0.1 or more: b"


def test_a_problem_file_may_name_its_control():
    keys = {"structure": "guarded-best-arm", "arms": ["a", "b", "c"], "margin": 0.01}
    structure = build_problem(keys | {"control": "c", "family": "bernoulli"}).structure
    assert structure.control == 2
    assert structure.answer([0.9, 0.2, 0.5, 0.105, 0.1, 0.1]) == 1
    for more, reason in (({"control": "d"}, "not among the arms"), ({"margin": 0}, "positive")):
        with pytest.raises(purex.InputError, match=reason):
            build_problem(keys | more)


def test_a_reward_above_a_cap_counts_as_the_cap():
    family = purex.Bounded(0, cap=200)
    experiment = purex.Experiment(purex.BestArm(2, family))
    for ticket in experiment.ask(2):
        experiment.tell(ticket, 950.0)
    result = experiment.result()
    assert result.means.tolist() == [200, 200]
    assert any("above 200 counts as 200" in sentence for sentence in result.assumptions)
    assert vars(purex.Bounded(0, 5)) == {"low": 0, "high": 5}

    arms, rewards = np.array([0, 1, 0]), np.array([950.0, 950.0, math.inf])
    mixed = as_family([family, purex.Bounded(0, 1000)], 2)
    assert capped(mixed, arms, rewards).tolist() == [200, 950, math.inf]
    with pytest.raises(purex.InputError, match="capped first"):
        check_rewards(family, "ab", arms[:2], rewards[:2])
    for bad in (math.inf, math.nan, -1, "many"):
        with pytest.raises(purex.InputError):
            family.check_reward(bad, 0)
    with pytest.raises(purex.InputError, match="not both"):
        purex.Bounded(0, 500, cap=200)


def test_a_structure_keeps_its_own_cap():
    keys = {"family": "bounded", "arms": ["a", "b"], "cap": 0.3}
    assert build_problem(keys | {"structure": "best-arm"}).structure.family.cap == 0.3
    safe = build_problem(keys | {"structure": "safe-best-arm"}).structure
    assert (safe.cap, safe.family.cap) == (0.3, None)


def test_shared_items_are_compared_with_a_control_item_by_item():
    hardness = np.random.default_rng(0).uniform(0, 0.9, 400)
    chunks = [(np.full(400, arm), np.arange(400), hardness + 0.08 * arm) for arm in (0, 1)]
    monitor = monitor_of_scores(purex.BestArm(2, purex.Bounded()), 0.05, chunks, 400)
    (gap,), (lift,), _ = compare_with_control(monitor, 0)
    assert 0.03 < gap.low < 0.08 < gap.high and lift.low < 0.08 / 0.45 < lift.high


def test_the_days_of_a_test(capsys):
    flags = ["--baseline", "5%", "--lift", "10%", "--per-day", "3000", "--delta", "0.05"]
    assert main(["duration", *flags, "--json"]) == 0
    days = json.loads(capsys.readouterr().out)
    z = stats.norm.ppf(0.975) + stats.norm.ppf(0.8)
    visitors = 2 * z**2 * (0.05 * 0.95 + 0.055 * 0.945) / 0.005**2
    assert days["fixed_days"] == math.ceil(visitors / 3000)
    # benchmarks/periods.py finds a median of about 21 days.
    assert days["low"] < 10 < 18 <= days["days"] <= 24 < 35 < days["high"]
    many = purex.duration(20, 0.05, 500, n_arms=6, sd=40)
    assert many.low < many.days < many.even_days < many.even_high
    for arguments in ((5, 0.1, 100), (0.5, 0, 100), (0.5, 1.5, 100), (0.5, 0.1, 0)):
        with pytest.raises(purex.InputError):
            purex.duration(*arguments)


def test_the_bound_forecasts_a_cost(tmp_path, capsys):
    path = tmp_path / "costs.toml"
    path.write_text('structure = "best-arm"\nmeans = [0, 1]\ncosts = [0.001, 0.1]\n')
    assert main(["bound", str(path)]) == 0
    lines = [line for line in capsys.readouterr().out.splitlines() if "cost to expect" in line]
    expected = purex.forecast(purex.BestArm(2), [0, 1], costs=[0.001, 0.1])
    printed = [float(line.split()[-1]) for line in lines]
    assert printed == pytest.approx([expected.cost, expected.uniform_cost], rel=0.05)
