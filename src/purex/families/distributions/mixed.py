"""Arms that have different distributions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from purex.arrays import Floats
from purex.errors import InputError
from purex.families.distributions.base import Distribution

#: The `divergence_name` of a family that has another family for each arm.
MIXED = "mixed"


class MixedDistribution(Distribution):
    """A distribution for each arm. Its formulas take arrays whose last axis runs over all arms.

    It is quadratic, or limits the variance, if every arm does. It is in rates if any arm is. It has
    no one range, so it refuses code that asks for one.
    """

    def __init__(self, kinds: Sequence[Distribution], kind_of: Sequence[int]) -> None:
        #: The distinct distributions, and the place of each arm's among them.
        self.kinds = tuple(kinds)
        self.kind_of = np.array(kind_of, dtype=np.int64)
        self.is_quadratic = all(kind.is_quadratic for kind in kinds)
        self.limits_variance = all(kind.limits_variance for kind in kinds)
        self.in_rates = any(kind.in_rates for kind in kinds)

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("low", "high", "_rewards"):
            raise InputError(
                "This needs one family for all the arms, and they have different ones. "
                "Bounded(low, high) covers any rewards that have limits."
            )
        raise AttributeError(name)

    def of_arm(self, arm: int) -> Distribution:
        return self.kinds[int(self.kind_of[arm])]

    def ranges(self, n_arms: int) -> tuple[Floats, Floats]:
        lows, highs = np.array([(kind.low, kind.high) for kind in self.kinds], dtype=np.float64).T
        return lows[self.kind_of], highs[self.kind_of]

    def variance(self, mean: Any) -> Any:
        return self._by_arm("variance", mean)

    def plain_divergence(self, x: Floats, y: Floats) -> Floats:
        return self._by_arm("plain_divergence", x, y)

    def informative_rewards(self, counts: Floats, means: Floats) -> Floats:
        return self._by_arm("informative_rewards", counts, means)

    def _by_arm(self, formula: str, *arguments: Any) -> Floats:
        """Each arm's own formula, at that arm's entries of the arguments."""
        arrays = np.broadcast_arrays(*arguments)
        if arrays[0].shape[-1:] != self.kind_of.shape:
            raise ValueError(f"{formula} needs an entry for each arm; use of_arm() for one arm")
        result = np.empty(arrays[0].shape)
        for place, kind in enumerate(self.kinds):
            own = self.kind_of == place
            result[..., own] = getattr(kind, formula)(*(array[..., own] for array in arrays))
        return result
