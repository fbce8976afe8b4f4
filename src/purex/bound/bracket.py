"""What is known of an answer's time T, as a search closes in on it."""

from __future__ import annotations

from dataclasses import dataclass

from purex.arrays import Floats

# An answer that is sure not to be the cheapest is placed only to this relative gap.
_GAP_OF_DEAR_ANSWER = 0.02


@dataclass(kw_only=True, eq=False)
class Bracket:
    """T lies between (1 − gap)/value and 1/value."""

    #: The best shares of the cost so far, and the least value of a piece at them.
    best: Floats
    value: float
    #: The search tries for the first gap, and must reach the second.
    aim: float
    tolerance: float
    #: The time of the cheapest answer so far.
    to_beat: float
    #: No shares have a value above this.
    ceiling: float = float("inf")

    @property
    def gap(self) -> float:
        return max(0.0, 1 - self.value / self.ceiling)

    @property
    def is_beaten(self) -> bool:
        """Whether another answer is sure to be cheaper."""
        return (1 - self.gap) / self.value > self.to_beat

    @property
    def is_closed(self) -> bool:
        """Whether nothing more is wanted."""
        return self.gap < self.aim or (self.gap < _GAP_OF_DEAR_ANSWER and self.is_beaten)

    def raise_value(self, shares: Floats, value: float) -> bool:
        """Keep these shares if they are the best so far, and say whether they are."""
        if is_better := value > self.value:
            self.best, self.value = shares, value
        return is_better

    def lower_ceiling(self, ceiling: float) -> None:
        self.ceiling = min(self.ceiling, ceiling)
