"""The optimal allocation of plain best arm (Garivier and Kaufmann 2016, Theorem 5).

The leader has the mean μ_1 and the weight 1. Arm k has the mean μ_k and the weight x_k. At the
closest point of their piece, both have the mean m_k. The optimum gives every piece the same value
y = d(μ_1, m_k) + x_k·d(μ_k, m_k), and has Σ d(μ_1, m_k)/d(μ_k, m_k) = 1. Newton's method on all
these equations at once needs two or three steps from the last round's solution.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.families.divergence import CompiledFamily, divergence, variance
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import fill, total

# Newton's method stops once no weight changes by more than this fraction. The error that is left is
# about its square.
_TOLERANCE = 1e-3
# This many steps are ample from any start, so a search that uses them all is taken for a tie.
_MOST_STEPS = 200
# A step changes a weight by a fraction between these two. So the weight stays positive, and a poor
# start cannot throw it far.
_LARGEST_FALL = -0.75
_LARGEST_RISE = 1.0


class Newton(Struct):
    """The workspace of `best_arm_time`. Each array has an entry for each arm but the leader."""

    family: CompiledFamily
    values: Floats  # Each is the value of the piece in which arm k beats the leader.
    slopes: Floats  # Each is the slope of that value in x_k, which is d(μ_k, m_k).


def new_newton(family: CompiledFamily) -> Newton:
    """A workspace for this family's arms."""
    n_arms = len(family.scale)
    return Newton(family=family, values=np.zeros(n_arms), slopes=np.zeros(n_arms))


@kernel
def best_arm_time(newton: Newton, means: Floats, leader: int, x: Floats) -> float:
    """T*, or infinity on a tie. `x` is the guess, and becomes the allocation up to its scale."""
    family = newton.family
    values = newton.values
    slopes = newton.slopes
    # A quadratic divergence depends only on differences, which are more exact near zero.
    origin = means[leader] if family.is_quadratic else 0.0
    leader_mean = means[leader] - origin
    rescaling = 1.0 / x[leader]
    for arm in range(len(x)):
        x[arm] *= rescaling

    for _ in range(_MOST_STEPS):
        # To first order, if every piece had the value y, the sum of the ratios would exceed 1 by
        # excess_at_zero + excess_slope·y.
        excess_at_zero = -1.0
        excess_slope = 0.0
        for arm in range(len(x)):
            if arm != leader:
                mean = means[arm] - origin
                weight = x[arm] * family.scale[arm]
                per_weight = 1.0 / (family.scale[leader] + weight)
                meeting = leader_mean + (mean - leader_mean) * weight * per_weight
                leader_divergence = divergence(family, leader, leader_mean, meeting)
                arm_divergence = divergence(family, arm, mean, meeting)
                values[arm] = leader_divergence + x[arm] * arm_divergence
                slopes[arm] = arm_divergence
                # This is the slope of the ratio in the piece's value, as x_k varies.
                ratio_slope = (meeting - mean) ** 2 * per_weight * family.scale[arm]
                ratio_slope /= variance(family, arm, meeting)
                ratio_slope *= values[arm] / arm_divergence**3
                excess_at_zero += leader_divergence / arm_divergence - ratio_slope * values[arm]
                excess_slope += ratio_slope
        y = -excess_at_zero / excess_slope
        if not abs(y) < math.inf:
            break  # A tie makes a divergence zero, and so y is not a finite number.

        # Each weight moves to where its piece would have the value y.
        largest_step = 0.0
        for arm in range(len(x)):
            if arm != leader:
                step = (y - values[arm]) / (slopes[arm] * x[arm])
                x[arm] *= 1.0 + min(max(step, _LARGEST_FALL), _LARGEST_RISE)
                largest_step = max(largest_step, abs(step))
        if largest_step < _TOLERANCE:
            return total(x) / y
    fill(x, 1.0)
    return math.inf
