"""A convex set as matrices and cones, which is how every solver here receives it."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from purex.arrays import Floats, Ints
from purex.projection.constraints.cones import CurvedCone, SecondOrderCone
from purex.projection.constraints.rows import Rows

# Most pieces of a structure have the same cones, and so can share the maps that rotate them.
_MOST_CACHED_ROTATIONS = 256


@dataclass(frozen=True)
class ConeForm:
    """The set {λ: bound − on_lam·λ − on_extra·v lies in the cones, for some v}.

    The rows are equalities, then inequalities, and then the curved cones. A *block* is one linear
    row or one curved cone. The entries of v are the *auxiliary variables*.
    """

    on_lam: Any  # The two matrices are sparse, unless `dense` made the form.
    on_extra: Any
    bound: Floats
    n_equalities: int
    n_linear: int  # This counts the equalities and the inequalities together.
    cones: tuple[CurvedCone, ...]

    @property
    def polyhedral(self) -> bool:
        """Whether every row is linear."""
        return not self.cones

    @functools.cached_property
    def block_starts(self) -> Ints:
        """The first row of each block."""
        return np.array([*range(self.n_linear), *(c.first for c in self.cones)], dtype=np.int64)

    @functools.cached_property
    def block_of_row(self) -> Ints:
        """The index of the block that each row is in."""
        sizes = np.diff(self.block_starts, append=len(self.bound))
        return np.repeat(np.arange(len(sizes)), sizes)

    def cut_with(self, other: ConeForm) -> ConeForm:
        """The intersection of two sets that share no auxiliary variable.

        Among the rows of each kind, and among the auxiliary variables, this form's come first.
        """
        if not len(other.bound):
            return self
        order = np.argsort(np.append(self._kinds(), other._kinds()), kind="stable")
        own = [replace(cone, first=cone.first + other.n_linear) for cone in self.cones]
        others = [replace(cone, first=cone.first + len(self.bound)) for cone in other.cones]
        return ConeForm(
            on_lam=_stacked(self.on_lam, other.on_lam, 0, order),
            on_extra=_stacked(self.on_extra, other.on_extra, self.on_extra.shape[1], order),
            bound=np.append(self.bound, other.bound)[order],
            n_equalities=self.n_equalities + other.n_equalities,
            n_linear=self.n_linear + other.n_linear,
            cones=(*own, *others),
        )

    def _kinds(self) -> Ints:
        """For each row: 0 if it is an equality, 1 if an inequality, and 2 if it is in a cone."""
        rows = np.arange(len(self.bound))
        return np.searchsorted([self.n_equalities, self.n_linear], rows, side="right")

    def arrays(self) -> list[NDArray[Any]]:
        """All the arrays of a sparse form."""
        matrices = (self.on_lam, self.on_extra)
        return [self.bound, *(a for m in matrices for a in (m.data, m.indices, m.indptr))]

    def dense(self) -> ConeForm:
        """The same form with dense matrices."""
        return replace(self, on_lam=self.on_lam.toarray(), on_extra=self.on_extra.toarray())


def form_of(rows: Rows, n_columns: int) -> ConeForm:
    """A polyhedron as a conic form, with no auxiliary variables."""
    on_lam = sparse.csr_array((rows.coefficient, rows.column, rows.start), (len(rows), n_columns))
    return ConeForm(on_lam, sparse.csr_array((len(rows), 0)), rows.bound, 0, len(rows), ())


def _stacked(upper: Any, lower: Any, shift: int, order: Ints) -> Any:
    """The rows of two sparse matrices in this order, with the lower's columns shifted right."""
    arrays = (
        np.concatenate([upper.data, lower.data]),
        np.concatenate([upper.indices, lower.indices + shift]),
        np.concatenate([upper.indptr, lower.indptr[1:] + upper.indptr[-1]]),
    )
    return sparse.csr_array(arrays, shape=(len(order), shift + lower.shape[1]))[order]


def to_rotated(cones: tuple[CurvedCone, ...], n_rows: int, dense: bool = False) -> Any:
    """The map on the rows from the solver's second-order cones to those of `SecondOrderCone`."""
    return _rotation(cones, n_rows, 1.0, dense)


def from_rotated(cones: tuple[CurvedCone, ...], n_rows: int, dense: bool = False) -> Any:
    """The inverse of `to_rotated`."""
    return _rotation(cones, n_rows, 0.5, dense)


@functools.lru_cache(maxsize=_MOST_CACHED_ROTATIONS)
def _rotation(cones: tuple[CurvedCone, ...], n_rows: int, factor: float, dense: bool) -> Any:
    """The map that gives each second-order cone the sum and the difference of its first two rows.

    Both are multiplied by the factor.
    """
    first = np.array([c.first for c in cones if isinstance(c, SecondOrderCone)], dtype=np.int64)
    diagonal = np.ones(n_rows)
    diagonal[first] = factor
    diagonal[first + 1] = -factor
    rows = np.concatenate([np.arange(n_rows), first, first + 1])
    columns = np.concatenate([np.arange(n_rows), first + 1, first])
    values = np.append(diagonal, np.full(2 * len(first), factor))
    matrix = sparse.csr_array((values, (rows, columns)), shape=(n_rows, n_rows))
    return matrix.toarray() if dense else matrix
