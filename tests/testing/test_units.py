"""The checks of units apply where the constraints allow, and say so where they do not."""

import numpy as np
import pytest
from contracts import FAMILIES, SearchesAFixedRange, pooled
from problems import PlainBestArm

import purex
from purex.testing import run_checks
from purex.testing.geometry import Geometry
from purex.testing.reposed import Reposed


def status_of(check, structure):
    (result,) = run_checks(structure, checks=[check], effort=0.1)
    return result.status


@pytest.mark.parametrize("name", FAMILIES)
def test_a_reposed_structure_has_the_same_values(name):
    family = FAMILIES[name]
    structure = purex.Threshold(5, 0.5, family)
    mu = np.array([0.2, 0.4, 0.9, 0.3, 0.6])
    weights = np.arange(1.0, 6.0)
    order = np.array([2, 0, 4, 1, 3])
    offset = 0.0 if name in ("poisson", "exponential") else 7.0
    twin = Reposed(structure, 1e3, offset, order)
    assert twin.convert(mu)[0] == pytest.approx(1e3 * (0.9 + offset))
    found = Geometry(twin).project((2, 4), 2, weights[order], twin.convert(mu))
    assert found.value == pytest.approx(3 * family.divergence(mu, np.full(5, 0.5))[2])


@pytest.mark.parametrize(
    ("structure", "status"),
    [
        (purex.Threshold(3, 40.0), "passed"),
        (purex.BestArm(3, purex.Poisson()), "passed"),
        (purex.Threshold(3, 2.0, purex.Poisson()), "not applicable"),
        (purex.BestArm(3, purex.Bernoulli()), "not applicable"),
        (PlainBestArm(3), "not applicable"),
    ],
)
def test_shortcuts_are_held_only_to_symmetries_that_the_piece_has(structure, status):
    assert status_of("shortcuts_ignore_units", structure) == status


def test_features_of_very_different_sizes_raise_no_false_alarm():
    structure = purex.LinearThreshold([[1, 1e4], [1, 5e4], [1, 2e4]], 3)
    assert status_of("pieces_cover_alternative", structure) == "passed"
    assert status_of("ties_are_never_decided", structure) == "passed"


def test_a_fixed_range_is_wrong_only_if_the_domain_does_not_state_it():
    class Boxed(PlainBestArm):
        def domain(self, lam):
            return [lam >= -1e5, lam <= 1e5]

        def project(self, answer, rival, weights, mu):
            return np.clip(pooled(answer, rival, weights, mu), -1e5, 1e5)

    assert status_of("projection_is_optimal", SearchesAFixedRange(3)) == "passed"
    assert status_of("shortcuts_ignore_units", SearchesAFixedRange(3)) == "failed"
    assert status_of("shortcuts_ignore_units", Boxed(3)) == "not applicable"
