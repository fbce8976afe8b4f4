"""Polyhedra as rows in λ alone: auxiliary variables are eliminated (Fourier-Motzkin)."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.arrays import Floats
from purex.projection.constraints.digests import digest_of
from purex.projection.constraints.forms import ConeForm
from purex.projection.constraints.memory import Memory
from purex.projection.constraints.rows import BOUND, Row, Rows

# Elimination may add this many rows. A 1-norm of n terms has 2ⁿ faces, so it goes to Clarabel.
_MOST_NEW_ROWS = 300
# An entry under this fraction of the terms that were summed into it is taken to have cancelled.
_CANCELLED = 1e-14
# A bound is loosened, for rounding, by this fraction of the terms that cancelled in it.
_ROUNDING = 1e-15
# A row 0 ≤ b says that the set is empty only if b is under minus this fraction of its terms.
_CLEARLY_NEGATIVE = 10 * _CANCELLED

_ROWS: Memory[Rows | None] = Memory(lambda rows: () if rows is None else vars(rows).values())


def to_rows(form: ConeForm, low: float | Floats, high: float | Floats) -> Rows | None:
    """The rows of a polyhedron, less those that the range [low, high] of each λ implies.

    None if the set is curved or has too many faces. A row with no terms means that it is empty.
    """
    if not form.polyhedral:
        return None
    n = form.on_lam.shape[1]
    key = digest_of(n, form.n_equalities, low, high, *form.arrays())
    return _ROWS.recall(key, lambda: _eliminated(form, low, high))


def _eliminated(form: ConeForm, low: float | Floats, high: float | Floats) -> Rows | None:
    n = form.on_lam.shape[1]
    system = _System(n)
    parts = zip(_terms(form.on_lam, 0), _terms(form.on_extra, n), form.bound.tolist(), strict=True)
    for i, (on_lam, on_extra, bound) in enumerate(parts):
        row = {**on_lam, **on_extra, BOUND: bound}
        sizes = {key: abs(value) for key, value in row.items()}
        system.add(_Derived(row, sizes, i < form.n_equalities))
    if not system.eliminate():
        return None
    lows, highs = (np.broadcast_to(end, n) for end in (low, high))
    return Rows.of([row for row in system.inequalities() if not _implied(row, lows, highs)])


def _terms(matrix: Any, first_column: int) -> Iterator[Row]:
    """The rows of a sparse matrix, with its columns numbered from `first_column`."""
    terms = list(zip(matrix.indices.tolist(), matrix.data.tolist(), strict=True))
    for first, end in itertools.pairwise(matrix.indptr.tolist()):
        yield {first_column + column: value for column, value in terms[first:end] if value}


def _implied(row: Row, lows: Floats, highs: Floats) -> bool:
    """Whether the row holds for every λ in the range."""
    terms = [(column, value) for column, value in row.items() if column != BOUND]
    largest: float = sum(value * (highs if value > 0 else lows).item(k) for k, value in terms)
    return largest <= row.get(BOUND, 0.0)


@dataclass(frozen=True)
class _Derived:
    """A row, with the sum of the sizes of the terms that went into each of its entries."""

    row: Row
    sizes: Row
    is_equality: bool

    def without(self, column: int, pivot: _Derived) -> _Derived:
        """This row plus the multiple of `pivot` that removes a column."""
        factor = -self.row[column] / pivot.row[column]
        row = dict(self.row)
        sizes = dict(self.sizes)
        for key, size in pivot.sizes.items():
            row[key] = row.get(key, 0.0) + factor * pivot.row.get(key, 0.0)
            sizes[key] = sizes.get(key, 0.0) + abs(factor) * size
            if key != BOUND and (key == column or abs(row[key]) <= _CANCELLED * sizes[key]):
                del row[key]
        return _Derived(row, sizes, self.is_equality and pivot.is_equality)

    def as_inequality(self, sign: float) -> Row:
        """The row times a sign, loosened so that rounding cannot have cut anything off the set."""
        row = {column: sign * value for column, value in self.row.items() if value}
        bound = row.get(BOUND, 0.0)
        if bound and len(row) == 1:  # A negative bound would now say that the set is empty.
            row[BOUND] += _CLEARLY_NEGATIVE * self.sizes[BOUND]
        elif bound:
            row[BOUND] += _ROUNDING * (self.sizes[BOUND] - abs(bound))
        return row


class _System:
    """Rows, indexed by the auxiliary variables (the columns from `n` on) that they hold."""

    def __init__(self, n: int) -> None:
        self.n = n
        self.last_key = 0
        self.rows: dict[int, _Derived] = {}
        self.holding: dict[int, set[int]] = defaultdict(set)

    def add(self, derived: _Derived) -> None:
        self.last_key += 1
        self.rows[self.last_key] = derived
        for column in derived.row:
            if column >= self.n:
                self.holding[column].add(self.last_key)

    def take(self, key: int) -> _Derived:
        """Remove a row and return it."""
        for column in self.rows[key].row:
            if column in self.holding:
                self.holding[column].discard(key)
        return self.rows.pop(key)

    def eliminate(self) -> bool:
        """Remove every auxiliary variable. False if that would make too many rows."""
        most = len(self.rows) + _MOST_NEW_ROWS
        for column in sorted(self.holding, key=lambda c: len(self.holding[c])):
            holders = [self.take(key) for key in sorted(self.holding[column])]
            # An equality determines the variable, so it is substituted in the other rows.
            if equalities := [each for each in holders if each.is_equality]:
                pivot = max(equalities, key=lambda each: abs(each.row[column]))
                for each in holders:
                    if each is not pivot:
                        self.add(each.without(column, pivot))
                continue
            # Otherwise the variable has a value exactly if no lower bound exceeds an upper one.
            above = [each for each in holders if each.row[column] > 0]
            below = [each for each in holders if each.row[column] < 0]
            if len(self.rows) + len(above) * len(below) > most:
                return False
            for each in above:
                for other in below:
                    self.add(each.without(column, other))
        return True

    def inequalities(self) -> list[Row]:
        """The rows without repeats, and with each equality as two inequalities."""
        unique: dict[frozenset[tuple[int, float]], Row] = {}
        for derived in self.rows.values():
            for sign in (1.0, -1.0) if derived.is_equality else (1.0,):
                row = derived.as_inequality(sign)
                unique[frozenset(row.items())] = row
        return list(unique.values())
