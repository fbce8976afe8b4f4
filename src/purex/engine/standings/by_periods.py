"""The evidence of some periods on the arms' differences. Pooled totals are none under drift."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from purex.evidence.periods import PeriodMonitor
from purex.evidence.podium import podium_of
from purex.families.divergence import compile_family
from purex.stopping.betting.periods.accounts import Changes
from purex.stopping.betting.periods.averages import Average


class PeriodLeads:
    """A snapshot of a monitor's periods. A difference is an average over those that ran both."""

    def __init__(self, monitor: PeriodMonitor) -> None:
        structure, accounts = monitor.structure, monitor.accounts
        self._family = structure.family
        # A table replaces its arrays as it grows, but appends to its lists.
        self._table = table = copy.copy(monitor.table)
        table.sizes, table.by_split = list(table.sizes), list(table.by_split)
        table.is_tested = list(table.is_tested)

        podium = podium_of(structure)
        #: Arms come and go in view of their rewards, so δ is then shared among all their pairs.
        self.n_comparisons = (
            None if accounts.changes == Changes() else math.comb(accounts.n_ever, 2)
        )
        #: The arms whose pieces the verdict's own accounts have rejected; None without cells.
        self.ruled_out: tuple[Any, ...] | None = None
        if podium is not None and podium.size == 1 and accounts.has_cells:
            leader = monitor.read().answer
            accounts.count(leader)
            labels, needed = list(accounts.faces.projector.labels()), monitor.needed(leader)
            self.ruled_out = tuple(
                label for at, label in enumerate(labels) if accounts.of(leader, at).peak > needed
            )

    def most(self, a: int, b: int, delta: float) -> float:
        """An upper bound on how far a's mean is above b's."""
        average = Average(self._table, np.array([b, a]))
        return -average.least(np.array([1.0, -1.0]), -math.log(delta))

    def __getstate__(self) -> dict[str, Any]:
        """The table's compiled family is memory of this process, so it is made again."""
        table = copy.copy(self._table)
        del table.family
        return vars(self) | {"_table": table}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._table.family = compile_family(self._family, len(self._table.lows), None)
