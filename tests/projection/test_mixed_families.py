"""Projections when the arms differ in family, and so perhaps in unit."""

import math

import cvxpy as cp
import numpy as np
import pytest
from planted import CASES, cross_polytope, ellipsoid, exact_divergence, polyhedron
from problems import OnePiece
from scipy import optimize, special

import purex
from purex.compiled import ClosedForm, kernel, swap
from purex.projection.projector import Projector
from purex.structure import shortcut_applies

BERNOULLI, POISSON, EXPONENTIAL = purex.Bernoulli(), purex.Poisson(), purex.Exponential()


def divergence(family, x, y):
    """The textbook formulas."""
    if isinstance(family, purex.Gaussian):
        return (x - y) ** 2 / 2 / family.variances
    if family == POISSON:
        return special.kl_div(x, y)
    if family == EXPONENTIAL:
        return x / y - 1 - math.log(x / y)
    x, y = ((z - family.low) / (family.high - family.low) for z in (x, y))
    return special.rel_entr(x, y) + special.rel_entr(1 - x, 1 - y)


def solve(structure, weights, mu, method="constraints"):
    projector = Projector(structure, method)
    projector.load("outside")
    projector.set_inputs(weights, mu)
    return projector.solve(0)


def plant(rng, shape, at_ends):
    """A problem whose arms have units from 10⁻⁶ to 10⁹, its inputs, and its known value."""
    n = int(rng.integers(3, 9))
    names = rng.permutation(np.resize(["gaussian", "bernoulli", "poisson"], n))
    weights = 10 ** rng.uniform(-4, 0, n) * 10 ** rng.uniform(0, 8)
    gap, variances = 10 ** rng.uniform(-3, -0.8), 10 ** rng.uniform(-1, 1, n)
    mu = rng.uniform(0.2, 0.8, n)
    if at_ends:
        ends = np.where(names == "bernoulli", rng.integers(2, size=n), 0)
        mu = np.where(rng.random(n) < 0.4, ends, mu)
    lam = mu + gap * rng.uniform(0.1, 1, n) * np.where(mu % 1, rng.choice([-1, 1], n), 1 - 2 * mu)
    spread = np.select([names == "gaussian", names == "poisson"], [variances, lam], lam * (1 - lam))
    value = weights @ [
        exact_divergence(*arm) for arm in zip(names, mu, lam, variances, strict=True)
    ]
    gradient = weights * (lam - mu) / spread
    constraints = shape(rng, lam, gradient / np.linalg.norm(gradient))

    unit = np.where(names == "poisson", 1.0, 10 ** rng.uniform(-6, 9, n))
    zero = np.where(names == "poisson", 0.0, unit * rng.integers(-3, 3, n))
    families = [
        {
            "gaussian": purex.Gaussian(v * u**2),
            "bernoulli": purex.Bounded(z, z + u),
            "poisson": POISSON,
        }[name]
        for name, v, u, z in zip(names, variances, unit, zero, strict=True)
    ]
    structure = OnePiece(n, lambda x: constraints(cp.multiply(x - zero, 1 / unit)), families)
    return structure, weights, zero + unit * mu, value


@pytest.mark.parametrize("method", ["constraints", "cvxpy"])
@pytest.mark.parametrize("shape", [polyhedron, ellipsoid, cross_polytope])
@pytest.mark.parametrize("at_ends", [False, True])
def test_a_planted_value_is_accurate_and_never_high(at_ends, shape, method):
    errors = {}
    for seed in range(CASES // 2 if method == "constraints" else CASES // 8):
        structure, weights, mu, value = plant(np.random.default_rng(seed), shape, at_ends)
        try:
            errors[seed] = solve(structure, weights, mu, method).value / value - 1
        except purex.SolverError as error:
            errors[seed] = str(error)[70:140]
    wrong = {seed: e for seed, e in errors.items() if isinstance(e, str) or not -1e-6 < e < 1e-9}
    assert not wrong


def compared(families, weights, mu, margin):
    """The least value with λ[1] = λ[0] + margin, by a search that knows no derivatives."""
    upper, lower = families
    left, right = max(mu[1] - margin, upper.low), min(mu[0], lower.high - margin)
    if left > right:
        return math.inf

    def value(share):
        level = left + share * (right - left)
        return weights[0] * divergence(upper, mu[0], level) + weights[1] * divergence(
            lower, mu[1], min(level + margin, lower.high)
        )

    inner = optimize.minimize_scalar(value, bounds=(0, 1), options={"xatol": 1e-14}).fun
    return min(inner, value(0), value(1))


@pytest.mark.parametrize("margin", [0.0, 0.125, -0.125])
def test_arms_of_two_families_are_compared_each_by_its_own_divergence(margin):
    rng = np.random.default_rng(0)
    wide = purex.Bounded(-2, 500)
    kinds = [BERNOULLI, POISSON, wide, purex.Bounded(2, 3), purex.Gaussian(1e-4), purex.Gaussian(9)]
    n_finite = 0
    for families in ((a, b) for a in kinds for b in kinds if a is not b):
        structure = OnePiece(2, lambda x: [x[1] >= x[0] + margin], list(families))
        projector = Projector(structure, "constraints")
        projector.load("outside")
        for _ in range(12):
            mu = [np.clip(rng.uniform(-0.5, 3.5), f.low, f.high) for f in families]
            weights = 10 ** rng.uniform(0, 3, 2)
            projector.set_inputs(weights, mu)
            expected = compared(families, weights, mu, margin) if mu[1] < mu[0] + margin else 0
            value = projector.solve(0).value
            # The textbook formulas lose about 10⁻¹⁶ of each weight.
            assert expected * (1 - 1e-6) <= value <= expected * (1 + 1e-10) + 1e-12, (families, mu)
            n_finite += 0 < expected < math.inf
    assert n_finite > 100


OBJECTIVES = [BERNOULLI, purex.Bounded(0, 5e8), purex.Gaussian(1e-12), POISSON, EXPONENTIAL]
UNITS = np.array([1, 5e8, 1e-6, 10, 1e-3])


@pytest.mark.parametrize("method", ["constraints", "cvxpy"])
def test_a_product_of_orders_is_the_sum_of_its_objectives(method):
    """Item 0 is to be the worst of three on every objective, and under a cap on each."""
    rng = np.random.default_rng(1)
    caps = 0.6 * UNITS

    def worst(x):
        return [x[:5] <= x[5:10], x[:5] <= x[10:], x[:5] <= caps]

    projector = Projector(OnePiece(15, worst, OBJECTIVES * 3), method)
    projector.load("outside")
    for _ in range(10):
        mu, weights = rng.uniform(0.1, 0.9, (3, 5)) * UNITS, 10 ** rng.uniform(0, 2, (3, 5))
        expected = 0.0
        for c, family in enumerate(OBJECTIVES):

            def value(share, c=c, family=family, mu=mu, weights=weights):
                lam = np.maximum(mu[:, c], share * caps[c])
                lam[0] = share * caps[c]
                return weights[:, c] @ [divergence(family, mu[i, c], lam[i]) for i in range(3)]

            inner = optimize.minimize_scalar(value, bounds=(0.1, 1), options={"xatol": 1e-12})
            expected += min(inner.fun, value(1.0))
        projector.set_inputs(weights.ravel(), mu.ravel())
        found = projector.solve(0)
        assert expected * (1 - 1e-6) <= found.value <= expected * (1 + 1e-9)
        assert weights.ravel() @ found.gradient == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("method", ["constraints", "cvxpy"])
@pytest.mark.parametrize(
    "constraints",
    [
        lambda x: [x[0] + x[1] / 500 + x[2] + x[3] >= 5],
        lambda x: [x[2] - 2 * x[4] >= 3],
        lambda x: [x[0] + x[3] <= 1, x[2] + x[4] >= 2, x[2] <= 0.7, x[1] >= 300],
        lambda x: [cp.norm(cp.hstack([x[0] - 1, x[2], x[3] - 1])) <= 0.5],
        lambda x: [cp.log_sum_exp(cp.hstack([x[0], x[1] / 500, x[2]])) <= 1],
    ],
)
def test_values_agree_with_plain_cvxpy(constraints, method):
    """The last arm is exponential, and in no constraint."""
    families = [BERNOULLI, purex.Bounded(0, 500), purex.Gaussian(4), POISSON, purex.Gaussian(0.5)]
    mu, weights = np.array([0.3, 120, 0.4, 2.5, -0.2, 7]), np.array([5, 2, 9, 3, 1, 4])
    standard = cp.Variable(5)
    rate = mu[1] / 500
    terms = [
        cp.kl_div(mu[0], standard[0]) + cp.kl_div(1 - mu[0], 1 - standard[0]),
        cp.kl_div(rate, standard[1]) + cp.kl_div(1 - rate, 1 - standard[1]),
        cp.square(standard[2] - mu[2]) / 8,
        cp.kl_div(mu[3], standard[3]),
        cp.square(standard[4] - mu[4]),
    ]
    lam = cp.multiply(standard, [1, 500, 1, 1, 1])
    expected = cp.Problem(cp.Minimize(weights[:5] @ cp.hstack(terms)), constraints(lam)).solve()
    found = solve(OnePiece(6, constraints, [*families, EXPONENTIAL]), weights, mu, method)
    assert expected > 0.01
    assert found.value == pytest.approx(expected, rel=1e-5)
    assert found.point[5] == mu[5]


@pytest.mark.parametrize("method", ["constraints", "cvxpy"])
@pytest.mark.parametrize(
    "constraints",
    [
        lambda x: [x[0] >= 1.5],
        lambda x: [x[0] >= x[1]],
        lambda x: [x[0] + x[1] >= 4.5],
        lambda x: [x[2] >= x[3], x[2] <= -1, x[3] >= 0, x[0] + x[1] >= 3.5],
        lambda x: [cp.norm(x[:2]) <= 1.5],
    ],
)
def test_a_set_outside_an_arms_own_range_is_empty(constraints, method):
    families = [BERNOULLI, purex.Bounded(2, 3), purex.Gaussian(), purex.Gaussian(2)]
    found = solve(OnePiece(4, constraints, families), [1, 2, 3, 4], [0.5, 2.5, 0, 1], method)
    assert found.value == math.inf


@pytest.mark.parametrize(
    "constraints",
    [
        lambda x: [x[0] >= x[2]],
        lambda x: [x[0] + x[1] >= 9],
        lambda x: [x[0] >= x[1] + 1, x[2] >= 3],
        lambda x: [cp.norm(x) <= 1],
    ],
)
@pytest.mark.parametrize("method", ["constraints", "cvxpy"])
def test_exponential_arms_are_refused_where_the_set_need_not_be_convex(constraints, method):
    structure = OnePiece(3, constraints, [EXPONENTIAL, EXPONENTIAL, POISSON])
    with pytest.raises(purex.StructureError, match=r"exponential arm's mean may only.*Bounded"):
        solve(structure, [1, 1, 1], [1, 2, 3], method)


@kernel
def _overtake(p, piece):
    swap(p, 0, 1, 0.0)


class Pooled(OnePiece):
    """Its own formula is right only for arms that are alike."""

    def project(self, answer, piece, weights, mu):
        return np.full(2, weights @ mu / weights.sum())


class Promising(OnePiece):
    mixes_families = True

    def closed_form(self):
        return ClosedForm(project=_overtake, rows=lambda _: [0])


class Inheriting(Promising):
    def closed_form(self):
        return super().closed_form()


def test_a_structures_own_formula_is_used_on_mixed_arms_only_if_it_promises():
    families, weights, mu = [POISSON, BERNOULLI], np.array([3.0, 2.0]), [0.9, 0.2]
    expected = compared(families, weights, mu, 0.0)
    for kind in (Pooled, Promising, Inheriting):
        structure = kind(2, lambda x: [x[1] >= x[0]], families)
        assert shortcut_applies(structure, "closed_form") == (kind is Promising)
        assert solve(structure, weights, mu, "auto").value == pytest.approx(expected, rel=1e-9)
    with pytest.raises(purex.InputError, match="Exponential rewards cannot be compared"):
        solve(Promising(2, lambda x: [x[1] >= x[0]], [EXPONENTIAL, POISSON]), weights, mu, "auto")
