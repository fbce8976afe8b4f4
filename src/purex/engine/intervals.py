"""Each arm's own interval, by the construction that suits the family."""

from __future__ import annotations

from purex.arrays import Matrix
from purex.evidence.item_monitor import ItemMonitor
from purex.evidence.monitor import Monitor
from purex.evidence.periods import PeriodMonitor
from purex.stopping.mixture import Mixture


def intervals_of(monitor: Monitor, delta: float) -> Matrix:
    """A row (low, high) for each arm. All hold at all times with probability 1 − δ."""
    if isinstance(monitor, PeriodMonitor):
        return monitor.intervals()
    if isinstance(monitor, ItemMonitor):
        return monitor.intervals(delta)
    tally = monitor.tally
    # The imports are here so that a run compiles and loads only the construction that it uses.
    if monitor.structure.family.estimates_variance:
        from purex.stopping.mixture import student

        return student.intervals(tally, delta)
    if isinstance(monitor.stopping, Mixture) and monitor.stopping.follows_spread:
        from purex.stopping.mixture import spread

        return spread.intervals(monitor.structure, tally, delta)
    from purex.stopping.intervals import intervals

    return intervals(tally.family, tally.counts, tally.means, delta)
