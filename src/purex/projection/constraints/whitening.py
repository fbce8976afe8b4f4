"""Accurate projections from a general-purpose convex solver.

An interior-point solver's tolerances are absolute, so a projection posed as written can be off by
orders of magnitude, and on the side that stops early. Here the solver only ever sees
min |z|²/2 + slope·z over λ = centre + root·z, rescaled until the solution has length near one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.arrays import Floats
from purex.errors import SolverError
from purex.families.divergence import BERNOULLI, POISSON, derivatives, divergence
from purex.native.kernels import kernel
from purex.projection.constraints.polyhedron import LEAST_WEIGHT
from purex.projection.workspace import Projection

#: (centre, root, slope) -> z, or None if it found none. `root` is a diagonal or a matrix.
Step = Callable[[Floats, Floats, Floats], Floats | None]

# A solution is accurate if its length, in the units in which it was found, is between these two.
_SHORTEST_STEP, LONGEST_STEP = 0.3, 5.0
# A solver's barrier keeps a point on the boundary much further than this from the centre, so a
# shorter solution means that the centre is inside the set.
_INSIDE = 1e-8
# A distance under this fraction of the first guess is given up as zero if the solver fails on it.
_NEGLIGIBLE_RADIUS = 1e-5
_MOST_RESCALINGS = 14

#: Clarabel's settings, to be tried in turn until one solves to full accuracy.
_TIGHT = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10, "max_threads": 1}
ATTEMPTS = (
    {**_TIGHT, "static_regularization_constant": 1e-12},
    {**_TIGHT, "static_regularization_constant": 1e-11, "max_step_fraction": 0.85},
    {**_TIGHT, "equilibrate_enable": False, "max_step_fraction": 0.7},
)


def best_attempt(solve: Callable[[int], Any]) -> Any:
    """Clarabel's best solution over ATTEMPTS, given a function of the attempt's index."""
    near = []
    for attempt in range(len(ATTEMPTS)):
        solution = solve(attempt)
        status = str(solution.status)
        error = max(abs(solution.obj_val - solution.obj_val_dual), solution.r_prim)
        if status in ("Solved", "PrimalInfeasible") or (status == "AlmostSolved" and error < 1e-8):
            return solution
        if status in ("AlmostSolved", "AlmostPrimalInfeasible"):
            near.append((error if status == "AlmostSolved" else np.inf, attempt, solution))
    if not near:
        raise SolverError(f"Clarabel ended with {status}")
    return min(near)[2]


@dataclass(frozen=True)
class Closest:
    shift: Floats  # the closest point, minus the centre of the projection
    value: float
    spread: Floats  # the shift of each coordinate that would alone cost about `value`
    unit: float = 0.0  # what one unit of the solver's last objective stands for


def closest(step: Step, p: Projection, guess: float = 0.0) -> Closest:
    """The solver's word on the projection in `p`. `guess` estimates the value."""
    weights = np.where(p.weights > 0, p.weights, LEAST_WEIGHT * p.weights.max() or 1.0)
    radius = float(np.sqrt(2 * guess if guess > 0 else 0.01 * weights.min()))
    if p.model.dimension:
        return _least_squares(
            step, p.theta, np.linalg.cholesky(p.inverse).astype(np.float64), radius
        )
    if p.model.kind in (BERNOULLI, POISSON):
        return _newton(step, p, weights, radius)
    # Exponential rewards come here only under order and box constraints, where every Bregman
    # divergence has the same closest point.
    root = 1 / np.sqrt(weights * p.model.scale)
    return _least_squares(step, p.mu, root if p.model.low < 0 else root * p.mu.mean(), radius)


def _least_squares(step: Step, centre: Floats, root: Floats, radius: float) -> Closest:
    """Solve again and again, each time in units of the distance that the last solve found."""
    flat = np.zeros(len(centre))
    first = radius
    trouble = "rescaling did not settle"
    has_shrunk = False
    for _ in range(_MOST_RESCALINGS):
        try:
            z = step(centre, radius * root, flat)
        except SolverError as error:
            z = None
            trouble = str(error)
        if z is None and has_shrunk and radius < _NEGLIGIBLE_RADIUS * first:
            return Closest(flat, 0.0, flat)  # The distance is known to be tiny, so err low.
        if z is None:
            radius *= 30 if has_shrunk else 1e3  # A far set can look empty from close up.
            continue
        length = float(np.linalg.norm(z))
        if _SHORTEST_STEP < length < LONGEST_STEP:
            shift = radius * (root @ z if root.ndim == 2 else root * z)
            spread = np.linalg.norm(root, axis=1) if root.ndim == 2 else root
            return Closest(shift, 0.5 * (radius * length) ** 2, radius * length * spread, radius**2)
        if (length < _INSIDE and radius <= first) or radius < _NEGLIGIBLE_RADIUS**2 * first:
            return Closest(flat, 0.0, flat, radius**2)
        has_shrunk = length < 1
        radius *= max(length, 1e-4)
    raise SolverError(trouble)


@kernel
def _expand(p: Projection, weights: Floats, lam: Floats, slope: Floats, bend: Floats) -> float:
    value = 0.0
    for arm in range(len(lam)):
        first, second = derivatives(p.model, arm, p.mu[arm], lam[arm])
        slope[arm], bend[arm] = weights[arm] * first, weights[arm] * second
        value += weights[arm] * divergence(p.model, arm, p.mu[arm], lam[arm])
    return value


def _newton(step: Step, p: Projection, weights: Floats, radius: float) -> Closest:
    mu, low, high = p.mu, p.model.low, p.model.high
    lam, slope, bend = mu.copy(), np.zeros(len(mu)), np.zeros(len(mu))
    _expand(p, weights, lam, slope, bend)
    flat_bend = 1e-3 * weights * p.model.scale / (mu.max() or 1.0)  # for Poisson means of zero
    start = _least_squares(step, mu, 1 / np.sqrt(np.where(bend > 0, bend, flat_bend)), radius)
    if start.value == 0:
        return start
    move = start.shift
    length = last_length = previous = np.inf
    for _ in range(100):
        move = np.clip(lam + move, low, high) - lam
        space = np.where(move < 0, np.where(mu > low, lam - low, np.inf), high - lam)
        space[(move > 0) & (mu >= high)] = np.inf
        fraction = min(1.0, 0.9 / max(float(np.max(np.abs(move) / np.maximum(space, 1e-300))), 0.9))
        lam = lam + fraction * move
        value = _expand(p, weights, lam, slope, bend)
        # The means are outside the set only by rounding, so the value errs low.
        if (np.abs(lam - mu) <= 1e-9 * np.minimum(mu - low, high - mu) + 1e-15 * np.abs(mu)).all():
            return Closest(np.zeros(len(mu)), 0.0, np.zeros(len(mu)))
        radius = float(np.sqrt(2 * value))
        root = radius / np.sqrt(np.where(bend > 0, bend, flat_bend))
        spread = np.minimum(root, value / np.maximum(abs(slope), 1e-300))
        found = Closest(lam - mu, value, spread, radius**2)
        rounding = 1e-15 * float(np.abs(slope) @ np.abs(lam))
        # A mean of zero costs linearly, so the dual bound feels its error at first order.
        accurate = length < (1e-6 if bend.all() else 1e-9)
        stalled = abs(value - previous) < 1e-10 * value + rounding
        if fraction == 1 and (accurate or (stalled and (bend.all() or length > last_length / 2))):
            return found
        try:
            z = step(lam, root, slope * root / radius**2)
        except SolverError:
            z = None
        if z is None:
            break
        move = root * z
        last_length, length = length, float(np.linalg.norm(z))
        previous = value
    if fraction == 1:  # The point is in the set, and the caller verifies how good it is.
        return found
    raise SolverError(
        "Newton's method did not converge; the piece may touch only the end of the family's range"
    )
