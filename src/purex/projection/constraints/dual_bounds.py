"""Lower bounds on the value of a polyhedron {λ: Aλ ≤ b}, for divergences that are not quadratic.

For any multipliers y ≥ 0, the least over all λ of Σ w_k·d(μ_k, λ_k) + y·(Aλ − b) is at most the
value. That minimum splits by arm, and each arm has a formula. So a poor y gives a low bound, and
never a wrong one. A polyhedron's y is read from the active-set solver.
"""

from __future__ import annotations

import math

from purex.arrays import Floats
from purex.families.divergence import divergence, high_of, is_count, low_of, tilted_mean
from purex.native.kernels import kernel
from purex.projection.constraints.active_set import room
from purex.projection.constraints.polyhedron import Polyhedron
from purex.projection.workspace import Projection

# The variance vanishes at an end of the range. So a mean that the constraints force to the end gets
# the multiplier of one that stops short of it by this fraction of the way.
_NEAR_THE_END = 1e-13
# A Poisson arm's minimum is −∞ if its tilt exceeds one, so no tilt may be more than this.
_LARGEST_TILT = 1.0 - 1e-15


@kernel
def lagrangian_bound(polyhedron: Polyhedron) -> float:
    """The bound for Bernoulli, Poisson and Gaussian rewards, whose divergence is convex in λ."""
    shape = polyhedron.shape
    scratch = polyhedron.scratch
    solver = scratch.solver
    excess = 0.0
    for i in range(solver.n_active):
        row = solver.active[i]
        if row < polyhedron.n_own:
            excess -= solver.multiplier[i] / solver.length[row] * room(shape, row, shape.p.mu)
    return least_lagrangian(shape.p, scratch.weights, scratch.multiplier_on_arm, excess)


@kernel
def least_lagrangian(p: Projection, weights: Floats, normal: Floats, excess: float) -> float:
    """A lower bound on the value of the half-space normal·(λ − μ) + excess ≤ 0.

    It is the least of the weighted divergence plus that left side. The weights must be positive.
    Measuring λ from μ loses the fewest digits.
    """
    mu = p.mu
    family = p.model

    # If some mean could grow without end, the left side shrinks until it cannot.
    shrink = 1.0
    for arm in range(len(mu)):
        tilt = -normal[arm] / (weights[arm] * family.scale[arm])
        if tilt >= 1.0 and is_count(family, arm):
            shrink = min(shrink, _LARGEST_TILT / tilt)

    bound = shrink * excess
    for arm in range(len(mu)):
        multiplier = shrink * normal[arm]
        weight = weights[arm]
        if multiplier != 0.0:
            lam = tilted_mean(family, arm, mu[arm], -multiplier / (weight * family.scale[arm]))
            bound += weight * divergence(family, arm, mu[arm], lam) + multiplier * (lam - mu[arm])
    return bound


@kernel
def lagrangian_bound_in_rates(polyhedron: Polyhedron) -> float:
    """The bound for exponential rewards, whose divergence is convex in the rate 1/λ.

    An order or box constraint c·(λ_a − x) ≤ 0, where x is another mean or a level, is the same as
    c·(1/x − 1/λ_a) ≤ 0. So it is linear in the rates too, with the multiplier of least squares.
    """
    shape = polyhedron.shape
    scratch = polyhedron.scratch
    solver = scratch.solver
    mu = shape.p.mu
    family = shape.p.model
    bound = 0.0
    for i in range(solver.n_active):
        row = solver.active[i]
        first = shape.start[row]
        coefficient = shape.coefficient[first]
        other = mu[shape.column[shape.start[row + 1] - 1]]
        if shape.start[row + 1] - first == 1:
            other = shape.bound[row] / coefficient
        if not other > 0.0:  # There is no such rate, and zero is always a bound.
            return 0.0
        own = mu[shape.column[first]]
        broken_by = coefficient * (own - other) / (own * other)
        bound += solver.multiplier[i] / solver.length[row] * broken_by
    for arm in range(len(mu)):
        multiplier = scratch.multiplier_on_arm[arm]
        weight = scratch.weights[arm]
        if multiplier != 0.0:
            lam = mu[arm] - multiplier / (weight * family.scale[arm])
            if not lam > 0.0:  # This arm's minimum is −∞.
                return 0.0
            penalty = multiplier * (lam - mu[arm]) / (lam * mu[arm])
            bound += weight * divergence(family, arm, mu[arm], lam) + penalty
    return bound


@kernel
def divide_multipliers_by_variance(polyhedron: Polyhedron) -> None:
    """Turn the multipliers of least squares into those of the family's own divergence.

    This is for order and box constraints. The slope of d(x, y) in y is (y − x)/V(y), and the arms
    of an active row share one mean y. All the arms in the rows share a distribution.
    """
    shape = polyhedron.shape
    scratch = polyhedron.scratch
    solver = scratch.solver
    mu = shape.p.mu
    family = shape.p.model
    low = low_of(family, shape.column[0])
    high = high_of(family, shape.column[0])
    above_low = 0.0
    below_high = 0.0
    for arm in range(len(mu)):
        if scratch.involved[arm]:
            above_low = max(above_low, _NEAR_THE_END * (mu[arm] - low))
            below_high = max(below_high, _NEAR_THE_END * (high - mu[arm]))
    for i in range(solver.n_active):
        level = scratch.lam[shape.column[shape.start[solver.active[i]]]]
        # V is the product of the distances to the finite ends of the range.
        variance = max(level - low, above_low)
        if high < math.inf:
            variance *= max(high - level, below_high)
        solver.multiplier[i] = solver.multiplier[i] / variance if variance > 0.0 else 0.0
