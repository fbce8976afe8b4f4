"""Polyhedra as rows in λ alone: auxiliary variables are eliminated (Fourier-Motzkin)."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from purex.arrays import Floats, Ints, ints

if TYPE_CHECKING:
    from purex.projection.constraints.canonical import ConeForm

_MOST_NEW_ROWS = 300  # a norm1 over n terms has 2ⁿ faces; the cone solver takes those
_BOUND = -1  # the key under which a row keeps its right-hand side

# An entry under this fraction of the terms that were summed into it is taken to have cancelled.
_CANCELLED = 1e-14
# The rounding that a bound is loosened by, as a fraction of the terms that cancelled in it.
_ROUNDING = 1e-15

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
        sizes = {key: abs(value) for key, value in row.items()}
        system.add(_Derived(row, sizes, i < form.n_equalities))
    if not system.eliminate():
        return None
    return Rows.of([row for row in system.inequalities() if not _implied(row, low, high)])


def _implied(row: Row, low: float, high: float) -> bool:
    terms = [value for column, value in row.items() if column != _BOUND]
    largest = sum(value * (high if value > 0 else low) for value in terms)
    return largest <= row.get(_BOUND, 0.0)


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
            if key != _BOUND and (key == column or abs(row[key]) <= _CANCELLED * sizes[key]):
                del row[key]
        return _Derived(row, sizes, self.is_equality and pivot.is_equality)

    def as_inequality(self, sign: float) -> Row:
        """The row times a sign, loosened so that rounding cannot have cut anything off the set."""
        row = {column: sign * value for column, value in self.row.items() if value}
        bound = row.get(_BOUND, 0.0)
        if bound and len(row) == 1:  # A negative bound would now say that the set is empty.
            row[_BOUND] += 10 * _CANCELLED * self.sizes[_BOUND]
        elif bound:
            row[_BOUND] += _ROUNDING * (self.sizes[_BOUND] - abs(bound))
        return row


class _System:
    """Rows, indexed by the auxiliary variables that they hold."""

    def __init__(self, n: int) -> None:
        self.n = n
        self.made = 0
        self.rows: dict[int, _Derived] = {}
        self.holding: dict[int, set[int]] = defaultdict(set)

    def add(self, derived: _Derived) -> None:
        self.made += 1
        self.rows[self.made] = derived
        for column in derived.row:
            if column >= self.n:
                self.holding[column].add(self.made)

    def take(self, key: int) -> _Derived:
        for column in self.rows[key].row:
            if column in self.holding:
                self.holding[column].discard(key)
        return self.rows.pop(key)

    def eliminate(self) -> bool:
        """Remove every auxiliary variable. False if that would make too many rows."""
        most = len(self.rows) + _MOST_NEW_ROWS
        for column in sorted(self.holding, key=lambda c: len(self.holding[c])):
            holders = [self.take(key) for key in sorted(self.holding[column])]
            if equalities := [each for each in holders if each.is_equality]:
                pivot = max(equalities, key=lambda each: abs(each.row[column]))
                for each in holders:
                    if each is not pivot:
                        self.add(each.without(column, pivot))
                continue
            above = [each for each in holders if each.row[column] > 0]
            below = [each for each in holders if each.row[column] < 0]
            if len(self.rows) + len(above) * len(below) > most:
                return False
            for each in above:
                for other in below:
                    self.add(each.without(column, other))
        return True

    def inequalities(self) -> list[Row]:
        unique: dict[frozenset[tuple[int, float]], Row] = {}
        for derived in self.rows.values():
            for sign in (1.0, -1.0) if derived.is_equality else (1.0,):
                row = derived.as_inequality(sign)
                unique[frozenset(row.items())] = row
        return list(unique.values())
