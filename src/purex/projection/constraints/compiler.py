"""The automatic projector: each piece is compiled, when first needed, to the simplest solver."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from purex.errors import StructureError
from purex.families.divergence import CompiledFamily
from purex.native.callbacks import Callback, bind, bind_python
from purex.projection.constraints.canonical import canonicalise, collect
from purex.projection.constraints.cone import Cone
from purex.projection.constraints.confirmation import ConfirmedProjection
from purex.projection.constraints.elimination import to_rows
from purex.projection.constraints.forms import ConeForm, form_of
from purex.projection.constraints.product import parts_of, product_of
from purex.projection.constraints.rows import BOUND, Rows
from purex.projection.constraints.simplest import PolyhedralSolvers
from purex.projection.constraints.warm_newton import project_warm
from purex.projection.pieces import name_piece
from purex.projection.workspace import Projection, has_unseen_directions
from purex.structure import Structure

__all__ = ["Compiler", "name_piece"]


class Compiler:
    """Turns the constraints of one structure into callbacks that project the inputs in `p`.

    A set's *kind* is a word for its shape, such as "box" or "cone". The argument `where` is always
    the name of a set, for error messages. The argument `forms` is a set too: the intersection of
    forms that share no auxiliary variable. Constraints become forms as soon as a hook returns
    them, since a parameter in them may be given another value for the next piece.
    """

    def __init__(self, structure: Structure, p: Projection) -> None:
        self._structure = structure
        self._p = p
        self._lam = cp.Variable(structure.dimension, name="lam")
        self._domain_name = f"{type(structure).__name__}.domain"
        domain = collect(lambda: structure.domain(self._lam), self._domain_name)
        self._domain_form = canonicalise(domain, self._lam, self._domain_name)
        self._domain_rows = self._rows(self._whole([self._domain_form]))
        # The constraints themselves are needed again only if a piece may share their variables.
        self._domain_auxiliaries = _auxiliaries_of(domain, self._lam)
        self._domain = domain if self._domain_auxiliaries else []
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
        return self._choose(self._domain_rows, [self._domain_form], self._domain_name)

    def piece(self, answer: Any, piece: Any) -> tuple[str, Callback]:
        """The kind of a piece cut with the domain, and the callback that projects on it."""
        where = name_piece(self._structure, answer, piece)
        forms = self._forms_of_piece(answer, piece, where)
        # The domain's rows can be reused unless the two share a variable that must be eliminated.
        if self._domain_rows is None:
            rows = None
        elif len(forms) == 1 or has_unseen_directions(self._p):
            rows = self._rows(self._whole(forms))
        elif (rows := self._rows(forms[0])) is not None and len(self._domain_rows):
            rows += self._domain_rows
        return self._choose(rows, forms, where, may_relax=True)

    def piece_by_solver(self, answer: Any, piece: Any) -> tuple[Callback, Cone]:
        """A callback that gives the piece to Clarabel every time, whatever its shape."""
        where = name_piece(self._structure, answer, piece)
        return self._by_solver(self._forms_of_piece(answer, piece, where), where)

    def domain_by_solver(self) -> tuple[Callback, Cone]:
        """A callback that gives the domain to Clarabel every time, whatever its shape."""
        return self._by_solver([self._domain_form], self._domain_name)

    def _by_solver(self, forms: list[ConeForm], where: str) -> tuple[Callback, Cone]:
        # Clarabel needs a row, and 0 ≤ 1 says nothing.
        idle = form_of(Rows.of([{BOUND: 1.0}]), self._structure.dimension)
        by_clarabel = self._by_clarabel(lambda: self._whole([*forms, idle]), where)
        cone = by_clarabel.cone
        cone.warm_solver = None
        if cone.in_rates:  # Only the active-set solver has a dual bound there.
            return self._choose(self._rows(self._whole(forms)), forms, where)[1], cone
        return bind_python(by_clarabel), cone

    def _choose(
        self, rows: Rows | None, forms: list[ConeForm], where: str, may_relax: bool = False
    ) -> tuple[str, Callback]:
        """The kind of a set and its callback. `rows` is the same set, if it is a polyhedron.

        `may_relax` is as in `WarmCone`. It is not for the domain, whose fit must lie in it.
        """
        if rows is not None and self._p.model.is_mixed:
            return self._choose_by_parts(rows, where)
        by_clarabel = self._by_clarabel(lambda: self._whole(forms), where)
        if self._p.model.in_rates and (not self._p.model.is_mixed or by_clarabel.cone.in_rates):
            _require_orders(rows, self._p.model, where)
        if rows is not None:
            return self._polyhedra.choose(rows, fallback=by_clarabel)
        warm_solver = by_clarabel.cone.warm_solver
        if warm_solver is None:
            return "cone", bind_python(by_clarabel)
        warm_solver.may_relax = may_relax
        warm_solver.fallback = bind_python(by_clarabel)
        return "cone", bind(project_warm, warm_solver)

    def _choose_by_parts(self, rows: Rows, where: str) -> tuple[str, Callback]:
        """The kind of a polyhedron and its callback, for arms of different distributions."""
        family = self._p.model
        if family.in_rates:
            _require_orders(rows, family, where)

        def choose(part: Rows) -> tuple[str, Callback]:
            by_clarabel = self._by_clarabel(lambda: form_of(part, len(family.scale)), where)
            return self._polyhedra.choose(part, fallback=by_clarabel)

        parts = parts_of(rows, family.kinds)
        if len(parts) == 1:
            return choose(rows)
        return "polyhedron", product_of(self._p, parts, lambda part: choose(part)[1])

    def _forms_of_piece(self, answer: Any, piece: Any, where: str) -> list[ConeForm]:
        """The forms of a piece and of the domain; or one for both, if they share a variable."""
        own = collect(lambda: self._structure.constraints(answer, piece, self._lam), where)
        of_domain = {id(variable) for variable in self._domain_auxiliaries}
        if of_domain and any(id(each) in of_domain for each in _auxiliaries_of(own, self._lam)):
            return [canonicalise(own + self._domain, self._lam, where)]
        return [canonicalise(own, self._lam, where), self._domain_form]

    def _whole(self, forms: list[ConeForm]) -> ConeForm:
        """One form, with an auxiliary variable for each direction of θ that no arm sees."""
        form = functools.reduce(ConeForm.cut_with, forms)
        if not has_unseen_directions(self._p):
            return form
        family = self._p.model
        on_unseen = form.on_lam @ family.hidden.T
        # A coefficient that the error in the direction could account for is taken as zero.
        on_unseen[np.abs(on_unseen) <= abs(form.on_lam) @ family.hidden_error.T] = 0
        on_extra = sparse.hstack([form.on_extra, sparse.csr_array(on_unseen)], "csr")
        return replace(form, on_extra=on_extra)

    def _rows(self, form: ConeForm) -> Rows | None:
        """The set as inequalities in λ alone. None if it is curved or has too many faces."""
        family = self._p.model
        ends = (family.lows, family.highs) if family.is_mixed else (family.low, family.high)
        return to_rows(form, *ends)

    def _by_clarabel(self, form: Callable[[], ConeForm], where: str) -> ConfirmedProjection:
        return ConfirmedProjection(self._p, lambda: self._new_cone(form()), self._polyhedra, where)

    def _new_cone(self, form: ConeForm) -> Cone:
        cone = Cone(form, self._p)
        self._cones.append(cone)
        return cone


def _auxiliaries_of(constraints: list[Any], lam: Any) -> list[Any]:
    """The cvxpy variables in these constraints, other than `lam`."""
    return [
        each for constraint in constraints for each in constraint.variables() if each is not lam
    ]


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
