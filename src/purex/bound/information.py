"""From characteristic times to the least that a δ-correct method can spend on average.

Suppose that a method spends C on average, and gives the right answer i with probability p_i. It
gives that answer with probability at most δ wherever it is wrong. So by a change of measure,
C ≥ T_i·kl(p_i, δ) whenever p_i > δ, where T_i is the answer's own characteristic time. And the p_i
sum to at least 1 − δ. The bound is the least C that allows all this.

With one right answer it is T*·kl(δ, 1 − δ). With n that are equally cheap it is about n times less,
although T*·log(1/δ) is still the limit as δ → 0.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from purex.arrays import Floats

_BISECTIONS = 50


def fewest_samples(characteristic_time: float, delta: float) -> float:
    """T*·kl(δ, 1 − δ), the bound if only one answer is right. It is zero from δ = ½."""
    information = (1 - 2 * delta) * (math.log1p(-delta) - math.log(delta))
    return characteristic_time * information if delta < 0.5 else 0.0


def least_spent(times: Sequence[float], delta: float) -> float:
    """The bound, given the time of every right answer."""
    enough = fewest_samples(min(times), delta)
    if len(times) == 1:
        return enough
    if len(times) * delta >= 1 - delta:  # A guess among the right answers may be δ-correct.
        return 0.0
    if not 0 < enough < math.inf:
        return enough
    too_little = 0.0
    for _ in range(_BISECTIONS):
        middle = (too_little + enough) / 2
        if _likeliest(middle / np.array(times), delta).sum() >= 1 - delta:
            enough = middle
        else:
            too_little = middle
    return too_little


def _likeliest(information: Floats, delta: float) -> Floats:
    """For each entry, the largest p with kl(p, δ) no more than it. It errs high."""
    low, high = np.full(len(information), delta), np.ones(len(information))
    for _ in range(_BISECTIONS):
        p = (low + high) / 2
        divergence = p * (np.log(p) - math.log(delta)) + (1 - p) * np.log((1 - p) / (1 - delta))
        is_too_high = divergence > information
        low, high = np.where(is_too_high, low, p), np.where(is_too_high, p, high)
    return high
