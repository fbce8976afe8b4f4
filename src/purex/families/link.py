"""The logistic link: from log odds to means, and the divergence in terms of log odds."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.native.kernels import inline

# Beyond these log odds a chance may underflow, so the divergence is taken from their logarithms.
_EXTREME = 30.0


def logistic_means(log_odds: Floats, low: float, high: float) -> Floats:
    """The means in [low, high] that have these log odds."""
    small = np.exp(-np.abs(log_odds))
    distance = (high - low) * small / (1.0 + small)
    return np.where(log_odds > 0, high - distance, low + distance)


@inline
def chances(log_odds: float) -> tuple[float, float]:
    """The chance p and its complement q, each to full relative precision."""
    small = math.exp(-abs(log_odds))
    large = 1.0 / (1.0 + small)
    if log_odds > 0.0:
        return large, small * large
    return small * large, large


@inline
def excess(x: float, rest: float, p: float, q: float) -> float:
    """x − p, given their complements `rest` and q, from whichever end loses fewer digits."""
    return x - p if p < q else q - rest


@inline
def divergence_at(x: float, rest: float, log_odds: float, p: float, q: float) -> float:
    """d(x, p), where `rest` is 1 − x, and p and q are the `chances` of the log odds."""
    if abs(log_odds) > _EXTREME:
        tail = min(p, q)
        wins = x * (math.log(x) + max(-log_odds, 0.0) + tail) if x > 0.0 else 0.0
        losses = rest * (math.log(rest) + max(log_odds, 0.0) + tail) if rest > 0.0 else 0.0
    else:
        gap = excess(x, rest, p, q)
        wins = _term(x, p, gap)
        losses = _term(rest, q, -gap)
    return max(wins + losses, 0.0)


@inline
def _term(x: float, p: float, gap: float) -> float:
    """x·log(x/p), where the gap is x − p."""
    if x <= 0.0:
        return 0.0
    return x * (math.log1p(gap / p) if 2.0 * x > p else math.log(x / p))
