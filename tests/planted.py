"""Random convex sets with a given inward normal at a given point of their boundary."""

import os
from decimal import Decimal, getcontext

import cvxpy as cp
import numpy as np

getcontext().prec = 50
CASES = int(os.environ.get("PUREX_PLANTED_CASES", 25))


def exact_divergence(name, x, y, variance):
    x, y = Decimal(x), Decimal(y)

    def part(a, b):
        return (a * (a / b).ln() if a else 0) - a + b

    if name == "gaussian":
        return float((x - y) ** 2 / 2 / Decimal(variance))
    return float(part(x, y) + (part(1 - x, 1 - y) if name == "bernoulli" else 0))


def polyhedron(rng, lam, gradient):
    n, n_active = len(lam), int(rng.integers(1, len(lam) + 1))
    across = rng.normal(size=(n_active, n))
    across -= np.outer(across @ gradient, gradient)
    active = gradient + (across - across.mean(axis=0)) * 10 ** rng.uniform(-2, 0.5)
    others = rng.normal(size=(int(rng.integers(0, 12)), n))
    rows = np.vstack([active, active[:1] * 2, others])  # one row is there twice
    slack = np.append(np.zeros(n_active + 1), 10 ** rng.uniform(-3, 0, len(others)))
    return lambda x: [rows @ x >= rows @ lam - slack]


def ellipsoid(rng, lam, gradient):
    shape = np.eye(len(lam)) + 0.2 * rng.normal(size=(len(lam), len(lam)))
    inward = np.linalg.solve(shape.T, gradient)
    radius = 10 ** rng.uniform(-1, 0.5)
    centre = shape @ lam + radius * inward / np.linalg.norm(inward)
    if rng.random() < 0.5:
        return lambda x: [cp.norm(shape @ x - centre) <= radius]
    return lambda x: [cp.sum_squares(shape @ x - centre) <= radius**2, cp.max(x) <= 2]


def cross_polytope(rng, lam, gradient):
    """A weighted 1-norm ball, which cvxpy writes with auxiliary variables."""
    scale = np.abs(gradient)
    centre = lam + np.sign(gradient) * rng.uniform(0.05, 0.3, len(lam))
    return lambda x: [scale @ cp.abs(x - centre) <= scale @ np.abs(lam - centre)]
