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

_STEP = 1024  # events between chances to hear Ctrl-C


@kernel
def _step(loop: Loop, events: Floats, start: int, end: int, chosen: Ints) -> None:
    """Replay (kind, arm, reward) triples, and then fill `chosen` with new arms."""
    for i in range(start, end, 3):
        kind, arm = events[i], int(events[i + 1])
        if kind == TOLD:
            set_observation(loop.schedule, arm, events[i + 2])
            observe(loop.schedule)
        elif kind == FAILED:
            withdraw(loop, arm)
        elif kind == ASKED:
            own = ask(loop)
            if own != arm:  # another release, or another machine's rounding, chose the ticket
                withdraw(loop, own)
                loop.pulls[arm] += 1.0
    for i in range(len(chosen)):
        chosen[i] = ask(loop)


class LiveSampler:
    """Events are queued, and the engine is built and brought up to date only to choose arms."""

    def __init__(self, build: Callable[[], Engine], seed: int) -> None:
        self._build, self._seed = build, seed
        self._engine: Engine | None = None
        self._queue, self._nothing = array("d"), ints(0)

    @property
    def started(self) -> bool:
        return self._engine is not None

    def hear(self, kind: int, arm: int, reward: float) -> None:
        self._queue.extend((kind, arm, reward))

    def hear_all(self, events: Matrix) -> None:
        self._queue.frombytes(events.tobytes())

    def start(self, earlier: Matrix) -> None:
        """Begin with rows of (arm, count, mean, squares), before any event."""
        engine = self._build()
        engine.restart(self._seed)
        # These rows go past `Monitor.add_rows`, which may refuse totals. No verdict rests on them.
        record_rows(engine.monitor.tally, earlier)
        engine.monitor.pulls[:] = engine.monitor.tally.counts
        engine.monitor.test_now()
        self._engine = engine

    def start_over(self, arrived: Totals, repeats: Repeats, open_arms: Ints) -> None:
        """Begin again from totals, after an exception left the engine half way through a step."""
        self._queue = array("d")
        self.start(arrived.rows())
        assert self._engine is not None
        copy_repeats(repeats, self._engine.monitor.tally.repeats)
        np.add.at(self._engine.monitor.pulls, open_arms, 1.0)

    def choose(self, count: int) -> Ints:
        """The next arms, each counted as pulled."""
        assert self._engine is not None
        run, loop = self._engine.monitor.run, self._engine.loop
        events, self._queue = np.frombuffer(self._queue), array("d")
        chosen, done = ints(count), 0
        while len(events) - done > 3 * _STEP:
            run(_step, loop, events, done, done + 3 * _STEP, self._nothing)
            done += 3 * _STEP
        for first in range(0, max(count, 1), _STEP):
            run(_step, loop, events, done, len(events), chosen[first : first + _STEP])
            done = len(events)
        return chosen
