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
        "log", "counts", "summaries", "ratings", "wide", "duels" or "pulls".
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
    row_units, units
        What each reward is of, such as a question or a user, numbered by first appearance; and
        their ids. Either is None if the table does not give it, and `units` if there are too many.
    row_periods, periods
        Each reward's period, and the periods' names in order of time. None without dates.
    row_sides
        For duels with sides, whether the first item of each reward's pair was on the left.
    period_cells
        For counts and summaries with periods: rows of (period, arm, count, mean, squares).
    most_squares
        For summaries, the most that `squares` can be, since a standard deviation may be rounded.
        Otherwise None.
    items
        For duels, the names of what is compared. Otherwise None.
    scale
        For ratings, the least and the greatest that could be given.
    reading, measure
        A sentence on how the table was read, and the heading of its rewards.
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
    most_squares: Floats | None = None
    row_lines: NDArray[np.int32] | None = None
    row_units: NDArray[np.int32] | None = None
    units: tuple[str, ...] | None = None
    row_periods: NDArray[np.int32] | None = None
    periods: tuple[str, ...] | None = None
    row_sides: NDArray[np.bool_] | None = None
    period_cells: Floats | None = None
    scale: tuple[float, float] | None = None
    reading: str = ""
    measure: str = ""

    @property
    def sums(self) -> Floats:
        """Each arm's total reward: 0 without data, and exactly whole for whole rewards."""
        sums = np.where(self.counts > 0, self.counts * self.means, 0.0)
        return np.rint(sums) if self.integral else sums

    def period_totals(self) -> tuple[Floats, Floats, Floats]:
        """The counts, means and squares, with a row for each period and a column for each arm."""
        assert self.periods is not None
        shape = len(self.periods), len(self.arms)
        if self.period_cells is not None:
            totals = np.zeros((3, *shape))
            periods, arms = self.period_cells[:, :2].astype(int).T
            totals[:, periods, arms] = self.period_cells[:, 2:].T
            return totals[0], totals[1], totals[2]
        assert self.row_periods is not None and self.row_rewards is not None
        assert self.row_arms is not None
        cells = self.row_periods.astype(np.int64) * shape[1] + self.row_arms
        sizes, means, squares = _moments(cells, self.row_rewards, shape[0] * shape[1], False)
        means = np.nan_to_num(means)
        return sizes.reshape(shape).astype(np.float64), means.reshape(shape), squares.reshape(shape)

    def one_for_each_unit(self) -> Dataset:
        """The data with each unit's rewards on an arm averaged, and dated by the earliest."""
        assert self.row_units is not None and self.row_arms is not None
        cells = self.row_units.astype(np.int64) * len(self.arms) + self.row_arms
        first, group = by_first_appearance(cells)
        if len(first) == len(cells):
            return self
        assert self.row_rewards is not None
        # Rounding must not take a mean beyond the rewards.
        means = _moments(group, self.row_rewards, len(first), False)[1].clip(self.low, self.high)
        periods = None
        if self.row_periods is not None:
            periods = self.row_periods[first]
            np.minimum.at(periods, group, self.row_periods)
        merged = from_rewards(self.layout, self.arms, self.row_arms[first], means)
        kept = ("units", "periods", "items", "reading", "measure", "notes")
        return dataclasses.replace(
            merged,
            row_units=self.row_units[first],
            row_periods=periods,
            **{name: getattr(self, name) for name in kept},
        )

    def score_table(self) -> Floats:
        """A row for each unit and a column for each arm, with repeats averaged and NaN for gaps."""
        data = self.one_for_each_unit()
        assert data.row_units is not None
        table = np.full((int(data.row_units.max()) + 1, len(data.arms)), np.nan)
        table[data.row_units, data.row_arms] = data.row_rewards
        return table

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
            sides = None if self.row_sides is None else self.row_sides == (left < right)
            kept = ("row_units", "units", "row_periods", "periods", "reading", "notes")
            return dataclasses.replace(
                duels, row_sides=sides, **{name: getattr(self, name) for name in kept}
            )

        places = _places(self.arms, names, "arm")

        def spread(values: NDArray[Any], absent: float) -> NDArray[Any]:
            """The values in their new places, with `absent` for the arms that the data lacks."""
            result = np.full(len(names), absent, dtype=values.dtype)
            result[places] = values
            return result

        cells = self.period_cells
        if cells is not None:
            cells = np.column_stack([cells[:, 0], places[cells[:, 1].astype(int)], cells[:, 2:]])
        return dataclasses.replace(
            self,
            period_cells=cells,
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


def by_first_appearance(keys: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """Where each different key first appears, in that order; and each key's number among them."""
    order = np.argsort(keys).astype(np.int32)
    starts = np.flatnonzero(np.r_[True, np.diff(keys[order]) != 0])
    firsts = np.empty_like(order)
    firsts[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=len(keys)))
    is_first = firsts == np.arange(len(keys), dtype=np.int32)
    return np.flatnonzero(is_first), is_first.cumsum(dtype=np.int32)[firsts] - 1


def _moments(
    groups: NDArray[Any], rewards: Floats, size: int, is_exact: bool
) -> tuple[NDArray[np.int64], Floats, Floats]:
    """Each group's count, mean and squares. `is_exact` says that sums suffer no rounding."""
    counts = np.bincount(groups, minlength=size).astype(np.int64)
    divisor = np.where(counts > 0, counts, np.nan)
    means = np.bincount(groups, rewards, size) / divisor
    if not is_exact:
        # A second pass recovers what rounding lost from the first sum.
        means += np.bincount(groups, rewards - means[groups], size) / divisor
    deviations = rewards - means[groups]
    squares = np.bincount(groups, np.square(deviations, out=deviations), size)
    return counts, means, np.asarray(squares, dtype=np.float64)


def from_rewards(
    layout: str, names: Sequence[str], arms: NDArray[np.int32], rewards: Floats
) -> Dataset:
    """The dataset of single rewards, of which there is at least one."""
    low = float(rewards.min())
    high = float(rewards.max())
    integral = bool(np.array_equal(rewards, np.rint(rewards)))
    is_exact = integral and max(-low, high) * len(rewards) <= _LARGEST_EXACT_SUM
    counts, means, squares = _moments(arms, rewards, len(names), is_exact)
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
