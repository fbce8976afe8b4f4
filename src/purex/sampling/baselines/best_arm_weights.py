"""The optimal allocation of plain best arm (Garivier and Kaufmann 2016, Theorem 5).

With weight 1 on the leader and x_k on arm k, the two meet at a level u_k. The optimum gives every
piece the same value v = d(p, u_k) + x_k·d(ν_k, u_k), and has Σ d(p, u_k)/d(ν_k, u_k) = 1. Newton's
method on all these equations at once needs two or three steps from last round's solution.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.families.divergence import GAUSSIAN, CompiledFamily, divergence, variance
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import fill, total


class Newton(Struct):
    model: CompiledFamily
    values: Floats  # of each piece
    slopes: Floats  # of that value in x_k


def new_newton(model: CompiledFamily) -> Newton:
    return Newton(model=model, values=np.zeros(len(model.scale)), slopes=np.zeros(len(model.scale)))


@kernel
def best_arm_time(newton: Newton, means: Floats, leader: int, x: Floats) -> float:
    """T*, or infinity on a tie. `x` is the guess, and becomes the allocation up to its scale."""
    model, values, slopes = newton.model, newton.values, newton.slopes
    origin = means[leader] if model.kind == GAUSSIAN else 0.0
    top, unit = means[leader] - origin, 1.0 / x[leader]
    for arm in range(len(x)):
        x[arm] *= unit
    for _ in range(200):
        excess, lean = -1.0, 0.0
        for arm in range(len(x)):
            if arm != leader:
                mean, pull = means[arm] - origin, x[arm] * model.scale[arm]
                share = 1.0 / (model.scale[leader] + pull)
                level = top + (mean - top) * pull * share
                upper = divergence(model, leader, top, level)
                lower = slopes[arm] = divergence(model, arm, mean, level)
                values[arm] = upper + x[arm] * lower
                # The slope of upper/lower in x_k, over that of the value.
                rise = (level - mean) ** 2 * share * model.scale[arm] / variance(model, arm, level)
                rise *= values[arm] / lower**3
                excess += upper / lower - rise * values[arm]
                lean += rise
        value, largest = -excess / lean, 0.0
        if not abs(value) < math.inf:
            break
        for arm in range(len(x)):
            if arm != leader:
                step = (value - values[arm]) / (slopes[arm] * x[arm])
                x[arm] *= 1.0 + min(max(step, -0.75), 1.0)
                largest = max(largest, abs(step))
        if largest < 1e-3:  # the error left is about its square
            return total(x) / value
    fill(x, 1.0)
    return math.inf
