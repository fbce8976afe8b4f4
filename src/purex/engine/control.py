"""Each arm's difference from a control, and its relative lift (docs/guarantee.md, section 9).

A lift is the difference over the control's mean. Its interval comes from those of the two, so it
excludes zero just when the difference's does.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from purex.arrays import as_count
from purex.engine.intervals import intervals_of
from purex.engine.result import Contrast
from purex.engine.standings.events import own_test
from purex.engine.standings.pairs import mixture_bounds
from purex.evidence.item_monitor import ItemMonitor
from purex.evidence.monitor import Monitor
from purex.evidence.periods import PeriodMonitor
from purex.families import Family
from purex.stopping.betting.periods.averages import Average
from purex.structure import OBJECTIVES, count_items, layout_of

# The control's own mean has this share of δ, and the differences have the rest.
_SHARE_OF_BASE = 0.05

_FROM_TOTALS = (
    "The intervals of all the differences and lifts hold together, at all times, with probability "
    "{:g}. That is more than a verdict claims, so one may still hold zero after a verdict."
)
_BY_PERIODS = (
    " Each compares averages over the periods in which both arms ran, with weights that grow with "
    "the traffic of the two: n·m/(n + m) for n and m visitors."
)
_ON_ITEMS = " Each rests on the items that its arm shares with the control."

# An estimate, and the two ends of its interval.
_Range = tuple[float, float, float]


class ControlComparison(NamedTuple):
    """A contrast for each arm but the control's, and a statement of what they mean."""

    differences: tuple[Contrast, ...]
    lifts: tuple[Contrast, ...]
    meaning: str


def compare_with_control(monitor: Monitor, control: int) -> ControlComparison:
    """Compare every arm with this one; or, with objectives, with the like arm of this item."""
    structure = monitor.structure
    count = count_items(structure) if layout_of(structure) == OBJECTIVES else structure.n_arms
    width = structure.n_arms // count
    control = as_count("The index of the control", control, 0, count - 1)
    pairs = [
        (arm, control * width + arm % width)
        for arm in range(structure.n_arms)
        if arm // width != control
    ]
    meaning = _FROM_TOTALS.format(1 - monitor.delta)
    if isinstance(monitor, PeriodMonitor):
        ranges, meaning = _by_periods(monitor, pairs), meaning + _BY_PERIODS
    elif isinstance(monitor, ItemMonitor):
        ranges, meaning = _on_shared_items(monitor, pairs), meaning + _ON_ITEMS
    else:
        ranges = _from_totals(monitor, pairs)
    arms = [arm for arm, _ in pairs]
    lifts = [
        _lift_of(structure.family, *pair, *found) for pair, found in zip(pairs, ranges, strict=True)
    ]
    return ControlComparison(
        tuple(Contrast(arm, *gap) for arm, (gap, _) in zip(arms, ranges, strict=True)),
        tuple(lifts),
        meaning,
    )


def _lift_of(family: Family, arm: int, control: int, gap: _Range, base: _Range) -> Contrast:
    """An arm's lift, from the ranges of its difference and of the control's mean."""
    base = base[0], max(base[1], family.of_arm(control).low), base[2]
    estimate, low, high = _ratio(gap, base)
    if min(family.of_arm(arm).low, base[1]) < 0:
        return Contrast(arm, estimate, low, high)
    # A mean that cannot be negative can lose no more than all of the control's.
    return Contrast(arm, *(max(each, -1.0) for each in (estimate, low, high)))


def _by_periods(
    monitor: PeriodMonitor, pairs: list[tuple[int, int]]
) -> list[tuple[_Range, _Range]]:
    """For each pair, the difference and the control's mean, as averages with the same weights."""
    # An arm that was dropped keeps its part of δ, since it was dropped for what its rewards were.
    n_ends = 2 * max(monitor.accounts.n_ever - 1, 1) * monitor.table.width

    def range_of(average: Average, signs: list[float], share: float) -> _Range:
        level = math.log(n_ends / (share * monitor.delta))
        return average.estimate(np.array(signs)), *average.interval(np.array(signs), level)

    averages = (Average(monitor.table, np.array(pair)) for pair in pairs)
    return [
        (
            range_of(each, [1.0, -1.0], 1 - _SHARE_OF_BASE),
            range_of(each, [0.0, 1.0], _SHARE_OF_BASE),
        )
        for each in averages
    ]


def _on_shared_items(
    monitor: ItemMonitor, pairs: list[tuple[int, int]]
) -> list[tuple[_Range, _Range]]:
    """The same, where each pair is compared on the items that both arms have scored."""
    leads, totals = monitor.leads(), monitor.totals()
    means = np.where(totals.counts > 0, totals.means, np.nan).tolist()
    own = monitor.intervals(_SHARE_OF_BASE * monitor.delta).tolist()
    delta = (1 - _SHARE_OF_BASE) * monitor.delta / max(2 * len(pairs), 1)
    found = []
    for arm, control in pairs:
        least, most = own[arm][0] - own[control][1], own[arm][1] - own[control][0]
        mean, base = means[arm], means[control]
        if leads is not None:
            mean, base = leads.shared_means(arm, control)
            low, high = -leads.most(control, arm, delta), leads.most(arm, control, delta)
            # Over a whole table these two are exact, and the arms' own means are only rounded.
            least, most = (low, high) if low == high else (max(least, low), min(most, high))
        # An arm's own interval rests on its other items too, and may leave out the estimate.
        estimate = float(np.clip(mean - base, least, most))
        found.append(((estimate, least, most), (base, own[control][0], own[control][1])))
    return found


def _from_totals(monitor: Monitor, pairs: list[tuple[int, int]]) -> list[tuple[_Range, _Range]]:
    """The same, for means that do not change and any sampling."""
    if not pairs:
        return []
    structure, totals = monitor.structure, monitor.totals()
    arms, controls = np.array(pairs, dtype=np.int64).T
    means = np.where(totals.counts > 0, totals.means, np.nan)
    lows, highs = intervals_of(monitor, _SHARE_OF_BASE * monitor.delta).T
    test = own_test(structure, 2 * len(pairs))
    # An arm of unknown variance has no interval while its rewards are too alike to be evidence.
    is_silent = (totals.counts == 0) | ~(np.isfinite(lows) & np.isfinite(highs))
    with mixture_bounds(structure, (test,), (1 - _SHARE_OF_BASE) * monitor.delta) as bounds:
        bounds.load(totals, is_silent)
        # The arms' own intervals are paid for already, and serve where no margin can be tested.
        most = np.fmin(bounds.most(arms, controls), highs[arms] - lows[controls])
        least = np.fmax(-bounds.most(controls, arms), lows[arms] - highs[controls])
    gaps = np.column_stack([means[arms] - means[controls], least, most]).tolist()
    bases = np.column_stack([means, lows, highs])[controls].tolist()
    return [(tuple(gap), tuple(base)) for gap, base in zip(gaps, bases, strict=True)]


def _ratio(gap: _Range, base: _Range) -> _Range:
    """The range of gap/base. A lift has a meaning only if the base is positive."""
    estimate = gap[0] / base[0] if base[0] > 0 else math.nan
    if base[1] < 0 or not base[2] > 0:
        return estimate, -math.inf, math.inf

    def furthest(end: float, direction: int) -> float:
        if end * direction <= 0:
            return end / base[2]
        return end / base[1] if base[1] > 0 else direction * math.inf

    return estimate, furthest(gap[1], -1), furthest(gap[2], 1)
