"""Every check of the assumptions behind a result. A check never changes the verdict."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from purex.engine.diagnostics.connection import connection_warnings
from purex.engine.diagnostics.drift import Timeline, drift_warnings
from purex.engine.diagnostics.misfit import MISFIT, misfit_warnings
from purex.engine.diagnostics.sameness import sameness_warnings
from purex.engine.diagnostics.spread import spread_warnings
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.evidence.owner import Reading
from purex.evidence.periods import PeriodMonitor


class Sign(NamedTuple):
    """Something that the reader of a result must be told."""

    #: The assumption that fails, as a clause for a headline. Empty if none is seen to.
    failure: str
    #: What was seen and what it means, in whole sentences.
    warning: str


@dataclass(frozen=True)
class Context:
    """What the caller knows beyond what the monitor holds."""

    #: The arms' names.
    names: Sequence[str]
    #: The rewards in order, if that is known.
    timeline: Timeline | None = None
    #: The rewards whose spread is to be checked, if there are more than the monitor holds.
    totals: Totals | None = None
    #: Whether the timeline is the order of a table's rows, which need not be that of time.
    order_is_assumed: bool = False
    #: What the caller has found for itself. A failure that is found again is said once.
    signs: tuple[Sign, ...] = ()


def diagnose(monitor: Monitor, reading: Reading, context: Context) -> list[Sign]:
    """The signs that an assumption is false. Every result is made with them."""
    family = monitor.structure.family
    tally = monitor.tally
    names = context.names
    totals = context.totals or Totals(tally.counts, tally.means, tally.squares)
    # Each check's warnings are kept under the failure that they are a sign of.
    found = {
        "the means seem to drift": _drift_warnings(monitor, context),
        "the rewards vary more than the family allows": spread_warnings(totals, family, names),
        "the rewards are too alike to be normal": sameness_warnings(monitor, reading.passed, names),
        MISFIT: misfit_warnings(monitor, names),
        "the counts do not match the splits": _split_warnings(monitor, names),
        "": _infinite_evidence_warnings(monitor, reading) + connection_warnings(monitor, names),
    }
    signs = [Sign(failure, warning) for failure, warnings in found.items() for warning in warnings]
    return signs + [sign for sign in context.signs if not found.get(sign.failure)]


def _drift_warnings(monitor: Monitor, context: Context) -> tuple[str, ...]:
    """The check for drift, which can be made only if the order of the rewards is known."""
    if context.timeline is None:
        return ()
    caveat = " (This takes the rows to be in order of time.)" if context.order_is_assumed else ""
    family, are_dependent = monitor.structure.family, monitor.actions.are_dependent
    warnings = drift_warnings(context.timeline, family, context.names, are_dependent)
    return tuple(warning + caveat for warning in warnings)


def _split_warnings(monitor: Monitor, names: Sequence[str]) -> tuple[str, ...]:
    """The check for visitors who are lost, which needs periods whose splits are known."""
    warning = monitor.lasting_mismatch(names) if isinstance(monitor, PeriodMonitor) else ""
    return (warning,) if warning else ()


def _infinite_evidence_warnings(monitor: Monitor, reading: Reading) -> tuple[str, ...]:
    """A warning if the verdict needed no rewards, since the structure rules out all else."""
    if not (reading.passed and reading.statistic == math.inf):
        return ()
    return (
        f"The evidence is infinite: {type(monitor.structure).__name__} allows no model that could "
        "give these rewards and make this answer wrong. So the verdict rests on the structure, "
        "not on the weight of the rewards. If another answer should be possible, check the "
        "structure's pieces, domain and tolerance.",
    )
