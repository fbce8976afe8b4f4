"""The contenders and the smallest epsilon: sound on near ties, tight, and at one with verdicts."""

import dataclasses
import itertools
import math
import pickle

import numpy as np
import pytest

import purex
from purex.engine.history import History
from purex.engine.result import result_of
from purex.estimation.periods import Period
from purex.evidence.item_monitor import monitor_of_scores
from purex.evidence.periods import monitor_of_periods


def from_totals(structure, counts, means, delta=0.05, sd=None, **options):
    experiment = purex.Experiment(structure, delta, **options)
    for arm, (n, mean) in enumerate(zip(counts, means, strict=True)):
        experiment.add_summary(arm, n=n, mean=mean, sd=sd)
    return experiment.result()


def loss_of(result, means, sign=1):
    scores = sign * np.asarray(means)
    members = np.atleast_1d(result.answer)
    return np.delete(scores, members).max() - scores[members].min()


RATES = [0.040, 0.052, 0.030, 0.055]


def test_an_undecided_result_says_what_is_left_and_what_can_be_lost():
    result = from_totals(purex.BestArm(4, purex.Bernoulli()), [10_000] * 4, RATES)
    assert not result.decided
    assert result.contenders == (1, 3)
    # Arm 0 is out although its interval overlaps the leader's, and the loss is well below theirs.
    assert result.intervals[0, 1] > result.intervals[3, 0]
    assert 0 < result.smallest_epsilon < 0.7 * (result.intervals[1, 1] - result.intervals[3, 0])


@pytest.mark.parametrize(
    ("make", "means", "sd"),
    [
        (lambda e: purex.BestArm(4, purex.Bernoulli(), epsilon=e), RATES, None),
        (lambda e: purex.BestArm(4, epsilon=e, minimize=True), [0.1, 0.02, 0.5, 0.0], None),
        (lambda e: purex.TopM(4, 2, epsilon=e), [0.1, 0.12, 0.5, 0.0], None),
        (lambda e: purex.BestArm(4, purex.Gaussian("unknown"), epsilon=e), [0, 5, 5.1, 1], 3.0),
    ],
)
def test_the_smallest_epsilon_is_the_least_tolerance_that_decides(make, means, sd):
    counts = [9000, 10_000, 11_000, 10_000]
    least = from_totals(make(0.0), counts, means, sd=sd).smallest_epsilon
    assert from_totals(make(1.01 * least), counts, means, sd=sd).decided
    assert not from_totals(make(0.99 * least), counts, means, sd=sd).decided


@pytest.mark.parametrize("make", [purex.LinearBestArm, lambda rows: purex.LinearTopM(rows, 1)])
def test_features_rule_out_an_arm_that_was_never_pulled(make):
    structure = make([[1, 0], [0, 1], [0.4, 0.4]])
    result = from_totals(structure, [400, 400, 0], [1.0, 1.02, 0.0])
    assert result.contenders == (0, 1)
    assert 0.1 < result.smallest_epsilon < 0.5


@pytest.mark.parametrize("stopping", ["betting", "mixture"])
@pytest.mark.parametrize("epsilon", [0.0, 0.3])
def test_a_verdict_settles_the_race(stopping, epsilon):
    rng = np.random.default_rng(0)
    structure = purex.BestArm(3, epsilon=epsilon)
    result = purex.run(structure, lambda k: rng.normal([0, 0.5, 0.2][k]), 0.05, stopping=stopping)
    assert result.decided
    assert result.smallest_epsilon <= epsilon
    assert result.contenders == (1,) or epsilon


def test_a_rule_with_no_proof_does_not_settle_the_race():
    options = {"counts": [100, 100], "means": [0.0, 0.47], "stopping": "heuristic"}
    result = from_totals(purex.BestArm(2), **options)
    assert result.decided
    assert result.contenders == (0, 1)
    assert result.smallest_epsilon > 0


@pytest.mark.parametrize("stopping", ["betting", "mixture"])
def test_claims_hold_at_every_peek_on_a_near_tie(stopping):
    means, delta, n_runs = np.array([0.0, 0.02, -0.3]), 0.3, 25
    rng = np.random.default_rng(1)
    structure = purex.BestArm(3)
    n_wrong = n_narrowed = 0
    for _ in range(n_runs):
        experiment = purex.Experiment(structure, delta, stopping=stopping)
        is_wrong = False
        for _ in range(6):
            for ticket in experiment.ask(80):
                experiment.tell(ticket, rng.normal(means[ticket.arm]))
            result = experiment.result()
            is_wrong |= 1 not in result.contenders
            is_wrong |= loss_of(result, means) > result.smallest_epsilon
        n_wrong += is_wrong
        n_narrowed += len(result.contenders) < 3
    assert n_wrong <= n_runs * delta + 2 * math.sqrt(n_runs * delta * (1 - delta))
    assert n_narrowed > 0


def test_periods_are_not_misled_by_a_ramp():
    # Arm 1 is better every day, but gets its traffic when the base rate is low.
    periods = []
    for base, counts in [(0.30, [9000.0, 1000.0]), (0.05, [1000.0, 9000.0])]:
        means = np.array([base, base + 0.004])
        periods.append(Period(np.array(counts), means, counts * means * (1 - means)))
    monitor = monitor_of_periods(purex.BestArm(2, purex.Bernoulli()), periods, 0.05)
    result = result_of(monitor, "")
    assert (result.n_periods, result.contenders) == (2, (0, 1))
    assert loss_of(result, [0.0, 0.004]) < result.smallest_epsilon < 0.05
    # The result is a snapshot, even of what it has yet to work out.
    unread = dataclasses.replace(result)
    monitor.add_period(periods[0])
    assert pickle.loads(pickle.dumps(unread)).smallest_epsilon == result.smallest_epsilon


def test_a_result_is_a_snapshot():
    experiment = purex.Experiment(purex.BestArm(2), 0.05)
    experiment.add_summary(0, n=10, mean=0.0)
    experiment.add_summary(1, n=10, mean=0.1)
    early = experiment.result()
    experiment.add_summary(0, n=10_000, mean=0.0)
    experiment.add_summary(1, n=10_000, mean=1.0)
    assert experiment.result().contenders == (1,)
    assert early.contenders == (0, 1)


def test_with_no_rewards_nothing_is_ruled_out():
    result = purex.Experiment(purex.BestArm(3)).result()
    assert (result.contenders, result.smallest_epsilon) == ((0, 1, 2), math.inf)


def test_exponential_rewards_have_contenders_and_no_epsilon():
    result = from_totals(purex.BestArm(3, purex.Exponential()), [500] * 3, [1.0, 2.0, 2.02])
    assert (result.contenders, result.smallest_epsilon) == ((1, 2), None)


class Lowest(purex.Structure):
    def answer(self, mu):
        return int(mu.argmin())

    def pieces(self, answer):
        return [rival for rival in range(self.n_arms) if rival != answer]

    def constraints(self, answer, piece, lam):
        return [lam[piece] <= lam[answer]]


class DeclaredLowest(Lowest):
    def declared_podium(self):
        return -1, 1, 0.0


class Nearest(purex.BestArm):
    def scores(self, mu):
        return -mu


def test_the_race_is_found_through_the_hook_alone():
    totals = [300] * 3, [2.0, 0.1, 0.0]
    assert from_totals(DeclaredLowest(3), *totals).contenders == (1, 2)
    for structure in (Lowest(3), purex.Threshold(3, 1.0)):
        result = from_totals(structure, *totals)
        assert (result.contenders, result.smallest_epsilon) == (None, None)
    assert purex.evidence.podium.podium_of(Nearest(3)) is None


def test_a_malformed_podium_is_blamed_on_the_structure():
    structure = DeclaredLowest(3)
    structure.declared_podium = lambda: (1, 3, 0.0)
    with pytest.raises(purex.StructureError, match="podium must return"):
        from_totals(structure, [5] * 3, [0.0] * 3)


def test_a_result_pickles_even_if_its_structure_does_not():
    class Local(DeclaredLowest):
        pass

    result = from_totals(DeclaredLowest(3), [300] * 3, [2.0, 0.1, 0.0])
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    copy = pickle.loads(pickle.dumps(from_totals(Local(3), [300] * 3, [2.0, 0.1, 0.0])))
    assert (copy.answer, copy.contenders) == (2, None)
    assert str(copy).startswith("Undecided")
    assert dataclasses.asdict(result)["answer"] == 2


def test_a_history_stays_small_and_even():
    history = History()
    for samples in range(1, 20_001):
        history.record(samples, 0.0, [samples])
    steps = np.diff([moment.samples for moment in history.moments()])
    assert 30 <= len(steps) < 64
    assert steps.max() <= 2 * steps.min()


def test_shared_items_are_compared_item_by_item():
    # The items vary far more than the arms do, so totals could rule out nothing.
    rng = np.random.default_rng(2)
    ease = rng.uniform(0.1, 0.9, (300, 1))
    table = ease + np.array([-0.05, 0.0, 0.0]) + rng.uniform(-0.02, 0.02, (300, 3))
    items, arms = np.indices(table.shape).reshape(2, -1)
    structure = purex.BestArm(3, purex.Bounded())
    result = result_of(monitor_of_scores(structure, 0.05, [(arms, items, table.ravel())], 300), "")
    assert (result.about, result.n_items, result.contenders) == ("population", 300, (1, 2))
    assert 0 < result.smallest_epsilon < 0.05
    assert pickle.loads(pickle.dumps(result)).smallest_epsilon == result.smallest_epsilon
    pooled = from_totals(structure, [300] * 3, table.mean(axis=0))
    assert pooled.contenders == (0, 1, 2)


@pytest.mark.parametrize("family", [purex.Bounded(), purex.Gaussian()])
def test_means_that_differ_only_by_rounding_are_level_in_every_claim(family):
    # In floats, 0.1 + 0.2 is more than 0.3.
    table = np.array([[0.0, 0.3, 0.1], [0.0, 0.0, 0.2]])
    experiment = purex.Experiment(purex.BestArm(3, family), items=2, seed=0)
    experiment.add_scores(table)
    result = experiment.result(control=1)
    assert result.tied
    assert (result.contenders, result.smallest_epsilon) == ((1, 2), 0.0)
    assert result.differences[1] == (2, 0.0, 0.0, 0.0)


class BestPair(purex.Structure):
    """The top two, with a piece for each other pair. So it has cells as well as a podium."""

    def answers(self):
        return list(itertools.combinations(range(self.n_arms), 2))

    def answer(self, mu):
        return tuple(sorted(np.argsort(mu)[-2:].tolist()))

    def pieces(self, answer):
        return [pair for pair in self.answers() if pair != answer]

    def constraints(self, answer, piece, lam):
        return [lam[piece[0]] + lam[piece[1]] >= lam[answer[0]] + lam[answer[1]]]

    def declared_podium(self):
        return 1, 2, 0.0


def test_a_rejected_set_does_not_rule_out_its_members():
    table = np.random.default_rng(0).random((300, 4)) < [0.05, 0.5, 0.5, 0.95]
    structure = BestPair(4, purex.Bernoulli())
    result = purex.run(
        structure, lambda arm, item: table[item, arm], seed=0, items=300, about="population"
    )
    assert not result.decided
    assert {1, 2, 3} <= set(result.contenders)
