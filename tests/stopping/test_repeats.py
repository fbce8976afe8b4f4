"""Under unknown variances, rewards that are mostly equal are no evidence."""

import math

import numpy as np
import pytest
from scipy import stats

import purex
from purex.engine.engine import Engine
from purex.estimation.repeats import ENOUGH_DIFFERENT, ENOUGH_EQUAL
from purex.simulation.replication import Replicator

UNKNOWN = purex.Gaussian("unknown")
UNITS = [(1.0, 0.0), (1e-6, 0.0), (1e9, 0.0), (1.0, 1e9), (1e-3, -7.3)]


def rare_events(usual, jumps, rates):
    """Draws each arm's usual value, plus its jump at its rate."""
    usual, jumps, rates = map(np.array, (usual, jumps, rates))
    return lambda rng, arms: usual[arms] + jumps[arms] * (rng.random(arms.shape) < rates[arms])


def told(structure, rewards_by_arm, store=None):
    experiment = purex.Experiment(structure, store=store)
    for arm, rewards in enumerate(rewards_by_arm):
        experiment.add(arm, rewards)
    return experiment


def mostly(usual, other, n_others, count):
    rewards = np.full(count, float(usual))
    rewards[np.linspace(1, count - 2, n_others).astype(int)] = other
    return rewards


@pytest.mark.parametrize(
    ("structure", "draw", "right"),
    [
        (purex.BestArm(2, UNKNOWN), rare_events([0, 0], [3, 200], [0.25, 0.01]), 1),
        (purex.BestArm(2, UNKNOWN), rare_events([9, 8], [-80, 0], [0.03, 0]), 1),
        (purex.Threshold(2, 4.5, UNKNOWN), rare_events([4, 4], [1, 40], [0.1, 0.03]), (1,)),
        (purex.TopM(3, 2, UNKNOWN), rare_events([1, 0, 0], [1, 60, 9], [0.2, 0.04, 0.4]), (1, 2)),
    ],
    ids=["rare gains", "rare losses", "threshold", "top two"],
)
def test_rare_rewards_are_waited_for(structure, draw, right):
    replicator = Replicator(Engine(structure, 0.01), draw)
    outcomes = [replicator.run(seed, [0.01], 100_000)[0] for seed in range(60)]
    assert all(outcome.decided for outcome in outcomes)
    errors = sum(outcome.answer != right for outcome in outcomes)
    assert stats.binom.sf(errors - 1, len(outcomes), 0.01) > 1e-3


@pytest.mark.parametrize(("unit", "offset"), UNITS)
def test_a_handful_is_no_evidence_in_any_unit(unit, offset):
    steady = offset + unit * np.random.default_rng(0).normal(9, 1, 400)

    def result(n_others):
        rare = offset + unit * mostly(2, 12, n_others, 400)
        return told(purex.BestArm(2, UNKNOWN), [rare, steady]).result()

    for n_others in (0, 1, ENOUGH_DIFFERENT - 1):
        withheld = result(n_others)
        assert not withheld.decided and withheld.withheld_arms == (0,)
        assert (withheld.statistic, withheld.smallest_delta) == (0, 1)
        assert 0 < withheld.threshold < math.inf
        assert np.isfinite(withheld.intervals).tolist() == [[False, False], [True, True]]
        assert "Bounded" in withheld.warnings[-1]
    enough = result(ENOUGH_DIFFERENT)
    assert enough.decided and enough.answer == 1 and np.isfinite(enough.intervals).all()
    assert enough.failed_assumptions == ("the rewards are too alike to be normal",)


@pytest.mark.parametrize("sampling", [None, "track-and-stop", "uniform"])
def test_a_constant_arm_ends_a_run_with_a_warning(sampling):
    rng = np.random.default_rng(1)
    result = purex.run(
        purex.BestArm(3, UNKNOWN),
        lambda arm: 2.5 if arm == 2 else rng.normal(arm),
        sampling=sampling,
        batch_size=20,
    )
    assert (result.decided, result.answer, result.withheld_arms) == (True, 2, ())
    assert ENOUGH_EQUAL <= result.counts[2] < 1.1 * ENOUGH_EQUAL
    if sampling is None:
        assert result.samples < 1.5 * ENOUGH_EQUAL
    rate = 1 - 0.01 ** (1 / result.counts[2])
    assert f"1 in {1 / rate:.0f}" in result.warnings[0] and result.failed_assumptions
    assert result.statistic > result.threshold > 0


@pytest.mark.parametrize(("unit", "offset"), UNITS)
def test_constant_arms_are_told_apart_after_the_stated_number(unit, offset):
    questions = [
        (purex.BestArm(2, UNKNOWN), 1),
        (purex.Threshold(2, offset + 1.5 * unit, UNKNOWN), (1,)),
    ]
    for structure, right in questions:
        for count in (ENOUGH_EQUAL - 1, ENOUGH_EQUAL):
            experiment = purex.Experiment(structure)
            experiment.add_summary(0, count, offset + unit, 0)
            experiment.add_summary(1, count, offset + 2 * unit, 0)
            result = experiment.result()
            assert (result.decided, result.answer) == (count == ENOUGH_EQUAL, right)
            assert result.threshold > 0


def test_a_constant_far_from_the_threshold_is_decided():
    result = told(purex.Threshold(1, -1e12, UNKNOWN), [np.zeros(ENOUGH_EQUAL)]).result()
    assert result.decided and result.answer == (0,)


def test_one_stray_reward_doubles_the_wait():
    structure = purex.Threshold(1, 5, UNKNOWN)
    assert not told(structure, [mostly(7, 8, 1, 2 * ENOUGH_EQUAL)]).result().decided
    assert told(structure, [mostly(7, 8, 1, 2 * ENOUGH_EQUAL + 1)]).result().decided


@pytest.mark.parametrize("unit", [2.0**-20, 1.0, 2.0**30])
@pytest.mark.parametrize("count", [5, 4 * ENOUGH_EQUAL])
def test_constants_that_differ_by_rounding_tie(unit, count):
    exact, rounded = unit * 0.8, unit * (0.7 + 0.1)
    assert exact != rounded
    jittering = np.resize([exact, rounded, exact], count)
    for structure, rewards in [
        (purex.BestArm(2, UNKNOWN), [[rounded] * count, [exact] * count]),
        (purex.BestArm(2, UNKNOWN), [[rounded] * count, jittering]),
        (purex.Threshold(1, rounded, UNKNOWN), [[exact] * count]),
    ]:
        result = told(structure, rewards).result()
        assert not result.decided and not np.isfinite(result.intervals).any()
    tolerant = purex.BestArm(2, UNKNOWN, epsilon=unit / 100)
    result = told(tolerant, [[rounded] * count, [exact] * count]).result()
    assert result.decided == (count > ENOUGH_EQUAL)


def test_a_store_remembers_the_repeats(tmp_path):
    steady = np.random.default_rng(2).normal(6, 1, 500)
    path = tmp_path / "rare.db"
    with told(purex.BestArm(2, UNKNOWN), [mostly(1, 30, 12, 500), steady], path) as experiment:
        experiment.settle({ticket: 1.0 if ticket.arm == 0 else 6.0 for ticket in experiment.ask(8)})
        before = experiment.result()
    with purex.Experiment.open(path) as experiment:
        after = experiment.result()
        assert [ticket.arm for ticket in experiment.ask(100)].count(0) >= 75
    assert after.withheld_arms == (0,) and after.warnings == before.warnings
    assert f"{after.counts[0] - 12} are 1." in after.warnings[-1]


def test_normal_rewards_are_never_withheld():
    rng = np.random.default_rng(3)
    for _ in range(20):
        result = purex.run(purex.BestArm(2, UNKNOWN), lambda arm: rng.normal(8 * arm, 0.1 + arm))
        assert result.decided and result.samples < 40 and not result.warnings
        assert result.statistic > result.threshold > 0
