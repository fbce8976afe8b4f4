"""What a result keeps of its experiment, so that its dear parts can be worked out on demand."""

from __future__ import annotations

import dataclasses
import pickle
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from purex.arrays import Floats
from purex.engine.diagnostics.drift import Timeline
from purex.engine.history import Moment
from purex.engine.standings.events import Grounds, grounds_of
from purex.engine.standings.pairs import Leads
from purex.estimation.periods import Period
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.families import Family
from purex.stopping.base import StoppingRule
from purex.stopping.betting import Betting
from purex.stopping.betting.periods.accounts import Changes
from purex.stopping.mixture import Mixture
from purex.stopping.mixture.spread import MixtureWithSpread
from purex.structure import Structure

# With more arms than this, a copy of the timeline would be the dearest part of a result.
_MOST_ARMS_OVER_TIME = 2000


@dataclass(frozen=True, kw_only=True, eq=False)
class Basis:
    """A snapshot, which later rewards do not change."""

    structure: Structure
    stopping: StoppingRule
    #: The rewards that the evidence rests on, and whether their totals are evidence at all.
    totals: Totals
    takes_totals: bool = True
    #: The cost of each action, unless each costs one.
    costs: Floats | None = None
    #: The totals of consecutive spans of time, with a row for each span, if the order is known.
    spans: Totals | None = None
    #: Moments that were recorded along the way, in place of `spans`.
    history: tuple[Moment, ...] = ()
    #: The periods, if the arms were compared within them, and how the arms changed meanwhile.
    periods: tuple[Period, ...] = ()
    changes: Changes | None = None
    #: Where totals are no evidence, the monitor's own forecast: of rewards by arm, or of periods.
    more: Floats | None = None
    more_periods: float | None = None
    #: Whether no shared item is left whose score could bring a verdict.
    is_exhausted: bool = False
    #: Where totals are no evidence, what bounds the arms' differences in their place.
    leads: Leads | None = None
    #: What the contenders and the smallest epsilon rest on, if there is a podium.
    grounds: Grounds | None = None

    @property
    def knows_question(self) -> bool:
        """False in a copy whose structure could not be pickled."""
        return not isinstance(self.structure, _Unnamed)

    def rule_for_forecasts(self) -> StoppingRule:
        """The stopping rule. One that follows the spread is told the variances so far."""
        if type(self.stopping) is MixtureWithSpread:
            return MixtureWithSpread(self.totals.squares / np.maximum(self.totals.counts, 1.0))
        return self.stopping

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A result can be pickled, and loaded, even where its structure or its rule cannot."""
        parts = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        fragile = [parts.pop("structure"), parts.pop("stopping")]
        pickles = [_pickled(part) for part in (*fragile, self.structure.family)]
        return _restored, (parts, *pickles)


class _Unnamed(Structure):
    """Stands for a structure that could not be pickled, or loaded. It knows only the arms."""


def _pickled(value: object) -> bytes | None:
    try:
        return pickle.dumps(value)
    except Exception:
        return None


def _loaded(data: bytes | None) -> Any:
    try:
        return None if data is None else pickle.loads(data)
    except Exception:
        return None


def _restored(parts: dict[str, Any], *pickles: bytes | None) -> Basis:
    structure, stopping, family = map(_loaded, pickles)
    if structure is None:
        # How its rewards depend on each other is lost with it, so no bound can be made.
        n_arms = len(parts["totals"].counts)
        structure = _Unnamed(n_arms, family if isinstance(family, Family) else None)
        parts |= {"takes_totals": False, "spans": None, "periods": ()}
    return Basis(structure=structure, stopping=stopping or Mixture(), **parts)


def basis_of(monitor: Monitor, timeline: Timeline | None = None) -> Basis:
    """A snapshot of the monitor. It takes a few copies of arrays, and no test."""
    structure, stopping, actions = monitor.structure, monitor.stopping, monitor.actions
    costs = None if actions.is_pool or (actions.cost == 1.0).all() else actions.cost.copy()
    spans = None
    if timeline is not None and structure.n_arms <= _MOST_ARMS_OVER_TIME:
        columns = timeline.counts, timeline.means, timeline.squares
        spans = Totals(*(column[: timeline.last_span + 1].copy() for column in columns))
    return Basis(
        structure=structure,
        stopping=stopping,
        totals=monitor.totals(),
        # A rule that sees each pull may be there because the means drift, or the items are shared.
        takes_totals=type(monitor) is Monitor
        and (type(stopping) is Betting or not monitor.schedule.rules_observe),
        costs=costs,
        spans=spans,
        grounds=grounds_of(monitor),
    )
