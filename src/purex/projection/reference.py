"""Projection through plain cvxpy: slow, and the yardstick for every faster path."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from purex.arrays import Floats
from purex.errors import SolverError
from purex.families.model import EXPONENTIAL
from purex.projection.canonical import canonicalise, collect
from purex.projection.compiler import name_piece, refuse_exponential
from purex.projection.elimination import to_rows
from purex.projection.question import centre_of, pose
from purex.projection.whitening import ATTEMPTS, best_attempt, closest
from purex.projection.workspace import Projection
from purex.structure import Structure


class Reference:
    """One whitened, parametrised cvxpy problem for a piece cut with the domain."""

    def __init__(
        self, structure: Structure, p: Projection, own: Callable[[Any], Any], where: str
    ) -> None:
        self._p, self._where, self._gap = p, where, 0.0
        #: By how much the value at the last point returned may exceed the minimum.
        self.doubt = 0.0
        n, model = structure.dimension, p.model

        def constraints(lam: Any) -> list[Any]:
            domain = collect(lambda: structure.domain(lam), f"{type(structure).__name__}.domain")
            return collect(lambda: own(lam), where) + domain

        if model.kind == EXPONENTIAL:
            lam = cp.Variable(n)
            form = canonicalise([*constraints(lam), lam >= 0], lam, where)
            refuse_exponential(to_rows(form, model.low, model.high), where)
        self._z, self._centre, self._slope = cp.Variable(n), cp.Parameter(n), cp.Parameter(n)
        self._root = cp.Parameter((n, n) if model.dimension else n)
        step = self._root @ self._z if model.dimension else cp.multiply(self._root, self._z)
        lam = self._centre + step
        self._unseen = cp.Variable(len(model.hidden)) if len(model.hidden) else None
        if self._unseen is not None:
            lam = lam + model.hidden.T @ self._unseen
        fences = [lam >= model.low] * np.isfinite(model.low).item()
        fences += [lam <= model.high] * np.isfinite(model.high).item()
        objective = cp.sum_squares(self._z) / 2 + self._slope @ self._z
        self._problem = cp.Problem(cp.Minimize(objective), constraints(lam) + fences)

    @classmethod
    def of_piece(cls, structure: Structure, p: Projection, answer: Any, piece: Any) -> Reference:
        def own(lam: Any) -> Any:
            return structure.constraints(answer, piece, lam)

        return cls(structure, p, own, name_piece(structure, answer, piece))

    def solve(self) -> Floats | None:
        """The closest point to the question in `p`, or None if there is none."""
        try:
            found = closest(self._step, self._p)
        except SolverError as error:
            raise SolverError(f"{self._where} could not be projected on: {error}.") from error
        if found is None:
            return None
        self.doubt = 1e-9 * found.value + 2 * self._gap * found.unit
        if self.doubt > 1e-3 * found.value:
            raise SolverError(f"{self._where} could not be projected on accurately.")
        model = self._p.model
        moved = np.abs(found.shift) > 1e-8 * found.spread
        point = np.clip(centre_of(self._p) + found.shift * moved, model.low, model.high)
        if self._unseen is not None and self._unseen.value is not None:
            point += model.hidden.T @ self._unseen.value
        return point

    def _step(self, centre: Floats, root: Floats, slope: Floats) -> Floats | None:
        self._centre.value, self._root.value, self._slope.value = centre, root, slope
        # The three steps of Problem.solve, taken apart to see the solver's duality gap.
        problem = self._problem
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # "inaccurate" is judged by that gap
            data, chain, inverse = problem.get_problem_data("CLARABEL", solver_opts={})
            raw = best_attempt(
                lambda i: chain.solve_via_data(problem, data, solver_opts={**ATTEMPTS[i]})
            )
            problem.unpack_results(raw, chain, inverse)
        self._gap = abs(raw.obj_val - raw.obj_val_dual)
        return None if "Infeasible" in str(raw.status) else np.asarray(self._z.value)


def project_with_cvxpy(
    structure: Structure, answer: Any, piece: Any, weights: Any, mu: Any
) -> Floats | None:
    """The default of `Structure.project`."""
    return Reference.of_piece(structure, pose(structure, weights, mu), answer, piece).solve()
