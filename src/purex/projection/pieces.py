"""Asking a structure for the pieces of an answer, and keeping what is known of them."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from purex import limits
from purex.arrays import IntTable, brief, ints
from purex.errors import StructureError, blaming
from purex.native.callbacks import Callback
from purex.projection.closed_form import ClosedForm
from purex.projection.inputs import centre_of
from purex.projection.workspace import Projection
from purex.structure import Structure, shortcut_applies

# Memory is counted in rows of a closed form. A table costs about this many before it has any
# pieces, and a piece that has a solver of its own about this many.
_MEMORY_OF_TABLE = 50
_MEMORY_OF_SOLVER = 200
# The tables of past answers are all dropped once they take more than this.
_MOST_MEMORY = 2_000_000
# Pieces on demand are taken this many at a time, since each batch may lower the limit for the next.
_BATCH = 4


@dataclass
class PieceTable:
    """What is known of one answer's pieces. A piece is known here by its index."""

    count: int
    #: The closed form's row for each piece, if there is a closed form.
    rows: IntTable | None = None
    #: The structure's own name for each piece, once they have been asked for.
    labels: list[Hashable] | None = None
    #: The `Switch.targets` of the pieces, if their constraints may be solved.
    targets: IntTable | None = None
    #: The kind and the callback of each piece whose constraints have been compiled.
    solvers: dict[int, tuple[str, Callback]] = field(default_factory=dict)
    #: The callback that checks each piece that the structure's `project` said was empty.
    confirming: dict[int, Callback] = field(default_factory=dict)

    def make_targets(self, uncompiled: Callback) -> None:
        """Send each piece to its own solver, or to `uncompiled` if it has none yet."""
        self.targets = ints(self.count, 2)
        self.targets[:] = uncompiled.function, uncompiled.state
        for piece, (_, callback) in self.solvers.items():
            self.targets[piece] = callback.function, callback.state


class PieceTables:
    """The tables of the answers met so far, within a limit on their memory."""

    def __init__(self) -> None:
        self._tables: dict[Hashable, PieceTable] = {}
        self._memory = 0

    def get(self, answer: Hashable) -> PieceTable | None:
        return self._tables.get(answer)

    def add(self, answer: Hashable, table: PieceTable) -> None:
        if self._memory > _MOST_MEMORY:
            self.clear()
        self._tables[answer] = table
        memory_of_piece = 1 if table.targets is None else _MEMORY_OF_SOLVER
        self._memory += _MEMORY_OF_TABLE + table.count * memory_of_piece

    def clear(self) -> None:
        self._tables = {}
        self._memory = 0


def name_piece(structure: Structure, answer: Any, piece: Any) -> str:
    """How an error message refers to the piece with this label."""
    return f"{type(structure).__name__}, piece {piece!r} of answer {answer!r}"


def list_pieces(structure: Structure, answer: Any) -> list[Hashable]:
    """The labels of all the pieces of an answer."""
    with _blaming_hook(structure, "pieces", answer):
        pieces = structure.pieces(answer)
        _require_iterable(structure, "pieces", answer, pieces)
        labels = list(itertools.islice(pieces, limits.MAX_PIECES + 1))
    limits.check_pieces(type(structure).__name__, len(labels))
    return labels


def new_pieces_within(
    structure: Structure,
    answer: Any,
    p: Projection,
    limit: float,
    known: set[Hashable],
    most: int = _BATCH,
) -> list[Hashable]:
    """Up to `most` labels, none of them `known`, of pieces whose value may be under the limit."""
    with _blaming_hook(structure, "pieces_within", answer):
        near = structure.pieces_within(answer, p.weights.copy(), centre_of(p).copy(), limit)
        _require_iterable(structure, "pieces_within", answer, near)
        fresh: dict[Hashable, None] = {}
        for label in near:
            if label not in known:
                fresh[label] = None
                if len(fresh) == most:
                    break
    return list(fresh)


def rows_of(structure: Structure, form: ClosedForm, answer: Any) -> IntTable:
    """The closed form's row for each piece of an answer. A plain list is taken as one column."""
    if form.rows is None:
        return rows_of_labels(structure, form, answer, list_pieces(structure, answer))
    with _blaming_hook(structure, "closed_form().rows", answer):
        return _as_table(form.rows(answer))


def rows_of_labels(
    structure: Structure,
    form: ClosedForm,
    answer: Any,
    labels: list[Hashable],
    above: IntTable | None = None,
) -> IntTable:
    """The rows of some pieces, for a closed form that gives one at a time, under those `above`."""
    assert form.row is not None
    with _blaming_hook(structure, "closed_form().row", answer):
        rows = _as_table([form.row(answer, label) for label in labels])
        return rows if above is None or not len(above) else np.concatenate([above, rows])


def is_on_demand(structure: Structure) -> bool:
    """Whether the engine takes the structure's pieces from `pieces_within`."""
    return shortcut_applies(structure, "pieces_within") and structure.pieces_are_few is not True


def _as_table(rows: Any) -> IntTable:
    table = np.array(rows, dtype=np.int64, order="C")
    return table[:, None] if table.ndim == 1 else table


def _blaming_hook(structure: Structure, hook: str, answer: Any) -> AbstractContextManager[None]:
    return blaming(f"{type(structure).__name__}.{hook}, for the answer {brief(answer)},")


def _require_iterable(structure: Structure, hook: str, answer: Any, pieces: Any) -> None:
    if not hasattr(pieces, "__iter__"):
        raise StructureError(
            f"{type(structure).__name__}.{hook} must return a list; got {brief(pieces)} for the "
            f"answer {brief(answer)}."
        )
