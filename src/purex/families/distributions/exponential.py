"""Waiting times: d(x, y) = x/y − 1 − log(x/y).

They are the gaps of a Poisson process that is watched for their sum, so their standard form is
Poisson's, at the rate 1/mean.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from purex.arrays import Floats
from purex.families.distributions.base import LARGEST_REWARD, Distribution, Formulas, deviance
from purex.families.distributions.poisson import POISSON_FORMULAS, regret_of_a_rate
from purex.native.kernels import kernel


@kernel
def _divergence(low: float, high: float, x: float, y: float) -> float:
    return deviance(y, x, y - x) / y if y > 0.0 else math.inf


@kernel
def _variance(low: float, high: float, y: float, _: float) -> float:
    return y * y


@kernel
def _derivatives(low: float, high: float, x: float, y: float) -> tuple[float, float]:
    return (y - x) / (y * y), (2.0 * x - y) / (y * y * y)


@kernel
def _tilted_mean(low: float, high: float, mean: float, tilt: float) -> float:
    """The root that is near the mean. There is none for a tilt above 1/(4·mean)."""
    return 2.0 * mean / (1.0 + math.sqrt(1.0 - 4.0 * tilt * mean))


@kernel
def _standard_means(low: float, high: float, mean: float, other: float) -> tuple[float, float]:
    return 1.0 / mean, 1.0 / other


@kernel
def _regret(low: float, high: float, n: float, mean: float) -> float:
    return regret_of_a_rate(n, n * mean)


class ExponentialDistribution(Distribution):
    in_rates = True
    formulas = Formulas(
        divergence=_divergence,
        variance=_variance,
        derivatives=_derivatives,
        tilted_mean=_tilted_mean,
        standard_means=_standard_means,
        standard_variance=POISSON_FORMULAS.variance,
        standard_tilt=POISSON_FORMULAS.standard_tilt,
        regret=_regret,
    )

    @property
    def ends(self) -> list[float]:
        return []

    def allows(self, value: float) -> bool:
        # A mean of zero would be infinite evidence.
        return 1 / LARGEST_REWARD < value <= LARGEST_REWARD

    def range_in_words(self) -> str:
        return "which is positive"

    def variance(self, mean: Any) -> Any:
        return mean**2

    def plain_divergence(self, x: Floats, y: Floats) -> Floats:
        return np.asarray(x / y - 1 - np.log(x / y))
