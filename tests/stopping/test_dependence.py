"""The stopping rules keep their guarantee when the rewards of one pull are dependent.

The joint laws are the worst ones: exact copies for a piece that bounds a sum, and exact opposites
for one that compares two arms.
"""

import itertools
import math

import numpy as np
import pytest
from problems import OnePiece
from scipy import stats
from with_actions import Listed, PooledSubsets

import purex
from purex.actions import actions_of
from purex.engine.engine import Engine
from purex.engine.round import observe
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.native.kernels import kernel
from purex.projection.dependence import new_dependence, overlap_of
from purex.registry import stopping_rule
from purex.stopping.kaufmann_koolen import gaussian_calibration, general_calibration


def together(structure, independent=False, sets=None):
    """The structure, with one action that reveals every arm unless `sets` are given."""
    sets = sets or [list(range(structure.n_arms))]
    structure.actions = lambda: sets
    structure.independent = independent
    return structure


def reader(structure, stopping="mixture", delta=0.5):
    rule = stopping_rule(stopping)
    monitor = Monitor(structure, rule, delta, for_reading=True)

    def read(counts, means, squares=0.0):
        counts = np.array(counts, dtype=float)
        monitor.load(Totals(counts, np.array(means, dtype=float), np.full(len(counts), squares)))
        return monitor.read()

    return read, monitor


def test_the_overlap_is_the_most_arms_in_one_action():
    rng = np.random.default_rng(0)
    sets = [[k] for k in range(8)] + [rng.choice(8, 4, replace=False).tolist() for _ in range(5)]
    dependence = new_dependence(actions_of(together(purex.BestArm(8), sets=sets)), 8)
    for size in range(1, 9):
        for arms in itertools.combinations(range(8), size):
            expected = max(len(set(arms) & set(action)) for action in sets)
            assert overlap_of(dependence, np.array(arms)) == expected
    assert new_dependence(actions_of(Listed(sets)), 8).widest == 1


def test_in_a_pool_any_arms_may_share_an_action():
    structure = PooledSubsets(12, 4)
    structure.independent = False
    assert overlap_of(new_dependence(actions_of(structure), 12), np.array([3, 7, 11])) == 3


class OnDemand(OnePiece):
    def pieces_within(self, answer, weights, mu, limit):
        return ["set"]


class WithFeatures(OnePiece):
    def __init__(self, n_arms, constraints, family):
        super().__init__(n_arms, constraints, family)
        self.features = np.eye(n_arms)


#: Each has the truth (½, ½) on its boundary, and the sign of the second reward's tie to the first.
PIECES = {
    "comparison": (lambda lam: [lam[1] >= lam[0]], -1),
    "sum": (lambda lam: [lam[0] + lam[1] <= 1], 1),
    "box": (lambda lam: [lam <= 0.5], 1),
}


@pytest.mark.parametrize("piece", PIECES)
@pytest.mark.parametrize(
    ("kind", "family"),
    [
        (OnePiece, purex.Bernoulli()),
        (OnDemand, purex.Bernoulli()),
        (OnePiece, purex.Gaussian(0.25)),
        (OnDemand, purex.Gaussian(0.25)),
        (WithFeatures, purex.Gaussian(0.25)),
    ],
)
def test_a_mixture_has_expectation_at_most_one_only_with_the_division(kind, family, piece):
    constraints, sign = PIECES[piece]

    def expectation(independent, n=40):
        structure = together(kind(2, constraints, family), independent)
        structure.answer = lambda mu: "outside"
        read, monitor = reader(structure)
        total = 0.0
        for wins in range(n // 2 + 1, n + 1):  # Fair coins are sub-Gaussian too.
            reading = read([n, n], [wins / n, 0.5 + sign * (wins / n - 0.5)])
            nats = (reading.statistic - reading.threshold) / monitor.tests[0].status.overlap
            total += stats.binom.pmf(wins, n, 0.5) * math.exp(nats + math.log(2))
        return total

    assert 1e-4 < expectation(independent=False) <= 1 < expectation(independent=True)


class Flat(purex.StoppingRule):
    def threshold(self, counts, delta):
        return math.log(10 / delta)


@pytest.mark.parametrize("stopping", ["mixture", "kaufmann-koolen", "heuristic", Flat()])
def test_only_arms_that_share_a_pull_pay(stopping):
    def reading(sets, independent=False, delta=0.01):
        read, _ = reader(together(purex.BestArm(3), independent, sets), stopping, delta)
        return read([300] * 3, [0.5, 0.0, -5.0])

    free = reading([[0, 1, 2]], independent=True)
    assert reading([[0, 2], [1, 2]]) == free
    shared = reading([[0, 1], [2]])
    assert shared.statistic == free.statistic and shared.threshold > 1.3 * free.threshold
    # The smallest δ is where the verdict changes.
    for factor in (0.99, 1.01) if shared.smallest_delta < 0.9 else ():
        assert reading([[0, 1], [2]], delta=factor * shared.smallest_delta).passed == (factor > 1)


def test_a_box_may_rest_on_one_arm_of_a_pull():
    read, _ = reader(together(OnePiece(2, lambda lam: [lam <= 0], purex.Gaussian())), delta=0.01)
    # Both arms together would have only 7.5 nats.
    assert read([100, 100], [0.51, 0.2]).passed


@pytest.mark.parametrize("calibration", [gaussian_calibration, general_calibration])
def test_a_multiple_of_the_level_covers_a_power_of_delta(calibration):
    for x, m in itertools.product([1e-3, 0.3, 2, 10, 100], [2, 3, 50]):
        assert calibration(m * x) <= m * calibration(x)


def test_unknown_variances_average_the_evidence_of_arms_that_share_a_pull():
    def nats(independent):
        structure = together(purex.BestArm(2, purex.Gaussian("unknown")), independent)
        read, monitor = reader(structure, delta=0.01)
        reading, test = read([200, 200], [0.6, 0.0], squares=199.0), monitor.tests[0]
        # Two dependent unit exponentials have an average over x with probability at most 2e⁻ˣ.
        assert 2 * math.exp(-test.evidence.level) <= 0.01
        return (reading.statistic - reading.threshold) / test.status.overlap + test.evidence.level

    assert nats(independent=False) == pytest.approx(nats(independent=True) / 2)


def test_exact_opposites_break_the_guarantee_without_the_division():
    # The arms tie, so naming arm 0 is an error for a truth that is as near as you like.
    delta, runs = 0.01, 1000
    walks = np.random.default_rng(0).normal(size=(runs, 1000))

    def error_rate(independent):
        engine = Engine(together(purex.BestArm(2), independent), delta, "uniform", "mixture")
        return np.mean([_answer(engine, walk) == 0 for walk in walks])

    assert error_rate(independent=False) <= delta + 2 * math.sqrt(delta / runs)
    assert error_rate(independent=True) > delta + 2 * math.sqrt(delta / runs)


def _answer(engine, walk):
    engine.restart(0)
    stopped = engine.monitor.run(_follow, engine.monitor.schedule, walk)
    return engine.monitor.projector.answer if stopped else None


@kernel
def _follow(schedule, walk):
    for step in walk:
        schedule.observation.action = 0
        schedule.observation.rewards[0] = step
        schedule.observation.rewards[1] = -step
        if observe(schedule):
            return True
    return False


def test_totals_count_as_the_pulls_that_could_have_given_them():
    structure = together(purex.BestArm(4), sets=[[0, 1], [2, 3]])
    monitor = Monitor(structure, stopping_rule("mixture"), 0.01)
    for arm, count in enumerate([10, 12, 5, 0]):
        monitor.add_rows(np.array([[arm, count, 0.0, 0.0]]))
    assert monitor.pulls.tolist() == [10, 0]
    monitor.load(Totals(np.full(4, 7.0), np.zeros(4), np.zeros(4)))
    assert monitor.pulls.tolist() == [7, 7]
