"""What an experiment's pulls cost, and whether it can afford another.

A cost is taken as the decimal that it prints as, and sums are exact. So three pulls at 0.1 fit into
0.3, and a total depends neither on the order of its terms nor on when a store was reopened.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from purex.arrays import Ints


class Ledger:
    """The costs of the actions, and the total charged against `max_cost`.

    Open and told tickets are charged, and failed ones are not. Without a limit nothing is.
    """

    def __init__(self, costs: Sequence[float] | None, max_cost: float | None) -> None:
        self.max_cost = max_cost
        self._costs = costs
        self._cheapest = _as_decimal(1.0 if costs is None else min(costs))
        self._dearest = _as_decimal(1.0 if costs is None else max(costs))
        self._charged = Fraction(0)

    def cost_of(self, n_pulls: int, pulls: Ints | None) -> float:
        """The cost of so many pulls. How many are of each action matters only with costs."""
        return float(self._total_of_all(n_pulls, pulls))

    def charge(self, actions: Iterable[int]) -> None:
        """Count tickets that are issued."""
        if self.max_cost is not None:
            self._charged += self._total(Counter(actions))

    def refund(self, actions: Iterable[int]) -> None:
        """Count tickets that have failed."""
        if self.max_cost is not None:
            self._charged -= self._total(Counter(actions))

    def start_over(self, n_pulls: int, pulls: Ints | None) -> None:
        """Have these pulls charged, as `cost_of` takes them, and no others."""
        self._charged = self._total_of_all(n_pulls, pulls)

    def left(self) -> float:
        """What may still be spent. This and the next two methods need a limit."""
        return float(self._left())

    def surely_affordable(self) -> int:
        """How many more pulls can be afforded, whichever actions they are of."""
        return self._left() // self._dearest

    def affords(self, action: int) -> bool:
        return self._fits(self._price(action))

    def affords_any(self) -> bool:
        return self.max_cost is None or self._fits(self._cheapest)

    def _fits(self, price: Fraction) -> bool:
        assert self.max_cost is not None
        # The total is rounded as `cost_of` will report it, so that 11 pulls at 1/11 fit into 1.
        return float(self._charged + price) <= self.max_cost

    def _left(self) -> Fraction:
        assert self.max_cost is not None
        return max(_as_decimal(self.max_cost) - self._charged, Fraction(0))

    def _price(self, action: int) -> Fraction:
        return self._dearest if self._costs is None else _as_decimal(self._costs[action])

    def _total_of_all(self, n_pulls: int, pulls: Ints | None) -> Fraction:
        if self._costs is None:
            return Fraction(n_pulls)
        assert pulls is not None, "Actions that have costs are listed."
        return self._total({action: n for action, n in enumerate(pulls.tolist()) if n})

    def _total(self, pulls: Mapping[int, int]) -> Fraction:
        if self._costs is None:
            return Fraction(sum(pulls.values()))
        return sum((self._price(action) * n for action, n in pulls.items()), Fraction(0))


@functools.lru_cache(maxsize=4096)
def _as_decimal(number: float) -> Fraction:
    return Fraction(repr(number))
