import math

import numpy as np
import plain_fws
import pytest
from problems import BERNOULLI, GAUSSIAN, L1, L2, LINEAR, LINEAR_THRESHOLD, PlainBestArm

import purex
from purex.engine.engine import Engine

PAPER = {"sampling": "fws", "stopping": "heuristic"}


def arms_pulled(structure, pull, budget, sampling="fws", **options):
    engine, arms = Engine(structure, 0.01, sampling, "heuristic", **options), []
    while len(arms) < budget:
        arms.append(engine.ask())
        if engine.observe(arms[-1], pull(arms[-1])):
            break
    return arms


def noisy(means, seed):
    rng = np.random.default_rng(seed)
    return lambda arm: means[arm] + rng.standard_normal()


@pytest.mark.parametrize("seed", range(3))
def test_pulls_the_same_arms_as_algorithm_1_in_plain_numpy(seed):
    means = [0.6, 0.5, 1.0, 0.55, 0.2, 0.5, 0.45]
    expected = plain_fws.run(plain_fws.gaussian, 7, noisy(means, seed), 0.01, budget=500)
    assert arms_pulled(purex.BestArm(7), noisy(means, seed), 500) == expected
    assert arms_pulled(PlainBestArm(7), noisy(means, seed), 500) == expected


def test_the_sequence_r_is_a_parameter():
    def arms(rule):
        return arms_pulled(purex.BestArm(4), noisy(GAUSSIAN[1], 0), 400, rule)

    assert arms(purex.FWS(r=lambda t: t**-0.9 / 4)) == arms("fws")
    assert arms(purex.FWS(r=lambda t: 0.0)) == arms(purex.FWS(r_scale=0)) != arms("fws")


def test_without_noise_the_allocation_converges_to_the_optimal_one():
    structure, means = purex.TopM(5, 4), np.array([1, 1, 0, 1, 1]) / 100
    arms = arms_pulled(structure, lambda arm: means[arm], 20_000, purex.FWS(r_scale=1e-4))
    optimal = purex.lower_bound(structure, means).allocation
    assert np.bincount(arms) / len(arms) == pytest.approx(optimal, abs=0.01)


@pytest.mark.parametrize(
    ("problem", "sampling", "reference_runs", "reference"),
    [
        # These four rows are from the paper's Tables 2 and 4.
        (BERNOULLI, "fws", 3000, [1365, 2125, 2899, 3645]),
        (BERNOULLI, "uniform", 3000, [2326, 3460, 4555, 5621]),
        (GAUSSIAN, "fws", 1000, [1857, 2919, 3990, 5056]),
        (GAUSSIAN, "uniform", 1000, [2994, 4659, 6219, 7855]),
        # The paper's linear runs had a faulty design matrix (docs/paper.md). These two rows
        # are from a separate implementation of Algorithm 1 without that fault.
        (LINEAR, "fws", 1000, [889, 1447, 1986, 2488]),
        (LINEAR_THRESHOLD, "fws", 1000, [838, 1342, 1827, 2358]),
    ],
)
def test_mean_samples_match_independent_figures(problem, sampling, reference_runs, reference):
    for delta, expected in zip((0.1, 0.01, 0.001, 0.0001), reference, strict=True):
        samples = purex.simulate(
            *problem, delta, 300, 1, sampling=sampling, stopping="heuristic"
        ).samples
        error = samples.std() * math.sqrt(1 / 300 + 1 / reference_runs)
        assert abs(samples.mean() - expected) < 3.5 * error


@pytest.mark.parametrize("problem", [L1, L2])
def test_lipschitz_runs_end_with_the_right_answer(problem):
    runs = purex.simulate(*problem, runs=20, seed=0, budget=200_000, **PAPER)
    assert runs.errors == 0
    assert np.median(runs.samples) < 43_400  # the paper's method on the harder of the two


def test_the_guard_cuts_the_longest_runs():
    options = {"runs": 150, "seed": 0, "stopping": "heuristic", "budget": 200_000}
    plain = purex.simulate(purex.BestArm(10), L2[1], sampling="fws", **options)
    guarded = purex.simulate(purex.BestArm(10), L2[1], **options)
    assert guarded.samples.max() < 150_000 < plain.samples.max()


@pytest.mark.parametrize("projector", ["auto", "constraints"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e9)])
def test_units_do_not_change_the_stopping_times(scale, offset, projector):
    expected = purex.simulate(*GAUSSIAN, runs=40, seed=0, projector=projector).samples
    structure, means = purex.BestArm(4, purex.Gaussian(scale**2)), np.array(GAUSSIAN[1]) * scale
    samples = purex.simulate(
        structure, means + offset, runs=40, seed=0, projector=projector
    ).samples
    assert abs(samples.mean() - expected.mean()) < 3 * expected.std() * math.sqrt(2 / 40)
