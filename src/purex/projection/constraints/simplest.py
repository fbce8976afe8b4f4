"""Choosing the simplest solver for a polyhedron, from the shape of its rows and the family."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from purex.arrays import ints
from purex.families.divergence import is_quadratic
from purex.native.callbacks import Callback, bind, bind_python
from purex.projection.constraints import shapes
from purex.projection.constraints.active_set import reserve
from purex.projection.constraints.polyhedron import Polyhedron, new_scratch
from purex.projection.constraints.polyhedron_solvers import (
    project_least_squares,
    project_linear,
    project_newton,
)
from purex.projection.constraints.rows import Rows
from purex.projection.workspace import Projection, has_features

# A box is empty only if its bounds cross by more than this fraction of their size, which is more
# than rounding could do to two bounds that are equal.
_CROSSED = 1e-15


class PolyhedralSolvers:
    """Makes the callbacks that project the inputs in `p` on polyhedra. They share one scratch."""

    def __init__(self, p: Projection, dimension: int) -> None:
        self._p = p
        self._dimension = dimension
        self._scratch = new_scratch(p, dimension)

    def forget(self) -> None:
        """Drop every warm start."""
        self._scratch.run += 1

    def choose(
        self, rows: Rows, fallback: Callable[[int], None], accepts_loose_bound: bool = False
    ) -> tuple[str, Callback]:
        """The kind of a polyhedron, and its callback.

        `fallback` is called with the piece's index whenever an iterative solver confirms no value.
        With `accepts_loose_bound`, Newton steps that stall reply with their dual bound instead.
        """
        n_terms = np.diff(rows.start)
        if (n_terms == 0).any():
            return self._empty()
        if len(rows) == 0 or (not has_features(self._p) and (n_terms == 1).all()):
            return self._box(rows)
        if len(rows) == 1 and (by_formula := self._one_row(rows)):
            return by_formula
        kind = "half-space" if len(rows) == 1 else "polyhedron"
        return kind, self._active_set(rows, fallback, accepts_loose_bound)

    def _empty(self) -> tuple[str, Callback]:
        return "empty", bind(shapes.project_empty, self._p)

    def _box(self, rows: Rows) -> tuple[str, Callback]:
        """Each row bounds one arm, so each arm keeps its tightest bound on either side."""
        arms, place = np.unique(rows.column, return_inverse=True)
        low = self._p.model.lows[arms]
        high = self._p.model.highs[arms]
        ends = rows.bound / rows.coefficient
        is_upper = rows.coefficient > 0
        np.minimum.at(high, place[is_upper], ends[is_upper])
        np.maximum.at(low, place[~is_upper], ends[~is_upper])
        if (low - high > _CROSSED * (np.abs(low) + np.abs(high))).any():
            return self._empty()
        box = shapes.Box(p=self._p, arms=arms, low=low, high=high)
        return ("level" if len(arms) == 1 else "box"), bind(shapes.project_box, box)

    def _one_row(self, rows: Rows) -> tuple[str, Callback] | None:
        """The formula for a single inequality, if there is one."""
        if has_features(self._p):
            return "half-space", bind(shapes.project_linear_half_space, self._shape(rows))
        if rows.differences():
            return "comparison", bind(shapes.project_difference, self._shape(rows))
        if self._are_alike(rows) and is_quadratic(self._p.model, rows.column[0]):
            return "half-space", bind(shapes.project_gaussian_half_space, self._shape(rows))
        return None

    def _active_set(
        self, rows: Rows, fallback: Callable[[int], None], accepts_loose_bound: bool
    ) -> Callback:
        """One of the solvers that rest on the active-set method."""
        family = self._p.model
        n_own = len(rows)
        if has_features(self._p):
            solve = project_linear
        elif self._are_alike(rows) and (is_quadratic(family, rows.column[0]) or rows.orders()):
            solve = project_least_squares
        else:
            solve = project_newton
            rows += Rows.range_of(family.lows, family.highs)
        reserve(self._scratch.solver, len(rows))
        polyhedron = Polyhedron(
            shape=self._shape(rows),
            scratch=self._scratch,
            n_own=n_own,
            warm=ints(min(len(rows), self._dimension) + 1),
            fallback=bind_python(fallback),
            accepts_loose_bound=accepts_loose_bound,
        )
        return bind(solve, polyhedron)

    def _are_alike(self, rows: Rows) -> bool:
        """Whether the arms in the rows share a distribution."""
        family = self._p.model
        return not family.is_mixed or np.ptp(family.kinds[rows.column]) == 0

    def _shape(self, rows: Rows) -> shapes.Shape:
        return shapes.Shape(p=self._p, **vars(rows))
