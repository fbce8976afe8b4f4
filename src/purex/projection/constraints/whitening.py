"""Accurate projections from a general-purpose convex solver.

An interior-point solver's tolerances are absolute, so a projection posed as written can be off by
orders of magnitude, and on the side that stops early. Here the solver only ever sees
min |z|²/2 + slope·z over λ = centre + root·z, rescaled until the solution has length near one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from purex.arrays import Floats
from purex.errors import SolverError
from purex.families.divergence import derivatives, divergence
from purex.native.kernels import kernel
from purex.projection.constraints.cones import TINY
from purex.projection.constraints.polyhedron import LEAST_WEIGHT
from purex.projection.workspace import Projection, has_features

#: One solve takes (centre, root, slope), where `root` is a diagonal or a matrix. It returns z, or
#: None if it found no point.
Step = Callable[[Floats, Floats, Floats], Floats | None]

# A solution is accurate if its length, in the units in which it was found, is between these two.
_SHORTEST_STEP = 0.3
LONGEST_STEP = 5.0
# With no guess, the first solve is scaled to a tenth of the lightest arm's standard deviation.
_FIRST_SQUARED_RADIUS = 0.01
# A solver's barrier keeps a point on the boundary much further than this from the centre, so a
# shorter solution means that the centre is inside the set.
_INSIDE = 1e-8
# A distance under this fraction of the first guess is given up as zero if the solver fails on it.
_NEGLIGIBLE_RADIUS = 1e-5
# A far set can look empty from close up, so after a failure the radius grows by one of these
# factors. The smaller does not undo a shrinking that has just been made.
_GROWTH = 1e3
_GROWTH_AFTER_SHRINKING = 30
# A very short solution is mostly the solver's error, so the radius shrinks by no more than this.
_MOST_SHRINKAGE = 1e-4
# This many solves can move the radius by some forty powers of ten.
_MOST_RESCALINGS = 14

_MOST_NEWTON_STEPS = 100
# A mean at an end costs about linearly, so it is lent this fraction of a typical arm's curvature.
_LENT_CURVATURE = 1e-3
# A step takes a mean at most this fraction of the way to an end of the range.
_TOWARD_THE_END = 0.9
# A mean counts as unmoved within this fraction of its distance from the nearer end of the range.
_UNMOVED = 1e-9
# This bounds the relative error of a mean after a few arithmetic operations.
_ROUNDING = 1e-15
# The steps end once one is under this fraction of the distance. If some mean costs linearly, the
# dual bound feels its error at first order, so the second limit applies.
_SETTLED_STEP = 1e-6
_SETTLED_STEP_IF_LINEAR = 1e-9
# They have stalled once the value changes by less than this fraction, which is the solver's error.
_STALLED = 1e-10

# A solution that Clarabel calls almost solved is as good as solved if its error is under this.
_SMALL_ERROR = 1e-8
# Clarabel's default tolerances are 10⁻⁸. With one thread, its results can be reproduced.
_TIGHT = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10, "max_threads": 1}
#: Clarabel's settings, to be tried in turn until one solves to full accuracy. The later ones take
#: shorter and more cautious steps.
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
        is_as_good = status == "AlmostSolved" and error < _SMALL_ERROR
        if status in ("Solved", "PrimalInfeasible") or is_as_good:
            return solution
        if status in ("AlmostSolved", "AlmostPrimalInfeasible"):
            near.append((error if status == "AlmostSolved" else np.inf, attempt, solution))
    if not near:
        raise SolverError(f"Clarabel ended with {status}")
    return min(near)[2]


@dataclass(frozen=True)
class Closest:
    """A closest point as the solver found it. Nothing has verified it."""

    #: The closest point, minus the centre of the projection.
    shift: Floats
    value: float
    #: The shift of each coordinate that would alone cost about `value`.
    spread: Floats
    #: What one unit of the solver's last objective stands for.
    unit: float = 0.0


def shift_of(root: Floats, z: Floats) -> Floats:
    """root·z, where `root` is a diagonal or a matrix."""
    return root @ z if root.ndim == 2 else root * z


def spread_of(root: Floats) -> Floats:
    """How far a z of length one can shift each coordinate."""
    return np.asarray(np.linalg.norm(root, axis=1)) if root.ndim == 2 else root


def closest(step: Step, p: Projection, guess: float, in_rates: bool, roughly: bool) -> Closest:
    """The solver's closest point for the inputs in `p`. `guess` estimates the value.

    `in_rates` says whether the set is about exponential arms. With `roughly`, a divergence that
    needs Newton steps gets only the first, and the point may be outside the set.
    """
    family = p.model
    weights = np.where(p.weights > 0, p.weights, LEAST_WEIGHT * p.weights.max() or 1.0)
    radius = float(np.sqrt(2 * guess if guess > 0 else _FIRST_SQUARED_RADIUS * weights.min()))
    if has_features(p):
        root = p.inverse_root if len(p.inverse_root) else np.linalg.cholesky(p.inverse)
        return _least_squares(step, p.theta, root.astype(np.float64), radius)
    if family.is_quadratic:
        return _least_squares(step, p.mu, 1 / np.sqrt(weights * family.scale), radius)
    if in_rates:
        # Exponential rewards come here only under order and box constraints, where every Bregman
        # divergence has the same closest point. Their standard deviation is their mean.
        level = (p.mu[family.arms_in_rates > 0] if family.is_mixed else p.mu).mean()
        return _least_squares(step, p.mu, 1 / np.sqrt(weights * family.scale) * level, radius)
    return _newton(step, p, weights, radius, roughly)


def typical_step(p: Projection) -> Floats:
    """Roughly how far a projection may move each coordinate, before anything is known of it.

    That is a standard error, or a standard deviation if the weights are not counts.
    """
    if has_features(p):
        return np.asarray(np.sqrt(np.diag(p.inverse) * min(p.weights.max(), 1.0)))
    weights = np.maximum(p.weights, 1.0)
    slope, curvature = np.zeros((2, len(p.mu)))
    _expand(p, weights, p.mu, slope, curvature)
    return np.asarray(np.maximum(curvature, weights * _curvature_at_ends(p)) ** -0.5)


def _least_squares(step: Step, centre: Floats, root: Floats, radius: float) -> Closest:
    """Solve again and again, each time in units of the distance that the last solve found.

    `radius` is the first guess at that distance, which is √(2·value).
    """
    zero = np.zeros(len(centre))
    first_radius = radius
    trouble = "rescaling did not settle"
    has_shrunk = False
    for _ in range(_MOST_RESCALINGS):
        try:
            z = step(centre, radius * root, zero)
        except SolverError as error:
            z = None
            trouble = str(error)
        if z is None and has_shrunk and radius < _NEGLIGIBLE_RADIUS * first_radius:
            return Closest(zero, 0.0, zero)  # The distance is known to be tiny, so err low.
        if z is None:
            radius *= _GROWTH_AFTER_SHRINKING if has_shrunk else _GROWTH
            continue
        length = float(np.linalg.norm(z))
        if _SHORTEST_STEP < length < LONGEST_STEP:
            return Closest(
                shift=radius * shift_of(root, z),
                value=0.5 * (radius * length) ** 2,
                spread=radius * length * spread_of(root),
                unit=radius**2,
            )
        is_inside = length < _INSIDE and radius <= first_radius
        if is_inside or radius < _NEGLIGIBLE_RADIUS**2 * first_radius:
            return Closest(zero, 0.0, zero, radius**2)
        has_shrunk = length < 1
        radius *= max(length, _MOST_SHRINKAGE)
    raise SolverError(trouble)


@kernel
def _expand(p: Projection, weights: Floats, lam: Floats, slope: Floats, curvature: Floats) -> float:
    """The weighted divergence at `lam`. Its derivatives are written to `slope` and `curvature`."""
    value = 0.0
    for arm in range(len(lam)):
        first, second = derivatives(p.model, arm, p.mu[arm], lam[arm])
        slope[arm] = weights[arm] * first
        curvature[arm] = weights[arm] * second
        value += weights[arm] * divergence(p.model, arm, p.mu[arm], lam[arm])
    return value


def _curvature_at_ends(p: Projection) -> Floats:
    """For each mean at an end of its range, the curvature of a typical arm like it; else zero.

    Its own is zero for counts, and far less than its neighbours' if their rates are rare.
    """
    family = p.model
    room = np.minimum(p.mu - family.lows, family.highs - p.mu)
    curvature = np.zeros(len(room))
    for arm in np.flatnonzero(room == 0):
        largest = (room[family.kinds == family.kinds[arm]] if family.is_mixed else room).max()
        width = 1.0 if family.highs[arm] == np.inf else family.highs[arm] - family.lows[arm]
        curvature[arm] = family.scale[arm] / (width * (largest or width))
    return curvature


def _newton(step: Step, p: Projection, weights: Floats, radius: float, roughly: bool) -> Closest:
    """Damped Newton steps for divergences that are convex in λ, each of them one solve."""
    mu = p.mu
    low, high = p.model.lows, p.model.highs
    lam = mu.copy()
    slope = np.zeros(len(mu))
    curvature = np.zeros(len(mu))
    _expand(p, weights, lam, slope, curvature)
    lent = _LENT_CURVATURE * weights * _curvature_at_ends(p)
    # A Gaussian arm's range has no end, so its moves are measured by its standard deviation.
    room = np.where(low > -np.inf, np.minimum(mu - low, high - mu), p.model.scale**-0.5)
    unmoved = _UNMOVED * room + _ROUNDING * np.abs(mu)
    start = _least_squares(step, mu, 1 / np.sqrt(np.maximum(curvature, lent)), radius)
    if start.value == 0:
        return start
    move = start.shift
    if roughly:
        return replace(
            start, shift=np.clip(move, *(_TOWARD_THE_END * (end - mu) for end in (low, high)))
        )
    length = previous_length = previous_value = np.inf
    for _ in range(_MOST_NEWTON_STEPS):
        move = np.clip(lam + move, low, high) - lam
        fraction = _safe_fraction(p, lam, move)
        lam = lam + fraction * move
        value = _expand(p, weights, lam, slope, curvature)
        if (np.abs(lam - mu) <= unmoved).all():
            # The means are outside the set only by rounding, so the value errs low.
            return Closest(np.zeros(len(mu)), 0.0, np.zeros(len(mu)))

        radius = float(np.sqrt(2 * value))
        root = radius / np.sqrt(np.where(curvature > 0, curvature, lent))
        spread = np.minimum(root, value / np.maximum(abs(slope), TINY))
        found = Closest(lam - mu, value, spread, radius**2)
        is_curved = curvature.all()
        is_accurate = length < (_SETTLED_STEP if is_curved else _SETTLED_STEP_IF_LINEAR)
        rounding = _ROUNDING * float(np.abs(slope) @ np.abs(lam))
        has_stalled = abs(value - previous_value) < _STALLED * value + rounding
        # Where the cost is linear, steps that are still halving are worth going on with.
        is_stuck = has_stalled and (is_curved or length > previous_length / 2)
        if fraction == 1 and (is_accurate or is_stuck):
            return found

        try:
            z = step(lam, root, slope * root / radius**2)
        except SolverError:
            z = None
        if z is None:
            break
        move = root * z
        previous_length = length
        previous_value = value
        length = float(np.linalg.norm(z))
    if fraction == 1:  # The point is in the set, and the caller verifies how good it is.
        return found
    raise SolverError(
        "Newton's method did not converge; the piece may touch only the end of the family's range"
    )


def _safe_fraction(p: Projection, lam: Floats, move: Floats) -> float:
    """How much of a move keeps `lam` away from the ends at which its divergence is infinite."""
    low, high = p.model.lows, p.model.highs
    space = np.where(move < 0, np.where(p.mu > low, lam - low, np.inf), high - lam)
    space[(move > 0) & (p.mu >= high)] = np.inf
    share_of_space = float(np.max(np.abs(move) / np.maximum(space, TINY)))
    return min(1.0, _TOWARD_THE_END / max(share_of_space, _TOWARD_THE_END))
