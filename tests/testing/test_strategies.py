"""The strategies reach thin domains and boundaries unaided."""

import itertools

import hypothesis
import numpy as np
import pytest

import purex
from purex import testing
from purex.testing.space import last_true


def draw(strategy, count=80):
    drawn = []

    @hypothesis.seed(0)
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def collect(value):
        drawn.append(value)

    collect()
    return np.array(drawn)


def test_lipschitz_models_obey_the_bound_and_have_every_answer():
    structure = purex.LipschitzBestArm(range(6), 1e-3, purex.Bernoulli())
    models = draw(testing.models(structure), 150)
    assert np.abs(np.diff(models)).max() <= 1e-3 * (1 + 1e-7)
    assert set(models.argmax(axis=1)) == set(range(6))


def test_monotone_models_straddle_a_distant_threshold():
    structure = purex.MonotoneThreshold(5, 1e6)
    models = draw(testing.models(structure), 150)
    assert np.diff(models).min() >= -1e-8
    assert len({structure.answer(mu) for mu in models}) >= 5


def test_duels_of_eight_items_are_transitive():
    structure = purex.DuelingTopM(8, 1)  # one tournament in 6,658 is
    models, strict = draw(testing.models(structure), 60), 0
    for mu in models:
        beats = np.zeros((8, 8), dtype=bool)
        for (a, b), mean in zip(itertools.combinations(range(8), 2), mu, strict=True):
            beats[a, b], beats[b, a] = mean > 0.5, mean < 0.5
        assert not np.linalg.matrix_power(beats.astype(int), 8).any()
        strict += beats.sum() == 28
    assert strict >= 20 and len({structure.answer(mu) for mu in models}) >= 5


def test_boundary_models_are_near_ties():
    models = np.sort(draw(testing.boundary_models(purex.BestArm(4))))
    assert np.median(models[:, -1] - models[:, -2]) < 1e-2


def test_estimates_reach_the_ends_of_the_range_and_leave_the_domain():
    drawn = draw(testing.estimates(purex.MonotoneThreshold(4, 0.5, purex.Bernoulli())))
    assert (drawn.min(), drawn.max()) == (0, 1) and np.diff(drawn).min() < 0


def test_bisection_ends_when_asked_for_more_digits_than_there_are():
    assert last_true(lambda t: t <= 0.7, 0.0, 1.0, within=1e-20) == 0.7


def test_allocations_are_positive_and_varied():
    weights = draw(testing.allocations(20))
    assert weights.min() > 0 and weights.sum(axis=1) == pytest.approx(1)
    assert (weights.max(axis=1) / weights.min(axis=1)).max() > 100


@hypothesis.settings(max_examples=10, derandomize=True, deadline=None, database=None)
@hypothesis.given(testing.models(purex.LipschitzBestArm([0, 1, 3], 0.2)))
def test_a_strategy_needs_no_special_settings(mu):
    assert abs(mu[0] - mu[1]) <= 0.2 + 1e-9
