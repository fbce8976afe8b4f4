"""The check of `certificate.py`, for the compiled steps of `warm_newton.py`.

Each block's dual vector is its multiplier times its `direction`, which lies in the dual cone by
construction. If the auxiliary variables cancel, the dual vector proves a half-space
{z: pull·z ≤ level}. If the divergence is quadratic and the level negative, the value of that is
level²/(2·|pull|²). For any other divergence, `dual_bounds.py` bounds it from below.

In each function, the first `n` unknowns are z, and the rest are the auxiliary variables.
"""

from __future__ import annotations

import math

from purex.families.divergence import divergence
from purex.native.kernels import kernel
from purex.projection.constraints.certificate import CANCELLED, LEFTOVER_FACTOR
from purex.projection.constraints.cones import ROUNDING
from purex.projection.constraints.dual_bounds import least_lagrangian
from purex.projection.constraints.warm_cone import WarmCone
from purex.projection.constraints.warm_divergence import inward

#: This stands in place of a value that could not be confirmed.
UNCONFIRMED = -1.0
# A point that costs less than this is the centre itself, but for rounding.
_NO_COST = 1e-24
# The half-space confirms the point if their values agree to this fraction.
_AGREEMENT = 1e-8
# If one entry of a unit vector is over this, a length has under ten digits about the others.
_LOPSIDED = 1 - 1e-6
# This bounds the relative error of a mean after a few arithmetic operations.
_ROUNDING_OF_MEANS = 4e-15


@kernel
def confirmed_value(cone: WarmCone, n: int) -> float:
    """The value of the dual half-space, if `v` is feasible and matches it; else UNCONFIRMED."""
    for block in range(len(cone.active)):
        is_equality = block < cone.n_equalities
        if cone.violation[block] > 0.0 or (is_equality and cone.violation[block] < 0.0):
            return UNCONFIRMED
    p = cone.p
    primal = 0.0
    for k in range(n):
        if p.model.is_quadratic:
            primal += 0.5 * cone.v[k] ** 2
        elif cone.v[k] != 0.0:
            primal += cone.weights[k] * divergence(p.model, k, p.mu[k], cone.lam[k])
    if primal < _NO_COST:
        return UNCONFIRMED if cone.is_coarse and _has_lopsided_cone(cone) else 0.0
    _choose_dual(cone, n)

    # The allowance covers the rounding of the level, and what is left of the auxiliary variables.
    level = 0.0
    allowance = 0.0
    for block in range(len(cone.active)):
        for row in range(cone.start[block], cone.start[block + 1]):
            dual = cone.dual[block] * cone.direction[row]
            level += dual * cone.room[row]
            allowance += ROUNDING * abs(dual) * cone.room_size[row]
    square = 0.0
    for k in range(len(cone.v)):
        pull, size = _pull(cone, k)
        if k < n:
            square += pull * pull
            cone.pull[k] = pull / cone.root[k, k]
        else:
            allowance += (LEFTOVER_FACTOR * abs(pull) + ROUNDING * size) * (1.0 + abs(cone.v[k]))
    if cone.is_coarse and allowance > _AGREEMENT * abs(level):  # A sharper frame may lose less.
        return UNCONFIRMED
    if not p.model.is_quadratic:
        return _value_by_lagrangian(cone, primal, level, allowance)
    if not abs(0.5 * min(level, 0.0) ** 2 / square - primal) <= _AGREEMENT * primal:
        return UNCONFIRMED
    return min(0.5 * min(level + allowance, 0.0) ** 2 / square, primal)


@kernel
def _value_by_lagrangian(cone: WarmCone, primal: float, level: float, allowance: float) -> float:
    """`confirmed_value` for a divergence that is not quadratic. `primal` is the cost of `lam`."""
    p = cone.p
    rounding = 0.0
    for arm in range(len(p.mu)):
        # The stopping rules take the cost's slope at `lam` for the half-space's normal. Values
        # that agree would leave those two apart by the square root of the tolerance.
        root = cone.root[arm, arm]
        left = cone.slope[arm] + cone.pull[arm] * root
        blur = _ROUNDING_OF_MEANS * (abs(cone.lam[arm]) + abs(p.mu[arm]))
        size = abs(cone.slope[arm]) + math.sqrt(primal * cone.bend[arm])
        is_held = cone.v[arm] == 0.0 and inward(cone, arm) * left > 0.0
        if not (is_held or abs(left) <= _AGREEMENT * size + cone.bend[arm] * blur / root):
            return UNCONFIRMED
        rounding += abs(cone.pull[arm]) * blur
    bound = least_lagrangian(p, cone.weights, cone.pull, -level)
    if not abs(primal - bound) <= _AGREEMENT * primal + rounding < math.inf:
        return UNCONFIRMED
    return max(min(bound - allowance, primal), 0.0)


@kernel
def _has_lopsided_cone(cone: WarmCone) -> bool:
    """Whether some block's x is nearly all in its first row, so that rounding hides the others."""
    for block in range(len(cone.active)):
        first = cone.start[block]
        if cone.start[block + 1] > first + 2 and abs(cone.direction[first + 1]) > _LOPSIDED:
            return True
    return False


@kernel
def _choose_dual(cone: WarmCone, n: int) -> None:
    """Set `dual` to the multipliers, less any block whose auxiliary variable fails to cancel."""
    for block in range(len(cone.active)):
        is_equality = block < cone.n_equalities
        multiplier = cone.multiplier[block]
        cone.dual[block] = multiplier if is_equality else max(multiplier, 0.0)
    k = n
    while k < len(cone.v):
        pull, size = _pull(cone, k)
        if not abs(pull) > CANCELLED * size:
            k += 1
            continue
        for block in range(len(cone.active)):
            for row in range(cone.start[block], cone.start[block + 1]):
                if cone.whitened[row, k] != 0.0:
                    cone.dual[block] = 0.0
        k = n  # The variables before this one may have needed those blocks to cancel.


@kernel
def _pull(cone: WarmCone, k: int) -> tuple[float, float]:
    """The coefficient of one unknown in the dual half-space, and the sum of its terms' sizes."""
    pull = 0.0
    size = 0.0
    for block in range(len(cone.active)):
        if cone.dual[block] != 0.0:
            for row in range(cone.start[block], cone.start[block + 1]):
                term = cone.dual[block] * cone.direction[row] * cone.whitened[row, k]
                pull += term
                size += abs(term)
    return pull, size
