"""Constraints that are read directly are the same sets that cvxpy's own reduction gives."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import purex
from purex.projection.constraints.canonical import canonicalise, reduce_by_cvxpy
from purex.projection.constraints.reading import read_linear

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N = 6


def pick(rng, *options):
    return options[rng.integers(len(options))]


def constant(rng, shape):
    """Numbers, some of them zero, in one of the guises that cvxpy takes."""
    value = rng.normal(size=shape) * (rng.random(shape) < 0.8)
    guises = [
        lambda: value,
        lambda: np.round(3 * value).astype(int),
        lambda: cp.Parameter(shape, value=value),
        lambda: cp.exp(cp.Parameter(shape, value=value)) - 1,
    ]
    if len(shape) == 2:
        guises.append(lambda: cp.Constant(pick(rng, sparse.csr_array, sparse.coo_matrix)(value)))
    return pick(rng, *guises)()


def key_for(rng, length):
    return pick(
        rng,
        int(rng.integers(-length, length)),
        slice(int(rng.integers(length)), None, int(rng.integers(1, 3))),
        slice(None, None, -1),
        rng.integers(-length, length, 3).tolist(),
        np.arange(length) % 2 == 0,
    )


def one_more_atom(rng, x):
    shape = x.shape
    size = int(rng.integers(1, 4))
    options = [
        lambda: -x,
        lambda: x + constant(rng, pick(rng, (), shape)),
        lambda: x - 0.3 * cp.sum(x) + x,
        lambda: cp.multiply(constant(rng, shape), x),
        lambda: cp.multiply(x, constant(rng, ())),
        lambda: x / rng.uniform(1, 3, pick(rng, (), shape)),
        lambda: cp.reshape(x, pick(rng, (-1,), (1, -1), (-1, 1)), order=pick(rng, "C", "F")),
        lambda: cp.hstack([x, constant(rng, shape), 2 * x]),
        lambda: cp.vstack([x, constant(rng, shape), -x]),
    ]
    if x.size % 2 == 0:
        options += [lambda: cp.reshape(x, (2, -1), order=pick(rng, "C", "F"))] * 2
    if x.ndim:
        axis = int(rng.integers(x.ndim))
        options += [
            lambda: x[key_for(rng, shape[0])],
            lambda: constant(rng, pick(rng, (size, shape[0]), shape[:1])) @ x,
            lambda: x @ constant(rng, pick(rng, (shape[-1], size), shape[-1:])),
            lambda: cp.sum(x, axis=axis, keepdims=pick(rng, True, False)),
            lambda: cp.concatenate([x, 3 * x], axis=axis),
        ]
    if x.ndim == 1:
        options += [lambda: x[:, None] - x[None, :], lambda: cp.broadcast_to(x, (size, *shape))]
    if x.ndim == 2:
        options += [
            lambda: x.T,
            lambda: x[:, key_for(rng, shape[1])],
            lambda: x[rng.integers(shape[0], size=3), rng.integers(shape[1], size=3)],
            lambda: x + rng.normal(size=pick(rng, shape[1:], (shape[0], 1))),
            lambda: cp.multiply(x, rng.normal(size=(1, shape[1]))),
        ]
    return pick(rng, *options)()


def affine(rng, x):
    for _ in range(rng.integers(1, 6)):
        larger = one_more_atom(rng, x)
        x = larger if larger.size <= 40 else x
    return x


def convex(rng, x):
    """An expression that is convex and piecewise linear."""
    x = affine(rng, x)
    axis = pick(rng, None, 0, 1) if x.ndim == 2 else None
    kept = pick(rng, True, False)
    return pick(
        rng,
        lambda: cp.abs(x),
        lambda: cp.max(x, axis=axis, keepdims=kept),
        lambda: -cp.min(x, axis=axis, keepdims=kept),
        lambda: cp.maximum(x, 0.1, cp.sum(x)),
        lambda: -2 * cp.minimum(x, rng.normal(size=x.shape)),
        lambda: cp.norm1(x, axis=axis),
        lambda: cp.norm_inf(x, axis=axis),
        lambda: cp.sum(cp.pos(x)) + cp.max(cp.abs(x)),
        lambda: cp.abs(cp.neg(x)),
        lambda: cp.cumsum(cp.vec(x, order="F")),
    )()


def test_affine_constraints_have_the_matrices_of_cvxpy():
    for seed in range(300):
        rng = np.random.default_rng(seed)
        lam = cp.Variable(N)
        x, y = affine(rng, lam), affine(rng, lam)
        constraints = [
            pick(rng, x <= constant(rng, x.shape), x >= cp.sum(y), cp.constraints.NonNeg(x)),
            pick(rng, y == 1, y <= 2, cp.constraints.Zero(y)),
        ]
        read, reduced = read_linear(constraints, lam), reduce_by_cvxpy(constraints, lam, "it")
        assert (read.n_equalities, read.n_linear) == (reduced.n_equalities, reduced.n_linear), seed
        ours, theirs = (np.c_[form.on_lam.toarray(), form.bound] for form in (read, reduced))
        assert np.allclose(ours, theirs, rtol=1e-12, atol=1e-12), seed


def support(form, direction):
    """The most that direction·λ can be in the set, within a large box."""
    matrix = np.c_[form.on_lam.toarray(), form.on_extra.toarray()]
    n_extra, split = form.on_extra.shape[1], form.n_equalities
    solved = linprog(
        -np.append(direction, np.zeros(n_extra)),
        *(matrix[split:], form.bound[split:], matrix[:split], form.bound[:split]),
        bounds=[(-5, 5)] * N + [(None, None)] * n_extra,
    )
    assert solved.status == 0
    return -solved.fun


def test_maxima_and_latent_variables_give_the_sets_of_cvxpy():
    n_cut = 0
    for seed in range(120):
        rng = np.random.default_rng(seed)
        lam = cp.Variable(N)
        latent = cp.Variable((2, 1), **pick(rng, {}, {"nonneg": True}, {"nonpos": True}))
        lam.value, latent.value = rng.normal(size=N), np.zeros((2, 1))
        mixed = lam + (rng.normal(size=(N, 2)) @ latent)[:, 0]
        expressions = convex(rng, lam), convex(rng, mixed), cp.abs(latent)
        constraints = [each <= each.value + 0.1 for each in expressions]
        read, reduced = read_linear(constraints, lam), reduce_by_cvxpy(constraints, lam, "it")
        for direction in rng.normal(size=(2, N)):
            reach = support(reduced, direction)
            assert support(read, direction) == pytest.approx(reach, abs=1e-6), seed
            n_cut += reach < 5 * np.abs(direction).sum() - 1e-3
    assert n_cut > 200  # It is the constraints that were compared, and not the box.


@pytest.mark.parametrize("name", ["nonneg", "nonpos"])
@pytest.mark.parametrize("setting", [False, np.False_, 0, None, True, np.True_, 1], ids=repr)
def test_a_sign_counts_by_its_truth(name, setting):
    lam = cp.Variable(N)
    constraints = [lam[0] == cp.Variable(**{name: setting})]
    read, reduced = canonicalise(constraints, lam, "it"), reduce_by_cvxpy(constraints, lam, "it")
    for direction in (np.eye(N)[0], -np.eye(N)[0]):
        assert support(read, direction) == support(reduced, direction)


@pytest.mark.parametrize("axis", [(), (0, 2), -1, (2, 0, 1)], ids=str)
def test_sums_over_any_axes(axis):
    lam, point = cp.Variable(12), np.random.default_rng(0).normal(size=12)
    form = read_linear([cp.sum(cp.reshape(lam, (2, 3, 2), order="C"), axis=axis) <= 0], lam)
    assert form.on_lam @ point == pytest.approx(point.reshape(2, 3, 2).sum(axis).ravel(order="F"))


class Doubled(cp.abs):
    """A subclass, which may mean something else than its base."""


DECLINED = {
    "curved": lambda x: cp.norm(x) <= 1,
    "a cone": lambda x: cp.SOC(x[0], x[1:]),
    "not convex": lambda x: cp.abs(x) >= 1,
    "infinite bound": lambda x: x <= np.inf,
    "NaN": lambda x: np.full(N, np.nan) @ x <= 1,
    "overflow": lambda x: 1e200 * (1e200 * x) <= 1,
    "division by zero": lambda x: x / np.arange(N) <= 1,
    "complex": lambda x: (1 + 1j) * x == 1,
    "no value": lambda x: x <= cp.Parameter(),
    "bounded variable": lambda x: x <= cp.Variable(bounds=[0, 1]),
    "symmetric variable": lambda x: x[0] <= cp.Variable((2, 2), symmetric=True),
    "subclass": lambda x: Doubled(x) <= 1,
    "large": lambda x: np.ones((20_000, N)) @ x <= 1,
}


@pytest.mark.parametrize("name", DECLINED)
def test_all_else_is_left_to_cvxpy(name):
    lam = cp.Variable(N)
    assert read_linear([lam >= 0, DECLINED[name](lam)], lam) is None


@pytest.mark.parametrize("name", ["not convex", "NaN", "overflow", "no value"])
def test_mistakes_are_refused_every_time(name):
    lam = cp.Variable(N)
    for _ in range(2):
        with pytest.raises(purex.StructureError, match="the piece"):
            canonicalise([DECLINED[name](lam)], lam, "the piece")


def test_an_index_array_may_be_reused():
    lam, arms = cp.Variable(3), np.zeros(1, dtype=int)
    constraints = []
    for arms[0] in range(3):
        constraints.append(lam[arms] <= 1)
    assert (canonicalise(constraints, lam, "it").on_lam.toarray() == np.eye(3)).all()
