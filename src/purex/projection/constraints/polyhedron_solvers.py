"""Projection on any polyhedron, in each family, on top of the active-set solver."""

from __future__ import annotations

import math

from purex.families.divergence import (
    derivatives,
    divergence,
    high_of,
    in_rates,
    is_count,
    is_quadratic,
    low_of,
)
from purex.native.callbacks import call
from purex.native.kernels import kernel
from purex.projection.constraints.active_set import solve
from purex.projection.constraints.dual_bounds import (
    divide_multipliers_by_variance,
    lagrangian_bound,
    lagrangian_bound_in_rates,
)
from purex.projection.constraints.polyhedron import (
    Polyhedron,
    Scratch,
    begin,
    record_active_rows,
    reply,
)
from purex.projection.design_matrix import factor_inverse
from purex.projection.workspace import Projection

# The solver's error may put its point outside the range by this fraction of its distance.
_OUT_OF_RANGE = 1e-9
# The divergence is infinite at an end of the range, so a mean stops this fraction of the way short.
_SHORT_OF_THE_END = 1e-15

_MOST_NEWTON_STEPS = 100
# A Poisson mean of zero costs linearly, so Newton's method lends it a curvature. That starts at
# this fraction of a typical arm's, and fades by a factor at each step, down to a floor.
_LENT_CURVATURE = 1e-2
_FADING = 0.4
_LEAST_LENT_CURVATURE = 1e-6
# A move under this fraction of the two terms that cancelled in it is rounding.
_CANCELLED_MOVE = 1e-13
# A step takes a mean at most this fraction of the way to an end of the range.
_TOWARD_THE_END = 0.9
# A step is halved while it raises the value by more than the first fraction, down to the second.
_HARMLESS_RISE = 1e-9
_SHORTEST_FRACTION = 1e-6
# The method has stalled if a step lowers the value by less than this fraction.
_STALLED = 1e-14
# The dual bound must come this near the value, in relative terms. The loose gap is accepted once
# the method has stalled, or has taken more than the given number of steps.
_TIGHT_GAP = 1e-12
_LOOSE_GAP = 2e-7
_PATIENCE = 30
# This bounds the relative error of a mean after a few arithmetic operations.
_ROUNDING_OF_MEANS = 4e-15


@kernel
def project_least_squares(polyhedron: Polyhedron, piece: int) -> None:
    """Project for Gaussian rewards, or for any family under order and box constraints.

    Isotonic regression has the same solution in every Bregman divergence (Barlow and Brunk 1972).
    The arms in the rows must share a distribution.
    """
    p = polyhedron.shape.p
    family = p.model
    scratch = polyhedron.scratch
    solver = scratch.solver
    if not begin(polyhedron, p.mu):
        return
    any_arm = polyhedron.shape.column[0]
    quadratic = is_quadratic(family, any_arm)
    low = low_of(family, any_arm)
    high = high_of(family, any_arm)
    for arm in range(len(p.mu)):
        solver.centre[arm] = p.mu[arm]
        solver.spread[arm] = 1.0 / math.sqrt(scratch.weights[arm] * family.scale[arm])
    if not solve(solver, polyhedron.shape):
        call(polyhedron.fallback, piece)
        return
    record_active_rows(polyhedron)
    for arm in range(len(p.mu)):
        mean = p.mu[arm]
        lam = mean + solver.step[arm]
        if not quadratic and scratch.involved[arm]:
            outside_by = max(low - lam, lam - high)
            if outside_by > _OUT_OF_RANGE * math.sqrt(solver.primal) * solver.spread[arm]:
                # The piece seems to lie outside the family's range, but that needs a proof.
                call(polyhedron.fallback, piece)
                return
            lam = max(lam, low + _SHORT_OF_THE_END * (mean - low))
            if high < math.inf:
                lam = min(lam, high - _SHORT_OF_THE_END * (high - mean))
        scratch.lam[arm] = lam
    if quadratic:
        reply(polyhedron, solver.dual)
    elif in_rates(family, any_arm):
        reply(polyhedron, lagrangian_bound_in_rates(polyhedron))
    else:
        divide_multipliers_by_variance(polyhedron)
        record_active_rows(polyhedron)
        reply(polyhedron, lagrangian_bound(polyhedron))


@kernel
def project_linear(polyhedron: Polyhedron, piece: int) -> None:
    """Project on constraints on θ, which is least squares in the metric of the design matrix."""
    p = polyhedron.shape.p
    solver = polyhedron.scratch.solver
    if not begin(polyhedron, p.theta):
        return
    for i in range(len(p.theta)):
        solver.centre[i] = p.theta[i]
    if not (factor_inverse(p, solver.root) and solve(solver, polyhedron.shape)):
        call(polyhedron.fallback, piece)
        return
    record_active_rows(polyhedron)
    for i in range(len(p.theta)):
        p.shift[i] = solver.step[i]
    p.value = min(solver.primal, solver.dual)


@kernel
def project_newton(polyhedron: Polyhedron, piece: int) -> None:
    """Project for any mix of Bernoulli, Poisson and Gaussian rewards, by damped Newton steps.

    Each step minimises a quadratic model of the divergence over the polyhedron, which is a
    least-squares projection. The steps end when the dual bound meets the value.
    """
    p = polyhedron.shape.p
    family = p.model
    scratch = polyhedron.scratch
    solver = scratch.solver
    lam = scratch.lam
    step = solver.step
    if not begin(polyhedron, p.mu):
        return
    largest_mean = 0.0  # This is of the Poisson arms, since others may be in another unit.
    for arm in range(len(lam)):
        lam[arm] = p.mu[arm]
        if is_count(family, arm):
            largest_mean = max(largest_mean, p.mu[arm])
    value = math.inf
    is_feasible = False  # The point is in the polyhedron from its first full step on.
    for turn in range(_MOST_NEWTON_STEPS):
        # The quadratic model at λ is a weighted squared distance from its own minimum.
        for arm in range(len(lam)):
            slope, curvature = derivatives(family, arm, p.mu[arm], lam[arm])
            if curvature == 0.0:
                lent = max(_LENT_CURVATURE * math.pow(_FADING, turn), _LEAST_LENT_CURVATURE)
                curvature = lent * family.scale[arm] / (max(largest_mean, lam[arm]) or 1.0)
            solver.centre[arm] = lam[arm] - slope / curvature
            solver.spread[arm] = 1.0 / math.sqrt(scratch.weights[arm] * curvature)
        if not solve(solver, polyhedron.shape):
            break
        record_active_rows(polyhedron)

        # The step is now measured from λ. Only a fraction of it is taken if it would come too near
        # an end of the range, or would raise the value.
        fraction = 1.0
        for arm in range(len(lam)):
            mean = p.mu[arm]
            target = solver.centre[arm] + step[arm]
            if abs(target - mean) <= _CANCELLED_MOVE * abs(solver.centre[arm] - mean):
                target = mean  # A mean at the end of its range stays exactly there.
            low = low_of(family, arm)
            high = high_of(family, arm)
            step[arm] = min(max(target, low), high) - lam[arm]
            if step[arm] < 0.0 and mean > low:
                fraction = min(fraction, _TOWARD_THE_END * (low - lam[arm]) / step[arm])
            elif step[arm] > 0.0 and mean < high:
                fraction = min(fraction, _TOWARD_THE_END * (high - lam[arm]) / step[arm])
        reached = _value_along_step(p, scratch, fraction)
        highest = value * (1.0 + _HARMLESS_RISE)
        while is_feasible and reached > highest and fraction > _SHORTEST_FRACTION:
            fraction *= 0.5
            reached = _value_along_step(p, scratch, fraction)
        for arm in range(len(lam)):
            lam[arm] += fraction * step[arm]
        has_stalled = is_feasible and reached >= value * (1.0 - _STALLED)
        value = reached
        is_feasible = is_feasible or fraction == 1.0

        if fraction == 1.0 or has_stalled:
            bound = lagrangian_bound(polyhedron)
            allowed = (_LOOSE_GAP if has_stalled or turn > _PATIENCE else _TIGHT_GAP) * value
            # No step could close the part of the gap that comes from rounding the means.
            for arm in range(len(lam)):
                allowed += _ROUNDING_OF_MEANS * abs(scratch.multiplier_on_arm[arm] * lam[arm])
            if value - bound <= allowed or (has_stalled and polyhedron.accepts_loose_bound):
                reply(polyhedron, bound)
                return
            if has_stalled:
                break
    call(polyhedron.fallback, piece)


@kernel
def _value_along_step(p: Projection, scratch: Scratch, fraction: float) -> float:
    """The weighted divergence at a fraction of the way along the step from `scratch.lam`."""
    total = 0.0
    for arm in range(len(p.mu)):
        lam = scratch.lam[arm] + fraction * scratch.solver.step[arm]
        total += scratch.weights[arm] * divergence(p.model, arm, p.mu[arm], lam)
    return total
