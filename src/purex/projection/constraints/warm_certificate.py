"""The check of `certificate.py`, for the compiled steps of `warm_newton.py`.

Each block's dual vector is its multiplier times its `direction`, which lies in the dual cone by
construction. If the auxiliary variables cancel, the dual vector proves a half-space
{z: pull·z ≤ level}, whose value is level²/(2·|pull|²) if the level is negative.

In each function, the first `n` unknowns are z, and the rest are the auxiliary variables.
"""

from __future__ import annotations

from purex.native.kernels import kernel
from purex.projection.constraints.certificate import CANCELLED, LEFTOVER_FACTOR
from purex.projection.constraints.cones import ROUNDING
from purex.projection.constraints.warm_cone import WarmCone

#: This stands in place of a value that could not be confirmed.
UNCONFIRMED = -1.0
# A point that costs less than this is the centre itself, but for rounding.
_NO_COST = 1e-24
# The half-space confirms the point if their values agree to this fraction.
_AGREEMENT = 1e-8


@kernel
def confirmed_value(cone: WarmCone, n: int) -> float:
    """The value of the dual half-space, if `v` is feasible and matches it; else UNCONFIRMED."""
    for block in range(len(cone.active)):
        is_equality = block < cone.n_equalities
        if cone.violation[block] > 0.0 or (is_equality and cone.violation[block] < 0.0):
            return UNCONFIRMED
    primal = 0.0
    for k in range(n):
        primal += 0.5 * cone.v[k] ** 2
    if primal < _NO_COST:
        return 0.0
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
        else:
            allowance += (LEFTOVER_FACTOR * abs(pull) + ROUNDING * size) * (1.0 + abs(cone.v[k]))
    if not abs(0.5 * min(level, 0.0) ** 2 / square - primal) <= _AGREEMENT * primal:
        return UNCONFIRMED
    return min(0.5 * min(level + allowance, 0.0) ** 2 / square, primal)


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
