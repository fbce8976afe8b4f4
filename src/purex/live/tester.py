"""The verdict of an experiment whose outcomes come late.

Only the longest run of settled tickets, in the order asked, is tested. That is an ordinary
sequential experiment however the delays depend on the outcomes, which the set of all the outcomes
that have arrived is not.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from purex.actions import Actions, places_of
from purex.arrays import Floats, Ints
from purex.engine.diagnostics.drift import Timeline, new_timeline, record, record_rows
from purex.engine.round import observe, observe_failure, record_failure, record_observation
from purex.estimation.repeats import Repeats, copy_repeats, new_repeats
from purex.estimation.totals import Totals, totals_of
from purex.evidence.monitor import Monitor
from purex.evidence.owner import Reading
from purex.evidence.schedule import Schedule
from purex.native.callbacks import call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.storage.ticket_log import ActionTicketLog, TicketLog

# A kernel cannot be interrupted. So one call takes in at most this many tickets before Python has a
# chance to notice Ctrl-C.
_MOST_TICKETS_PER_CALL = 1024


@dataclass(frozen=True)
class Verdict:
    """A reading that passed. It stands, whatever rewards come after it."""

    reading: Reading
    #: The number of pulls and earlier rewards that the reading rests on.
    samples: int


class TesterState(Struct):
    """What the tester's kernel reads and changes."""

    schedule: Schedule
    timeline: Timeline
    tickets_taken: int  # Every ticket up to this one has been taken in.
    pulls_taken: int  # So many of those were told.
    earlier_rows_taken: int
    earlier_rewards_taken: float

    # If the structure defines actions, these two are its `ActionTicketLog`'s.
    has_actions: bool
    starts: Ints
    values: Floats


@inline
def place_for_outcome(actions: Actions, action: int) -> int:
    """A place in the table that describes this action, even if it is not in the pool."""
    return call(actions.visit, action) if actions.is_pool else action


@kernel
def _take_settled(
    state: TesterState, actions: Ints, rewards: Floats, dropped: int, end: int, testing: bool
) -> bool:
    """Take in tickets up to `end`, until one is open or the stopping rule accepts (True).

    `actions`, `rewards` and `dropped` are a `TicketLog`'s. There the reward of an open ticket is
    NaN, and that of a failed one is infinite.
    """
    schedule = state.schedule
    while state.tickets_taken < end:
        index = state.tickets_taken - dropped
        reward = rewards[index]
        if math.isnan(reward):
            break
        if reward == math.inf:
            state.tickets_taken += 1
            if not testing:
                record_failure(schedule)
            elif observe_failure(schedule):
                return True
            continue
        # This may call Python and be interrupted, so the ticket counts as taken only after it.
        place = place_for_outcome(schedule.actions, actions[index])
        state.tickets_taken += 1
        state.pulls_taken += 1
        schedule.observation.action = place
        for i, at in enumerate(places_of(schedule.actions, place)):
            if state.has_actions:
                reward = state.values[state.starts[index] + i]
            schedule.observation.rewards[i] = reward
            if not math.isnan(reward):
                record(state.timeline, schedule.actions.arms[at], 1.0, reward, 0.0)
        if not testing:
            record_observation(schedule)
        elif observe(schedule):
            return True
    return False


class InOrderTester:
    """Feeds a monitor the earlier data, and then the settled tickets in the order of their ids."""

    def __init__(self, monitor: Monitor, tickets: TicketLog) -> None:
        self.monitor = monitor
        self.timeline = new_timeline(monitor.structure.n_arms)
        self._tickets = tickets
        self._state = TesterState(schedule=monitor.schedule, timeline=self.timeline)
        self._interrupted = False

    @property
    def tickets_taken(self) -> int:
        """How many tickets have been taken in, failed ones included."""
        return self._state.tickets_taken

    @property
    def samples_taken(self) -> int:
        """How many pulls and earlier rewards have been taken in."""
        return self._state.pulls_taken + round(self._state.earlier_rewards_taken)

    def samples_arrived(self) -> int:
        """The samples taken in, and the pulls that wait behind an open ticket."""
        _, rewards = self._tickets.since(self.tickets_taken)
        return self.samples_taken + int(np.isfinite(rewards).sum())

    def advance(self, testing: bool) -> Verdict | None:
        """Take in all that has settled in order; if `testing`, only as far as the first verdict."""
        if self._interrupted:
            # The tally is sound, but an exception left a test half done.
            self.monitor.restart_tests()
        self._interrupted = True
        verdict = self._take_earlier_rows(testing) or self._take_tickets(testing)
        self._interrupted = False
        return verdict

    def _take_earlier_rows(self, testing: bool) -> Verdict | None:
        if self._state.earlier_rows_taken >= self._tickets.n_earlier:
            return None
        # Earlier rows may be sorted by their rewards, so no prefix of them is tested.
        rows = self._tickets.earlier(self._state.earlier_rows_taken)
        self.monitor.add_rows(rows)
        self._state.earlier_rows_taken += len(rows)
        self._state.earlier_rewards_taken += float(rows[:, 1].sum())
        record_rows(self.timeline, rows)
        return self._confirmed_verdict() if testing and self.monitor.test_now() else None

    def _take_tickets(self, testing: bool) -> Verdict | None:
        state = self._state
        tickets = self._tickets
        if isinstance(tickets, ActionTicketLog):
            state.has_actions, state.starts, state.values = True, tickets.starts, tickets.values
        while state.tickets_taken < tickets.issued:
            end = min(state.tickets_taken + _MOST_TICKETS_PER_CALL, tickets.issued)
            accepted = self.monitor.run(
                _take_settled,
                state,
                tickets.actions,
                tickets.rewards,
                tickets.dropped,
                end,
                testing,
            )
            if accepted:
                if (verdict := self._confirmed_verdict()) is not None:
                    return verdict
            elif state.tickets_taken < end:
                # The next ticket is open, and all that follow must wait for it.
                break
        return None

    def _confirmed_verdict(self) -> Verdict | None:
        """The verdict, if the test that accepted also passes when every piece is exact."""
        reading = self.monitor.conclude()
        return Verdict(reading, self.samples_taken) if reading.passed else None

    def taken(self) -> Totals:
        """The totals of the rewards taken in."""
        return self.monitor.totals()

    def repeats(self) -> Repeats:
        """A copy of how often the rewards taken in repeat a value, which totals do not show."""
        own = self.monitor.tally.repeats
        repeats = new_repeats(len(own.most))
        copy_repeats(own, repeats)
        return repeats

    def arrived(self) -> Totals:
        """The totals of the rewards taken in, and of those that wait behind an open ticket."""
        waiting = totals_of(self.monitor.structure.n_arms, *self._tickets.seen(self.tickets_taken))
        return self.taken().plus(waiting)
