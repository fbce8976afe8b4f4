"""The mixture over chords, against its definition: an integral of products over the raw rewards."""

import itertools
import math

import numpy as np
import pytest
from problems import PlainBestArm
from scipy.special import logsumexp
from scipy.stats import multinomial

import purex
from purex.engine.intervals import intervals_of
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.stopping.mixture import Mixture
from purex.stopping.mixture.spread import MixtureWithSpread

DELTA = 0.05
LEVEL = -math.log(DELTA)
UNIT = purex.Bounded()
# The prior is integrated on this grid of the tilts' sizes.
STEP = 0.1
TILTS = np.exp(np.arange(-9, 6, STEP))


def totals(*rewards):
    rows = [(len(r), np.mean(r), len(r) * np.var(r)) for r in rewards]
    return Totals(*np.array(rows).T.copy())


def monitor_for(structure, rule=MixtureWithSpread):
    return Monitor(structure, rule(), DELTA, for_reading=True)


def log_evidence(monitor, held):
    """The rule's lower bound on the log of the weighted mixture, on the hardest piece."""
    monitor.load(held)
    reading = monitor.read()
    overlap = monitor.tests[0].evidence.overlap
    return (reading.statistic - reading.threshold) / overlap + LEVEL


def log_chords(rewards, mean):
    """For each positive tilt, log Π (1 + (e^η − 1)·X)/(1 + (e^η − 1)·mean)."""
    values, counts = np.unique(rewards, return_counts=True)
    theta = np.expm1(TILTS)
    return np.log1p(np.outer(theta, values)) @ counts - len(rewards) * np.log1p(theta * mean)


def log_mixture(*factors):
    """The integral over one or two finite tilts."""
    cells = [factor + np.log(0.94 * TILTS * STEP) for factor in factors]
    if len(factors) == 1:
        return logsumexp(cells[0] + np.log(0.2 / (0.2 + TILTS) ** 2))
    size = np.add.outer(TILTS, TILTS)
    return logsumexp(np.add.outer(*cells) + np.log(0.2 / (0.2 + size) ** 2 / size))


def least_on_edge(upper, lower, edge, power=1.0):
    """The least log mixture along the line of means (y, edge(y)), where both are in the range."""
    return min(
        log_mixture(power * log_chords(upper, y), power * log_chords(1 - lower, 1 - edge(y)))
        for y in np.linspace(upper.mean(), 1e-4, 300)
        if lower.mean() <= edge(y) < 1
    )


def samples():
    rng = np.random.default_rng(0)
    return {
        "narrow": (rng.beta(15, 5, 200), rng.beta(14, 6, 150)),
        "lopsided": (rng.beta(30, 20, 2000), rng.beta(20, 30, 25)),
        "constant": (np.full(60, 0.7), np.full(90, 0.55)),
        "rare prizes": (1.0 * (rng.random(3000) < 0.03), 0.05 * (rng.random(3000) < 0.2)),
        # These are the worst rewards for their totals, so the bound must be nearly exact.
        "worst": (np.repeat([0.0, 0.6], [30, 270]), np.repeat([1.0, 0.4], [9, 291])),
        "two ends": (np.repeat([0.0, 1.0], [100, 200]), np.repeat([0.0, 1.0], [170, 130])),
    }


@pytest.mark.parametrize("epsilon", [0.0, 0.03])
@pytest.mark.parametrize("name", samples())
def test_the_bound_is_under_the_mixture_everywhere_on_the_piece(name, epsilon):
    upper, lower = samples()[name]
    monitor = monitor_for(purex.BestArm(2, UNIT, epsilon=epsilon))
    bound = log_evidence(monitor, totals(upper, lower))
    exact = least_on_edge(upper, lower, lambda y: y + epsilon)
    assert 0 < bound <= exact
    if name in ("worst", "two ends", "constant"):
        assert bound > exact - 2


class Slanted(purex.Structure):
    """Whether the first mean is over twice the second."""

    def answer(self, mu):
        return bool(mu[0] > 2 * mu[1])

    def pieces(self, answer):
        return [0]

    def constraints(self, answer, piece, lam):
        return [lam[0] <= 2 * lam[1]] if answer else [lam[0] >= 2 * lam[1]]


class Together(purex.BestArm):
    """Both rewards come from one pull, so they may depend on each other."""

    def actions(self):
        return [(0, 1)]


def test_a_piece_that_is_no_comparison_pays_for_its_set_of_arms():
    upper, lower = np.repeat([0.0, 0.8], [20, 380]), np.repeat([1.0, 0.2], [10, 390])
    bound = log_evidence(monitor_for(Slanted(2, UNIT)), totals(upper, lower))
    exact = least_on_edge(upper, lower, lambda y: y / 2) + math.log(0.78 / 2)
    assert exact - 1 < bound <= exact


class EitherIsLarge(Slanted):
    """Whether some mean is over 0.3 of its own range. Only the answer yes is tested."""

    def answer(self, mu):
        return bool(mu[0] > 0.3 or mu[1] > 30)

    def constraints(self, answer, piece, lam):
        return [lam[0] <= 0.3, lam[1] <= 30]


@pytest.mark.parametrize("second", [0.34, 0.4])
def test_a_box_with_a_range_for_each_arm_takes_its_best_set_of_arms(second):
    arms = np.repeat([0.0, 0.4], [15, 285]), np.repeat([0.0, second], [15, 285])
    monitor = monitor_for(EitherIsLarge(2, [UNIT, purex.Bounded(0, 100)]))
    bound = log_evidence(monitor, totals(arms[0], 100 * arms[1]))
    # Every mixture falls as a mean rises, so each is least at the box's corner.
    factors = [log_chords(rewards, 0.3) for rewards in arms]
    alone = log_mixture(factors[0]) + math.log(0.11 / 4)
    exact = max(alone, log_mixture(*factors) + math.log(0.11 / 2 / 4))
    # The half-space holds more than the box, which loses a little.
    assert 0.9 * exact < bound <= exact


def test_dependent_rewards_count_as_half():
    upper, lower = samples()["worst"]
    bound = log_evidence(monitor_for(Together(2, UNIT)), totals(upper, lower))
    exact = least_on_edge(upper, lower, lambda y: y, power=0.5)
    assert exact - 1 < bound <= exact


def outcomes(values, chances, n):
    """Every multiset of n rewards, with its probability."""
    for picks in itertools.combinations_with_replacement(range(len(values)), n):
        counts = np.bincount(picks, minlength=len(values))
        yield np.repeat(values, counts), multinomial.pmf(counts, n, chances)


@pytest.mark.parametrize(
    ("values", "chances"),
    [([0.0, 0.5, 0.6], [0.1, 0.4, 0.5]), ([0.45, 0.5, 1.0], [0.5, 0.45, 0.05])],
)
def test_the_expectation_at_a_tie_is_at_most_one(values, chances):
    monitor = monitor_for(purex.Threshold(1, 0.5, UNIT))
    assert np.dot(values, chances) == pytest.approx(0.5)
    by_side = {True: 0.0, False: 0.0}
    for rewards, chance in outcomes(values, chances, 40):
        if abs(rewards.mean() - 0.5) > 1e-9:
            evidence = math.exp(log_evidence(monitor, totals(rewards)))
            by_side[bool(rewards.mean() > 0.5)] += chance * evidence
    assert 0.02 < max(by_side.values()) <= 1


@pytest.mark.parametrize(
    "structure",
    [purex.BestArm(3, UNIT), purex.Threshold(3, 0.4, UNIT), PlainBestArm(3, UNIT)],
    ids=lambda structure: type(structure).__name__,
)
def test_the_evidence_and_the_intervals_are_never_worse_than_by_the_range(structure):
    rng = np.random.default_rng(1)
    by_spread, by_range = monitor_for(structure), monitor_for(structure, Mixture)
    for _ in range(40):
        shape = rng.choice([0.01, 1, 100])
        means = rng.random(3)
        held = totals(*(rng.beta(shape * m, shape * (1 - m), rng.integers(1, 300)) for m in means))
        assert log_evidence(by_spread, held) >= log_evidence(by_range, held) - 1e-9
        inner, outer = intervals_of(by_spread, DELTA), intervals_of(by_range, DELTA)
        assert (outer[:, 0] <= inner[:, 0]).all() and (inner[:, 1] <= outer[:, 1]).all()


@pytest.mark.parametrize("name", ["narrow", "constant", "worst"])
def test_the_mixture_rejects_the_ends_of_each_interval(name):
    monitor = monitor_for(purex.BestArm(2, UNIT))
    monitor.load(totals(*samples()[name]))
    level = math.log(4 / DELTA)
    margins = []
    for rewards, (low, high) in zip(samples()[name], intervals_of(monitor, DELTA), strict=True):
        margins.append(log_mixture(log_chords(rewards, low)) - level)
        margins.append(log_mixture(log_chords(1 - rewards, 1 - high)) - level)
    assert min(margins) >= 0
    assert name == "narrow" or min(margins) < 1.5


@pytest.mark.parametrize(("low", "width"), [(0, 1e-9), (0, 1e12), (-7, 3), (1e6, 1)])
def test_units_do_not_matter_and_ties_are_never_decided(low, width):
    held = totals(*samples()["narrow"])
    expected = log_evidence(monitor_for(purex.BestArm(2, UNIT)), held)
    monitor = monitor_for(purex.BestArm(2, purex.Bounded(low, low + width)))
    moved = Totals(held.counts, low + width * held.means, width**2 * held.squares)
    assert log_evidence(monitor, moved) == pytest.approx(expected, abs=0.05)

    mean = low + 0.3 * width
    for count in (10.0, 1e9, 1e15):
        means = np.array([mean, np.nextafter(mean, math.inf)])
        monitor.load(Totals(np.full(2, count), means, np.zeros(2)))
        assert not monitor.read().passed


def test_constant_arms_wait_for_the_rewards_that_they_may_not_have_seen():
    # With probability 0.99^n, an arm whose mean is 0.505 gives n rewards of 0.5.
    monitor = monitor_for(purex.Threshold(1, 0.505, UNIT))
    for n in (10, 100, 1000, 10_000):
        evidence = log_evidence(monitor, totals(np.full(n, 0.5)))
        assert evidence <= -n * math.log(0.99)
    assert evidence > 80
