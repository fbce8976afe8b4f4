"""Counts and means."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.estimation.repeats import (
    Repeats,
    clear_repeats,
    count_summary,
    has_no_spread,
    is_withheld,
    new_repeats,
)
from purex.families.divergence import GAUSSIAN, CompiledFamily
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

_TINY = 1e-280  # the precision of a smaller variance could overflow


class Tally(Struct):
    model: CompiledFamily
    pulls: Floats  # asked for, whether or not the reward has come
    counts: Floats  # rewards received
    means: Floats
    squares: Floats  # sums of squared deviations from the mean
    # A mean is origin + excess/count. Whole-number sums then tie exactly, and an offset of 1e9
    # costs no accuracy.
    origin: Floats
    excess: Floats
    total: float  # of counts
    unseen: int  # arms with no reward yet
    counts_repeats: bool  # only where variances are unknown
    repeats: Repeats


def new_tally(model: CompiledFamily, counts_repeats: bool = False) -> Tally:
    pulls, counts, means, squares, origin, excess = np.zeros((6, len(model.scale)))
    tally = Tally(model=model, pulls=pulls, counts=counts, means=means, squares=squares)
    tally.origin, tally.excess, tally.unseen = origin, excess, len(pulls)
    tally.counts_repeats = counts_repeats
    tally.repeats = new_repeats(len(pulls) if counts_repeats else 0)
    return tally


@kernel
def empty(tally: Tally) -> None:
    for arm in range(len(tally.counts)):
        tally.pulls[arm] = tally.counts[arm] = tally.means[arm] = 0.0
        tally.squares[arm] = tally.excess[arm] = 0.0
    tally.total, tally.unseen = 0.0, len(tally.counts)
    clear_repeats(tally.repeats)


@inline
def record(tally: Tally, arm: int, count: float, mean: float, squares: float) -> None:
    """Add `count` rewards of one arm, given their mean and squared deviations."""
    model, before = tally.model, tally.counts[arm]
    if before == 0.0:
        tally.unseen -= 1
        tally.origin[arm] = mean if model.kind == GAUSSIAN else model.low
    share = 1.0 / (before + count)
    tally.squares[arm] += squares + (mean - tally.means[arm]) ** 2 * before * count * share
    tally.excess[arm] += count * (mean - tally.origin[arm])
    tally.counts[arm] = before + count
    tally.means[arm] = min(tally.origin[arm] + tally.excess[arm] / (before + count), model.high)
    tally.total += count
    if tally.counts_repeats:
        count_summary(tally.repeats, arm, count, mean, squares)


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
def record_summaries(tally: Tally, counts: Floats, means: Floats, squares: Floats) -> None:
    """Add rewards that were gathered elsewhere."""
    for arm in range(len(counts)):
        if counts[arm] > 0.0:
            record(tally, arm, counts[arm], means[arm], squares[arm])
            tally.pulls[arm] += counts[arm]


@kernel
def estimate_scales(tally: Tally, scale: Floats) -> None:
    """Precisions to sample by when variances are unknown, shrunk toward the pooled one."""
    squares, freedom = 0.0, 0.0
    lowest, highest = math.inf, -math.inf
    for arm in range(len(scale)):
        if not has_no_spread(tally.counts[arm], tally.means[arm], tally.squares[arm]):
            squares += tally.squares[arm]
        freedom += max(tally.counts[arm] - 1.0, 0.0)
        lowest = min(lowest, tally.means[arm])
        highest = max(highest, tally.means[arm])
    # While no arm has a spread, only the distance between the arms gives the unit.
    pooled = squares / freedom if squares > _TINY else (highest - lowest) ** 2
    if pooled <= _TINY:
        pooled = 1.0
    for arm in range(len(scale)):
        scale[arm] = (max(tally.counts[arm], 1.0) + 3.0) / (tally.squares[arm] + 4.0 * pooled)
