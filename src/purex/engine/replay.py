"""The course of a result over time: as it was recorded, or else read again from its rewards."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np

from purex.actions import actions_of
from purex.engine.basis import Basis
from purex.engine.history import History, Moment, progress_of
from purex.engine.result import Result
from purex.errors import PurexError
from purex.estimation.totals import Totals
from purex.evidence.item_monitor import ItemMonitor
from purex.evidence.monitor import Monitor
from purex.evidence.owner import Reading
from purex.evidence.periods import PeriodMonitor
from purex.stopping.betting.periods.accounts import Changes
from purex.stopping.paired.intervals import ItemLeads

# If this share of the arms have no reward in the first half, the rewards came arm by arm, as
# summaries do, and their order is not that of time.
_SHARE_OF_LATE_ARMS = 0.25
# A run on shared items is read at most this many times.
_MOMENTS_ON_ITEMS = 48


def moments_of(result: Result) -> tuple[list[Moment], bool]:
    """Moments up to the result itself, and whether their evidence is only an estimate.

    It is one under a rule that bets on tickets, whose wealth cannot be had from totals.
    """
    if (basis := result.basis) is None:
        return [], False
    moments, are_estimates = list(basis.history), False
    if basis.periods:
        moments = _by_periods(result, basis)
    elif isinstance(basis.leads, ItemLeads):
        # A finished table was not scored in any order that is known.
        moments = _by_items(result, basis, basis.leads) if result.sampling else []
    elif basis.spans is not None:
        moments, are_estimates = _by_spans(result, basis), basis.stopping.needs_blocks
    earlier = [moment for moment in moments if 0 < moment.samples < result.samples_used]
    return [*earlier, Moment(result.samples_used, result.progress, result.counts)], are_estimates


def _by_periods(result: Result, basis: Basis) -> list[Moment]:
    """A moment after each period. Once the arms have changed, only the counts can be had."""
    monitor = None
    if basis.changes == Changes():
        monitor = PeriodMonitor(basis.structure, result.delta)
    history, counts = History(), np.zeros(len(result.counts))
    for period in basis.periods:
        counts += period.counts
        if monitor is not None:
            monitor.add_period(period)
        if history.is_due(samples := _samples(result, basis, counts.sum())):
            history.record(samples, progress_read(monitor.read) if monitor else math.nan, counts)
    return list(history.moments())


def _by_items(result: Result, basis: Basis, leads: ItemLeads) -> list[Moment]:
    """A moment after each stretch of the shuffled items. The evidence depends on no other order."""
    order = np.argsort(leads.cells[1], kind="stable")
    arms, positions, scores = (each[order] for each in leads.cells)
    if not (len(arms) and basis.knows_question):
        return []
    actions = actions_of(basis.structure, basis.costs)
    monitor = ItemMonitor(
        basis.structure, basis.stopping, result.delta, leads.items, actions=actions
    )
    marks = np.linspace(0, len(arms) - 1, _MOMENTS_ON_ITEMS).astype(np.int64)
    ends = np.unique(np.searchsorted(positions, positions[marks], side="right"))
    moments = []
    for first, end in itertools.pairwise([0, *ends.tolist()]):
        monitor.add_scores(arms[first:end], positions[first:end], scores[first:end])
        counts = monitor.tally.counts.astype(np.int64)
        moments.append(Moment(_samples(result, basis, end), progress_read(monitor.read), counts))
    return moments


def _by_spans(result: Result, basis: Basis) -> list[Moment]:
    """A moment after each span of time. Where totals are no evidence, it has only the counts."""
    assert basis.spans is not None
    first_half = basis.spans.counts[: len(basis.spans.counts) // 2].sum(axis=0)
    has_rewards = basis.totals.counts > 0
    if (has_rewards & (first_half == 0)).sum() >= _SHARE_OF_LATE_ARMS * has_rewards.sum():
        return []
    structure, monitor = basis.structure, None
    if basis.takes_totals:
        rule, actions = basis.stopping.for_forecasts(), actions_of(structure)
        monitor = Monitor(structure, rule, result.delta, actions=actions, for_reading=True)
    totals = Totals(*np.zeros((3, structure.n_arms)))

    def read() -> Reading:
        assert monitor is not None
        monitor.load(totals)
        return monitor.read()

    moments = []
    for span in zip(*basis.spans, strict=True):
        totals = totals.plus(Totals(*span))
        samples = _samples(result, basis, totals.counts.sum())
        progress = progress_read(read) if monitor else math.nan
        moments.append(Moment(samples, progress, totals.counts.round().astype(np.int64)))
    return moments


def _samples(result: Result, basis: Basis, n_rewards: float) -> int:
    """The samples that gave so many of the rewards, since a pull may give several."""
    return round(result.samples_used * n_rewards / max(float(basis.totals.counts.sum()), 1.0))


def progress_read(read: Callable[[], Reading]) -> float:
    """The progress of a reading. It is NaN if there is none, and a plot goes without it."""
    try:
        reading = read()
    except PurexError:
        return math.nan
    return progress_of(reading.statistic, reading.threshold)
