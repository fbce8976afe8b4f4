"""Joining the count, mean and squared deviations of two groups of rewards."""

from __future__ import annotations

from typing import Any

from purex.native.kernels import inline


@inline
def added_squares(before: Any, count: Any, gap: Any, squares: Any) -> Any:
    """What a group adds to the sum of squared deviations of the `before` rewards that it joins.

    The group has `count` rewards, whose own squared deviations sum to `squares`, and whose mean is
    `gap` from the others'. The arguments may be numbers or arrays, and the two counts not both 0.
    """
    return squares + gap**2 * before * count * (1.0 / (before + count))
