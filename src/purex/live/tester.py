"""The verdict of an experiment whose outcomes come late.

Only the longest run of settled tickets, in the order asked, is tested. That is an ordinary
sequential experiment however the delays depend on the outcomes, which the set of all the outcomes
that have arrived is not.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from purex.arrays import Floats, Ints, Matrix
from purex.engine.diagnostics.drift import Timeline, new_timeline, note, note_rows
from purex.engine.result import fill
from purex.estimation.repeats import Repeats, copy_repeats, new_repeats
from purex.estimation.tally import Tally, record
from purex.estimation.totals import Totals, totals_of
from purex.evidence.monitor import Monitor, Reading
from purex.evidence.schedule import Watch, observe, review
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.storage.tickets import TicketLog

_STEP = 1024  # tickets between chances to hear Ctrl-C


@dataclass(frozen=True)
class Verdict:
    reading: Reading
    samples: int  # that it rests on


class TesterState(Struct):
    watch: Watch
    timeline: Timeline
    tickets: int  # taken in so far
    earlier: int  # rows


@kernel
def _take(d: TesterState, arms: Ints, rewards: Floats, dropped: int, end: int, tests: bool) -> bool:
    """Take in tickets until one is open, or the stopping rule accepts (True)."""
    while d.tickets < end and not math.isnan(rewards[d.tickets - dropped]):
        arm, reward = arms[d.tickets - dropped], rewards[d.tickets - dropped]
        d.tickets += 1
        if reward < math.inf:
            note(d.timeline, arm, 1.0, reward, 0.0)
            if not tests:
                record(d.watch.tally, arm, 1.0, reward, 0.0)
            elif observe(d.watch, arm, reward):
                return True
    return False


@kernel
def record_rows(tally: Tally, rows: Matrix) -> None:
    """Add rows of (arm, count, mean, squares)."""
    for i in range(len(rows)):
        record(tally, int(rows[i, 0]), rows[i, 1], rows[i, 2], rows[i, 3])
        tally.pulls[int(rows[i, 0])] += rows[i, 1]


@kernel
def _take_earlier(d: TesterState, rows: Matrix) -> None:
    record_rows(d.watch.tally, rows)
    note_rows(d.timeline, rows)
    d.earlier += len(rows)


class InOrderTester:
    def __init__(self, monitor: Monitor, ledger: TicketLog) -> None:
        self.monitor, self._ledger = monitor, ledger
        self.timeline = new_timeline(monitor.structure.n_arms)
        self._docket = TesterState(watch=monitor.watch, timeline=self.timeline)
        self._interrupted = False

    @property
    def tickets(self) -> int:
        """How many have been taken in."""
        return self._docket.tickets

    def advance(self, tests: bool) -> Verdict | None:
        """Take in all that has settled in order; if `tests`, only as far as the first verdict."""
        monitor, ledger, docket = self.monitor, self._ledger, self._docket
        if self._interrupted:  # the tally is sound, but a test was left half done
            fill(monitor, self.settled(), self.repeats())
        self._interrupted, accepted, verdict = True, False, None
        if docket.earlier < ledger.n_earlier:
            # Earlier rows may be sorted by their rewards, so no prefix of them is tested.
            _take_earlier(docket, ledger.earlier(docket.earlier))
            accepted = tests and not monitor.tally.unseen and monitor.run(review, monitor.watch)
        end = docket.tickets
        while True:
            if accepted and (reading := monitor.read()).passed:
                verdict = Verdict(reading, round(monitor.tally.total))
                break
            if docket.tickets == ledger.issued or not (accepted or docket.tickets == end):
                break
            end = min(docket.tickets + _STEP, ledger.issued)
            accepted = monitor.run(
                _take, docket, ledger.arms, ledger.rewards, ledger.dropped, end, tests
            )
        self._interrupted = False
        return verdict

    def settled(self) -> Totals:
        """The rewards taken in."""
        tally = self.monitor.tally
        return Totals(tally.counts.copy(), tally.means.copy(), tally.squares.copy())

    def repeats(self) -> Repeats:
        """How often those rewards repeat a value, which their totals do not show."""
        own = self.monitor.tally.repeats
        repeats = new_repeats(len(own.most))
        copy_repeats(own, repeats)
        return repeats

    def arrived(self) -> Totals:
        """The rewards taken in, and those that wait behind an open ticket."""
        arms, rewards = self._ledger.since(self.tickets)
        told = np.isfinite(rewards)
        waiting = totals_of(self.monitor.structure.n_arms, arms[told], rewards[told])
        return self.settled().plus(waiting)
