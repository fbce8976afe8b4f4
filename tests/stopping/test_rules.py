import math

import numpy as np
import pytest
from problems import BERNOULLI, GAUSSIAN, L2, LINEAR, OnePiece, PlainBestArm
from scipy import stats

import purex
from purex.engine.result import result_of
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.registry import stopping_rule

RULES = ["mixture", "kaufmann-koolen", "heuristic"]
UNKNOWN = purex.Gaussian("unknown")


def verdict(structure, counts, means, squares=None, stopping="mixture", delta=0.01):
    monitor = Monitor(structure, stopping_rule(stopping), delta)
    counts = np.array(counts, float)
    monitor.load(
        Totals(
            counts, np.array(means, float), np.array(counts if squares is None else squares, float)
        )
    )
    return result_of(monitor, "none")


def plausible(errors, runs, delta):
    return stats.binom.sf(errors - 1, runs, delta) > 1e-3


@pytest.mark.parametrize(
    ("problem", "stopping", "runs", "expected"),
    [(BERNOULLI, "kaufmann-koolen", 100, 12_164), (GAUSSIAN, "kaufmann-koolen", 100, 8_092)],
)
def test_kaufmann_koolen_matches_an_independent_implementation(problem, stopping, runs, expected):
    samples = purex.simulate(*problem, runs=runs, seed=0, sampling="fws", stopping=stopping).samples
    assert abs(samples.mean() - expected) < 3.5 * samples.std() * math.sqrt(1 / runs + 1 / 300)


@pytest.mark.parametrize(("problem", "most"), [(BERNOULLI, 3500), (GAUSSIAN, 4500), (LINEAR, 3980)])
def test_the_default_is_proven_and_cheap(problem, most):
    runs = purex.simulate(*problem, runs=300, seed=0)
    assert runs.samples.mean() < most and plausible(runs.errors, 300, 0.01)


def test_equal_arms_are_seldom_told_apart_and_a_tolerance_ends_the_run():
    means, family = [0.05, 0.05], purex.Bernoulli()
    tied = purex.simulate(purex.BestArm(2, family), means, runs=400, seed=0, budget=20_000)
    assert plausible(tied.decided.sum(), 400, 0.02)
    assert (tied.samples[~tied.decided] == 20_000).all()
    tolerant = purex.simulate(purex.BestArm(2, family, epsilon=0.02), means, runs=50, seed=0)
    assert tolerant.decided.all() and tolerant.correct.all()


@pytest.mark.parametrize("stopping", RULES)
def test_a_smaller_delta_stops_later(stopping):
    loose, strict = (
        purex.simulate(*GAUSSIAN, delta, 10, 0, sampling="fws", stopping=stopping).samples
        for delta in (0.01, 1e-9)
    )
    assert (strict > loose).all()


@pytest.mark.parametrize("stopping", RULES)
@pytest.mark.parametrize("make", [purex.BestArm, PlainBestArm])
@pytest.mark.parametrize(
    ("counts", "means"), [([25, 60], [0, 0]), ([50, 50], [1, 1]), ([0, 9], [0, 1])]
)
def test_data_that_says_nothing(counts, means, make, stopping):
    result = verdict(make(2, purex.Bernoulli()), counts, means, stopping=stopping)
    assert result.statistic == 0 and not result.decided and result.smallest_delta == 1


def test_constant_rewards_of_unknown_variance_say_little():
    result = verdict(purex.BestArm(2, UNKNOWN), [1, 2], [1, 3], [0, 0])
    assert math.isfinite(result.statistic) and not result.decided and result.answer == 1


@pytest.mark.parametrize("stopping", RULES)
def test_the_smallest_delta_is_where_the_verdict_turns(stopping):
    data = (purex.BestArm(3), [400, 500, 100], [0.2, 0.55, -0.2])
    smallest = verdict(*data, stopping=stopping).smallest_delta
    assert verdict(*data, stopping=stopping, delta=smallest * 1.001).decided
    assert not verdict(*data, stopping=stopping, delta=smallest * 0.999).decided


def test_the_heuristic_statistic_is_the_likelihood_ratio_outside_the_domain():
    structure = purex.LipschitzBestArm([0, 10, 11], 0.1)
    counts, means = np.array([10, 1, 10.0]), np.array([1, 0.9, 0])
    whole = OnePiece(3, structure.domain).project("outside", "set", counts, means)
    alternatives = [purex.Structure.project(structure, 0, j, counts, means) for j in (1, 2)]
    expected = (
        min(counts @ (lam - means) ** 2 for lam in alternatives) - counts @ (whole - means) ** 2
    )
    assert verdict(structure, counts, means, stopping="heuristic").statistic == pytest.approx(
        expected / 2, rel=1e-6
    )
    assert verdict(structure, counts, means, stopping="kaufmann-koolen").statistic <= 25 / 12 + 1e-9


def test_knowing_a_structure_does_not_hurt():
    plain = purex.simulate(purex.BestArm(10), L2[1], runs=20, seed=0).samples
    known = purex.simulate(*L2, runs=20, seed=0).samples
    assert known.mean() < 1.15 * plain.mean() + 2 * math.hypot(plain.std(), known.std()) / 20**0.5


@pytest.mark.parametrize(
    "family",
    [purex.Gaussian(4.0), UNKNOWN, purex.Bernoulli(), purex.Poisson(), purex.Exponential()],
    ids=repr,
)
def test_intervals_hold_at_all_times_and_shrink(family):
    rng, means, misses = np.random.default_rng(0), np.array([0.3, 0.6]), 0
    monitor = Monitor(purex.BestArm(2, family), stopping_rule(), 0.2)
    for _ in range(40):
        monitor.restart()
        missed, widths = False, []
        for n in (1, 2, 4, 10, 30, 100, 1000):
            rewards = family.sample(rng, np.tile([0, 1], (n, 1)), np.tile(means, (n, 1)))
            batch = Totals(np.full(2, float(n)), rewards.mean(axis=0), n * rewards.var(axis=0))
            monitor.add_rows(batch.rows())
            low, high = result_of(monitor, "none").intervals.T
            missed |= ((means < low) | (means > high)).any()
            widths.append((high - low).max())
        misses += missed
        assert widths[-1] < min(0.5, widths[-3] / 2)
    assert plausible(misses, 40, 0.2)


@pytest.mark.parametrize(
    "make", [purex.BestArm, PlainBestArm, lambda n, f: purex.Threshold(n, 5, f)]
)
def test_unknown_variances(make):
    family = purex.Gaussian("unknown", true_variances=[100, 400, 1])
    runs = purex.simulate(make(3, family), [0, 10, 4], delta=0.1, runs=100, seed=0)
    assert runs.decided.all() and plausible(runs.errors, 100, 0.1)
    assert runs.counts[:, 1].mean() > 2 * runs.counts[:, 2].mean()


@pytest.mark.parametrize(
    ("structure", "stopping"),
    [
        (purex.LipschitzBestArm([0, 1], 1, UNKNOWN), "mixture"),
        (OnePiece(2, lambda lam: [lam[0] + lam[1] >= 3], UNKNOWN), "mixture"),
        (purex.BestArm(2, UNKNOWN), "heuristic"),
        (purex.BestArm(2, UNKNOWN), "kaufmann-koolen"),
    ],
)
def test_unknown_variances_are_refused_where_nothing_is_proven(structure, stopping):
    with pytest.raises(purex.InputError, match="variances"):
        verdict(structure, [5, 5], [0, 1], stopping=stopping)


@pytest.mark.parametrize("problem", [BERNOULLI, GAUSSIAN, LINEAR])
def test_the_forecast_is_near_the_mean(problem):
    forecast = purex.forecast(*problem)
    for sampling, expected in ((None, forecast.samples), ("uniform", forecast.uniform_samples)):
        mean = purex.simulate(*problem, runs=100, seed=0, sampling=sampling).samples.mean()
        assert mean == pytest.approx(expected, rel=0.3)


def test_a_tie_has_no_finite_forecast():
    assert purex.forecast(purex.BestArm(2), [1, 1]).samples == math.inf
