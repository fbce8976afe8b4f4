"""Polyhedra as rows in λ alone: auxiliary variables are eliminated (Fourier-Motzkin)."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from purex.arrays import Floats, Ints, ints

if TYPE_CHECKING:
    from purex.projection.canonical import ConeForm

_MOST_NEW_ROWS = 300  # a norm1 over n terms has 2ⁿ faces; the cone solver takes those
_BOUND = -1  # the key under which a row keeps its right-hand side

Row = dict[int, float]


@dataclass(frozen=True)
class Rows:
    """The inequalities Σ coefficient·λ[column] ≤ bound, as compressed sparse rows."""

    start: Ints
    column: Ints
    coefficient: Floats
    bound: Floats

    def __len__(self) -> int:
        return len(self.bound)

    def __add__(self, other: Rows) -> Rows:
        return Rows(
            np.concatenate([self.start, other.start[1:] + self.start[-1]]),
            np.concatenate([self.column, other.column]),
            np.concatenate([self.coefficient, other.coefficient]),
            np.concatenate([self.bound, other.bound]),
        )

    @classmethod
    def of(cls, rows: list[Row]) -> Rows:
        terms = [sorted(item for item in row.items() if item[0] != _BOUND) for row in rows]
        start = ints(len(rows) + 1)
        start[1:] = np.cumsum([len(row) for row in terms])
        return cls(
            start,
            np.array([column for row in terms for column, _ in row], dtype=np.int64),
            np.array([value for row in terms for _, value in row], dtype=np.float64),
            np.array([row.get(_BOUND, 0.0) for row in rows], dtype=np.float64),
        )

    @classmethod
    def range_of(cls, n_arms: int, low: float, high: float) -> Rows:
        """low ≤ λ ≤ high, where those are finite."""
        sides = [(sign, end) for sign, end in ((-1.0, low), (1.0, high)) if np.isfinite(end)]
        return cls.of([{k: sign, _BOUND: sign * end} for sign, end in sides for k in range(n_arms)])

    def differences(self) -> bool:
        """Whether every row bounds one arm, or the difference of two."""
        lengths = np.diff(self.start)
        first = self.start[:-1][lengths == 2]
        opposed = self.coefficient[first] == -self.coefficient[first + 1]
        return bool((lengths <= 2).all() and opposed.all())

    def orders(self) -> bool:
        """Whether every row bounds one arm, or puts one arm below another."""
        return self.differences() and not self.bound[np.diff(self.start) == 2].any()


def to_rows(form: ConeForm, low: float, high: float) -> Rows | None:
    """The rows of a polyhedron, less those that the range [low, high] of each λ implies.

    None if the set is curved or has too many faces. A row with no terms means that it is empty.
    """
    from scipy import sparse

    if not form.polyhedral:
        return None
    n = form.on_lam.shape[1]
    matrix = sparse.hstack([form.on_lam, form.on_extra], format="csr")
    matrix.eliminate_zeros()
    start, columns, values = matrix.indptr.tolist(), matrix.indices.tolist(), matrix.data.tolist()
    system = _System(n)
    for i, bound in enumerate(form.bound.tolist()):
        span = slice(start[i], start[i + 1])
        row = {**dict(zip(columns[span], values[span], strict=True)), _BOUND: bound}
        if bound < np.inf:
            system.add(row, equality=i < form.dims.zero)
    if not system.eliminate():
        return None
    return Rows.of([row for row in system.inequalities() if not _implied(row, low, high)])


def _implied(row: Row, low: float, high: float) -> bool:
    terms = [value for column, value in row.items() if column != _BOUND]
    largest = sum(value * (high if value > 0 else low) for value in terms)
    return largest <= row.get(_BOUND, 0.0)


class _System:
    """Rows, indexed by the auxiliary variables that they hold."""

    def __init__(self, n: int) -> None:
        self.n, self.made = n, 0
        self.rows: dict[int, tuple[Row, bool]] = {}
        self.holding: dict[int, set[int]] = defaultdict(set)

    def add(self, row: Row, equality: bool) -> None:
        self.made += 1
        self.rows[self.made] = (row, equality)
        for column in row:
            if column >= self.n:
                self.holding[column].add(self.made)

    def take(self, key: int) -> tuple[Row, bool]:
        for column in self.rows[key][0]:
            if column in self.holding:
                self.holding[column].discard(key)
        return self.rows.pop(key)

    def eliminate(self) -> bool:
        most = len(self.rows) + _MOST_NEW_ROWS
        for column in sorted(self.holding, key=lambda c: len(self.holding[c])):
            rows = [self.take(key) for key in sorted(self.holding[column])]
            equalities = [row for row, equality in rows if equality]
            if equalities:
                pivot = max(equalities, key=lambda row: abs(row[column]))
                for row, equality in rows:
                    if row is not pivot:
                        self.add(_cancel(row, pivot, column), equality)
                continue
            above = [row for row, _ in rows if row[column] > 0]
            below = [row for row, _ in rows if row[column] < 0]
            if len(self.rows) + len(above) * len(below) > most:
                return False
            for row in above:
                for other in below:
                    self.add(_cancel(row, other, column), equality=False)
        return True

    def inequalities(self) -> list[Row]:
        unique: dict[frozenset[tuple[int, float]], Row] = {}
        for row, equality in self.rows.values():
            for sign in (1.0, -1.0) if equality else (1.0,):
                signed = {column: sign * value for column, value in row.items() if value}
                unique[frozenset(signed.items())] = signed
        return list(unique.values())


def _cancel(row: Row, pivot: Row, column: int) -> Row:
    """`row` plus the multiple of `pivot` that removes a column."""
    factor, result = -row[column] / pivot[column], dict(row)
    for key, value in pivot.items():
        total = result.get(key, 0.0) + factor * value
        if abs(total) > 1e-14 * abs(factor * value):
            result[key] = total
        else:
            result.pop(key, None)
    return result
