"""The baselines' inner solvers, against the certified bound and scipy."""

import numpy as np
import pytest
from problems import L1, L2, LINEAR, LINEAR_THRESHOLD
from scipy import stats

import purex
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.families.divergence import compile_family
from purex.native.callbacks import call_from_python
from purex.native.kernels import kernel
from purex.native.random import SplitMix64, uniform
from purex.registry import stopping_rule
from purex.sampling.action_tracking import new_tracker
from purex.sampling.baselines.best_arm_weights import best_arm_time, new_newton
from purex.sampling.baselines.confidence import new_confidence, reset_confidence, update_confidence
from purex.sampling.baselines.optimal_weights import new_allocator

FAMILIES = [
    purex.Gaussian([1, 0.01, 4, 100, 1]),
    purex.Bernoulli(),
    purex.Bounded(-1, 3),
    purex.Poisson(),
    purex.Exponential(),
]


def random_means(family, rng):
    means = rng.random(5) ** rng.choice([1, 6])
    if family.integral and rng.random() < 0.5:
        means[rng.choice(5, 2, replace=False)] = 0, 1
    return means


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_newton_steps_find_the_bound_from_any_start(family):
    rng, newton, x = np.random.default_rng(0), new_newton(compile_family(family, 5)), np.ones(5)
    for trial in range(20):
        means, lowest = random_means(family, rng), bool(trial % 2)
        bound = purex.lower_bound(purex.BestArm(5, family, minimize=lowest), means)
        time = best_arm_time(newton, means, bound.answer, x)
        assert time == pytest.approx(bound.characteristic_time, rel=1e-4)
        assert x / x.sum() == pytest.approx(bound.allocation, abs=2e-3)
    assert best_arm_time(newton, np.array([0.2, 0.5, 0.5, 0.1, 0.3]), 1, x) == np.inf


@pytest.mark.parametrize(
    "problem",
    [
        LINEAR,
        LINEAR_THRESHOLD,
        L1,
        L2,
        (purex.TopM(6, 3, purex.Bernoulli()), [0.1, 0.9, 0.45, 0.5, 0.7, 0.2]),
        (purex.Ranking(4, purex.Exponential()), [1, 5, 2, 2.5]),
    ],
    ids=lambda problem: type(problem[0]).__name__,
)
def test_the_ascent_reaches_the_bound(problem):
    structure, mu = problem[0], np.array(problem[1], dtype=float)
    monitor, ones = Monitor(structure, stopping_rule("heuristic"), 0.01), np.ones(structure.n_arms)
    monitor.load(Totals(ones, structure.arm_means(mu), 0 * ones))
    monitor.test_now()
    allocator = new_allocator(monitor, new_tracker(monitor), 1e-3)
    monitor.run(call_from_python, allocator.reset, 0)
    assert monitor.run(call_from_python, allocator.solve, 1000)
    projector = monitor.projector
    projector.set_inputs(allocator.weights, mu)
    value = min(projector.solve(piece).value for piece in range(len(projector.labels())))
    assert value * purex.lower_bound(*problem).characteristic_time == pytest.approx(1, abs=3e-3)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_interval_ends_are_at_the_stated_divergence(family):
    rng, confidence = np.random.default_rng(0), new_confidence(compile_family(family, 5))
    reset_confidence(confidence)
    for _ in range(100):
        means, pulls = random_means(family, rng), rng.integers(1, 1000, 5).astype(float)
        update_confidence(confidence, means, pulls, 5.0)
        assert (confidence.low <= means).all() and (means <= confidence.high).all()
        for ends, limit in ((confidence.low, family.low), (confidence.high, family.high)):
            inside = np.abs(ends - limit) > 1e-12
            assert (pulls * family.divergence(means, ends))[inside] == pytest.approx(5, rel=1e-4)


@kernel
def _draws(rng, out):
    for i in range(len(out)):
        out[i] = uniform(rng)


def test_random_numbers_are_uniform():
    out = np.zeros(10_000)
    _draws(SplitMix64(state=0), out)
    assert out[0] == (0xE220A8397B1DCDAF >> 11) / 2**53  # SplitMix64's first output
    assert stats.kstest(out, "uniform").pvalue > 0.01
