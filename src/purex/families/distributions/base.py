"""What the engine may ask of a distribution."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from purex.arrays import Floats
from purex.native.kernels import inline

#: The largest size of a reward. Its square is still finite.
LARGEST_REWARD = 1e150

# Beyond this relative gap between two means, the logarithm loses no digits and the series is slow.
_SERIES_REACH = 0.15

Formula = Callable[[float, float, float, float], Any]


class Formulas(NamedTuple):
    """The kernels of a distribution, at unit scale. Each takes (low, high), and then two numbers.

    `purex.families.divergence` says what each means, in the function of the same name.
    """

    divergence: Formula
    variance: Formula
    derivatives: Formula
    tilted_mean: Formula
    standard_means: Formula
    standard_variance: Formula
    standard_tilt: Formula
    regret: Formula


class Distribution:
    """A one-parameter exponential family, indexed by its mean. All is at unit scale."""

    #: Whether d(x, y) is (x − y)²/2. The engine then needs no formulas, and has closed forms.
    is_quadratic: bool = False
    #: Whether d(x, y) is convex in the rate 1/y and not in y. Only order and box constraints are
    #: then convex too.
    in_rates: bool = False
    #: Whether the range alone limits the variance, so that rewards cannot vary too much.
    limits_variance: bool = False
    formulas: ClassVar[Formulas | None] = None

    def __init__(self, low: float, high: float) -> None:
        """`low` and `high` are the family's range of rewards."""
        #: The range of means on which the divergence is defined.
        self.low = 0.0
        self.high = math.inf
        self._rewards = (low, high)

    def of_arm(self, arm: int) -> Distribution:
        """The distribution of one arm, which differs from this one only if the arms differ."""
        return self

    def ranges(self, n_arms: int) -> tuple[Floats, Floats]:
        """`low` and `high` for each arm."""
        return np.full(n_arms, float(self.low)), np.full(n_arms, float(self.high))

    @property
    def ends(self) -> list[float]:
        """The ends of the range at which the mean of some rewards can be exactly."""
        return [end for end in (self.low, self.high) if math.isfinite(end)]

    def allows(self, value: float) -> bool:
        """Whether a reward, or a mean, can have this value."""
        low, high = self._rewards
        return low <= value <= high and abs(value) <= LARGEST_REWARD

    def range_in_words(self) -> str:
        low, high = self._rewards
        return f"which runs from {low:g} to {high:g}"

    def variance(self, mean: Any) -> Any:
        """V(mean), for a number or an array."""
        raise NotImplementedError

    def plain_divergence(self, x: Floats, y: Floats) -> Floats:
        """d(x, y) by the textbook formula. The audit uses it, so it shares nothing with kernels."""
        raise NotImplementedError

    def informative_rewards(self, counts: Floats, means: Floats) -> Floats:
        """How many of each arm's rewards say anything about its variance."""
        return counts


@inline
def deviance(x: float, y: float, gap: float) -> float:
    """x·log(x/y) − x + y, given gap = x − y, without cancellation when x is near y."""
    if x <= 0.0:
        return y if y >= 0.0 else math.inf
    if y <= 0.0:
        return math.inf
    v = gap / (x + y)
    if abs(v) > _SERIES_REACH:
        return x * math.log(x / y) - gap
    # Here log(x/y) = 2·artanh v, whose series has the odd powers of v over their exponents.
    s = v * v
    s2 = s * s
    head = 1 / 3 + s * (1 / 5) + s2 * (1 / 7 + s * (1 / 9))
    tail = 1 / 11 + s * (1 / 13) + s2 * (1 / 15 + s * (1 / 17) + s2 * (1 / 19))
    return v * (gap + 2.0 * x * s * (head + s2 * s2 * tail))
