"""What a table says about each arm."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from purex import limits
from purex.arrays import Floats
from purex.errors import InputError
from purex.files.tables.cells import quoted
from purex.files.tables.names import find_names

# A double holds every whole number up to this one, so a smaller sum of them is exact.
_LARGEST_EXACT_SUM = 2**53


@dataclass(frozen=True, eq=False)
class Dataset:
    """The data of one test.

    Attributes
    ----------
    layout
        "log", "counts", "summaries", "wide", "duels" or "pulls".
    arms
        The names. For duels, "a vs b" for every pair of `items` with a < b, in lexicographic
        order; such an arm's reward is 1 if a wins and 0.5 for a tie. For pulls, "a: x" for
        everything that was pulled and every outcome, in that order.
    counts, means, squares
        For each arm: the number of rewards, their mean (NaN if there are none), and the sum of
        their squared deviations from it.
    binary, integral
        Whether every reward is known to be 0 or 1, and known to be a whole number.
    low, high
        The smallest and largest reward. Summaries do not give them, so there these are the
        smallest and largest mean, which the rewards at least reach.
    row_arms, row_rewards
        Each reward and its arm's index, in the order of the file. None for counts and summaries.
    row_lines
        For pulls, the line of each reward. Otherwise None.
    batches
        For counts and summaries with several rows for an arm: (arm, count, mean, squares) for each,
        batch by batch. Otherwise None.
    most_squares
        For summaries, the most that `squares` can be, since a standard deviation may be rounded.
        Otherwise None.
    items
        For duels, the names of what is compared. Otherwise None.
    notes
        Sentences on whatever the reader passed over or assumed, for the user to see.
    """

    layout: str
    arms: tuple[str, ...]
    counts: NDArray[np.int64]
    means: Floats
    squares: Floats
    binary: bool
    low: float
    high: float
    integral: bool
    row_arms: NDArray[np.int32] | None = None
    row_rewards: Floats | None = None
    items: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    batches: Floats | None = None
    most_squares: Floats | None = None
    row_lines: NDArray[np.int32] | None = None

    @property
    def sums(self) -> Floats:
        """Each arm's total reward: 0 without data, and exactly whole for whole rewards."""
        sums = np.where(self.counts > 0, self.counts * self.means, 0.0)
        return np.rint(sums) if self.integral else sums

    def arranged(self, names: Sequence[str]) -> Dataset:
        """The same data for a problem's list of arms, or of items for duels.

        Names that the data lacks get no rewards. A name that the list lacks is an error.
        """
        names = tuple(names)
        if self.items is not None:
            assert self.row_arms is not None and self.row_rewards is not None
            places = _places(self.items, names, "item")
            first_items, second_items = np.triu_indices(len(self.items), 1)
            left = places[first_items][self.row_arms]
            right = places[second_items][self.row_arms]
            duels = from_duels(names, left, right, self.row_rewards)
            return dataclasses.replace(duels, notes=self.notes)

        places = _places(self.arms, names, "arm")

        def spread(values: NDArray[Any], absent: float) -> NDArray[Any]:
            """The values in their new places, with `absent` for the arms that the data lacks."""
            result = np.full(len(names), absent, dtype=values.dtype)
            result[places] = values
            return result

        batches = self.batches
        if batches is not None:
            batches = np.column_stack([places[batches[:, 0].astype(int)], batches[:, 1:]])
        return dataclasses.replace(
            self,
            batches=batches,
            arms=names,
            counts=spread(self.counts, 0),
            means=spread(self.means, np.nan),
            squares=spread(self.squares, 0),
            most_squares=None if self.most_squares is None else spread(self.most_squares, 0),
            row_arms=None if self.row_arms is None else places[self.row_arms],
        )


def _places(own: Sequence[str], names: Sequence[str], kind: str) -> NDArray[np.int32]:
    """The position among `names` of each of the data's own names. No two may share one."""
    try:
        places = find_names(own, names, kind)
    except InputError as error:
        raise InputError(f"The data does not fit the problem. {error}") from None
    taken: dict[int, str] = {}
    for name, place in zip(own, places, strict=True):
        if taken.setdefault(place, name) != name:
            raise InputError(
                f"Both {quoted(taken[place])} and {quoted(name)} in the data "
                f"match the {kind} {quoted(names[place])}."
            )
    return np.array(places, dtype=np.int32)


def from_rewards(
    layout: str, names: Sequence[str], arms: NDArray[np.int32], rewards: Floats
) -> Dataset:
    """The dataset of single rewards, of which there is at least one."""

    def sum_by_arm(values: Floats) -> Floats:
        return np.asarray(np.bincount(arms, values, len(names)), dtype=np.float64)

    counts = np.bincount(arms, minlength=len(names)).astype(np.int64)
    divisor = np.where(counts > 0, counts, np.nan)
    means = sum_by_arm(rewards) / divisor
    low = float(rewards.min())
    high = float(rewards.max())
    integral = bool(np.array_equal(rewards, np.rint(rewards)))
    if not integral or max(-low, high) * len(rewards) > _LARGEST_EXACT_SUM:
        # A second pass recovers what rounding lost from the first sum.
        means += sum_by_arm(rewards - means[arms]) / divisor
    deviations = rewards - means[arms]
    squares = sum_by_arm(np.square(deviations, out=deviations))
    binary = integral and low >= 0 and high <= 1
    return Dataset(
        layout, tuple(names), counts, means, squares, binary, low, high, integral, arms, rewards
    )


def from_duels(
    items: Sequence[str], left: NDArray[np.int32], right: NDArray[np.int32], scores: Floats
) -> Dataset:
    """The dataset of duels between item indices, given the left item's share of each win."""
    size = len(items)
    if (pairs := size * (size - 1) // 2) > limits.MAX_ARMS:
        raise InputError(
            f"{size:,} items make {pairs:,} pairs; the limit is {limits.MAX_ARMS:,} arms."
        )
    first = np.minimum(left, right)
    second = np.maximum(left, right)
    # Item i comes first in size − 1 − i pairs. Summing over the items before `first` gives this.
    earlier_pairs = first * (2 * size - first - 1) // 2
    arms = (earlier_pairs + second - first - 1).astype(np.int32)
    names = [f"{a} vs {b}" for a, b in itertools.combinations(items, 2)]
    dataset = from_rewards("duels", names, arms, np.where(left < right, scores, 1 - scores))
    return dataclasses.replace(dataset, items=tuple(items))
