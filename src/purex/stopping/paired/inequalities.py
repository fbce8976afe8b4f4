"""The pieces of an answer as linear inequalities, read from the structure's `constraints`."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable
from typing import Any

from purex.arrays import brief
from purex.errors import InputError, blaming
from purex.stopping.paired.affine import Affine, Row
from purex.structure import Structure

#: The most inequalities that one answer may have.
MOST_ROWS = 250_000


def refusal(structure: Structure, reason: str) -> InputError:
    """The error for a question that cannot be asked on shared items."""
    return InputError(
        f"Shared items cannot serve {type(structure).__name__}: {reason}. Leave out items, and "
        "draw an item at random for each pull."
    )


class InequalityReader:
    """Reads the pieces of one structure. The domain is left out, which only enlarges them."""

    def __init__(self, structure: Structure) -> None:
        self._structure = structure
        self._variable = Affine.variable(structure.n_arms)

    def pieces_of(self, answer: Hashable) -> dict[Hashable, list[Row]]:
        """The inequalities of each piece of an answer, by its label."""
        structure = self._structure
        with blaming(f"{type(structure).__name__}.pieces, for the answer {brief(answer)},"):
            labels = list(itertools.islice(structure.pieces(answer), MOST_ROWS + 1))
        pieces = {}
        room = MOST_ROWS - len(labels)
        for label in labels:
            if room < 0:
                break
            pieces[label] = self._rows(answer, label)
            room -= len(pieces[label]) - 1
        if room < 0:
            raise refusal(structure, f"an answer has over {MOST_ROWS:,} inequalities")
        return pieces

    def _rows(self, answer: Hashable, label: Hashable) -> list[Row]:
        try:
            given = self._structure.constraints(answer, label, self._variable)
            rows = [row for constraint in given for row in constraint.rows()]
        except Exception:
            # If the hook is at fault, and not the stand-in, then cvxpy's reading says how.
            rows = self._rows_by_cvxpy(answer, label)
        # A row with no arms always holds, or else shows that the piece is empty.
        return list(dict.fromkeys(row for row in rows if row[0] or row[2] < 0.0))

    @functools.cached_property
    def _cvxpy_variable(self) -> Any:
        import cvxpy

        return cvxpy.Variable(self._structure.n_arms, name="lam")

    def _rows_by_cvxpy(self, answer: Hashable, label: Hashable) -> list[Row]:
        from purex.projection.constraints.canonical import canonicalise, collect
        from purex.projection.constraints.compiler import name_piece
        from purex.projection.constraints.elimination import to_rows

        structure, lam = self._structure, self._cvxpy_variable
        where = name_piece(structure, answer, label)
        constraints = collect(lambda: structure.constraints(answer, label, lam), where)
        if not constraints:
            return []
        rows = to_rows(canonicalise(constraints, lam, where), -math.inf, math.inf)
        if rows is None:
            raise refusal(
                structure,
                f"its piece {brief(label)} of the answer {brief(answer)} is curved, or has too "
                "many faces, and bets on items need linear inequalities",
            )
        arms, weights = rows.column.tolist(), rows.coefficient.tolist()
        return [
            (tuple(arms[first:end]), tuple(weights[first:end]), bound)
            for (first, end), bound in zip(
                itertools.pairwise(rows.start.tolist()), rows.bound.tolist(), strict=True
            )
        ]
