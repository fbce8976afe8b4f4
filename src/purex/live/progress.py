"""How a run is going, on a terminal, in a notebook or to a callback."""

from __future__ import annotations

import math
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from purex.arrays import Floats, brief
from purex.engine.outlook import remaining_samples
from purex.engine.result import Result
from purex.errors import InputError, SolverError
from purex.evidence.item_monitor import ItemMonitor
from purex.live.state import ExperimentState

if TYPE_CHECKING:
    from purex.live.experiment import Experiment

# The evidence is read at most this often, in seconds. The pause after a reading is also so many
# times as long as it took, which bounds its share of the time.
_LEAST_PAUSE = 1.0
_PAUSE_FACTOR = 30.0
# But one slow reading, as when it had to compile, does not stop them for longer than this.
_LONGEST_PAUSE = 60.0
# There is no forecast until every arm has this many scores.
_FEWEST_SCORES = 2


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How a run is going. `run` and `arun` give one to their `progress` function now and then.

    Attributes
    ----------
    calls, cost
        The calls whose rewards have come, and what they cost.
    in_flight, retried
        The calls under way, and how many have been made again.
    contenders
        The indices of the arms that are not yet ruled out. Where that has no meaning it is None, or
        with shared items the arms that are still being scored.
    remaining
        About how many more rewards a verdict needs if the estimates are the truth. It is None if
        they are too thin to say, and infinite on a tie.
    result
        The evidence so far.

    Examples
    --------
    >>> import purex
    >>> seen = []
    >>> question = purex.BestArm(2, purex.Bernoulli())
    >>> result = purex.run(question, lambda arm: arm, progress=seen.append)
    >>> last = seen[-1]
    >>> last.calls == result.samples, last.contenders, last.remaining
    (True, (1,), 0.0)
    """

    calls: int
    cost: float
    in_flight: int
    retried: int
    contenders: tuple[int, ...] | None
    remaining: float | None
    result: Result

    def __str__(self) -> str:
        parts = ["1 call" if self.calls == 1 else f"{self.calls:,} calls"]
        if math.isfinite(self.cost) and self.cost != self.calls:
            parts.append(f"cost {self.cost:,.6g}")
        if self.result.decided:
            parts.append("decided")
        else:
            if self.contenders is not None:
                parts.append(f"{len(self.contenders):,} in contention")
            if self.remaining == math.inf:
                parts.append("no end in sight")
            elif self.remaining:
                parts.append(f"about {float(f'{self.remaining:.2g}'):,.0f} more rewards")
        if self.in_flight:
            parts.append(f"{self.in_flight:,} in flight")
        if self.retried:
            parts.append(f"{self.retried:,} retried")
        return ", ".join(parts)


def progress_in(state: ExperimentState) -> Progress:
    """The progress of an experiment with no call in flight. Reading it changes nothing."""
    monitor, config = state.tester.monitor, state.config
    result = state.result(state.verdict.reading if state.verdict else monitor.read())
    contenders = result.contenders
    more: Floats | None
    if isinstance(monitor, ItemMonitor):
        is_thin = not monitor.is_over and result.counts.min() < _FEWEST_SCORES
        more = None if is_thin or result.basis is None else result.basis.more
        if contenders is None and not monitor.is_over:
            contenders = tuple(monitor.contenders())
    else:
        more = remaining_samples(config.structure, result, config.stopping, config.costs)
    return Progress(
        calls=result.samples,
        cost=result.cost,
        in_flight=0,
        retried=0,
        contenders=contenders,
        remaining=None if more is None else float(more.sum()),
        result=result,
    )


#: A function to tell, or whether to draw a line on standard error.
Shown = Callable[[Progress], object] | bool


def check_progress(progress: Any) -> Shown:
    """The argument `progress`. None means a line if someone is there to see it."""
    if progress is None:
        isatty = getattr(sys.stderr, "isatty", bool)
        return type(sys.stderr).__module__.startswith("ipykernel") or bool(isatty())
    if not (isinstance(progress, bool) or callable(progress)):
        raise InputError(f"progress must be True, False or a function; got {brief(progress)}.")
    shown: Shown = progress
    return shown


class Watcher:
    """Reads the evidence now and then, without changing what the run does, and shows it."""

    def __init__(self, experiment: Experiment, shown: Shown) -> None:
        self._experiment = experiment
        self._shown = shown
        self._line = ""
        # A run that is over at once draws no line, but a function hears of it from the start.
        self._due = time.monotonic() + (0.0 if callable(shown) else _LEAST_PAUSE)

    def tick(self, in_flight: int, retried: int) -> None:
        """Show the progress, if it is time to."""
        if not self._shown or (start := time.monotonic()) < self._due:
            return
        self._look(in_flight=in_flight, retried=retried)
        end = time.monotonic()
        self._due = end + min(max(_PAUSE_FACTOR * (end - start), _LEAST_PAUSE), _LONGEST_PAUSE)

    def show_last(self, result: Result, retried: int) -> None:
        """Tell a function how the run ended."""
        if callable(self._shown):
            self._look(result=result, retried=retried)

    def say(self, message: str) -> None:
        """Put a message in place of the line, if lines are drawn."""
        if self._shown is True:
            self.warn(message)

    def warn(self, message: str) -> None:
        """Print a message, whether or not lines are drawn."""
        self.close()
        print(f"purex: {message}", file=sys.stderr)

    def close(self) -> None:
        """Clear the line."""
        if self._line:
            self._draw("")

    def _look(self, **known: Any) -> None:
        try:
            progress = replace(self._experiment._glance(), **known)
        except SolverError:
            # A run must not fail because someone is watching.
            return
        if callable(self._shown):
            self._shown(progress)
        else:
            # A line that wrapped could not be drawn over.
            width = shutil.get_terminal_size().columns - 1
            self._draw(f"purex: {progress}"[:width])

    def _draw(self, line: str) -> None:
        print(f"\r{line:{len(self._line)}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._line = line
