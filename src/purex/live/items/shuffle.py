"""The order in which the shared items are scored."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

import numpy as np

from purex.arrays import Ints


class Shuffle:
    """The order in which every action goes through the items, worked out as far as it is needed.

    It is a Fisher-Yates shuffle whose draws are SHA-256 digests. Stores rely on it, so it never
    changes, and it depends on no library's generator. The items in `first` come before the others,
    in that order. Endless items come as 0, 1, 2 and so on.
    """

    def __init__(self, count: int | None, seed: int, first: Sequence[int] = ()) -> None:
        self._count = count
        self._seed = seed
        self._order = list(first)
        # A place that is not yet drawn holds the item of its own index, unless it is listed here.
        displaced = sorted(set(range(len(first))).difference(first))
        vacated = sorted(index for index in first if index >= len(first))
        self._moved = dict(zip(vacated, displaced, strict=True))

    def index_at(self, place: int) -> int:
        """The index of the item at this place in the order."""
        if self._count is None:
            return place
        order, moved = self._order, self._moved
        while (here := len(order)) <= place:
            there = here + draw(self._seed, here) % (self._count - here)
            drawn, left = moved.get(there, there), moved.get(here, here)
            # One statement makes both changes, so that an interruption leaves a permutation.
            order[here:], moved[there] = [drawn], left
        return order[place]

    def places_of(self, indices: Ints) -> Ints:
        """The place of each of these items."""
        if self._count is None:
            return indices
        wanted, places = set(indices.tolist()), dict[int, int]()
        place = 0
        while len(places) < len(wanted):
            if (index := self.index_at(place)) in wanted:
                places[index] = place
            place += 1
        return np.array([places[index] for index in indices.tolist()], dtype=np.int64)


def draw(seed: int, number: int) -> int:
    """A whole number below 2²⁵⁶ that is as good as random, and the same on every machine."""
    return int.from_bytes(hashlib.sha256(f"{seed} {number}".encode()).digest())
