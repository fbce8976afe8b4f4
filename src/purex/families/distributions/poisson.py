"""Counts: d(x, y) = x·log(x/y) − x + y."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from purex.arrays import Floats
from purex.families.distributions.base import Distribution, Formulas, deviance
from purex.native.kernels import inline, kernel


@kernel
def _divergence(low: float, high: float, x: float, y: float) -> float:
    return deviance(x, y, x - y)


@kernel
def _variance(low: float, high: float, y: float, _: float) -> float:
    return y


@kernel
def _derivatives(low: float, high: float, x: float, y: float) -> tuple[float, float]:
    if x > 0.0:
        return (y - x) / y, x / y / y
    return 1.0, 0.0  # From a mean of zero the divergence is y itself.


@kernel
def _tilted_mean(low: float, high: float, mean: float, tilt: float) -> float:
    return mean / (1.0 - tilt) if mean > 0.0 else 0.0


@kernel
def _standard_means(low: float, high: float, mean: float, other: float) -> tuple[float, float]:
    return mean, other


@kernel
def _tilt(low: float, high: float, x: float, y: float) -> float:
    return abs(math.log(x / y))


@inline
def regret_of_a_rate(events: float, time: float) -> float:
    """The regret of a Poisson process, under a Gamma(½, ½) prior on its rate."""
    best = events * math.log(events / time) - events if events > 0.0 else 0.0
    marginal = math.lgamma(events + 0.5) - (events + 0.5) * math.log(time + 0.5)
    return best - marginal + 0.5 * math.log(2 * math.pi)


@kernel
def _regret(low: float, high: float, n: float, mean: float) -> float:
    return regret_of_a_rate(n * mean, n)


POISSON_FORMULAS = Formulas(
    divergence=_divergence,
    variance=_variance,
    derivatives=_derivatives,
    tilted_mean=_tilted_mean,
    standard_means=_standard_means,
    standard_variance=_variance,
    standard_tilt=_tilt,
    regret=_regret,
)


class PoissonDistribution(Distribution):
    formulas = POISSON_FORMULAS

    def variance(self, mean: Any) -> Any:
        return mean

    def plain_divergence(self, x: Floats, y: Floats) -> Floats:
        from scipy.special import kl_div

        return np.asarray(kl_div(x, y))

    def informative_rewards(self, counts: Floats, means: Floats) -> Floats:
        """When counts are rare, only those that are not zero."""
        return np.asarray(counts * np.minimum(means, 1))
