"""The count, mean and spread of each arm's rewards."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Matrix
from purex.estimation.moments import added_squares
from purex.estimation.repeats import (
    Repeats,
    clear_repeats,
    count_summary,
    has_no_spread,
    is_withheld,
    new_repeats,
)
from purex.families.divergence import CompiledFamily, high_of, low_of
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

# The precision of a smaller variance than this could overflow.
_TINY_VARIANCE = 1e-280
# An arm's estimated variance is shrunk toward the pooled one, as if by this many more rewards.
_POOLED_REWARDS = 4.0


class Tally(Struct):
    """All that the engine keeps of the rewards. Each array has an entry for each arm."""

    family: CompiledFamily
    counts: Floats
    means: Floats
    squares: Floats  # The sum of the squared deviations from the mean.
    # A mean is origin + excess/count. Whole-number sums then tie exactly, and an offset of 1e9
    # costs no accuracy.
    origin: Floats
    excess: Floats
    total: float  # The sum of the counts.
    unseen: int  # The number of arms with no reward yet.
    estimates_variance: bool  # Repeats are counted only if this is true.
    repeats: Repeats


def new_tally(family: CompiledFamily, estimates_variance: bool = False) -> Tally:
    n_arms = len(family.scale)
    per_arm = ("counts", "means", "squares", "origin", "excess")
    return Tally(
        family=family,
        unseen=n_arms,
        estimates_variance=estimates_variance,
        repeats=new_repeats(n_arms if estimates_variance else 0),
        **{name: np.zeros(n_arms) for name in per_arm},
    )


@kernel
def clear_tally(tally: Tally) -> None:
    for arm in range(len(tally.counts)):
        tally.counts[arm] = tally.means[arm] = tally.squares[arm] = tally.excess[arm] = 0.0
    tally.total = 0.0
    tally.unseen = len(tally.counts)
    clear_repeats(tally.repeats)


@inline
def record(tally: Tally, arm: int, count: float, mean: float, squares: float) -> None:
    """Add `count` rewards of one arm, given their mean and squared deviations."""
    family = tally.family
    before = tally.counts[arm]
    if before == 0.0:
        tally.unseen -= 1
        low = low_of(family, arm)
        tally.origin[arm] = low if low > -math.inf else mean
    tally.squares[arm] += added_squares(before, count, mean - tally.means[arm], squares)
    tally.excess[arm] += count * (mean - tally.origin[arm])
    tally.counts[arm] = before + count
    average = tally.origin[arm] + tally.excess[arm] / (before + count)
    tally.means[arm] = min(average, high_of(family, arm))
    tally.total += count
    if tally.estimates_variance:
        count_summary(tally.repeats, arm, count, mean, squares)


@kernel
def record_rows(tally: Tally, rows: Matrix) -> None:
    """Add rows of (arm, count, mean, squares)."""
    for i in range(len(rows)):
        record(tally, int(rows[i, 0]), rows[i, 1], rows[i, 2], rows[i, 3])


@inline
def equal_rewards(tally: Tally, arm: int) -> float:
    """The most rewards of the arm that are known to be equal. Repeats must be counted."""
    if has_no_spread(tally.counts[arm], tally.means[arm], tally.squares[arm]):
        return float(tally.counts[arm])
    return float(tally.repeats.most[arm])


@inline
def withholds(tally: Tally, arm: int) -> bool:
    """Whether the arm's rewards are too alike to be evidence. Repeats must be counted."""
    return is_withheld(tally.counts[arm], equal_rewards(tally, arm))


@kernel
def estimate_scales(tally: Tally, scale: Floats) -> None:
    """Write each arm's estimated precision, which steers the sampling if variances are unknown."""
    squares = 0.0
    freedom = 0.0
    lowest = math.inf
    highest = -math.inf
    for arm in range(len(scale)):
        if not has_no_spread(tally.counts[arm], tally.means[arm], tally.squares[arm]):
            squares += tally.squares[arm]
        freedom += max(tally.counts[arm] - 1.0, 0.0)
        lowest = min(lowest, tally.means[arm])
        highest = max(highest, tally.means[arm])
    # While no arm has a spread, only the distance between the arms gives the unit.
    pooled = squares / freedom if squares > _TINY_VARIANCE else (highest - lowest) ** 2
    if pooled <= _TINY_VARIANCE:
        pooled = 1.0
    for arm in range(len(scale)):
        degrees = max(tally.counts[arm], 1.0) + (_POOLED_REWARDS - 1.0)
        scale[arm] = degrees / (tally.squares[arm] + _POOLED_REWARDS * pooled)
