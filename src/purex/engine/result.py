"""What an experiment has found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.arrays import Floats, Ints, Matrix
from purex.engine.totals import Totals
from purex.evidence.monitor import Monitor, Reading
from purex.evidence.tally import record_summaries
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


def fill(monitor: Monitor, totals: Totals) -> Monitor:
    """The monitor, holding these rewards and no others."""
    monitor.restart()
    record_summaries(monitor.tally, *totals)
    return monitor


def result_of(monitor: Monitor, sampling: str, reading: Reading | None = None) -> Result:
    """Read a monitor in full."""
    structure, tally, rule = monitor.structure, monitor.tally, monitor.stopping
    reading = reading or monitor.read()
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
        intervals=_intervals(monitor),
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
    )


def _intervals(monitor: Monitor) -> Matrix:
    tally = monitor.tally
    if monitor.structure.family.estimates_variance:
        from purex.stopping import student

        return student.intervals(tally.counts, tally.means, tally.squares, monitor.delta)
    from purex.stopping.intervals import intervals

    return intervals(tally.model, tally.counts, tally.means, monitor.delta)
