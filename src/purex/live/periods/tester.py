"""The verdict of an experiment by period. Only the periods before the first open one are tested."""

from __future__ import annotations

import dataclasses

import numpy as np

from purex.engine.diagnostics import Context
from purex.engine.result import Result, result_of
from purex.estimation.periods import Period as Block
from purex.evidence.owner import Reading
from purex.evidence.periods import PeriodMonitor
from purex.live.periods.book import Change, Period, PeriodBook
from purex.live.periods.counts import visitors_of
from purex.live.periods.lineup import Lineup
from purex.live.periods.signs import notes_on, warnings_on
from purex.live.tester import Verdict


class PeriodTester:
    """Feeds a monitor the book's periods and changes, in order."""

    def __init__(self, book: PeriodBook) -> None:
        self.book = book
        self.samples_taken = 0
        self._monitor: PeriodMonitor | None = None
        self._lineup = book.lineups[0]
        self.steps_taken = 0
        self._found: Verdict | None = None
        # The last addition, until a period comes that surely began after it.
        self._addition: Change | None = None

    @property
    def monitor(self) -> PeriodMonitor:
        """The evidence, as far as `advance` has taken it."""
        assert self._monitor is not None
        return self._monitor

    def advance(self, testing: bool) -> Verdict | None:
        """Take in all that can be; if `testing`, return the first verdict that it gave."""
        # If an exception leaves the monitor half way through a step, the next call starts again.
        monitor, self._monitor = self._monitor, None
        monitor = monitor or self._begin()
        for step in self.book.steps[self.steps_taken :]:
            if isinstance(step, Change):
                monitor = self._change(monitor, step)
            else:
                monitor = self._take(monitor, self.book.periods[step - 1])
            self.steps_taken += 1
            firsts = [arms[0] for arms in self._lineup.variants.values()]
            self.samples_taken = round(monitor.tally.counts[firsts].sum())
            # The arms never change after a verdict, so none is looked for among earlier arms.
            is_due = testing and self._found is None and self._lineup is self.book.lineup
            if is_due and (reading := monitor.read()).passed:
                self._found = Verdict(reading, self.samples_taken)
        self._monitor = monitor
        return self._found if testing else None

    def _begin(self) -> PeriodMonitor:
        self._lineup, self._found, self._addition = self.book.lineups[0], None, None
        self.steps_taken = self.samples_taken = 0
        config = self._lineup.config
        return PeriodMonitor(
            config.structure, config.delta, projector=config.projector, costs=config.costs
        )

    def _take(self, monitor: PeriodMonitor, period: Period) -> PeriodMonitor:
        monitor.add_period(block_of(period, self._lineup))
        if self._addition is not None and self._may_precede(period, self._addition):
            return monitor.with_addition_put_off()
        self._addition = None
        return monitor

    def _may_precede(self, period: Period, addition: Change) -> bool:
        """Whether a period may have begun before an addition, and so have prompted it."""
        if period.number <= addition.after_periods:
            return True
        # A period with no label is first heard of when it is told, so only its arms can date it.
        assert period.counts is not None
        had = {name for name, n in visitors_of(period.counts, addition.lineup).items() if n}
        if addition.name in had or addition.name in (period.shares or {}):
            return False
        # An arm that is dropped may never run. Then the period under way is the last in doubt.
        changes = [each for each in self.book.changes if each.name == addition.name]
        return changes[-1].is_added or period.number <= changes[-1].after_periods + 1

    def _change(self, monitor: PeriodMonitor, change: Change) -> PeriodMonitor:
        before, self._lineup = self._lineup, change.lineup
        structure = change.lineup.config.structure
        if change.is_added:
            self._addition = change if change.is_late else None
            return monitor.with_arm_added(structure, change.is_late)
        return monitor.without_arm(before.index(change.name), structure, change.is_late)

    def result(self, reading: Reading, verdict: Verdict | None) -> Result:
        """The result. Its counts include the periods that wait behind an open one."""
        book, config = self.book, self._lineup.config
        result = result_of(self.monitor, config.sampling_name, reading, Context(config.arms))
        waiting = [period for period in book.periods[book.n_ready :] if period.counts is not None]
        counts = result.counts.copy()
        for period in waiting:
            counts += block_of(period, self._lineup).counts.astype(np.int64)
        pulls = counts[[arms[0] for arms in self._lineup.variants.values()]]
        return dataclasses.replace(
            result,
            samples=int(pulls.sum()),
            samples_used=verdict.samples if verdict else self.samples_taken,
            counts=counts,
            pulls=pulls,
            cost=float(pulls.sum() if config.costs is None else pulls @ np.array(config.costs)),
            item_names=config.items,
            n_periods=book.n_ready,
            warnings=(*result.warnings, *warnings_on(book)),
            notes=(*result.notes, *notes_on(book, is_decided=verdict is not None)),
        )


def block_of(period: Period, lineup: Lineup) -> Block:
    """A period that has been told, for the arms of a lineup that it may not have begun with."""
    assert period.counts is not None
    summaries = [period.counts.get(name, (0, 0.0, 0.0)) for name in lineup.config.arms]
    counts, means, squares = np.array(summaries, dtype=np.float64).T.copy()
    shares = np.array([(period.shares or {}).get(name, 0.0) for name in lineup.variants])
    # The visitors of an arm that has been dropped are left out.
    split = shares / shares.sum() if shares.any() else None
    return Block(counts, means, squares, split, period.label or str(period.number))
