"""How often each arm repeats one value (docs/guarantee.md, section 4).

Normal rewards never repeat. An arm that mostly does may owe its mean to rare rewards, and its
sample variance says nothing of those that have not come yet.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from purex.arrays import Floats, Matrix
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

#: Numbers that differ by at most this fraction of their size are equal but for rounding.
ROUNDING = 1e-14
#: This many rewards must differ from an arm's commonest before they show its spread.
ENOUGH_DIFFERENT = 30
#: Failing that, the arm is taken as it seems after this many equal rewards, and as many again for
#: each reward that differs. Otherwise a truly constant arm would never let a run end.
ENOUGH_EQUAL = 3000


class Repeats(Struct):
    """The first distinct values of each arm, a row an arm, and how often each has come.

    A row has room for `ENOUGH_DIFFERENT` values. So either it holds them all, or enough differ.
    """

    values: Matrix
    times: Matrix
    most: Floats  # This is the largest of each row of `times`.


def new_repeats(n_arms: int) -> Repeats:
    """The repeats of arms that have no rewards yet."""
    values, times = np.zeros((2, n_arms, ENOUGH_DIFFERENT))
    return Repeats(values=values, times=times, most=np.zeros(n_arms))


def copy_repeats(source: Repeats, target: Repeats) -> None:
    """Overwrite `target` in place, since kernels hold the addresses of its arrays."""
    target.values[:] = source.values
    target.times[:] = source.times
    target.most[:] = source.most


@kernel
def clear_repeats(repeats: Repeats) -> None:
    """Forget every reward. The values may stay, because a place with no times is free."""
    for arm in range(len(repeats.most)):
        repeats.most[arm] = 0.0
        for place in range(ENOUGH_DIFFERENT):
            repeats.times[arm, place] = 0.0


@inline
def are_equal(first: Any, second: float) -> Any:
    """Whether a number, or each of an array, equals `second` but for rounding."""
    return abs(first - second) <= ROUNDING * abs(second)


@inline
def has_no_spread(count: float, mean: float, squares: float) -> bool:
    """Whether the rewards behind these totals are equal but for rounding."""
    return squares <= count * (ROUNDING * mean) ** 2


@kernel
def count_summary(repeats: Repeats, arm: int, count: float, mean: float, squares: float) -> None:
    """Take in rewards by their totals. If those have a spread, no repeat among them can be seen."""
    if not has_no_spread(count, mean, squares):
        return
    # The value goes to the place that already has it, or else to the first free one, if any.
    for place in range(ENOUGH_DIFFERENT):
        if repeats.times[arm, place] == 0.0:
            repeats.values[arm, place] = mean
        if are_equal(mean, repeats.values[arm, place]):
            repeats.times[arm, place] += count
            repeats.most[arm] = max(repeats.most[arm], repeats.times[arm, place])
            return


@kernel
def count_rows(repeats: Repeats, rows: Matrix) -> None:
    """Take in rows of (arm, count, mean, squares)."""
    for i in range(len(rows)):
        count_summary(repeats, int(rows[i, 0]), rows[i, 1], rows[i, 2], rows[i, 3])


@inline
def is_repetitive(count: float, equal: float) -> bool:
    """Whether an arm with `count` rewards, `equal` of them the same, mostly gives that value."""
    return equal >= 2.0 and 2.0 * equal > count


@inline
def rests_on_a_handful(count: float, equal: float) -> bool:
    """Whether the arm is repetitive, and too few of its rewards differ to show its spread."""
    return is_repetitive(count, equal) and count - equal < ENOUGH_DIFFERENT


@inline
def equal_needed(different: float) -> float:
    """The equal rewards after which an arm with a handful of different ones is taken as it is."""
    return ENOUGH_EQUAL * (1.0 + different)


@inline
def is_withheld(count: float, equal: float) -> bool:
    """Whether the arm's rewards are no evidence yet."""
    return rests_on_a_handful(count, equal) and equal < equal_needed(count - equal)
