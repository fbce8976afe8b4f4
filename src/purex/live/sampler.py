"""The choice of pulls for an experiment.

It uses every outcome as soon as it arrives. But blocks are stretches of tickets, so under a
stopping rule that needs them it takes outcomes in the order of their tickets, as the tester does.
"""

from __future__ import annotations

import math
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from purex.actions import place_of
from purex.arrays import Floats, Ints, Matrix, ints
from purex.engine.engine import Engine
from purex.engine.round import Loop, ask, observe, observe_failure, set_observation, withdraw
from purex.estimation.repeats import Repeats, copy_repeats
from purex.estimation.tally import record_rows
from purex.estimation.totals import Totals
from purex.evidence.pulls import pulls_within
from purex.live.tester import place_for_outcome
from purex.native.callbacks import call
from purex.native.kernels import kernel
from purex.storage.checkpoints.graphs import Apart, Unloaded
from purex.storage.events import ASKED, FAILED, SEEN, TOLD
from purex.storage.ticket_log import ActionTicketLog, TicketLog
from purex.storage.tickets import Reward

# A kernel cannot be interrupted. So one call takes at most this many events, and chooses at most
# this many actions, before Python has a chance to notice Ctrl-C.
_MOST_PER_CALL = 1024
# The queue is flat. An event in it is this many doubles: its kind, the two halves of its action,
# and its reward. An index can be too large for one double. A pull's first reward is in its TOLD
# event. Each of the others is in a SEEN event before that, with its place in that of the action.
_EVENT_LENGTH = 4
_HALF = 2**32


@kernel
def _replay_and_choose(loop: Loop, events: Floats, start: int, end: int, chosen: Ints) -> None:
    """Replay the events in `events[start:end]`, and then fill `chosen` with new actions."""
    schedule, actions = loop.schedule, loop.schedule.actions
    for at in range(start, end, _EVENT_LENGTH):
        kind = events[at]
        action = int(events[at + 1]) * _HALF + int(events[at + 2])
        if kind == SEEN:
            schedule.observation.rewards[action] = events[at + 3]
        elif kind == TOLD:
            set_observation(schedule, place_for_outcome(actions, action), events[at + 3])
            observe(schedule)
        elif kind == FAILED:
            place = place_for_outcome(actions, action)
            # An action that has left a pool has no pulls to take back.
            if place < actions.count:
                withdraw(loop, place)
            observe_failure(schedule)
        elif kind == ASKED:
            # Asking again takes the sampling rule through the states that it had at the time.
            own_choice = ask(loop)
            # Another release, or another machine's rounding, may have chosen a different action.
            if actions.ids[own_choice] != action:
                withdraw(loop, own_choice)
                loop.pulls[call(actions.add, action) if actions.is_pool else action] += 1.0
    for i in range(len(chosen)):
        chosen[i] = actions.ids[ask(loop)]


def _encoded(kind: int, action: int, reward: Reward) -> Sequence[float]:
    """An event as the queue holds it."""
    if not isinstance(reward, tuple):
        return kind, action // _HALF, action % _HALF, reward
    first, *others = (math.nan if value is None else value for value in reward)
    seen = [number for place, value in enumerate(others, 1) for number in (SEEN, 0, place, value)]
    return *seen, *_encoded(kind, action, first)


class LiveSampler:
    """An engine that only chooses pulls, and a queue of the events that it has yet to see.

    The queue is replayed when pulls are next wanted. So a process that opens a store only to tell
    rewards, or to read the result, never builds the engine or runs the sampling rule.
    """

    def __init__(self, new_engine: Callable[[], Engine], seed: int, in_order: bool) -> None:
        self.in_order = in_order
        self._new_engine = new_engine
        self._seed = seed
        self._prepared_engine: Engine | None = None
        self._engine: Engine | None = None
        self._queue = array("d")
        # If `in_order`, the outcomes that wait behind an open ticket, and the ticket that is next.
        self._waiting: dict[int, Sequence[float]] = {}
        self._next_ticket = 1
        # After a checkpoint, this has the engine and the older part of the queue.
        self._unloaded: Unloaded | None = None
        #: How many events the engine has been through.
        self.steps_taken = 0

    def __getstate__(self) -> dict[str, Any]:
        """What a checkpoint keeps. The engine is kept apart, so that only asking has to load it."""
        kept = vars(self) | {"_prepared_engine": None}
        if self._unloaded is None:
            apart = Apart((self._engine, self._queue))
            kept |= {"_unloaded": apart, "_engine": None, "_queue": array("d")}
        return kept

    def load(self) -> None:
        """Take up the engine that a checkpoint has kept, if there is one."""
        if self._unloaded is not None:
            engine, queue = self._unloaded.load()
            queue.extend(self._queue)
            self._engine, self._queue, self._unloaded = engine, queue, None

    def retire(self) -> None:
        """Let go of the engine and the queue, since no more pulls will be chosen."""
        self._engine, self._queue, self._unloaded = None, array("d"), None

    @property
    def started(self) -> bool:
        """Whether an engine has been started or loaded, so that pulls can be chosen."""
        return self._engine is not None

    def prepare(self) -> None:
        """Build the engine now, and keep it for `start`. This raises if a rule is unsuitable."""
        self._prepared_engine = self._new_engine()

    def enqueue(self, kind: int, action: int, reward: Reward, ticket: int) -> None:
        """Keep an event until pulls are next chosen."""
        event = _encoded(kind, action, reward)
        if not (self.in_order and kind in (TOLD, FAILED)):
            self._queue.extend(event)
            return
        self._waiting[ticket] = event
        while self._next_ticket in self._waiting:
            self._queue.extend(self._waiting.pop(self._next_ticket))
            self._next_ticket += 1

    def enqueue_all(self, events: np.ndarray, tickets: TicketLog) -> None:
        """Keep an array of stored events about tickets, which `tickets` has taken in."""
        has_actions = isinstance(tickets, ActionTicketLog)
        if not (self.in_order or has_actions):
            rows = np.column_stack([events["kind"], *divmod(events["arm"], _HALF), events["value"]])
            self._queue.frombytes(rows.tobytes())
            return
        for kind, action, reward, ticket in events[["kind", "arm", "value", "number"]].tolist():
            if has_actions and kind == TOLD:
                reward = tickets.look_up(ticket)[2]
            self.enqueue(kind, action, reward, ticket)

    def start(self, earlier: Matrix) -> None:
        """Begin with rows of (arm, count, mean, squares), before any event."""
        engine = self._prepared_engine or self._new_engine()
        # An engine is started only once, because an exception may leave it in any state.
        self._prepared_engine = None
        engine.restart(self._seed)
        # These rows go past `Monitor.add_rows`, which may refuse totals. No verdict rests on them.
        record_rows(engine.monitor.tally, earlier)
        actions, counts = engine.monitor.actions, engine.monitor.tally.counts
        engine.monitor.pulls[:] = (
            counts if actions.reveal_own_arm else pulls_within(actions, counts)
        )
        # A full test settles which test, and which thresholds, the sampling rule aims at.
        engine.monitor.test_now()
        self._engine = engine

    def start_over(
        self, totals: Totals, repeats: Repeats, pulls: Ints | None, awaited: Ints, issued: int
    ) -> None:
        """Begin again from totals, after an exception left the engine half way through a step.

        `pulls` has the pulls of each action that the totals come from, if those are known. Of the
        `issued` tickets, `awaited` has the action of each one whose outcome is still to be queued.
        Those count as pulled.
        """
        self._queue = array("d")
        self.start(totals.rows())
        assert self._engine is not None
        monitor = self._engine.monitor
        copy_repeats(repeats, monitor.tally.repeats)
        counted = Counter(awaited.tolist())
        if pulls is not None and not monitor.actions.reveal_own_arm:
            # These are exact, where `start` could only guess them from the totals.
            monitor.pulls[:] = 0.0
            counted += Counter(dict(enumerate(pulls.tolist())))
        for action, count in counted.items():
            monitor.pulls[place_of(monitor.actions, monitor.structure, action)] += count
        monitor.schedule.tickets_asked = issued
        monitor.schedule.tickets_settled = issued - len(awaited)

    def choose(self, count: int) -> Ints:
        """Replay the queue, and return the next `count` actions, each counted as pulled."""
        assert self._engine is not None
        run = self._engine.monitor.run
        loop = self._engine.loop
        events = np.frombuffer(self._queue)
        self._queue = array("d")
        chosen = ints(count)
        self.steps_taken += len(events) // _EVENT_LENGTH + count

        replayed = 0
        stride = _EVENT_LENGTH * _MOST_PER_CALL
        while len(events) - replayed > stride:
            run(_replay_and_choose, loop, events, replayed, replayed + stride, chosen[:0])
            replayed += stride
        # The last events share a call with the first choices, so that the usual round takes one
        # call. That call is made even if no pulls are wanted.
        for first in range(0, max(count, 1), _MOST_PER_CALL):
            part = chosen[first : first + _MOST_PER_CALL]
            run(_replay_and_choose, loop, events, replayed, len(events), part)
            replayed = len(events)
        return chosen
