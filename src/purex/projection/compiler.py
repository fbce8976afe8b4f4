"""The automatic projector: each piece is compiled, when first needed, to the simplest solver."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from purex.arrays import ints
from purex.errors import SolverError, StructureError
from purex.families.model import EXPONENTIAL, GAUSSIAN
from purex.native.hooks import Hook, bind, bind_python, enter, fire
from purex.projection import polyhedron, shapes
from purex.projection.active_set import new_solver, reserve
from purex.projection.canonical import ConeForm, canonicalise, collect
from purex.projection.cone import Cone
from purex.projection.elimination import Rows, to_rows
from purex.projection.warm_cone import project_warm
from purex.projection.workspace import Projection
from purex.structure import Structure


def name_piece(structure: Structure, answer: Any, piece: Any) -> str:
    return f"{type(structure).__name__}, piece {piece!r} of answer {answer!r}"


def refuse_exponential(rows: Rows | None, where: str) -> None:
    if rows is None or not rows.orders():
        raise StructureError(
            f"{where}: with exponential rewards, constraints may only order two means or bound "
            "one. Anything else makes the projection non-convex, so no safe statistic exists."
        )


class Compiler:
    """Turns the constraints of one structure into hooks that project the question in `p`."""

    def __init__(self, structure: Structure, p: Projection) -> None:
        self._structure, self._p = structure, p
        n, n_arms = structure.dimension, structure.n_arms
        self._lam = cp.Variable(n, name="lam")
        self._domain_name = f"{type(structure).__name__}.domain"
        self._domain = collect(lambda: structure.domain(self._lam), self._domain_name)
        self._domain_rows = self._rows(self._domain, self._domain_name)
        self._latent = {v.id for c in self._domain for v in c.variables()} - {self._lam.id}
        self._scratch = polyhedron.Scratch(
            solver=new_solver(n, dense=structure.features is not None),
            run=1,
            weights=np.zeros(n_arms),
            lam=np.zeros(n),
            price=np.zeros(n),
            involved=ints(n),
        )
        self._cones: list[Cone] = []

    @property
    def restricts(self) -> bool:
        """Whether the domain rules anything out."""
        return self._domain_rows is None or len(self._domain_rows) > 0

    def forget(self) -> None:
        """Drop every warm start."""
        self._scratch.run += 1
        for cone in self._cones:
            cone.forget()

    def domain(self) -> tuple[str, Hook]:
        """The kind of the domain, and its projector."""
        return self._choose(self._domain_rows, self._domain, self._domain_name)

    def piece(self, answer: Any, piece: Any) -> tuple[str, Hook]:
        """The kind of a piece cut with the domain, and its projector."""
        where = name_piece(self._structure, answer, piece)
        own = collect(lambda: self._structure.constraints(answer, piece, self._lam), where)
        coupled = any(v.id in self._latent for c in own for v in c.variables())
        if self._domain_rows is None:
            rows = None
        elif coupled or len(self._p.model.hidden):
            rows = self._rows(own + self._domain, where)
        elif (rows := self._rows(own, where)) is not None:
            rows += self._domain_rows
        return self._choose(rows, own + self._domain, where)

    def _form(self, constraints: list[Any], where: str) -> ConeForm:
        form, hidden = canonicalise(constraints, self._lam, where), self._p.model.hidden
        if len(hidden) == 0:
            return form
        # Directions of θ that no arm sees are free, like auxiliary variables.
        free = form.on_lam @ hidden.T
        free[np.abs(free) < 1e-10 * (abs(form.on_lam) @ np.ones(hidden.T.shape))] = 0
        return replace(form, on_extra=sparse.hstack([form.on_extra, sparse.csc_array(free)]))

    def _rows(self, constraints: list[Any], where: str) -> Rows | None:
        if not constraints:
            return Rows.of([])
        return to_rows(self._form(constraints, where), self._p.model.low, self._p.model.high)

    def _choose(self, rows: Rows | None, constraints: list[Any], where: str) -> tuple[str, Hook]:
        if self._p.model.kind == EXPONENTIAL:
            refuse_exponential(rows, where)

        @functools.cache
        def cone() -> Cone:
            self._cones.append(Cone(self._form(constraints, where), self._p))
            return self._cones[-1]

        by_cone = self._cone_projector(cone, where)
        if rows is not None:
            return self._polyhedral(rows, by_cone)
        follower = cone().follower
        if follower is None:
            return "cone", bind_python(by_cone)
        follower.fallback = bind_python(by_cone)
        return "cone", bind(project_warm, follower)

    def _polyhedral(self, rows: Rows, fallback: Callable[[int], None]) -> tuple[str, Hook]:
        p, model, lengths = self._p, self._p.model, np.diff(rows.start)
        if (lengths == 0).any():
            return "empty", bind(shapes.project_empty, p)
        if len(rows) == 0 or (not model.dimension and (lengths == 1).all()):
            return self._box(rows)
        n_own, solve = len(rows), polyhedron.project_least_squares
        if model.dimension:
            solve = polyhedron.project_linear
            if n_own == 1:
                return "half-space", bind(shapes.project_linear_half_space, self._shape(rows))
        elif n_own == 1 and rows.differences():
            return "comparison", bind(shapes.project_difference, self._shape(rows))
        elif n_own == 1 and model.kind == GAUSSIAN:
            return "half-space", bind(shapes.project_gaussian_half_space, self._shape(rows))
        elif model.kind != GAUSSIAN and not rows.orders():
            solve = polyhedron.project_newton
            rows += Rows.range_of(len(model.scale), model.low, model.high)
        reserve(self._scratch.solver, len(rows))
        body = polyhedron.Polyhedron(
            shape=self._shape(rows),
            scratch=self._scratch,
            n_own=n_own,
            warm=ints(min(len(rows), self._structure.dimension) + 1),
            fallback=bind_python(fallback),
        )
        return ("half-space" if n_own == 1 else "polyhedron"), bind(solve, body)

    def _shape(self, rows: Rows) -> shapes.Shape:
        return shapes.Shape(p=self._p, **vars(rows))

    def _box(self, rows: Rows) -> tuple[str, Hook]:
        arms, place = np.unique(rows.column, return_inverse=True)
        low, high = np.full(len(arms), self._p.model.low), np.full(len(arms), self._p.model.high)
        ends, upper = rows.bound / rows.coefficient, rows.coefficient > 0
        np.minimum.at(high, place[upper], ends[upper])
        np.maximum.at(low, place[~upper], ends[~upper])
        if (low - high > 1e-15 * (np.abs(low) + np.abs(high))).any():
            return "empty", bind(shapes.project_empty, self._p)
        box = shapes.Box(p=self._p, arms=arms, low=low, high=high)
        return ("level" if len(arms) == 1 else "box"), bind(shapes.project_box, box)

    def _cone_projector(self, cone: Callable[[], Cone], where: str) -> Callable[[int], None]:
        p, empty = self._p, False

        def give_up(_: int) -> None:
            raise SolverError("its supporting half-space could not be projected on")

        def project(piece: int) -> None:
            nonlocal empty
            try:
                found = None if empty else cone().support()
                if found is None:
                    p.value, empty = math.inf, True
                    return
                rows, primal = found
                if primal == 0:
                    return
                if p.model.kind == EXPONENTIAL:
                    raise SolverError("the active-set solver failed")
                enter(fire, self._polyhedral(rows, give_up)[1], piece)
                allowed = 1e-3 * primal + 1e-14 * p.weights.sum()
                if not abs(p.value - primal) <= allowed and p.weights.all():
                    raise SolverError(f"the primal value {primal:g} and dual {p.value:g} differ")
            except SolverError as error:
                raise SolverError(
                    f"{where} could not be projected on: {error}. Rescale the constraints so that "
                    "their numbers are of similar size, or override project()."
                ) from error

        return project
