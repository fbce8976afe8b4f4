"""The choice of arms for an experiment. It uses every outcome as soon as it arrives."""

from __future__ import annotations

from array import array
from collections.abc import Callable

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.engine.engine import Engine
from purex.engine.round import Loop, ask, observe, set_observation, withdraw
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

    def __init__(self, new_engine: Callable[[], Engine], seed: int) -> None:
        self._new_engine = new_engine
        self._seed = seed
        self._prepared_engine: Engine | None = None
        self._engine: Engine | None = None
        self._queue = array("d")

    @property
    def started(self) -> bool:
        """Whether `start` has been called, so that arms can be chosen."""
        return self._engine is not None

    def prepare(self) -> None:
        """Build the engine now, and keep it for `start`. This raises if a rule is unsuitable."""
        self._prepared_engine = self._new_engine()

    def enqueue(self, kind: int, arm: int, reward: float) -> None:
        """Keep an event until arms are next chosen."""
        self._queue.extend((kind, arm, reward))

    def enqueue_all(self, events: Matrix) -> None:
        """Keep rows of (kind, arm, reward) until arms are next chosen."""
        self._queue.frombytes(events.tobytes())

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

    def start_over(self, arrived: Totals, repeats: Repeats, open_arms: Ints) -> None:
        """Begin again from totals, after an exception left the engine half way through a step.

        `open_arms` has the arm of each open ticket, which counts as pulled.
        """
        self._queue = array("d")
        self.start(arrived.rows())
        assert self._engine is not None
        copy_repeats(repeats, self._engine.monitor.tally.repeats)
        np.add.at(self._engine.monitor.pulls, open_arms, 1.0)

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
