"""A structure's pieces, answer by answer, and the closed form that may serve them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from purex import limits
from purex.arrays import ints
from purex.errors import InputError, StructureError, suggestion
from purex.projection.closed_form import ClosedForm
from purex.projection.pieces import (
    PieceTable,
    PieceTables,
    is_on_demand,
    list_pieces,
    name_piece,
    rows_of,
    rows_of_labels,
)
from purex.projection.shortcuts import closed_form_of, has_compiled_projection
from purex.structure import Structure, check_structure_type, link_of

#: A user's choices: the structure's own projection if it has one, the simplest solver of each
#: piece's constraints, or the conic solver for every piece.
METHODS = ("auto", "constraints", "cvxpy")
#: The compiled closed form alone, with no fitting to the domain.
KERNEL = "kernel"


class Catalogue:
    """Lists the pieces of one structure, one answer at a time. A `Projector` also solves them.

    It compiles nothing and reads no constraints, so it is cheap to ask when choosing the rules.

    Attributes
    ----------
    answer
        The loaded answer.
    closed_form
        The compiled closed form, if it is in use.
    on_demand
        Whether the pieces are listed only as they are found.
    """

    def __init__(self, structure: Structure, method: str = "auto") -> None:
        check_structure_type(structure)
        if method not in (*METHODS, KERNEL):
            raise InputError(f"Unknown projector {method!r}. {suggestion(str(method), METHODS)}")
        self.structure = structure
        self.method = method
        self.on_demand = is_on_demand(structure)
        self.closed_form = self._choose_closed_form()
        self.answer: Any = None
        self._table = PieceTable(0)
        self._tables = PieceTables()

    def load(self, answer: Hashable) -> int:
        """Turn to this answer, and return its number of pieces."""
        table = self._tables.get(answer)
        if table is None:
            table = self._new_table(answer)
            self._tables.add(answer, table)
        self.answer = answer
        self._table = table
        return table.count

    def labels(self) -> list[Hashable]:
        """The structure's own names for the loaded answer's pieces, by index."""
        if self._table.labels is None:
            self._table.labels = list_pieces(self.structure, self.answer)
        return self._table.labels

    def extend(self, fresh: list[Hashable]) -> None:
        """Add these pieces on demand to the loaded answer's."""
        if fresh:
            table, labels = self._table, self.labels()
            limits.check_pieces(self._name, len(labels) + len(fresh))
            if (form := self.closed_form) is not None:
                table.rows = rows_of_labels(self.structure, form, self.answer, fresh, table.rows)
            labels.extend(fresh)
            table.count = len(labels)
            self._make_targets(table)
            self.load(self.answer)

    def name_piece(self, piece: int) -> str:
        """How an error message refers to the piece with this index."""
        return name_piece(self.structure, self.answer, self.labels()[piece])

    @property
    def _name(self) -> str:
        return type(self.structure).__name__

    def _choose_closed_form(self) -> ClosedForm | None:
        """The structure's closed form, if the method allows it and it can serve the pieces."""
        is_wanted = self.method == "auto" and has_compiled_projection(self.structure)
        form = closed_form_of(self.structure) if is_wanted or self.method == KERNEL else None
        if form is not None and form.widen is not None and link_of(self.structure):
            raise StructureError(f"{self._name}.closed_form: widen cannot go with a link.")
        if form is None or not self.on_demand:
            return form
        if form.row is not None and form.widen is None:
            # The search knows nothing of these promises, so pieces left out might not keep them.
            return replace(form, comparisons=None, shared_pieces=None, valid_outside_domain=False)
        if self.method != KERNEL:
            return None
        self.on_demand = False  # The kernel was asked for, and it needs the whole list.
        return form

    def _new_table(self, answer: Any) -> PieceTable:
        if self.closed_form is None:
            labels = [] if self.on_demand else list_pieces(self.structure, answer)
            table = PieceTable(len(labels), labels=labels)
        elif self.on_demand:
            table = PieceTable(0, rows=ints(0, 1), labels=[])
        else:
            rows = rows_of(self.structure, self.closed_form, answer)
            table = PieceTable(len(rows), rows=rows)
        self._make_targets(table)
        return table

    def _make_targets(self, table: PieceTable) -> None:
        """Prepare to solve the pieces of a table that is new or has grown. Here none is solved."""
