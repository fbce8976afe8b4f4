"""The items that all arms share."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from purex.arrays import as_count, brief
from purex.errors import InputError

#: The number of items when there is no end to them.
ENDLESS = math.inf
#: The two things that a verdict can be about.
ITEMS = "items"
POPULATION = "population"
#: The most items that are shuffled. More are as good as endless.
MOST_ITEMS = 100_000_000


@dataclass(frozen=True)
class Items:
    """How many items there are, and what a verdict is about."""

    count: float
    about: str

    @property
    def is_endless(self) -> bool:
        return self.count == ENDLESS


def as_items(count: Any, about: Any = None) -> Items | None:
    """The checked setting; None if there are no items."""
    if not (about is None or (isinstance(about, str) and about in (ITEMS, POPULATION))):
        raise InputError(f"about must be {ITEMS!r} or {POPULATION!r}; got {brief(about)}.")
    if count is None:
        if about is not None:
            raise InputError("about says what a verdict on shared items means. Give items too.")
        return None
    if isinstance(count, float) and count == ENDLESS:
        if about == ITEMS:
            raise InputError(
                "Endless items have no mean of their own. Use about='population', or give their "
                "number."
            )
        return Items(ENDLESS, POPULATION)
    return Items(as_count("items", count, 1, MOST_ITEMS), about or ITEMS)
