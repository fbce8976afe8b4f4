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
from purex.families.divergence import EXPONENTIAL, GAUSSIAN
from purex.native.callbacks import Callback, bind, bind_python, call_from_python, run_kernel
from purex.projection.constraints import polyhedron, shapes
from purex.projection.constraints.active_set import new_solver, reserve
from purex.projection.constraints.canonical import ConeForm, canonicalise, collect
from purex.projection.constraints.certificate import HalfSpace
from purex.projection.constraints.cone import Cone, ProvenEmpty
from purex.projection.constraints.elimination import Rows, to_rows
from purex.projection.constraints.warm_cone import follow, project_warm
from purex.projection.constraints.whitening import Closest
from purex.projection.inputs import centre_of
from purex.projection.workspace import Projection, clear
from purex.structure import Structure

# Relative differences between the solver's value and the verified one. Under the first, no further
# solve is tried. Over the second, the gradient could mislead, so there is an error.
_ACCURATE, _USABLE = 3e-7, 1e-3
# A value under this, for each unit of weight, is too small to be worth an accurate solve.
_NEGLIGIBLE = 1e-14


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
        self._latent = {id(v) for c in self._domain for v in c.variables()} - {id(self._lam)}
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

    def domain(self) -> tuple[str, Callback]:
        """The kind of the domain, and its projector."""
        return self._choose(self._domain_rows, self._domain, self._domain_name)

    def piece(self, answer: Any, piece: Any) -> tuple[str, Callback]:
        """The kind of a piece cut with the domain, and its projector."""
        where = name_piece(self._structure, answer, piece)
        own = self._constraints(answer, piece)
        coupled = any(id(v) in self._latent for c in own for v in c.variables())
        if self._domain_rows is None:
            rows = None
        elif coupled or len(self._p.model.hidden):
            rows = self._rows(own + self._domain, where)
        elif (rows := self._rows(own, where)) is not None:
            rows += self._domain_rows
        return self._choose(rows, own + self._domain, where)

    def piece_by_solver(self, answer: Any, piece: Any) -> tuple[Callback, Cone]:
        """A projector that gives the piece to Clarabel every time, whatever its shape."""
        where = name_piece(self._structure, answer, piece)
        return self._by_solver(self._constraints(answer, piece), where)

    def domain_by_solver(self) -> tuple[Callback, Cone]:
        return self._by_solver([], self._domain_name)

    def _by_solver(self, own: list[Any], where: str) -> tuple[Callback, Cone]:
        constraints = own + self._domain
        # Clarabel needs a row, and this one says nothing.
        cone = Cone(self._form([*constraints, 0 * self._lam[0] <= 1], where), self._p)
        cone.follower = None
        self._cones.append(cone)
        if self._p.model.kind == EXPONENTIAL:  # Only the active-set solver has a dual bound there.
            return self._choose(self._rows(constraints, where), constraints, where)[1], cone
        return bind_python(self._cone_projector(lambda: cone, where)), cone

    def _constraints(self, answer: Any, piece: Any) -> list[Any]:
        where = name_piece(self._structure, answer, piece)
        return collect(lambda: self._structure.constraints(answer, piece, self._lam), where)

    def _form(self, constraints: list[Any], where: str) -> ConeForm:
        form, hidden = canonicalise(constraints, self._lam, where), self._p.model.hidden
        if len(hidden) == 0:
            return form
        # Directions of θ that no arm sees are free, like auxiliary variables.
        free = form.on_lam @ hidden.T
        free[np.abs(free) <= abs(form.on_lam) @ self._p.model.hidden_error.T] = 0
        return replace(form, on_extra=sparse.hstack([form.on_extra, sparse.csr_array(free)], "csr"))

    def _rows(self, constraints: list[Any], where: str) -> Rows | None:
        if not constraints:
            return Rows.of([])
        return to_rows(self._form(constraints, where), self._p.model.low, self._p.model.high)

    def _choose(
        self, rows: Rows | None, constraints: list[Any], where: str
    ) -> tuple[str, Callback]:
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

    def _polyhedral(self, rows: Rows, fallback: Callable[[int], None]) -> tuple[str, Callback]:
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

    def _box(self, rows: Rows) -> tuple[str, Callback]:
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
        p = self._p
        is_empty = False

        def project(piece: int) -> None:
            nonlocal is_empty
            try:
                if not is_empty:
                    self._project_on_cone(cone(), piece)
            except ProvenEmpty:
                is_empty = True
            except SolverError as error:
                raise SolverError(
                    f"{where} could not be projected on: {error}. Rescale the constraints so that "
                    "their numbers are of similar size, or override project()."
                ) from error
            if is_empty:
                clear(p)
                p.value = math.inf

        return project

    def _project_on_cone(self, cone: Cone, piece: int) -> None:
        """Reply with the projection on a verified half-space, once it matches the solver's."""
        p = self._p
        trouble = SolverError("its dual solution proves nothing")
        best: tuple[float, HalfSpace] | None = None
        for mend in (cone.refocus, cone.refocus, cone.forget, cone.refocus):
            try:
                found = cone.closest()
            except SolverError as error:
                trouble = error
                cone.forget()
                continue
            clear(p)
            cone.start_follower(found)
            if found.value == 0:
                return
            if p.model.kind == EXPONENTIAL:
                raise SolverError("the active-set solver failed")
            if cone.follower is not None:
                if follow(cone.follower):
                    return
                cone.start_follower(found)
            for half in cone.half_spaces(found):
                mismatch = self._mismatch(half, found, piece)
                if mismatch < _ACCURATE:
                    return
                if best is None or mismatch < best[0]:
                    best = mismatch, half
                    trouble = SolverError(
                        f"the solver's value {found.value:g} and the verified {p.value:g} differ"
                    )
            mend()
        if best is None or not best[0] < _USABLE:
            raise trouble
        self._project_on_half_space(best[1], piece)

    def _mismatch(self, half: HalfSpace, found: Closest, piece: int) -> float:
        """Project on a half-space. Returns the relative distance of its value from the solver's."""
        p = self._p
        try:
            self._project_on_half_space(half, piece)
        except SolverError:
            return math.inf
        if not p.weights.all():  # The solver used stand-in weights, so the two are not comparable.
            return 0.0
        # The allowance for rounding moves the half-space, and no other solve could win that back.
        moved = half.allowance / max(abs(half.level - half.allowance), 1e-300)
        excused = min(3 * moved, 1.0) * found.value + _NEGLIGIBLE * p.weights.min()
        return max(abs(p.value - found.value) - excused, 0.0) / found.value

    def _project_on_half_space(self, half: HalfSpace, piece: int) -> None:
        def give_up(_: int) -> None:
            raise SolverError("its supporting half-space could not be projected on")

        clear(self._p)
        if half.level < 0:
            if not half.normal.any():
                give_up(piece)
            columns = np.flatnonzero(half.normal)
            normal = half.normal[columns] / np.abs(half.normal).max()
            level = half.level / np.abs(half.normal).max()
            bound = np.array([level + normal @ centre_of(self._p)[columns]])
            rows = Rows(np.array([0, len(columns)]), columns, normal, bound)
            run_kernel(call_from_python, self._polyhedral(rows, give_up)[1], piece)
            if self._p.value == math.inf:
                give_up(piece)
