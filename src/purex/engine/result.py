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
from purex.estimation.tally import withholds
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.evidence.owner import Reading
from purex.stopping.base import StoppingRule
from purex.structure import Structure, defines


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """The verdict, or the state of the evidence if there is none yet.

    A program should trust `answer` only if `decided` is true and `failed_assumptions` is empty.

    Attributes
    ----------
    answer
        The accepted answer if `decided`. Otherwise it is only the leading one, with no guarantee.
    decided
        Whether the stopping rule has accepted the answer.
    samples, counts
        The number of rewards, in all and for each arm.
    means
        Each arm's sample mean; NaN for an arm with no rewards.
    intervals
        A row (low, high) for each arm. All hold at all times with probability 1 − `delta`.
    delta
        The largest acceptable probability of a wrong answer.
    guarantee, assumptions
        "proven" or "heuristic", and what that rests on, in sentences.
    statistic, threshold
        The evidence against the piece furthest from passing, and what that must exceed.
    smallest_delta
        The least delta at which `answer` could be declared on these rewards; at most 1.
    sampling, stopping
        The rules' names.
    variances
        Each arm's sample variance; NaN for an arm with fewer than two rewards.
    samples_used
        How many of the rewards the statistic rests on. The others wait behind `blocking_ticket`, or
        came after the verdict.
    open_tickets
        The ids of the tickets that have been neither told nor failed.
    blocking_ticket
        The open ticket that keeps later rewards out of the verdict, or None.
    failed
        The number of failed tickets.
    warnings
        Signs in the rewards that an assumption is false, in sentences.
    failed_assumptions
        A few words for each assumption that the rewards contradict. If there are any, `guarantee`
        does not cover this result; `warnings` has the details.
    withheld_arms
        The arms whose rewards are too alike to be evidence yet, where variances are unknown.

    Examples
    --------
    >>> import purex
    >>> experiment = purex.Experiment(purex.BestArm(2, purex.Bernoulli()))
    >>> experiment.add_summary(0, n=1000, mean=0.25)
    >>> experiment.add_summary(1, n=1000, mean=0.5)
    >>> result = experiment.result()
    >>> result.decided, result.answer, result.samples, result.guarantee
    (True, 1, 2000, 'proven')
    >>> result.failed_assumptions
    ()
    """

    answer: Any
    decided: bool
    samples: int
    counts: Ints
    means: Floats
    intervals: Matrix
    delta: float
    guarantee: str
    assumptions: tuple[str, ...]
    statistic: float
    threshold: float
    smallest_delta: float
    sampling: str
    stopping: str
    variances: Floats
    samples_used: int
    open_tickets: tuple[int, ...] = ()
    blocking_ticket: int | None = None
    failed: int = 0
    warnings: tuple[str, ...] = ()
    failed_assumptions: tuple[str, ...] = ()
    withheld_arms: tuple[int, ...] = ()


def result_of(
    monitor: Monitor, sampling: str, reading: Reading | None = None, context: Context | None = None
) -> Result:
    """Read a monitor in full, and look for signs that an assumption is false.

    `sampling` is the sampling rule's name. A `reading`, such as that of an earlier verdict, is
    reported in place of the monitor's present one.
    """
    structure = monitor.structure
    tally = monitor.tally
    stopping = monitor.stopping
    reading = reading or monitor.read()
    context = context or Context(names=[str(arm) for arm in range(structure.n_arms)])
    signs = diagnose(monitor, reading, context)
    withheld: tuple[int, ...] = ()
    if tally.estimates_variance:
        reading = _on_the_scale_of_the_test(reading, monitor.tests[0].evidence.level)
        if not reading.passed:
            withheld = tuple(arm for arm in range(structure.n_arms) if withholds(tally, arm))
    return Result(
        answer=reading.answer,
        decided=reading.passed,
        samples=round(tally.total),
        counts=tally.counts.round().astype(np.int64),
        means=np.where(tally.counts > 0, tally.means, np.nan),
        intervals=intervals_of(monitor, monitor.delta),
        delta=monitor.delta,
        guarantee=stopping.guarantee,
        assumptions=_assumptions(structure, stopping),
        statistic=reading.statistic,
        threshold=reading.threshold,
        smallest_delta=reading.smallest_delta,
        sampling=sampling,
        stopping=stopping.name or type(stopping).__name__,
        variances=Totals(tally.counts, tally.means, tally.squares).variances(),
        samples_used=round(tally.total),
        warnings=tuple(sign.warning for sign in signs),
        failed_assumptions=tuple(dict.fromkeys(sign.failure for sign in signs if sign.failure)),
        withheld_arms=withheld,
    )


def _assumptions(structure: Structure, stopping: StoppingRule) -> tuple[str, ...]:
    """What the guarantee rests on, in sentences."""
    assumptions = [
        "Each arm's mean does not change over time, and rewards are independent.",
        structure.family.assumption(),
    ]
    if structure.features is not None:
        assumptions.append("The means are exactly linear in the features.")
    if defines(structure, "domain") or defines(structure, "is_model"):
        assumptions.append(f"The true means obey the restrictions of {type(structure).__name__}.")
    if stopping.needs_blocks:
        assumptions.append("Whether a ticket fails has nothing to do with any reward.")
    return tuple(assumptions)


def _on_the_scale_of_the_test(reading: Reading, level: float) -> Reading:
    """A reading under unknown variances, with a threshold that is finite and at least the level.

    The test depends only on the difference of the two numbers, so both may be raised together.
    """
    if reading.threshold == math.inf:
        # The piece has no evidence against it.
        return dataclasses.replace(reading, statistic=0.0, threshold=level)
    if reading.threshold < level:
        statistic = max(reading.statistic + level - reading.threshold, 0.0)
        return dataclasses.replace(reading, statistic=statistic, threshold=level)
    return reading
