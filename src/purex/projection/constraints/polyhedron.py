"""Projection on any polyhedron, in each family, on top of the active-set solver."""

from __future__ import annotations

import math

from purex.arrays import Floats, Ints
from purex.families.divergence import (
    BERNOULLI,
    EXPONENTIAL,
    GAUSSIAN,
    CompiledFamily,
    derivatives,
    divergence,
)
from purex.native.callbacks import Callback, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.constraints.active_set import Solver, room, solve
from purex.projection.constraints.shapes import Shape
from purex.projection.design_matrix import cholesky
from purex.projection.workspace import Projection, clear, move

LEAST_WEIGHT = 1e-12  # relative to the largest; stands in for a weight of zero
# A mean that the constraints force to the end of its range is priced this close to the end.
_NEAR_THE_END = 1e-13


class Scratch(Struct):
    """Shared by all the polyhedra of a structure."""

    solver: Solver
    run: int  # warm starts from an earlier run are ignored, so that runs are independent
    weights: Floats
    lam: Floats
    price: Floats  # on each arm, from the multipliers
    involved: Ints


class Polyhedron(Struct):
    shape: Shape
    scratch: Scratch
    n_own: int  # rows after these only keep the means in the family's range
    warm: Ints
    n_warm: int
    run: int
    fallback: Callback  # decides whatever this solver cannot certify, emptiness included


@kernel
def _begin(body: Polyhedron, point: Floats) -> bool:
    """False if the point is already inside. Otherwise load the warm start and the weights."""
    scratch, weights = body.scratch, body.shape.p.weights
    row = 0
    while row < body.n_own and room(body.shape, row, point) >= 0.0:
        row += 1
    if row == body.n_own:
        return False
    scratch.solver.n_active = body.n_warm if body.run == scratch.run else 0
    for i in range(scratch.solver.n_active):
        scratch.solver.active[i] = body.warm[i]
    least = 0.0
    for weight in weights:
        least = max(least, LEAST_WEIGHT * weight)
    for arm in range(len(weights)):
        scratch.weights[arm] = weights[arm] if weights[arm] > 0.0 else (least or 1.0)
    return True


@kernel
def _remember(body: Polyhedron) -> None:
    """Keep the active rows for next time; note the arms they hold, and their prices."""
    scratch, solver, shape = body.scratch, body.scratch.solver, body.shape
    body.n_warm, body.run = solver.n_active, scratch.run
    for k in range(len(scratch.involved)):
        scratch.involved[k], scratch.price[k] = 0, 0.0
    for i in range(solver.n_active):
        row = body.warm[i] = solver.active[i]
        if row < body.n_own and solver.multiplier[i] > 0.0:
            for j in range(shape.start[row], shape.start[row + 1]):
                scratch.involved[shape.column[j]] = 1
                scratch.price[shape.column[j]] += (
                    solver.multiplier[i] / solver.length[row] * shape.coefficient[j]
                )


@kernel
def _report(body: Polyhedron, bound: float) -> None:
    p, scratch = body.shape.p, body.scratch
    clear(p)
    for arm in range(len(p.mu)):
        if scratch.involved[arm]:
            move(p, arm, scratch.lam[arm])
            if p.weights[arm] == 0.0:  # the bound used a stand-in weight, so it proves nothing
                bound = 0.0
    p.value = min(p.value, bound) if bound > 0.0 else 0.0


@kernel
def project_least_squares(body: Polyhedron, piece: int) -> None:
    """Gaussian rewards; and any family under order and box constraints.

    Isotonic regression has the same solution in every Bregman divergence (Barlow and Brunk 1972).
    """
    p, scratch, solver = body.shape.p, body.scratch, body.scratch.solver
    model = p.model
    if not _begin(body, p.mu):
        return
    for arm in range(len(p.mu)):
        solver.centre[arm] = p.mu[arm]
        solver.spread[arm] = 1.0 / math.sqrt(scratch.weights[arm] * model.scale[arm])
    if not solve(solver, body.shape):
        call(body.fallback, piece)
        return
    _remember(body)
    for arm in range(len(p.mu)):
        mean, lam = p.mu[arm], p.mu[arm] + solver.step[arm]
        if model.kind != GAUSSIAN and scratch.involved[arm]:
            if (
                max(model.low - lam, lam - model.high)
                > 1e-9 * math.sqrt(solver.primal) * solver.spread[arm]
            ):
                call(body.fallback, piece)  # The piece seems to lie outside the family's range.
                return
            lam = max(lam, model.low + 1e-15 * (mean - model.low))
            if model.kind == BERNOULLI:
                lam = min(lam, model.high - 1e-15 * (model.high - mean))
        scratch.lam[arm] = lam
    if model.kind == GAUSSIAN:
        _report(body, solver.dual)
    elif model.kind == EXPONENTIAL:
        _report(body, _lagrangian_in_rates(body))
    else:
        _divide_multipliers_by_variance(body)
        _remember(body)
        _report(body, _lagrangian(body))


@kernel
def _divide_multipliers_by_variance(body: Polyhedron) -> None:
    """Turn the multipliers of least squares into those of the family's own divergence.

    The slope of d(x, y) in y is (y − x)/V(y), and the arms of an active row share one mean y.
    """
    shape, scratch, solver = body.shape, body.scratch, body.scratch.solver
    model, mu = shape.p.model, shape.p.mu
    above_low, below_high = 0.0, 0.0
    for arm in range(len(mu)):
        if scratch.involved[arm]:
            above_low = max(above_low, _NEAR_THE_END * (mu[arm] - model.low))
            below_high = max(below_high, _NEAR_THE_END * (model.high - mu[arm]))
    for i in range(solver.n_active):
        level = scratch.lam[shape.column[shape.start[solver.active[i]]]]
        spread = max(level - model.low, above_low)
        if model.kind == BERNOULLI:
            spread *= max(model.high - level, below_high)
        solver.multiplier[i] = solver.multiplier[i] / spread if spread > 0.0 else 0.0


@kernel
def _lagrangian_in_rates(body: Polyhedron) -> float:
    """A lower bound on the value for exponential rewards, whose divergence is convex in 1/λ.

    Order and box constraints are linear in those rates too, with the multipliers of least squares.
    """
    shape, scratch, solver = body.shape, body.scratch, body.scratch.solver
    model, mu = shape.p.model, shape.p.mu
    bound = 0.0
    for i in range(solver.n_active):
        row = solver.active[i]
        first = shape.start[row]
        coefficient = shape.coefficient[first]
        other = mu[shape.column[shape.start[row + 1] - 1]]
        if shape.start[row + 1] - first == 1:
            other = shape.bound[row] / coefficient
        if not other > 0.0:
            return 0.0
        own = mu[shape.column[first]]
        broken_by = coefficient * (own - other) / (own * other)
        bound += solver.multiplier[i] / solver.length[row] * broken_by
    for arm in range(len(mu)):
        price, weight = scratch.price[arm], scratch.weights[arm]
        if price != 0.0:
            y = mu[arm] - price / (weight * model.scale[arm])
            if not y > 0.0:
                return 0.0
            bound += weight * divergence(model, arm, mu[arm], y) + price * (y - mu[arm]) / (
                y * mu[arm]
            )
    return bound


@kernel
def project_linear(body: Polyhedron, piece: int) -> None:
    """Constraints on θ."""
    p, solver = body.shape.p, body.scratch.solver
    if not _begin(body, p.theta):
        return
    for i in range(len(p.theta)):
        solver.centre[i] = p.theta[i]
        for j in range(i + 1):
            solver.root[i, j] = p.inverse[i, j]
    if not (cholesky(solver.root) and solve(solver, body.shape)):
        call(body.fallback, piece)
        return
    _remember(body)
    for i in range(len(p.theta)):
        p.shift[i] = solver.step[i]
    p.value = min(solver.primal, solver.dual)


@inline
def _cheapest(model: CompiledFamily, mean: float, tilt: float) -> float:
    """The y that minimises d(mean, y) − tilt·y at unit scale: (y − mean)/V(y) = tilt."""
    if model.kind != BERNOULLI:
        return mean / (1.0 - tilt) if mean > 0.0 else 0.0
    width = model.high - model.low
    x, t = (mean - model.low) / width, abs(tilt) * width
    x = x if tilt < 0.0 else 1.0 - x  # mirror, so that y moves down
    y = 2.0 * x / (1.0 + t + math.sqrt((1.0 - t) ** 2 + 4.0 * t * (1.0 - x)))
    return model.low + width * y if tilt < 0.0 else model.high - width * y


@kernel
def _lagrangian(body: Polyhedron) -> float:
    """A lower bound on the value, from the multipliers of the last step."""
    p, scratch, solver = body.shape.p, body.scratch, body.scratch.solver
    model, shrink, bound = p.model, 1.0, 0.0
    for arm in range(len(p.mu)):
        tilt = -scratch.price[arm] / (scratch.weights[arm] * model.scale[arm])
        if model.kind != BERNOULLI and tilt >= 1.0:  # a Poisson mean could grow without end
            shrink = min(shrink, (1.0 - 1e-15) / tilt)
    for i in range(solver.n_active):
        row = solver.active[i]
        if row < body.n_own:
            bound -= (
                shrink * solver.multiplier[i] / solver.length[row] * room(body.shape, row, p.mu)
            )
    for arm in range(len(p.mu)):
        mean, price, weight = p.mu[arm], shrink * scratch.price[arm], scratch.weights[arm]
        if price != 0.0:
            y = _cheapest(model, mean, -price / (weight * model.scale[arm]))
            bound += weight * divergence(model, arm, mean, y) + price * (y - mean)
    return bound


@kernel
def _objective(p: Projection, scratch: Scratch, fraction: float) -> float:
    """The value a fraction of the way along the step."""
    total = 0.0
    for arm in range(len(p.mu)):
        lam = scratch.lam[arm] + fraction * scratch.solver.step[arm]
        total += scratch.weights[arm] * divergence(p.model, arm, p.mu[arm], lam)
    return total


@kernel
def project_newton(body: Polyhedron, piece: int) -> None:
    """Bernoulli and Poisson rewards: damped Newton steps, each a least-squares projection."""
    p, scratch, solver = body.shape.p, body.scratch, body.scratch.solver
    model, lam, step = p.model, scratch.lam, solver.step
    if not _begin(body, p.mu):
        return
    typical = 0.0
    for arm in range(len(lam)):
        lam[arm], typical = p.mu[arm], max(typical, p.mu[arm])
    value, bound, feasible = math.inf, 0.0, False
    for turn in range(100):
        for arm in range(len(lam)):
            slope, bend = derivatives(model, arm, p.mu[arm], lam[arm])
            if bend == 0.0:  # a Poisson mean of zero costs linearly; lend it a fading curvature
                bend = (
                    max(1e-2 * 0.4**turn, 1e-6) * model.scale[arm] / (max(typical, lam[arm]) or 1.0)
                )
            solver.centre[arm] = lam[arm] - slope / bend
            solver.spread[arm] = 1.0 / math.sqrt(scratch.weights[arm] * bend)
        if not solve(solver, body.shape):
            break
        _remember(body)
        fraction = 1.0
        for arm in range(len(lam)):
            mean = p.mu[arm]
            target = solver.centre[arm] + step[arm]
            if abs(target - mean) <= 1e-13 * abs(solver.centre[arm] - mean):
                target = mean  # a mean at the end of its range stays exactly there
            step[arm] = min(max(target, model.low), model.high) - lam[arm]
            if step[arm] < 0.0 and mean > model.low:
                fraction = min(fraction, 0.9 * (model.low - lam[arm]) / step[arm])
            elif step[arm] > 0.0 and mean < model.high:
                fraction = min(fraction, 0.9 * (model.high - lam[arm]) / step[arm])
        reached = _objective(p, scratch, fraction)
        while feasible and reached > value * (1.0 + 1e-9) and fraction > 1e-6:
            fraction *= 0.5
            reached = _objective(p, scratch, fraction)
        for arm in range(len(lam)):
            lam[arm] += fraction * step[arm]
        stalled = feasible and reached >= value * (1.0 - 1e-14)
        value, feasible = reached, feasible or fraction == 1.0
        if fraction == 1.0 or stalled:
            bound = _lagrangian(body)
            allowed = (2e-7 if stalled or turn > 30 else 1e-12) * value
            for arm in range(len(lam)):  # what rounding the means alone could account for
                allowed += 4e-15 * abs(scratch.price[arm] * lam[arm])
            if value - bound <= allowed:
                _report(body, bound)
                return
            if stalled:
                break
    call(body.fallback, piece)
