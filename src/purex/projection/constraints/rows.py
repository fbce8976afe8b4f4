"""A polyhedron as sparse inequalities in λ, and the tests of its shape."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from purex.arrays import Floats, Ints, ints

#: One inequality: the coefficient of each column, and the right-hand side under the key BOUND.
Row = dict[int, float]
BOUND = -1


@dataclass(frozen=True)
class Rows:
    """The inequalities Σ coefficient·λ[column] ≤ bound, as compressed sparse rows.

    Row i has the terms from start[i] up to start[i + 1]. Adding two such sets intersects them.
    """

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
        """These inequalities, with the terms of each in the order of their columns."""
        terms = [sorted(item for item in row.items() if item[0] != BOUND) for row in rows]
        start = ints(len(rows) + 1)
        start[1:] = np.cumsum([len(row) for row in terms])
        return cls(
            start,
            np.array([column for row in terms for column, _ in row], dtype=np.int64),
            np.array([value for row in terms for _, value in row], dtype=np.float64),
            np.array([row.get(BOUND, 0.0) for row in rows], dtype=np.float64),
        )

    @classmethod
    def range_of(cls, lows: Floats, highs: Floats) -> Rows:
        """The rows lows[k] ≤ λ[k] ≤ highs[k], for whichever of those ends are finite."""
        signs = np.repeat([-1.0, 1.0], len(lows))
        bounds = signs * np.concatenate([lows, highs])
        (kept,) = np.isfinite(bounds).nonzero()
        return cls(np.arange(len(kept) + 1), kept % len(lows), signs[kept], bounds[kept])

    def where(self, kept: NDArray[np.bool_]) -> Rows:
        """The rows whose flag is set."""
        lengths = np.diff(self.start)
        terms = np.repeat(kept, lengths)
        start = np.append(0, np.cumsum(lengths[kept]))
        return Rows(start, self.column[terms], self.coefficient[terms], self.bound[kept])

    def differences(self) -> bool:
        """Whether every row bounds one arm, or the difference of two."""
        lengths = np.diff(self.start)
        first = self.start[:-1][lengths == 2]
        opposed = self.coefficient[first] == -self.coefficient[first + 1]
        return bool((lengths <= 2).all() and opposed.all())

    def orders(self) -> bool:
        """Whether every row bounds one arm, or puts one arm below another."""
        return self.differences() and not self.bound[np.diff(self.start) == 2].any()
