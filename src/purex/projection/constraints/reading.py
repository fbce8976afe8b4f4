"""Reading linear constraints straight from cvxpy's expression trees.

cvxpy's own reduction takes milliseconds however small the constraints are. This gives the same set
for the usual affine atoms, and for absolute values, maxima and minima. It declines all else,
mistakes included, so cvxpy remains the judge of those.

An expression is read as a `Row` for each of its entries, in cvxpy's order, which is by columns. The
key BOUND holds the entry's constant term. A row is never changed once it is made.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine import binary_operators, concatenate, hstack, index, vstack
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from scipy import sparse

from purex.arrays import Ints
from purex.projection.constraints.forms import ConeForm
from purex.projection.constraints.rows import BOUND, Row

# Beyond this many terms, cvxpy's compiled code is the quicker.
_MOST_TERMS = 30_000

#: The terms of a linear map, each as (entry of the result, weight, row that it multiplies).
_Terms = Iterable[tuple[int, float, Row]]


class _DeclinedError(Exception):
    """The constraints are left to cvxpy."""


def read_linear(constraints: list[Any], lam: Any) -> ConeForm | None:
    """The form of constraints on `lam`, or None if cvxpy must reduce them."""
    reader = _Reader()
    try:
        reader.read(lam)
        for constraint in constraints:
            reader.require(constraint)
    except (_DeclinedError, RecursionError):
        return None
    rows = reader.equalities + reader.inequalities
    if not all(math.isfinite(value) for row in rows for value in row.values()):
        return None
    return ConeForm(
        on_lam=_matrix_of(rows, 0, lam.size),
        on_extra=_matrix_of(rows, lam.size, reader.n_columns),
        bound=np.array([0.0 - row.get(BOUND, 0.0) for row in rows], dtype=np.float64),
        n_equalities=len(reader.equalities),
        n_linear=len(rows),
        cones=(),
    )


def _matrix_of(rows: list[Row], first: int, end: int) -> Any:
    """The columns from `first` up to `end`, as a sparse matrix."""
    start, columns, values = [0], [], []
    for row in rows:
        for column in sorted(row):
            if first <= column < end and row[column]:
                columns.append(column - first)
                values.append(row[column])
        start.append(len(columns))
    arrays = np.array(values, np.float64), np.array(columns, np.int32), np.array(start, np.int32)
    return sparse.csr_array(arrays, shape=(len(rows), end - first))


class _Unknowns(Sequence[Row]):
    """The entries of a variable. Each is made on use, since a piece may need two in thousands."""

    def __init__(self, columns: range) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns)

    def __getitem__(self, entry: Any) -> Any:
        return {self._columns[entry]: 1.0}


class _Reader:
    """Collects the rows that must be zero, and those that must be at most zero."""

    def __init__(self) -> None:
        self.equalities: list[Row] = []
        self.inequalities: list[Row] = []
        self.n_columns = 0
        self._entries: dict[int, Sequence[Row]] = {}
        self._n_terms = 0

    def require(self, constraint: Any) -> None:
        kind = type(constraint)
        if kind not in _CONSTRAINTS or not constraint.is_dcp():
            raise _DeclinedError
        is_equality, sign = _CONSTRAINTS[kind]
        rows = self._scaled(self.read(constraint.expr), sign)
        (self.equalities if is_equality else self.inequalities).extend(rows)

    def read(self, node: Any) -> Sequence[Row]:
        """The entries of an expression."""
        if id(node) not in self._entries:
            if not node.size:
                raise _DeclinedError
            if node.is_constant():
                entries: Sequence[Row] = [{BOUND: x} for x in self._numbers(node, node.shape)]
            elif type(node) in _ATOMS:
                entries = _ATOMS[type(node)](self, node)
            else:
                raise _DeclinedError
            if len(entries) != node.size:
                raise _DeclinedError
            self._entries[id(node)] = entries
        return self._entries[id(node)]

    def variable(self, node: Any) -> Sequence[Row]:
        entries = self._new_unknowns(node.size)
        for name, setting in node.attributes.items():
            if name in _SIGNS:
                if setting:  # cvxpy keeps it as it was given, so it may be 0 or NumPy's False.
                    self.inequalities += self._scaled(entries, _SIGNS[name])
            elif setting is not None and setting is not False:
                raise _DeclinedError
        return entries

    def rearranged(self, node: Any) -> Sequence[Row]:
        """An atom that only picks entries of its arguments. It is applied to their places."""
        arguments = [self.read(argument) for argument in node.args]
        entries = arguments[0] if len(arguments) == 1 else [r for each in arguments for r in each]
        places, first = [], 0
        for argument in node.args:
            places.append(first + _places(argument.shape))
            first += argument.size
        self._spend(node.size)
        # The key of a special index is the user's own array, which may have changed since.
        picked = node._select_mat if type(node) is index.special_index else node.numeric(places)
        return [entries[int(place)] for place in _listed(picked)]

    def negated(self, node: Any) -> Sequence[Row]:
        return self._scaled(self.read(node.args[0]), -1.0)

    def added(self, node: Any) -> Sequence[Row]:
        arguments = [self._broadcast(argument, node.shape) for argument in node.args]
        terms = ((i, 1.0, row) for entries in arguments for i, row in enumerate(entries))
        return self._combined(node.size, terms)

    def summed(self, node: Any) -> Sequence[Row]:
        entries = zip(_groups(node), self.read(node.args[0]), strict=True)
        return self._combined(node.size, ((i, 1.0, row) for i, row in entries))

    def cumulated(self, node: Any) -> Sequence[Row]:
        if node.args[0].ndim != 1:
            raise _DeclinedError
        sums: list[Row] = [{}]
        for row in self.read(node.args[0]):
            sums += self._combined(1, [(0, 1.0, sums[-1]), (0, 1.0, row)])
        return sums[1:]

    def multiplied(self, node: Any) -> Sequence[Row]:
        factor, other = node.args if node.args[0].is_constant() else reversed(node.args)
        return self._weighted(self._numbers(factor, node.shape), other, node.shape)

    def divided(self, node: Any) -> Sequence[Row]:
        divisors = self._numbers(node.args[1], node.shape)
        if not all(divisors):
            raise _DeclinedError
        return self._weighted([1 / divisor for divisor in divisors], node.args[0], node.shape)

    def matrix_product(self, node: Any) -> Sequence[Row]:
        left, right = node.args
        if not (0 < left.ndim <= 2 and 0 < right.ndim <= 2):
            raise _DeclinedError
        # A vector is a row on the left, and a column on the right.
        inner = right.shape[0]
        height, width = left.size // inner, right.size // inner
        if left.is_constant():
            entries = self.read(right)
            terms = (
                (i + height * j, weight, entries[k + inner * j])
                for i, k, weight in self._nonzeros(left, (height, inner))
                for j in range(width)
            )
        else:
            entries = self.read(left)
            terms = (
                (i + height * j, weight, entries[i + height * k])
                for k, j, weight in self._nonzeros(right, (inner, width))
                for i in range(height)
            )
        return self._combined(node.size, terms)

    # An atom below is replaced by new variables that bound it. The rules of convexity have made
    # sure that a constraint can only gain by making that bound tight.

    def absolute(self, node: Any) -> Sequence[Row]:
        entries = self.read(node.args[0])
        return self._beyond(node.size, range(node.size), [(1.0, entries), (-1.0, entries)])

    def sum_of_sizes(self, node: Any) -> Sequence[Row]:
        entries = self.read(node.args[0])
        sizes = self._beyond(len(entries), range(len(entries)), [(1.0, entries), (-1.0, entries)])
        terms = ((i, 1.0, row) for i, row in zip(_groups(node), sizes, strict=True))
        return self._combined(node.size, terms)

    def largest_size(self, node: Any) -> Sequence[Row]:
        entries = self.read(node.args[0])
        return self._beyond(node.size, _groups(node), [(1.0, entries), (-1.0, entries)])

    def extreme(self, node: Any) -> Sequence[Row]:
        """The largest or the least entry of one argument, perhaps along an axis."""
        sign = 1.0 if type(node) is cp.max else -1.0
        entries = self.read(node.args[0])
        return self._scaled(self._beyond(node.size, _groups(node), [(sign, entries)]), sign)

    def extreme_of_each(self, node: Any) -> Sequence[Row]:
        """The largest or the least of several arguments, entry by entry."""
        sign = 1.0 if type(node) is cp.maximum else -1.0
        arguments = [(sign, self._broadcast(argument, node.shape)) for argument in node.args]
        return self._scaled(self._beyond(node.size, range(node.size), arguments), sign)

    def _beyond(
        self, size: int, groups: Sequence[int], signed: list[tuple[float, Sequence[Row]]]
    ) -> Sequence[Row]:
        """New variables t, with sign·entries[i] ≤ t[groups[i]] for each sign and its entries."""
        bounds = self._new_unknowns(size)
        for sign, entries in signed:
            terms = [(i, sign, row) for i, row in enumerate(entries)]
            terms += [(i, -1.0, bounds[group]) for i, group in enumerate(groups)]
            self.inequalities += self._combined(len(entries), terms)
        return bounds

    def _new_unknowns(self, size: int) -> Sequence[Row]:
        self.n_columns += size
        return _Unknowns(range(self.n_columns - size, self.n_columns))

    def _combined(self, size: int, terms: _Terms) -> list[Row]:
        """The result of a linear map, which has this many entries."""
        self._spend(size)
        sums: list[Row] = [{} for _ in range(size)]
        for entry, weight, row in terms:
            self._spend(len(row))
            total = sums[entry]
            for column, value in row.items():
                total[column] = total.get(column, 0.0) + weight * value
        return sums

    def _scaled(self, entries: Sequence[Row], factor: float) -> Sequence[Row]:
        if factor == 1.0:
            return entries
        return self._combined(len(entries), ((i, factor, row) for i, row in enumerate(entries)))

    def _weighted(self, weights: list[float], node: Any, shape: tuple[int, ...]) -> list[Row]:
        size = len(weights)
        terms = zip(range(size), weights, self._broadcast(node, shape), strict=True)
        return self._combined(size, terms)

    def _broadcast(self, node: Any, shape: tuple[int, ...]) -> Sequence[Row]:
        entries = self.read(node)
        if node.shape == shape:
            return entries
        self._spend(math.prod(shape))
        return [entries[place] for place in _listed(np.broadcast_to(_places(node.shape), shape))]

    def _numbers(self, node: Any, shape: tuple[int, ...]) -> list[float]:
        """The entries of a constant, broadcast to a shape."""
        self._spend(math.prod(shape))
        value = _value_of(node)
        value = value.toarray() if sparse.issparse(value) else value
        return _listed(value if value.shape == shape else np.broadcast_to(value, shape))

    def _nonzeros(self, node: Any, shape: tuple[int, int]) -> Iterable[tuple[int, int, float]]:
        """The row, the column and the value of each entry of a constant that is not zero."""
        value = _value_of(node).reshape(shape)
        if sparse.issparse(value):
            value = value.tocoo()
            (rows, columns), weights = value.coords, value.data
        else:
            rows, columns = value.nonzero()
            weights = value[rows, columns]
        self._spend(len(weights))
        return zip(rows.tolist(), columns.tolist(), weights.tolist(), strict=True)

    def _spend(self, n_terms: int) -> None:
        self._n_terms += n_terms
        if self._n_terms > _MOST_TERMS:
            raise _DeclinedError


def _value_of(node: Any) -> Any:
    """A constant's present value, as a dense or sparse array of finite real numbers."""
    if not node.is_constant() or any(each.attributes["sparsity"] for each in node.parameters()):
        raise _DeclinedError
    try:
        value = node.value
    except Exception:  # cvxpy will meet this too, and its error is then explained.
        raise _DeclinedError from None
    value = sparse.coo_array(value) if sparse.issparse(value) else np.asarray(value)
    numbers = value.data if sparse.issparse(value) else value
    if value.shape != node.shape or value.dtype.kind not in "biuf":
        raise _DeclinedError
    if not np.isfinite(numbers).all():
        raise _DeclinedError
    return value.astype(np.float64, copy=False)


def _places(shape: tuple[int, ...]) -> Ints:
    """An array of this shape, in which each entry is its own place in cvxpy's order."""
    return np.arange(math.prod(shape)).reshape(shape, order="F")


def _listed(array: Any) -> list[Any]:
    """The entries of an array, in cvxpy's order."""
    return list(np.asarray(array).ravel(order="F").tolist())


def _groups(node: Any) -> list[int]:
    """For an atom that reduces axes, the entry of the result that each entry goes into."""
    argument = node.args[0]
    if node.size == 1:
        return [0] * int(argument.size)
    kept = np.array(argument.shape)
    kept[np.array(node.axis, dtype=np.int64)] = 1
    return _listed(np.broadcast_to(_places(tuple(kept)), argument.shape))


# For each type of constraint: whether it is an equality, and the sign that makes it `expr` ≤ 0.
_CONSTRAINTS = {
    cp.constraints.Inequality: (False, 1.0),
    cp.constraints.NonNeg: (False, -1.0),
    cp.constraints.Equality: (True, 1.0),
    cp.constraints.Zero: (True, 1.0),
}
_SIGNS = {"nonneg": -1.0, "nonpos": 1.0}
_REARRANGING = (
    index.index,
    index.special_index,
    Promote,
    cp.broadcast_to,
    cp.reshape,
    cp.transpose,
    hstack.Hstack,
    vstack.Vstack,
    concatenate.Concatenate,
)
# A type must match exactly, since a subclass may mean something else.
_ATOMS: dict[Any, Callable[[_Reader, Any], Sequence[Row]]] = {
    cp.Variable: _Reader.variable,
    **dict.fromkeys(_REARRANGING, _Reader.rearranged),
    NegExpression: _Reader.negated,
    AddExpression: _Reader.added,
    Sum: _Reader.summed,
    cp.cumsum: _Reader.cumulated,
    binary_operators.multiply: _Reader.multiplied,
    binary_operators.DivExpression: _Reader.divided,
    binary_operators.MulExpression: _Reader.matrix_product,
    cp.abs: _Reader.absolute,
    cp.norm1: _Reader.sum_of_sizes,
    cp.norm_inf: _Reader.largest_size,
    cp.max: _Reader.extreme,
    cp.min: _Reader.extreme,
    cp.maximum: _Reader.extreme_of_each,
    cp.minimum: _Reader.extreme_of_each,
}
