"""The linear program over the cuts found so far, and the bound that its solution certifies."""

from __future__ import annotations

import math
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from purex.arrays import Floats
from purex.bound.menu import Menu
from purex.errors import SolverError

# A program with more entries than this is slow to solve.
_LARGE_PROGRAM = 200_000
# A cut is tight if the solution exceeds it by less than this. It is dropped once it has not been
# tight for more than this many solves.
_TIGHT = 1e-9
_OLDEST_CUT = 12
# HiGHS refuses entries from 10¹⁵ up. The bound itself is computed from the cuts as they were given.
_LARGEST_ENTRY = 1e14
# The default tolerances of HiGHS, at 10⁻⁷, are too coarse for the aimed gap.
_HIGHS_OPTIONS = {
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "small_matrix_value": 1e-12,
}
# One solve takes in at most this many more actions.
_MOST_NEW_ACTIONS = 200


class Program:
    """min Σu subject to the cuts, where u is the cost spent on each action of the menu.

    `unit` is a first estimate of 1/T*, which keeps the numbers near one. Cuts are given and kept as
    gradients on the arms.
    """

    def __init__(self, menu: Menu, unit: float) -> None:
        n = len(menu)
        self._menu = menu
        self._unit = unit * n
        self._cuts = sparse.csr_array((0, menu.n_arms))
        self._age = np.zeros(0, dtype=int)  # This counts the solves since each cut was last tight.
        self._highs = highs = highspy.Highs()
        highs.silent()
        for name, value in _HIGHS_OPTIONS.items():
            highs.setOptionValue(name, value)
        highs.addVars(n, np.zeros(n), np.full(n, math.inf))
        highs.changeColsCost(n, np.arange(n, dtype=np.int32), np.ones(n))

    @property
    def is_large(self) -> bool:
        """Whether more digits than were promised would take long."""
        return bool(self._cuts.nnz > _LARGE_PROGRAM)

    def add(self, cuts: Any) -> None:
        """Add these cuts, and drop those that have long been slack."""
        n = cuts.shape[0]
        kept = self._age <= _OLDEST_CUT
        stale = np.flatnonzero(~kept)
        self._highs.deleteRows(len(stale), stale.astype(np.int32))
        self._cuts = sparse.vstack([self._cuts[kept], cuts], format="csr")
        self._age = np.append(self._age[kept], np.zeros(n, dtype=int))
        rows = self._menu.by_action(cuts)
        starts = rows.indptr[:-1].astype(np.int32)
        columns = rows.indices.astype(np.int32)
        entries = self._scaled(rows.data)
        self._highs.addRows(n, np.ones(n), np.full(n, math.inf), rows.nnz, starts, columns, entries)

    def solve(self, slack: float) -> tuple[Floats, float]:
        """The best shares of cost for the cuts, and a bound on the value of any shares.

        The bound covers the actions that are not on the menu too. One of those joins the menu if it
        beats all that are on it by the fraction `slack`.
        """
        for attempts_left in reversed(range(_MOST_NEW_ACTIONS + 1)):
            self._highs.run()
            solution = self._highs.getSolution()
            vertex = np.maximum(solution.col_value, 0)
            mixture = np.maximum(solution.row_dual, 0)
            if not (vertex.sum() > 0 and mixture.sum() > 0):
                raise SolverError(
                    f"HiGHS ended with {self._highs.getModelStatus().name} in finding T*."
                )
            # No allocation's value exceeds the most that an action gains under a mixture of the
            # cuts. So the bound comes from the solver's mixture, and its objective is not trusted.
            gains = mixture @ self._cuts
            most = self._menu.most_gained(gains, slack if attempts_left else math.inf)
            if len(self._menu) == len(vertex):
                break
            self._add_last_action()
        self._age = np.where(np.array(solution.row_value) < 1 + _TIGHT, 0, self._age + 1)
        return vertex / vertex.sum(), most / float(mixture.sum())

    def _add_last_action(self) -> None:
        column = self._cuts @ self._menu.yields[[-1]].toarray()[0]
        rows = np.flatnonzero(column).astype(np.int32)
        self._highs.addCol(1.0, 0.0, math.inf, len(rows), rows, self._scaled(column[rows]))

    def _scaled(self, entries: Floats) -> Floats:
        return np.minimum(entries / self._unit, _LARGEST_ENTRY)
