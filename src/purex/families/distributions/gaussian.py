"""Normal rewards of unit variance: d(x, y) = (x − y)²/2."""

from __future__ import annotations

import math
from typing import Any

from purex.arrays import Floats
from purex.families.distributions.base import Distribution


class GaussianDistribution(Distribution):
    is_quadratic = True

    def __init__(self, low: float, high: float) -> None:
        super().__init__(low, high)
        self.low = -math.inf

    def variance(self, mean: Any) -> Any:
        return mean**0

    def plain_divergence(self, x: Floats, y: Floats) -> Floats:
        return (x - y) ** 2 / 2
