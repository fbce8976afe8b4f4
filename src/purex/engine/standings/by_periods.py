"""The evidence of some periods on the arms' differences. Pooled totals are none under drift."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from purex.evidence.periods import PeriodMonitor
from purex.families.divergence import compile_family
from purex.stopping.betting.periods.averages import Average


class PeriodLeads:
    """A snapshot of a monitor's periods. A difference is an average over those that ran both."""

    def __init__(self, monitor: PeriodMonitor) -> None:
        self._family = monitor.structure.family
        # A table replaces its arrays as it grows, but appends to its lists.
        self._table = table = copy.copy(monitor.table)
        table.sizes, table.by_split = list(table.sizes), list(table.by_split)
        table.is_tested = list(table.is_tested)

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
