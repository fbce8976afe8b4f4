"""The automatic projector: each piece is compiled, when first needed, to the simplest solver."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from purex.errors import StructureError
from purex.families.divergence import CompiledFamily
from purex.native.callbacks import Callback, bind, bind_python
from purex.projection.constraints.canonical import ConeForm, canonicalise, collect
from purex.projection.constraints.cone import Cone, form_of
from purex.projection.constraints.confirmation import ConfirmedProjection
from purex.projection.constraints.elimination import to_rows
from purex.projection.constraints.product import parts_of, product_of
from purex.projection.constraints.rows import Rows
from purex.projection.constraints.simplest import PolyhedralSolvers
from purex.projection.constraints.warm_newton import project_warm
from purex.projection.workspace import Projection, has_unseen_directions
from purex.structure import Structure


def name_piece(structure: Structure, answer: Any, piece: Any) -> str:
    """How an error message refers to the piece with this label."""
    return f"{type(structure).__name__}, piece {piece!r} of answer {answer!r}"


class Compiler:
    """Turns the constraints of one structure into callbacks that project the inputs in `p`.

    A set's *kind* is a word for its shape, such as "box" or "cone". The argument `where` is always
    the name of a set, for error messages.
    """

    def __init__(self, structure: Structure, p: Projection) -> None:
        self._structure = structure
        self._p = p
        self._lam = cp.Variable(structure.dimension, name="lam")
        self._domain_name = f"{type(structure).__name__}.domain"
        self._domain = collect(lambda: structure.domain(self._lam), self._domain_name)
        self._domain_rows = self._rows(self._domain, self._domain_name)
        self._domain_auxiliaries = _variables_of(self._domain) - {id(self._lam)}
        self._polyhedra = PolyhedralSolvers(p, structure.dimension)
        self._cones: list[Cone] = []

    @property
    def restricts(self) -> bool:
        """Whether the domain rules anything out."""
        return self._domain_rows is None or len(self._domain_rows) > 0

    def forget(self) -> None:
        """Drop every warm start."""
        self._polyhedra.forget()
        for cone in self._cones:
            cone.forget()

    def domain(self) -> tuple[str, Callback]:
        """The kind of the domain, and the callback that projects on it."""
        return self._choose(self._domain_rows, self._domain, self._domain_name)

    def piece(self, answer: Any, piece: Any) -> tuple[str, Callback]:
        """The kind of a piece cut with the domain, and the callback that projects on it."""
        where = name_piece(self._structure, answer, piece)
        own = self._constraints(answer, piece)
        # The domain's rows can be reused unless the two share a variable that must be eliminated.
        shares_auxiliaries = bool(_variables_of(own) & self._domain_auxiliaries)
        if self._domain_rows is None:
            rows = None
        elif shares_auxiliaries or has_unseen_directions(self._p):
            rows = self._rows(own + self._domain, where)
        elif (rows := self._rows(own, where)) is not None:
            rows += self._domain_rows
        return self._choose(rows, own + self._domain, where)

    def piece_by_solver(self, answer: Any, piece: Any) -> tuple[Callback, Cone]:
        """A callback that gives the piece to Clarabel every time, whatever its shape."""
        where = name_piece(self._structure, answer, piece)
        return self._by_solver(self._constraints(answer, piece), where)

    def domain_by_solver(self) -> tuple[Callback, Cone]:
        """A callback that gives the domain to Clarabel every time, whatever its shape."""
        return self._by_solver([], self._domain_name)

    def _by_solver(self, own: list[Any], where: str) -> tuple[Callback, Cone]:
        constraints = own + self._domain
        # Clarabel needs a row, and this one says nothing.
        cone = self._new_cone(self._form([*constraints, 0 * self._lam[0] <= 1], where))
        cone.warm_solver = None
        if cone.in_rates:  # Only the active-set solver has a dual bound there.
            return self._choose(self._rows(constraints, where), constraints, where)[1], cone
        return bind_python(ConfirmedProjection(self._p, lambda: cone, self._polyhedra, where)), cone

    def _choose(
        self, rows: Rows | None, constraints: list[Any], where: str
    ) -> tuple[str, Callback]:
        """The kind of a set and its callback. `rows` is the same set, if it is a polyhedron."""
        if rows is not None and self._p.model.is_mixed:
            return self._choose_by_parts(rows, where)
        # A polyhedron needs its cone only if its own solver fails, so that is made on first use.
        cone = functools.cache(lambda: self._new_cone(self._form(constraints, where)))
        if self._p.model.in_rates and (not self._p.model.is_mixed or cone().in_rates):
            _require_orders(rows, self._p.model, where)
        by_clarabel = ConfirmedProjection(self._p, cone, self._polyhedra, where)
        if rows is not None:
            return self._polyhedra.choose(rows, fallback=by_clarabel)
        warm_solver = cone().warm_solver
        if warm_solver is None:
            return "cone", bind_python(by_clarabel)
        warm_solver.fallback = bind_python(by_clarabel)
        return "cone", bind(project_warm, warm_solver)

    def _choose_by_parts(self, rows: Rows, where: str) -> tuple[str, Callback]:
        """The kind of a polyhedron and its callback, for arms of different distributions."""
        family = self._p.model
        if family.in_rates:
            _require_orders(rows, family, where)

        def choose(part: Rows) -> tuple[str, Callback]:
            cone = functools.cache(lambda: self._new_cone(form_of(part, len(family.scale))))
            by_clarabel = ConfirmedProjection(self._p, cone, self._polyhedra, where)
            return self._polyhedra.choose(part, fallback=by_clarabel)

        parts = parts_of(rows, family.kinds)
        if len(parts) == 1:
            return choose(rows)
        return "polyhedron", product_of(self._p, parts, lambda part: choose(part)[1])

    def _constraints(self, answer: Any, piece: Any) -> list[Any]:
        where = name_piece(self._structure, answer, piece)
        return collect(lambda: self._structure.constraints(answer, piece, self._lam), where)

    def _form(self, constraints: list[Any], where: str) -> ConeForm:
        """The conic form, with an auxiliary variable for each direction of θ that no arm sees."""
        form = canonicalise(constraints, self._lam, where)
        if not has_unseen_directions(self._p):
            return form
        family = self._p.model
        on_unseen = form.on_lam @ family.hidden.T
        # A coefficient that the error in the direction could account for is taken as zero.
        on_unseen[np.abs(on_unseen) <= abs(form.on_lam) @ family.hidden_error.T] = 0
        on_extra = sparse.hstack([form.on_extra, sparse.csr_array(on_unseen)], "csr")
        return replace(form, on_extra=on_extra)

    def _rows(self, constraints: list[Any], where: str) -> Rows | None:
        """The set as inequalities in λ alone. None if it is curved or has too many faces."""
        if not constraints:
            return Rows.of([])
        family = self._p.model
        ends = (family.lows, family.highs) if family.is_mixed else (family.low, family.high)
        return to_rows(self._form(constraints, where), *ends)

    def _new_cone(self, form: ConeForm) -> Cone:
        cone = Cone(form, self._p)
        self._cones.append(cone)
        return cone


def _variables_of(constraints: list[Any]) -> set[int]:
    """The identities of the cvxpy variables in these constraints."""
    return {id(variable) for constraint in constraints for variable in constraint.variables()}


def _require_orders(rows: Rows | None, family: CompiledFamily, where: str) -> None:
    """Refuse a set unless it is convex in the rates 1/λ too, as exponential rewards need."""
    if family.is_mixed:
        if rows is None or not _keeps_rates_apart(rows, family):
            raise StructureError(
                f"{where}: an exponential arm's mean may only be bounded, or ordered against "
                "another exponential arm's, and only in a set whose constraints are all linear. "
                "Anything else can make the projection non-convex, so no safe statistic is known. "
                "Use Bounded(0, limit) for times that have a limit."
            )
    elif rows is None or not rows.orders():
        raise StructureError(
            f"{where}: with exponential rewards, constraints may only order two means or bound "
            "one. Anything else makes the projection non-convex, so no safe statistic exists."
        )


def _keeps_rates_apart(rows: Rows, family: CompiledFamily) -> bool:
    """Whether each row with an exponential arm is an order or a bound, on such arms alone."""
    row_of_term = np.repeat(np.arange(len(rows)), np.diff(rows.start))
    in_rates = family.arms_in_rates[rows.column]
    own = rows.where(np.bincount(row_of_term, in_rates, len(rows)) > 0)
    return bool(family.arms_in_rates[own.column].all()) and own.orders()
