"""Rewards reduced to a count, a mean and a sum of squared deviations for each arm.

That sum is the *squares*. A *row* is (arm, count, mean, squares), for some rewards of one arm.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from purex.arrays import Floats, Matrix, as_count, as_number
from purex.errors import InputError
from purex.estimation.moments import added_squares
from purex.estimation.repeats import ENOUGH_DIFFERENT, are_equal
from purex.families import Family
from purex.families.distributions import distribution_of
from purex.families.mixed import Mixed, members_of

# Rewards in order are cut into at most this many stretches of time, and each is reduced to totals.
# That is two for each span of the timeline in which drift is looked for.
_STRETCHES = 64
#: The most rewards of one arm that get rows of their own, so that its repeats show.
MOST_APART = 1000
# Whole numbers add without rounding for as long as their sum is at most this.
_LARGEST_EXACT_SUM = 2**53
# A summary may stand for at most this many rewards, so that a float still counts them exactly.
_LARGEST_COUNT = 10**15


class Totals(NamedTuple):
    """The count, mean and squares of each arm's rewards."""

    counts: Floats
    means: Floats  # A mean has no meaning where the count is 0.
    squares: Floats

    def plus(self, other: Totals) -> Totals:
        """The totals of both sets of rewards together."""
        counts = self.counts + other.counts
        share = other.counts / np.maximum(counts, 1)
        gap = other.means - self.means
        means = np.where(self.counts > 0, self.means + share * gap, other.means)
        with np.errstate(invalid="ignore", divide="ignore"):
            added = added_squares(self.counts, other.counts, gap, other.squares)
        return Totals(counts, means, self.squares + np.where(counts > 0, added, 0.0))

    def rows(self) -> Matrix:
        """A row of (arm, count, mean, squares) for each arm that has rewards."""
        return np.column_stack([np.arange(len(self.counts)), *self])[self.counts > 0].astype(float)

    def variances(self) -> Floats:
        """Each arm's sample variance; NaN for an arm with fewer than two rewards."""
        return np.where(self.counts > 1, self.squares / np.maximum(self.counts - 1, 1), np.nan)


def totals_of(n_arms: int, arms: np.ndarray, rewards: Floats) -> Totals:
    """The totals of some rewards, each of the arm at the same place in `arms`."""

    def by_arm(values: Floats | None) -> Floats:
        return np.bincount(arms, values, n_arms).astype(np.float64)

    counts = by_arm(None)
    means = by_arm(rewards) / np.maximum(counts, 1)
    if (rewards != np.rint(rewards)).any() or np.abs(rewards).sum() > _LARGEST_EXACT_SUM:
        # A second pass recovers what rounding lost from the sum.
        means += by_arm(rewards - means[arms]) / np.maximum(counts, 1)
    return Totals(counts, means, by_arm((rewards - means[arms]) ** 2))


def stretches(n_arms: int, arms: np.ndarray, rewards: Floats) -> Matrix:
    """Rows of (arm, count, mean, squares) that keep enough of the order to show a drift."""
    length = max(1, math.ceil(len(arms) / _STRETCHES))
    # The empty table gives the result its four columns even if there are no rewards.
    rows = [np.zeros((0, 4))]
    for start in range(0, len(arms), length):
        totals = totals_of(n_arms, arms[start : start + length], rewards[start : start + length])
        rows.append(totals.rows())
    return np.vstack(rows)


def stretches_with_repeats(arms: np.ndarray, rewards: Floats) -> Matrix:
    """Like `stretches`, but cut so that an arm which mostly repeats one value can be seen to.

    Totals show that rewards are equal only when all of them are. So such an arm has a row for each
    run of its usual value, and a row for each other reward.
    """
    # Sorted by arm and then by time, the rewards of each row are neighbours.
    times = np.argsort(arms, kind="stable")
    arms = arms[times]
    rewards = rewards[times]
    rewards_by_arm = np.split(rewards, np.flatnonzero(np.diff(arms)) + 1)
    apart = np.concatenate([_stand_apart(own) for own in rewards_by_arm])
    stretch = times // math.ceil(len(times) / _STRETCHES)

    # A row ends where the arm or the stretch changes, and on both sides of a reward that is apart.
    cuts = (np.diff(arms) != 0) | (np.diff(stretch) != 0) | apart[1:] | apart[:-1]
    starts_row = np.concatenate([[True], cuts])
    row_of_reward = np.cumsum(starts_row) - 1
    totals = totals_of(int(starts_row.sum()), row_of_reward, rewards)
    rows = np.column_stack([arms[starts_row], *totals])
    # The rows go back into the order of their first rewards.
    return rows[np.argsort(times[starts_row])]


def _stand_apart(rewards: Floats) -> np.ndarray:
    """Which of one arm's rewards must not share a row."""
    if len(rewards) <= 2 * ENOUGH_DIFFERENT:
        # These are too few to say which value will turn out to be the usual one.
        return np.ones(len(rewards), dtype=bool)
    middle = len(rewards) // 2
    # If most rewards have one value, that value is the median.
    usual = np.partition(rewards, middle)[middle]
    others = np.asarray(~are_equal(rewards, usual))
    if others.sum() <= min(middle, MOST_APART):
        return others
    return np.zeros(len(rewards), dtype=bool)


def check_rewards(family: Family, names: Sequence[str], arms: np.ndarray, rewards: Floats) -> None:
    """Refuse rewards that the family cannot give, naming one and its arm."""
    if isinstance(family, Mixed):
        for member, own_arms in members_of(family, len(names)):
            own = np.isin(arms, own_arms)
            check_rewards(member, names, arms[own], rewards[own])
    elif len(rewards):
        # A family allows an interval, or the whole numbers in one. So it is enough to check the
        # least reward, the greatest and the first fraction. To `argmin`, a NaN is the least.
        first_fraction = (rewards != np.rint(rewards)).argmax()
        for place in (rewards.argmin(), rewards.argmax(), first_fraction):
            name = names[arms[place]]
            if family.check_reward(rewards[place], name) < rewards[place]:
                # Totals that were made of such rewards would not be of the capped ones.
                raise InputError(
                    f"The reward {rewards[place]:g} for arm {name} is above the cap of {family!r}. "
                    "Rewards that are given in this way must be capped first."
                )


def checked_summary(
    family: Family, name: str, count: Any, mean: Any, sd: Any
) -> tuple[int, float, float]:
    """The count, mean and squares of one arm's rewards, if that arm's family can give them."""
    if isinstance(family, Mixed):
        raise TypeError("a summary is checked by its arm's own family, family.of_arm(index)")
    count = as_count(f"The count of arm {name}", count, 0, _LARGEST_COUNT)
    if count == 0:
        return 0, 0.0, 0.0
    mean = as_number(f"The mean of arm {name}", mean)
    try:
        family.check_means(np.array([mean]))
    except InputError:
        raise InputError(
            f"The mean {mean:g} of arm {name} is outside the range of {family!r}."
        ) from None
    if sd is not None:
        return count, mean, as_number(f"The sd of arm {name}", sd, least=0) ** 2 * (count - 1)
    if family.estimates_variance and count > 1:
        raise InputError(f"The variances are unknown, so the summary of arm {name} needs its sd.")
    if distribution_of(family).limits_variance:
        # The spread is taken to be the most that it can be, with every reward at an end.
        return count, mean, count * (mean - family.low) * (family.high - mean)
    return count, mean, 0.0
