"""What the totals of bounded rewards say about a product of factors 1 + stake·(X − point)."""

from __future__ import annotations

import math

from purex.native.kernels import inline


@inline
def least_log_factor(
    stake: float, point: float, count: float, mean: float, squares: float, worst: float
) -> float:
    """A lower bound on Σ log(1 + stake·(X − point)), over any rewards X with these totals.

    `worst` is the end of the range at which the bet loses most. The logarithm lies above the
    parabola that meets it there and touches it at one other point, because its third derivative
    keeps one sign. The best such bound is what rewards at those two points alone would give.
    """
    at_worst = math.log1p(stake * (worst - point))
    gap = mean - worst
    if not gap * stake > 0.0:
        return count * at_worst
    other = gap + squares / count / gap
    share = gap / other
    return count * (share * math.log1p(stake * (worst + other - point)) + (1.0 - share) * at_worst)
