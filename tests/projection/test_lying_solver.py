"""Whatever the conic solver reports, a value is at most the true one, or there is an error."""

import contextlib
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from problems import OnePiece

import purex
from purex.projection.constraints import cone
from purex.projection.projector import Projector

SETS = {
    "squares": lambda x: [cp.sum_squares(x) <= 0.25],
    "exponentials": lambda x: [cp.sum(cp.exp(x)) <= 2.8],
    "root": lambda x: [cp.sqrt(1 - x[0]) + cp.sqrt(1 - x[1]) >= 1.6],
}


def _value(name, family):
    projector = Projector(OnePiece(2, SETS[name], family))
    projector.load("outside")
    projector.pose([40, 10], [0.5, 0.7])
    return projector.solve(0).value


@pytest.mark.parametrize("status", ["Solved", "PrimalInfeasible", "AlmostPrimalInfeasible"])
@pytest.mark.parametrize("family", [purex.Gaussian(), purex.Bernoulli()], ids=repr)
@pytest.mark.parametrize("name", SETS)
def test_no_report_raises_a_value(name, family, status, monkeypatch):
    truth = _value(name, family)
    honest = cone.best_attempt
    rng = np.random.default_rng(0)
    values = [0.0]
    for noise in (1e-9, 1e-5, 1e-2, 1.0):

        def lying(solve, noise=noise):
            found = honest(solve)
            x, z = np.array(found.x), np.array(found.z)
            z = z + noise * np.abs(z).max() * rng.normal(size=len(z))
            return SimpleNamespace(status=status, x=x * (1 + noise), z=z, s=found.s)

        monkeypatch.setattr(cone, "best_attempt", lying)
        with contextlib.suppress(purex.SolverError):
            values.append(_value(name, family))
    assert max(values) <= truth * (1 + 1e-8)
    if status == "Solved":  # A little noise is put right, and not merely refused.
        assert max(values) > truth * (1 - 1e-6)


@pytest.mark.parametrize("family", [purex.Bernoulli(), purex.Poisson(), purex.Exponential()])
def test_an_order_constraint_has_a_dual_bound_in_every_family(family):
    """The value is the pooled one to rounding, though it comes from the multipliers."""
    weights, mu = np.array([3, 1, 2.0]), np.array([0.1, 0.7, 0.4])
    projector = Projector(OnePiece(3, lambda x: [x[0] >= x[1], x[0] >= x[2]], family))
    projector.load("outside")
    projector.pose(weights, mu)
    pooled = weights @ family.divergence(mu, weights @ mu / weights.sum())
    assert pooled * (1 - 1e-12) < projector.solve(0).value <= pooled * (1 + 1e-15)


def test_a_piece_that_forces_a_rate_to_zero_has_a_large_value():
    projector = Projector(OnePiece(2, lambda x: [x[0] <= 0, x[1] <= x[0]], purex.Bernoulli()))
    projector.load("outside")
    projector.pose([10, 10], [0, 0.5])
    assert projector.solve(0).value > 100
