"""The search for the level at which arms meet, when no formula gives it.

The value is convex in the level. Newton's method finds the root of its slope, and bisects whenever
a step would leave the bracket [left, right]. A caller loops, since only it knows the slope.
"""

from __future__ import annotations

import math

from purex.native.kernels import kernel

#: Bisection alone would end a search in 50 steps, so this limit is only a safeguard.
MOST_STEPS = 200
# A search ends when a Newton step is under this fraction of the room around it. The value is at a
# minimum there, so its own error is of the order of the square of that.
_SETTLED_STEP = 1e-9
# It also ends when the bracket has shrunk to this fraction of its first length, which is rounding.
_SETTLED_BRACKET = 1e-15


@kernel
def narrowed(
    left: float,
    level: float,
    right: float,
    slope: float,
    curvature: float,
    span: float,
    room: float,
    kink: float,
) -> tuple[float, float, float, bool]:
    """One step from `level`. Returns the next left, level and right, and whether to stop there.

    `span` is the bracket's first length, and `room` is the distance to the nearer level at which a
    mean leaves its range. `kink` is the next level above at which the curvature drops, if any does.
    """
    if slope > 0.0:
        right = level
    else:
        left = level
    step = slope / curvature if curvature > 0.0 else math.inf
    target = level - step
    # A step may be short only because of the curvature that it is about to leave behind.
    is_settled = abs(step) <= _SETTLED_STEP * min(span, room) and level - 2.0 * step < kink
    if is_settled or right - left <= _SETTLED_BRACKET * span:
        # One arm may be far more precise than the others, and then even this step matters.
        return left, target if left <= target <= right else level, right, True
    return left, target if left < target < right else 0.5 * (left + right), right, False
