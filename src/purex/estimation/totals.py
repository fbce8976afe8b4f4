"""Rewards reduced to a count, a mean and a sum of squared deviations for each arm."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from purex.arrays import Floats, Matrix, as_count, as_number
from purex.errors import InputError
from purex.estimation.repeats import ENOUGH_DIFFERENT, are_equal
from purex.families import Family

_STRETCHES = 64
#: The most rewards of one arm that get rows of their own, so that its repeats show.
MOST_APART = 1000
_EXACT = 2**53  # whole numbers up to this add without rounding


class Totals(NamedTuple):
    counts: Floats
    means: Floats  # of no meaning where the count is 0
    squares: Floats

    def plus(self, other: Totals) -> Totals:
        counts = self.counts + other.counts
        share = other.counts / np.maximum(counts, 1)
        gap = other.means - self.means
        means = np.where(self.counts > 0, self.means + share * gap, other.means)
        return Totals(counts, means, self.squares + other.squares + gap**2 * self.counts * share)

    def variances(self) -> Floats:
        return np.where(self.counts > 1, self.squares / np.maximum(self.counts - 1, 1), np.nan)


def totals_of(n_arms: int, arms: np.ndarray, rewards: Floats) -> Totals:
    def by_arm(values: Floats | None) -> Floats:
        return np.bincount(arms, values, n_arms).astype(np.float64)

    counts = by_arm(None)
    means = by_arm(rewards) / np.maximum(counts, 1)
    if (rewards != np.rint(rewards)).any() or np.abs(rewards).sum() > _EXACT:
        # Recover what rounding lost from the sum.
        means += by_arm(rewards - means[arms]) / np.maximum(counts, 1)
    return Totals(counts, means, by_arm((rewards - means[arms]) ** 2))


def stretches(n_arms: int, arms: np.ndarray, rewards: Floats) -> Matrix:
    """Rows of (arm, count, mean, squares) that keep enough of the order to show a drift."""
    rows, length = [np.zeros((0, 4))], max(1, math.ceil(len(arms) / _STRETCHES))
    for start in range(0, len(arms), length):
        totals = totals_of(n_arms, arms[start : start + length], rewards[start : start + length])
        rows.append(np.column_stack([np.arange(n_arms), *totals])[totals.counts > 0])
    return np.vstack(rows)


def stretches_with_repeats(arms: np.ndarray, rewards: Floats) -> Matrix:
    """Like `stretches`, but cut so that an arm which mostly repeats one value can be seen to.

    Totals show that rewards are equal only when all of them are. So such an arm has a row for each
    run of its usual value, and a row for each other reward.
    """
    order = np.argsort(arms, kind="stable")
    arms, rewards = arms[order], rewards[order]
    apart = np.concatenate(
        [_stand_apart(own) for own in np.split(rewards, np.flatnonzero(np.diff(arms)) + 1)]
    )
    stretch = order // math.ceil(len(order) / _STRETCHES)
    cuts = (np.diff(arms) != 0) | (np.diff(stretch) != 0) | apart[1:] | apart[:-1]
    starts = np.concatenate([[True], cuts])
    totals = totals_of(int(starts.sum()), np.cumsum(starts) - 1, rewards)
    rows = np.column_stack([arms[starts], *totals])
    return rows[np.argsort(order[starts])]


def _stand_apart(rewards: Floats) -> np.ndarray:
    """Which of one arm's rewards must not share a row."""
    if len(rewards) <= 2 * ENOUGH_DIFFERENT:
        return np.ones(len(rewards), dtype=bool)
    middle = len(rewards) // 2
    usual = np.partition(rewards, middle)[middle]  # a value that most rewards have is the median
    others = np.asarray(~are_equal(rewards, usual))
    if others.sum() <= min(middle, MOST_APART):
        return others
    return np.zeros(len(rewards), dtype=bool)


def check_rewards(family: Family, names: Any, arms: np.ndarray, rewards: Floats) -> None:
    """Refuse rewards that the family cannot give, naming one and its arm."""
    if len(rewards):
        fractions = (rewards != np.rint(rewards)).argmax()
        for place in (rewards.argmin(), rewards.argmax(), fractions):  # a NaN is the least
            family.check_reward(rewards[place], names[arms[place]])


def checked_summary(
    family: Family, name: str, count: Any, mean: Any, sd: Any
) -> tuple[int, float, float]:
    """The count, mean and squares of one arm's rewards, if the family can give them."""
    count = as_count(f"The count of arm {name}", count, 0, 10**15)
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
    if family.divergence_name == "bernoulli":  # the most that it can be
        return count, mean, count * (mean - family.low) * (family.high - mean)
    return count, mean, 0.0


def spread_warnings(totals: Totals, family: Family, names: Any) -> tuple[str, ...]:
    """A sentence if an arm's rewards vary far more than the family allows; otherwise nothing."""
    kind = family.divergence_name
    if kind == "bernoulli" or family.estimates_variance:
        return ()
    power = {"gaussian": 0, "poisson": 1, "exponential": 2}[kind]
    allowed = totals.means**power / family.scales(len(names))
    informative = totals.counts * (np.minimum(totals.means, 1) if kind == "poisson" else 1)
    with np.errstate(all="ignore"):
        excess = totals.variances() / allowed / (1.25 + 12 / np.sqrt(informative))
    arm = np.where((informative >= 5) & (excess > 1), excess, 0).argmax()
    if not (informative[arm] >= 5 and excess[arm] > 1):
        return ()
    return (
        f"The rewards of arm {names[arm]} have the variance {totals.variances()[arm]:.3g}, where "
        f"the family allows {allowed[arm]:.3g}. The guarantee does not hold for such rewards.",
    )
