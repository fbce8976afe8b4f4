"""The choice of arms for an experiment.

It uses every outcome as soon as it arrives. But blocks are stretches of tickets, so under a
stopping rule that needs them it takes outcomes in the order of their tickets, as the tester does.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.engine.engine import Engine
from purex.engine.round import Loop, ask, observe, observe_failure, set_observation, withdraw
from purex.estimation.repeats import Repeats, copy_repeats
from purex.estimation.tally import record_rows
from purex.estimation.totals import Totals
from purex.native.kernels import kernel
from purex.storage.events import ASKED, FAILED, TOLD

# A kernel cannot be interrupted. So one call takes at most this many events, and chooses at most
# this many arms, before Python has a chance to notice Ctrl-C.
_MOST_PER_CALL = 1024
# The queue is flat. An event in it is this many numbers: its kind, its arm and its reward.
_EVENT_LENGTH = 3


@kernel
def _replay_and_choose(loop: Loop, events: Floats, start: int, end: int, chosen: Ints) -> None:
    """Replay the events in `events[start:end]`, and then fill `chosen` with new arms."""
    for at in range(start, end, _EVENT_LENGTH):
        kind = events[at]
        arm = int(events[at + 1])
        if kind == TOLD:
            set_observation(loop.schedule, arm, events[at + 2])
            observe(loop.schedule)
        elif kind == FAILED:
            withdraw(loop, arm)
            observe_failure(loop.schedule)
        elif kind == ASKED:
            # Asking again takes the sampling rule through the states that it had at the time.
            own_choice = ask(loop)
            # Another release, or another machine's rounding, may have chosen a different arm.
            if own_choice != arm:
                withdraw(loop, own_choice)
                loop.pulls[arm] += 1.0
    for i in range(len(chosen)):
        chosen[i] = ask(loop)


class LiveSampler:
    """An engine that is used only to choose arms, and a queue of the events that it has yet to see.

    The queue is replayed when arms are next wanted. So a process that opens a store only to tell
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
        self._waiting: dict[int, tuple[int, int, float]] = {}
        self._next_ticket = 1

    @property
    def started(self) -> bool:
        """Whether `start` has been called, so that arms can be chosen."""
        return self._engine is not None

    def prepare(self) -> None:
        """Build the engine now, and keep it for `start`. This raises if a rule is unsuitable."""
        self._prepared_engine = self._new_engine()

    def enqueue(self, kind: int, arm: int, reward: float, ticket: int) -> None:
        """Keep an event until arms are next chosen."""
        if not (self.in_order and kind in (TOLD, FAILED)):
            self._queue.extend((kind, arm, reward))
            return
        self._waiting[ticket] = (kind, arm, reward)
        while self._next_ticket in self._waiting:
            self._queue.extend(self._waiting.pop(self._next_ticket))
            self._next_ticket += 1

    def enqueue_all(self, events: np.ndarray) -> None:
        """Keep an array of stored events until arms are next chosen."""
        if self.in_order:
            for event in events[["kind", "arm", "value", "number"]].tolist():
                self.enqueue(*event)
        else:
            rows = np.column_stack([events["kind"], events["arm"], events["value"]])
            self._queue.frombytes(rows.tobytes())

    def start(self, earlier: Matrix) -> None:
        """Begin with rows of (arm, count, mean, squares), before any event."""
        engine = self._prepared_engine or self._new_engine()
        # An engine is started only once, because an exception may leave it in any state.
        self._prepared_engine = None
        engine.restart(self._seed)
        # These rows go past `Monitor.add_rows`, which may refuse totals. No verdict rests on them.
        record_rows(engine.monitor.tally, earlier)
        engine.monitor.pulls[:] = engine.monitor.tally.counts
        # A full test settles which test, and which thresholds, the sampling rule aims at.
        engine.monitor.test_now()
        self._engine = engine

    def start_over(self, totals: Totals, repeats: Repeats, awaited: Ints, issued: int) -> None:
        """Begin again from totals, after an exception left the engine half way through a step.

        Of the `issued` tickets, `awaited` has the arm of each one whose outcome is still to be
        queued. Those count as pulled.
        """
        self._queue = array("d")
        self.start(totals.rows())
        assert self._engine is not None
        monitor = self._engine.monitor
        copy_repeats(repeats, monitor.tally.repeats)
        np.add.at(monitor.pulls, awaited, 1.0)
        monitor.schedule.tickets_asked = issued
        monitor.schedule.tickets_settled = issued - len(awaited)

    def choose(self, count: int) -> Ints:
        """Replay the queue, and return the next `count` arms, each counted as pulled."""
        assert self._engine is not None
        run = self._engine.monitor.run
        loop = self._engine.loop
        events = np.frombuffer(self._queue)
        self._queue = array("d")
        chosen = ints(count)

        replayed = 0
        stride = _EVENT_LENGTH * _MOST_PER_CALL
        while len(events) - replayed > stride:
            run(_replay_and_choose, loop, events, replayed, replayed + stride, chosen[:0])
            replayed += stride
        # The last events share a call with the first arms, so that the usual round takes one call.
        # That call is made even if no arms are wanted.
        for first in range(0, max(count, 1), _MOST_PER_CALL):
            part = chosen[first : first + _MOST_PER_CALL]
            run(_replay_and_choose, loop, events, replayed, len(events), part)
            replayed = len(events)
        return chosen
