"""Rewards at the two ends of a range, which vary the most of all the rewards within it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from purex.arrays import Floats
from purex.families.distributions.base import Distribution, Formulas, deviance
from purex.native.kernels import kernel


@kernel
def _divergence(low: float, high: float, x: float, y: float) -> float:
    both = deviance(x - low, y - low, x - y) + deviance(high - x, high - y, y - x)
    return both / (high - low)


@kernel
def _variance(low: float, high: float, y: float, _: float) -> float:
    return (y - low) * (high - y)


@kernel
def _derivatives(low: float, high: float, x: float, y: float) -> tuple[float, float]:
    below = (x - low) / (y - low) if x > low else 0.0
    above = (high - x) / (high - y) if x < high else 0.0
    curvature = below / (y - low) if x > low else 0.0
    curvature += above / (high - y) if x < high else 0.0
    if low < x < high:  # This form of the slope has no cancellation when y is near x.
        return (y - x) / ((y - low) * (high - y)), curvature / (high - low)
    return (above - below) / (high - low), curvature / (high - low)


@kernel
def _tilted_mean(low: float, high: float, mean: float, tilt: float) -> float:
    """The root of a quadratic, measured from the end that is nearer to it, which keeps digits."""
    width = high - low
    t = abs(tilt) * width
    # These are the shares of the range that lie ahead of the mean as it moves, and behind it.
    ahead = (mean - low if tilt < 0.0 else high - mean) / width
    behind = (high - mean if tilt < 0.0 else mean - low) / width
    root = math.sqrt((1.0 - t) ** 2 + 4.0 * t * behind)
    ahead = 2.0 * ahead / (1.0 + t + root)
    if ahead <= 0.5:
        return low + width * ahead if tilt < 0.0 else high - width * ahead
    behind = 2.0 * behind / (1.0 - t + root) if t < 1.0 else (t - 1.0 + root) / (2.0 * t)
    return high - width * behind if tilt < 0.0 else low + width * behind


@kernel
def _standard_means(low: float, high: float, mean: float, other: float) -> tuple[float, float]:
    """Both scaled to [0, 1], from the end that is nearer, so that the mean keeps its digits."""
    width = high - low
    if mean - low > high - mean:
        return (high - mean) / width, (high - other) / width
    return (mean - low) / width, (other - low) / width


@kernel
def _tilt(low: float, high: float, x: float, y: float) -> float:
    return abs(math.log(x * (1.0 - y) / (y * (1.0 - x))))


@kernel
def _regret(low: float, high: float, n: float, mean: float) -> float:
    """Under a Beta(½, ½) prior."""
    x = (mean - low) / (high - low)
    best = n * (x * math.log(x) + (1 - x) * math.log1p(-x)) if 0.0 < x < 1.0 else 0.0
    both = math.lgamma(n * x + 0.5) + math.lgamma(n * (1 - x) + 0.5)
    return best - both + math.lgamma(n + 1) + math.log(math.pi)


class BernoulliDistribution(Distribution):
    limits_variance = True
    formulas = Formulas(
        divergence=_divergence,
        variance=_variance,
        derivatives=_derivatives,
        tilted_mean=_tilted_mean,
        standard_means=_standard_means,
        standard_variance=_variance,
        standard_tilt=_tilt,
        regret=_regret,
    )

    def __init__(self, low: float, high: float) -> None:
        super().__init__(low, high)
        self.low = low
        self.high = high

    def variance(self, mean: Any) -> Any:
        return (mean - self.low) * (self.high - mean)

    def plain_divergence(self, x: Floats, y: Floats) -> Floats:
        from scipy.special import kl_div

        both = kl_div(x - self.low, y - self.low) + kl_div(self.high - x, self.high - y)
        return np.asarray(both / (self.high - self.low))
