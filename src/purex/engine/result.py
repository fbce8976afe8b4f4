"""What an experiment has found."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.arrays import Floats, Ints, Matrix
from purex.engine.diagnostics import Context, diagnose
from purex.engine.intervals import intervals_of
from purex.estimation.repeats import Repeats, copy_repeats
from purex.estimation.tally import record_summaries, withholds
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor, Reading
from purex.structure import defines


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """The verdict, or the state of the evidence if there is none yet."""

    #: The accepted answer if `decided`; otherwise only the leading one.
    answer: Any
    decided: bool
    #: The number of rewards, in all and for each arm; and their means (NaN for an arm with none).
    samples: int
    counts: Ints
    means: Floats
    #: A row (low, high) for each arm. All hold at all times with probability 1 − delta.
    intervals: Matrix
    delta: float
    #: "proven" or "heuristic", and what it rests on.
    guarantee: str
    assumptions: tuple[str, ...]
    #: The evidence against the piece furthest from passing, and what that must exceed.
    statistic: float
    threshold: float
    #: The least delta at which `answer` could be declared on these rewards; at most 1.
    smallest_delta: float
    sampling: str
    stopping: str
    #: Each arm's sample variance (NaN with fewer than two rewards).
    variances: Floats
    #: How many of the rewards the statistic rests on. The others wait behind `blocking_ticket`, or
    #: came after the verdict.
    samples_used: int
    open_tickets: tuple[int, ...] = ()
    blocking_ticket: int | None = None
    #: The number of failed tickets.
    failed: int = 0
    #: Signs in the rewards that an assumption is false.
    warnings: tuple[str, ...] = ()
    #: A few words for each assumption that the rewards contradict. If there are any, `guarantee`
    #: does not cover this result; `warnings` has the details.
    failed_assumptions: tuple[str, ...] = ()
    #: The arms whose rewards are too alike to be evidence yet, where variances are unknown.
    withheld_arms: tuple[int, ...] = ()


def fill(monitor: Monitor, totals: Totals, repeats: Repeats | None = None) -> Monitor:
    """The monitor, holding these rewards and no others; and their repeats, if those are known."""
    monitor.restart()
    record_summaries(monitor.tally, *totals)
    if repeats is not None:
        copy_repeats(repeats, monitor.tally.repeats)
    return monitor


def result_of(
    monitor: Monitor, sampling: str, reading: Reading | None = None, context: Context | None = None
) -> Result:
    """Read a monitor in full, and look for signs that an assumption is false."""
    structure, tally, rule = monitor.structure, monitor.tally, monitor.stopping
    reading = reading or monitor.read()
    signs = diagnose(
        monitor, reading, context or Context([str(k) for k in range(structure.n_arms)])
    )
    withheld: tuple[int, ...] = ()
    if tally.counts_repeats:
        reading = _on_the_scale_of_the_test(reading, monitor.lanes[0].level)
        if not reading.passed:
            withheld = tuple(arm for arm in range(structure.n_arms) if withholds(tally, arm))
    assumptions = [
        "Each arm's mean does not change over time, and rewards are independent.",
        structure.family.assumption(),
    ]
    if structure.features is not None:
        assumptions.append("The means are exactly linear in the features.")
    if defines(structure, "domain") or defines(structure, "is_model"):
        assumptions.append(f"The true means obey the restrictions of {type(structure).__name__}.")
    return Result(
        answer=reading.answer,
        decided=reading.passed,
        samples=round(tally.total),
        counts=tally.counts.round().astype(np.int64),
        means=np.where(tally.counts > 0, tally.means, np.nan),
        intervals=intervals_of(monitor, monitor.delta),
        delta=monitor.delta,
        guarantee=rule.guarantee,
        assumptions=tuple(assumptions),
        statistic=reading.statistic,
        threshold=reading.threshold,
        smallest_delta=reading.smallest_delta,
        sampling=sampling,
        stopping=rule.name or type(rule).__name__,
        variances=Totals(tally.counts, tally.means, tally.squares).variances(),
        samples_used=round(tally.total),
        warnings=tuple(sign.warning for sign in signs),
        failed_assumptions=tuple(dict.fromkeys(sign.failure for sign in signs if sign.failure)),
        withheld_arms=withheld,
    )


def _on_the_scale_of_the_test(reading: Reading, level: float) -> Reading:
    """A reading under unknown variances, with a threshold that is finite and at least the level.

    The test depends only on the difference of the two numbers, so both may be raised together.
    """
    if reading.threshold == math.inf:  # the piece has no evidence against it
        return dataclasses.replace(reading, statistic=0.0, threshold=level)
    if reading.threshold < level:
        statistic = max(reading.statistic + level - reading.threshold, 0.0)
        return dataclasses.replace(reading, statistic=statistic, threshold=level)
    return reading
