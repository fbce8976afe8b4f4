"""Curved and linear sets keep their values in any unit and at any origin, and are never high.

Each set is written as its author would write it in that unit. The yardstick is one plain cvxpy
solve at unit one, where the numbers are harmless.
"""

import functools

import cvxpy as cp
import numpy as np
import pytest
from problems import OnePiece

import purex
from purex.projection.projector import Projector

WEIGHTS, MU = np.array([300, 100, 20.0]), np.array([0.2, 0.6, 0.5])
MIX = np.array([[1, 0.3, 0], [0.2, 1, -0.4], [0, 0.5, 2]])


def _two_norms(x, s):
    v = cp.Variable(3)
    return [cp.norm(x - v) + 2 * cp.norm(MIX @ v) <= 0.5 * s]


def _free_latent(x, s):
    v = cp.Variable()
    return [cp.norm(x - v * np.array([0, 0, 1])) <= 0.3 * s]


def _idle_slack(x, s):
    v = cp.Variable()
    return [cp.norm(x) <= 0.5 * s, cp.square(x[0]) <= v]


#: Each takes the means measured from their origin, and the unit.
SETS = {
    "ball": lambda x, s: [cp.norm(x - 0.3 * s) <= 0.1 * s],
    "cone of two rows": lambda x, s: [cp.SOC(x[0], x[1:2])],
    "nuclear norm": lambda x, s: [cp.normNuc(cp.bmat([[x[0], x[1]], [x[2], x[0]]])) <= 0.6 * s],
    "squares": lambda x, s: [cp.sum_squares(MIX @ x) <= 0.2 * s**2],
    "square": lambda x, s: [cp.square(x[1]) <= 0.1 * s**2],
    "each square": lambda x, s: [cp.square(x) <= 0.1 * s**2],
    "quadratic form": lambda x, s: [cp.quad_form(x, MIX @ MIX.T) <= 0.3 * s**2],
    "parabola": lambda x, s: [cp.square(x[1]) <= s * x[0]],
    "fourth powers": lambda x, s: [cp.sum(cp.power(x, 4)) <= 0.01 * s**4],
    "3-norm": lambda x, s: [cp.pnorm(x, 3) <= 0.4 * s],
    "root": lambda x, s: [cp.sqrt(x[0]) + cp.sqrt(x[2]) >= 1.5 * s**0.5],
    "inverse": lambda x, s: [cp.sum(cp.inv_pos(x)) <= 5 / s],
    "geometric mean": lambda x, s: [cp.geo_mean(x) >= 0.6 * s],
    "ratio": lambda x, s: [cp.quad_over_lin(x[1:], x[0]) <= 0.8 * s],
    "huber": lambda x, s: [cp.sum(cp.huber(x, 0.3 * s)) <= 0.2 * s**2],
    "logarithms": lambda x, s: [cp.sum(cp.log(x)) >= 3 * np.log(0.6 * s)],
    "exponentials": lambda x, s: [cp.sum(cp.exp(x / s + 20)) <= 4 * np.exp(20)],
    "soft maximum": lambda x, s: [s * cp.log_sum_exp(x / s) <= 1.3 * s],
    "relative entropy": lambda x, s: [cp.sum(cp.kl_div(x, 0.3 * s)) <= 0.02 * s],
    "power cone": lambda x, s: [cp.PowCone3D(x[0], x[2], x[1], 0.3)],
    "eigenvalue": lambda x, s: [cp.lambda_max(cp.bmat([[x[0], x[1]], [x[1], x[2]]])) <= 0.7 * s],
    "smooth and ordered": lambda x, s: [cp.norm(cp.diff(x)) <= 0.2 * s, x[0] >= x[1]],
    "1-norm": lambda x, s: [cp.norm1(x) <= 0.8 * s, x[2] >= x[1]],
    "on a plane": lambda x, s: [cp.sum(x) == s, cp.sum_squares(x) <= 0.35 * s**2],
    "two norms": _two_norms,
    "free latent": _free_latent,
    "idle slack": _idle_slack,
    "one infinite bound": lambda x, s: [cp.norm(x) <= 0.7 * s, x <= np.array([0.1 * s, np.inf, s])],
}
#: (unit, origin). Rounding the means at the last origins costs about 1e-7 of their gaps.
SCALES = [(1, 0), (1e-6, 0), (1e-3, 0), (1e3, 0), (1e9, 0), (1, 1e6), (1e-6, -1), (1e3, 1e10)]


def at_unit_one(name, lam):
    return [cp.sum(cp.exp(lam)) <= 4] if name == "exponentials" else SETS[name](lam, 1.0)


@functools.cache
def yardstick(name, bounded):
    lam = cp.Variable(3)
    terms = cp.square(lam - MU) / 2
    if bounded:
        terms = cp.rel_entr(MU, lam) + cp.rel_entr(1 - MU, 1 - lam)
    problem = cp.Problem(cp.Minimize(WEIGHTS @ terms), at_unit_one(name, lam))
    return problem.solve(solver="CLARABEL")


def projector_for(name, family, unit, origin, method):
    structure = OnePiece(3, lambda lam: SETS[name](lam - origin, unit), family)
    projector = Projector(structure, method)
    projector.load("outside")
    return projector


def value_at(projector, weights, mu):
    projector.set_inputs(weights, mu)
    return projector.solve(0).value


@pytest.mark.parametrize("method", ["auto", "cvxpy"])
@pytest.mark.parametrize("bounded", [False, True], ids=["gaussian", "bounded"])
@pytest.mark.parametrize("name", SETS)
def test_the_value_does_not_depend_on_the_unit(name, bounded, method):
    errors = {}
    for unit, origin in SCALES if method == "auto" else SCALES[1::3]:
        family = purex.Bounded(origin, origin + unit) if bounded else purex.Gaussian(unit**2)
        projector = projector_for(name, family, unit, origin, method)
        try:
            cold = value_at(projector, WEIGHTS, origin + unit * MU)
            value_at(projector, WEIGHTS + 3, origin + unit * (MU + 0.003))
            warm = value_at(projector, WEIGHTS, origin + unit * MU)
            errors[unit, origin] = np.array([cold, warm]) / yardstick(name, bounded) - 1
        except purex.SolverError as error:
            errors[unit, origin] = str(error)[65:150]
    wrong = {
        scale: error
        for scale, error in errors.items()
        if isinstance(error, str) or not (error.min() > -1e-4 and error.max() < 2e-6)
    }
    assert not wrong


@pytest.mark.parametrize("method", ["auto", "cvxpy"])
@pytest.mark.parametrize("name", SETS)
def test_a_point_on_the_boundary_has_no_value_in_any_unit(name, method):
    lam = cp.Variable(3)
    cp.Problem(cp.Minimize(cp.sum_squares(lam - MU)), at_unit_one(name, lam)).solve(
        solver="CLARABEL"
    )
    for unit, origin in SCALES[1::3]:
        projector = projector_for(name, purex.Gaussian(unit**2), unit, origin, method)
        assert value_at(projector, WEIGHTS, origin + unit * lam.value) < 1e-9


def _value(constraints, mu, method, family=None):
    projector = Projector(OnePiece(len(mu), constraints, family), method)
    projector.load("outside")
    return value_at(projector, np.ones(len(mu)), mu)


@pytest.mark.parametrize("method", ["auto", "cvxpy"])
@pytest.mark.parametrize("far", [1e2, 1e4, 1e5, 1e6])
def test_a_parabola_far_from_its_vertex_is_not_empty(far, method):
    def parabola(lam):
        return [cp.square(lam[1]) <= lam[0], lam[1] >= far]

    assert 2 - 1e-5 < _value(parabola, [far**2 + 5, far - 2], method) <= 2


@pytest.mark.parametrize("method", ["auto", "cvxpy"])
@pytest.mark.parametrize("level", [-40, 0, 18, 23, 60, 300])
def test_exponentials_of_any_size(level, method):
    def below(lam):
        return [cp.sum(cp.exp(lam)) <= 3 * np.exp(level)]

    assert 6 - 1e-5 < _value(below, np.full(3, level + 2.0), method) <= 6


@pytest.mark.parametrize("method", ["auto", "cvxpy"])
@pytest.mark.parametrize("radius", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("shape", [cp.norm, cp.sum_squares])
def test_a_ball_far_larger_than_the_distance_to_it(shape, radius, method):
    def ball(lam):
        return [shape(lam) <= (radius if shape is cp.norm else radius**2)]

    assert 0.5 - 2e-5 < _value(ball, np.array([0.6, 0.8]) * (radius + 1), method) < 0.5 + 1e-7


@pytest.mark.parametrize("method", ["auto", "cvxpy"])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
@pytest.mark.parametrize(
    "constraints",
    [
        lambda x, s: [cp.norm(x) <= s, x[1] >= 2 * s],
        lambda x, s: [cp.sum_squares(x) <= s**2, cp.norm(x - 3 * s) <= s],
        lambda x, s: [cp.sum(cp.log(x)) >= 2 * np.log(s), cp.sum(x) <= s],
        lambda x, s: [x[0] >= x[1] + s, x[1] >= x[0]],
        lambda x, s: [cp.norm(x) <= s, x[1] >= np.inf],
    ],
)
def test_an_empty_set_is_proved_empty_in_any_unit(constraints, unit, method):
    family = purex.Gaussian(unit**2)
    assert _value(lambda x: constraints(x, unit), [0.1 * unit, 0], method, family) == np.inf


@pytest.mark.parametrize("method", ["auto", "cvxpy"])
@pytest.mark.parametrize("unit", [1, 1e6, 1e11, 1e13])
def test_a_piece_reached_along_an_unseen_direction_of_large_features_is_free(unit, method):
    """No arm sees θ move along (0, 1, −1), which leads into the piece."""
    features = [[1, unit, unit], [1, -unit, -unit], [1, 0, 0]]
    projector = Projector(OnePiece(3, lambda x: [x[0] + x[1] >= 5], None, features), method)
    projector.load("outside")
    projector.set_inputs([1, 1, 1], [0, 0, 0])
    assert projector.solve(0).value == 0


def test_collinear_features_leave_the_comparisons_of_arms_as_they_are():
    """Rounding in the unseen direction must not open a free way into any piece."""
    rng = np.random.default_rng(0)
    for _ in range(30):
        plain = rng.normal(size=(6, 3)) * 10.0 ** rng.integers(-6, 7, 3)
        plain[1, 1:] = plain[0, 1:]  # These two arms differ only in a feature that takes no part.
        theta = rng.normal(size=3) / np.abs(plain).max(axis=0)
        collinear = np.column_stack([plain, 0.3 * plain[:, 1]])
        expected = purex.lower_bound(purex.LinearTopM(plain, 3), theta)
        found = purex.lower_bound(purex.LinearTopM(collinear, 3), [*theta, 0])
        assert found.characteristic_time == pytest.approx(expected.characteristic_time, rel=1e-5)


@pytest.mark.parametrize("unit", [1e-5, 1, 1e6])
def test_a_set_too_large_for_dense_algebra(unit):
    mu = np.tile([1.0, 3.0], 300)

    def balls(lam):
        return [cp.norm1(lam) <= 900 * unit, cp.sum_squares(lam) <= 10**4 * unit**2]

    found = _value(balls, unit * mu, "auto", purex.Gaussian(unit**2))
    assert 75 * (1 - 1e-6) < found <= 75


@pytest.mark.parametrize("method", ["auto", "cvxpy"])
@pytest.mark.parametrize("unseen", [[0, 0], [1, 0]], ids=["zero", "repeated"])
def test_a_curved_set_with_a_direction_that_no_arm_sees(unseen, method):
    features = np.column_stack([np.eye(2), unseen])
    structure = OnePiece(2, lambda lam: [cp.log_sum_exp(lam) <= 0], features=features)
    projector = Projector(structure, method)
    projector.load("outside")
    theta = cp.Variable(3)
    distance = cp.sum_squares(features @ theta - [1, 2]) / 2
    expected = cp.Problem(cp.Minimize(distance), [cp.log_sum_exp(theta) <= 0]).solve()
    assert value_at(projector, [1, 1], [1, 2, 0]) == pytest.approx(expected, rel=1e-4)
