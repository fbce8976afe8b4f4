"""Random convex sets built around a chosen closest point, so that the true value is known.

A point of a convex set is the closest exactly when the objective's gradient there is a
nonnegative combination of inward normals. The sets are drawn to make that so.
"""

import cvxpy as cp
import numpy as np
import pytest
from planted import CASES, cross_polytope, ellipsoid, exact_divergence, polyhedron
from problems import OnePiece

import purex
from purex.projection.projector import Projector


def plant(rng, name, at_ends):
    """A family, weights, means, the closest point, the gradient there, and the value."""
    n = int(rng.integers(2, 9))
    weights = 10 ** rng.uniform(-6, 0, n) * 10 ** rng.uniform(0, 8)
    gap, variances = 10 ** rng.uniform(-3, -0.8), 10 ** rng.uniform(-1, 1, n)
    mu = rng.uniform(0.2, 0.8, n)
    if at_ends:
        mu[rng.random(n) < 0.4] = rng.integers(2) if name == "bernoulli" else 0
    lam = mu + gap * rng.uniform(0.1, 1, n) * np.where(mu % 1, rng.choice([-1, 1], n), 1 - 2 * mu)
    family, spread = {
        "gaussian": (purex.Gaussian(variances), variances),
        "bernoulli": (purex.Bernoulli(), lam * (1 - lam)),
        "poisson": (purex.Poisson(), lam),
    }[name]
    value = weights @ [
        exact_divergence(name, *each) for each in zip(mu, lam, variances, strict=True)
    ]
    gradient = weights * (lam - mu) / spread
    return family, weights, mu, lam, gradient / np.linalg.norm(gradient), value


@pytest.mark.parametrize("method", ["constraints", "cvxpy"])
@pytest.mark.parametrize("shape", [polyhedron, ellipsoid, cross_polytope])
@pytest.mark.parametrize(
    ("name", "at_ends"),
    [("gaussian", 0), ("bernoulli", 0), ("bernoulli", 1), ("poisson", 0), ("poisson", 1)],
)
def test_the_value_is_accurate_and_never_high(name, at_ends, shape, method):
    errors = {}
    for seed in range(CASES if method == "constraints" else CASES // 5):
        rng = np.random.default_rng(seed)
        family, weights, mu, lam, gradient, value = plant(rng, name, at_ends)
        projector = Projector(OnePiece(len(mu), shape(rng, lam, gradient), family), method)
        projector.load("outside")
        projector.set_inputs(weights, mu)
        try:
            errors[seed] = projector.solve(0).value / value - 1
        except purex.SolverError as error:
            errors[seed] = str(error)[70:140]
    wrong = {seed: e for seed, e in errors.items() if isinstance(e, str) or not -1e-6 < e < 1e-9}
    assert not wrong


def test_poisson_means_of_zero_that_are_almost_equally_cheap_to_move():
    """Newton steps on the supporting half-space stall here, and their dual bound must serve."""
    rng = np.random.default_rng(40)
    family, weights, mu, lam, gradient, value = plant(rng, "poisson", True)
    projector = Projector(OnePiece(len(mu), polyhedron(rng, lam, gradient), family), "cvxpy")
    projector.load("outside")
    projector.set_inputs(weights, mu)
    assert -1e-5 < projector.solve(0).value / value - 1 < 1e-9


@pytest.mark.parametrize("method", ["constraints", "cvxpy"])
@pytest.mark.parametrize("shape", [polyhedron, ellipsoid])
def test_constraints_on_theta(shape, method):
    for seed in range(CASES // 3):
        rng = np.random.default_rng(seed)
        d = int(rng.integers(2, 6))
        features, variances = rng.normal(size=(d + 3, d)), 10 ** rng.uniform(-1, 1, d + 3)
        weights, theta = 10 ** rng.uniform(-6, 0, d + 3) * 1e6, rng.normal(size=d)
        lam = theta + 10 ** rng.uniform(-3, -1) * rng.normal(size=d)
        gradient = features.T @ (weights / variances * (features @ (lam - theta)))
        constraints = shape(rng, lam, gradient / np.linalg.norm(gradient))
        projector = Projector(
            OnePiece(d + 3, constraints, purex.Gaussian(variances), features), method
        )
        projector.load("outside")
        projector.set_inputs(weights, theta)
        assert -1e-6 < projector.solve(0).value / (gradient @ (lam - theta) / 2) - 1 < 1e-9


def test_warm_starts_do_not_change_values():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30, 8))
    structure = OnePiece(8, lambda x: [rows @ (x - 0.5) <= 0.1], purex.Bernoulli())
    warm = Projector(structure)
    warm.load("outside")
    for _ in range(100):
        warm.set_inputs(10 ** rng.uniform(-4, 0, 8), rng.random(8))
        value = warm.solve(0).value
        warm.forget()
        assert warm.solve(0).value == pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize("shape", [ellipsoid, cross_polytope])
@pytest.mark.parametrize("scale", [1e-3, 0.3])
def test_a_cone_followed_from_nearby_inputs(shape, scale):
    for seed in range(CASES):
        rng = np.random.default_rng(seed)
        family, weights, mu, lam, gradient, value = plant(rng, "gaussian", False)
        own = shape(rng, lam, gradient)
        structure = OnePiece(len(mu), lambda x, own=own: [*own(x), cp.sum_squares(x) <= 9], family)
        projector = Projector(structure)
        projector.load("outside")
        for nearby in (scale, scale / 2, 0):
            noise = nearby * rng.normal(size=(2, len(mu)))
            projector.set_inputs(weights * np.exp(noise[0]), mu + noise[1] * (lam - mu))
            found = projector.solve(0).value
        assert -1e-6 < found / value - 1 < 1e-9
