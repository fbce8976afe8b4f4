"""Curved pieces, solved by Clarabel directly."""

from __future__ import annotations

from typing import Any

import clarabel
import numpy as np
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from purex.arrays import Floats
from purex.projection.canonical import ConeForm
from purex.projection.elimination import Rows
from purex.projection.warm_cone import new_warm_cone, start_from
from purex.projection.whitening import ATTEMPTS, best_attempt, closest
from purex.projection.workspace import Projection


def _settings(options: dict[str, Any]) -> Any:
    settings = clarabel.DefaultSettings()
    for name, value in {"verbose": False, **options}.items():
        setattr(settings, name, value)
    return settings


_SETTINGS = [_settings(options) for options in ATTEMPTS]


class Cone:
    """Finds the half-space that supports a convex set at its closest point.

    The half-space comes from the dual solution, so it holds the whole set however inexact the solve
    was, and the distance to it is a safe statistic.
    """

    def __init__(self, form: ConeForm, p: Projection) -> None:
        self._p, self._form, self._n = p, form, form.on_lam.shape[1]
        self._cones = dims_to_solver_cones(form.dims)
        on_lam, on_extra, self._bound = form.on_lam, form.on_extra, form.bound
        fences = Rows.range_of(self._n, p.model.low, p.model.high)
        if len(fences):
            self._cones.append(clarabel.NonnegativeConeT(len(fences)))
            rows = sparse.csr_array((fences.coefficient, fences.column, fences.start))
            on_lam = sparse.vstack([on_lam, rows])
            on_extra = sparse.vstack([on_extra, sparse.csr_array((len(fences), on_extra.shape[1]))])
            self._bound = np.concatenate([form.bound, fences.bound])
        # Dense products are much the quicker while the matrices are small.
        small = (on_lam.shape[1] + on_extra.shape[1]) * len(self._bound) < 50_000
        self._on_lam = on_lam.toarray() if small or p.model.dimension else sparse.csr_array(on_lam)
        self._on_extra = on_extra.toarray() if small else sparse.csr_array(on_extra)
        pattern = sparse.csc_array(np.ones(on_lam.shape)) if p.model.dimension else on_lam
        self._matrix = sparse.hstack([pattern, on_extra], format="csc")
        self._matrix.sort_indices()
        self._entries = self._matrix.data[: self._matrix.indptr[self._n]].copy()
        self._columns = np.repeat(np.arange(self._n), np.diff(self._matrix.indptr[: self._n + 1]))
        diagonal = np.arange(self._matrix.shape[1]) < self._n
        self._square = sparse.csc_array(sparse.diags_array(diagonal.astype(float)))
        self._solution: Any = None
        self.follower = new_warm_cone(form, p)
        self._share = 0.0  # last time's value per unit of weight, as a guess at the scale

    def forget(self) -> None:
        self._share, self._solution = 0.0, None
        if self.follower is not None:
            self.follower.warm = False

    def support(self) -> tuple[Rows, float] | None:
        """The half-space (no row if `mu` is inside) and the primal value; None if empty."""
        p, total = self._p, float(self._p.weights.sum())
        found = closest(self._step, p, self._share * total)
        if found is None:
            return None
        centre = p.theta if p.model.dimension else p.mu
        if found.value == 0 and (self.follower is None or self._solution is None):
            return Rows.of([]), 0.0
        dual, extra = np.array(self._solution.z), np.array(self._solution.x)[self._n :]
        if self.follower is not None:
            point = np.append(centre + found.shift, extra)
            start_from(self.follower, point, dual * found.unit, found.value)
        if found.value == 0:
            return Rows.of([]), 0.0
        self._share = found.value / (total or 1.0)
        dual[len(self._form.bound) :] = 0  # the family's range is enforced by the projection
        normal = dual @ self._on_lam
        level = dual @ (self._bound - self._on_lam @ centre) - (dual @ self._on_extra) @ extra
        pull = np.abs(normal) * found.spread
        noise = (pull < 1e-7 * pull.max()) & (not p.model.dimension)
        level -= normal[noise] @ found.shift[noise]
        columns = np.flatnonzero(~noise & (normal != 0))
        bound = np.array([level + normal[columns] @ centre[columns]])
        return Rows(np.array([0, len(columns)]), columns, normal[columns], bound), found.value

    def _step(self, centre: Floats, root: Floats, slope: Floats) -> Floats | None:
        whitened = self._matrix.data[: len(self._entries)]
        if root.ndim == 2:
            whitened[:] = (self._on_lam @ root).ravel(order="F")
        else:
            np.multiply(self._entries, root[self._columns], out=whitened)
        linear = np.zeros(self._matrix.shape[1])
        linear[: self._n] = slope
        bound = self._bound - self._on_lam @ centre
        problem = (self._square, linear, self._matrix, bound, self._cones)
        solution = best_attempt(lambda i: clarabel.DefaultSolver(*problem, _SETTINGS[i]).solve())
        if "Infeasible" in str(solution.status):
            return None
        self._solution = solution
        return np.array(solution.x[: self._n])
