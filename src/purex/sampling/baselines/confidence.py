"""The optimistic rules' intervals, {q: N_k·d(m_k, q) ≤ log t}. They carry no guarantee."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.families.divergence import CompiledFamily, divergence, is_quadratic, variance
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import fill

# Newton's method stops once its step is this fraction of the distance to the mean, and of that to
# the end of the range. The error that is left is about its square.
_TOLERANCE = 1e-3
# This many steps are ample, even if most of them are bisections.
_MOST_STEPS = 200


class Confidence(Struct):
    """Each arm's confidence interval. One round's ends are the next round's first guesses."""

    family: CompiledFamily
    low: Floats
    high: Floats


def new_confidence(family: CompiledFamily) -> Confidence:
    """Room for the intervals of this family's arms."""
    n_arms = len(family.scale)
    return Confidence(family=family, low=np.zeros(n_arms), high=np.zeros(n_arms))


@kernel
def reset_confidence(confidence: Confidence) -> None:
    """Forget the intervals, so that no run takes its first guesses from another."""
    fill(confidence.low, math.nan)
    fill(confidence.high, math.nan)


@kernel
def _interval_end(
    family: CompiledFamily, arm: int, mean: float, radius: float, range_end: float, guess: float
) -> float:
    """The q between `mean` and `range_end` with d(mean, q) = radius, by guarded Newton steps."""
    # The solution lies between these two.
    near = mean
    far = range_end
    q = guess
    for _ in range(_MOST_STEPS):
        is_bracketed = min(near, far) < q < max(near, far)
        if not is_bracketed:
            # Bisect the bracket, or step outward while it has no far end.
            q = 0.5 * (near + far) if far < math.inf else 2.0 * near + radius / family.scale[arm]
            if q in (near, far):
                return near
        excess = divergence(family, arm, mean, q) - radius
        # The slope of d(mean, q) in q is (q − mean)/V(q).
        step = excess * variance(family, arm, q) / (q - mean)
        if abs(step) <= _TOLERANCE * min(abs(q - mean), abs(range_end - q)):
            return q - step
        if excess > 0.0:
            far = q
        else:
            near = q
        q -= step
    return near


@kernel
def update_confidence(confidence: Confidence, means: Floats, pulls: Floats, log_t: float) -> None:
    """Set each arm's interval for these means and pulls."""
    family = confidence.family
    low = confidence.low
    high = confidence.high
    for arm in range(len(means)):
        mean = means[arm]
        radius = log_t / pulls[arm]
        if is_quadratic(family, arm):
            half_width = math.sqrt(2.0 * radius / family.scale[arm])
            low[arm] = mean - half_width
            high[arm] = mean + half_width
        else:
            low[arm] = _interval_end(family, arm, mean, radius, family.lows[arm], low[arm])
            high[arm] = _interval_end(family, arm, mean, radius, family.highs[arm], high[arm])
