"""A stand-in for cvxpy's variable, which reads plain linear constraints a hundred times faster.

It knows indexing, sums, multiples, products with a matrix, <= and >=. Anything else raises, and the
hook is then read by cvxpy.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

#: The inequality Σ coefficient·λ[arm] ≤ bound, as its arms in order, their coefficients and bound.
Row = tuple[tuple[int, ...], tuple[float, ...], float]


class Affine:
    """A number or a vector: `constant`, plus coefficient·λ[arm] for each pair in `terms`.

    An arm or a coefficient is either one value, or an array with the shape of `constant`.
    """

    __slots__ = ("constant", "terms")
    # This makes numpy leave its operators to this class.
    __array_ufunc__ = None

    def __init__(self, terms: list[tuple[Any, Any]], constant: Any) -> None:
        if constant.ndim > 1:
            raise TypeError
        self.terms = terms
        self.constant = constant

    @classmethod
    def variable(cls, n_arms: int) -> Affine:
        return cls([(np.arange(n_arms), np.float64(1.0))], np.zeros(n_arms))

    def __getitem__(self, key: Any) -> Affine:
        constant = self.constant[key]
        terms = [(a[key] if a.ndim else a, c[key] if c.ndim else c) for a, c in self.terms]
        return Affine(terms, constant)

    def __add__(self, other: Any) -> Affine:
        is_affine = isinstance(other, Affine)
        constant = other.constant if is_affine else _numbers(other)
        if constant.ndim and self.constant.ndim and constant.shape != self.constant.shape:
            raise TypeError
        return Affine(
            self.terms + other.terms if is_affine else self.terms, self.constant + constant
        )

    __radd__ = __add__

    def __neg__(self) -> Affine:
        return Affine([(arm, -weight) for arm, weight in self.terms], -self.constant)

    def __sub__(self, other: Any) -> Affine:
        return self + (-other if isinstance(other, Affine) else -_numbers(other))

    def __rsub__(self, other: Any) -> Affine:
        return (-self).__add__(other)

    def __mul__(self, other: Any) -> Affine:
        factor = _numbers(other)
        if factor.ndim:
            raise TypeError
        return Affine([(arm, c * factor) for arm, c in self.terms], self.constant * factor)

    __rmul__ = __mul__

    def __rmatmul__(self, other: Any) -> Affine:
        matrix = _numbers(other)
        constant = matrix @ self.constant
        terms = [
            (arm, weight * matrix[..., i])
            for i in np.flatnonzero(np.atleast_2d(matrix).any(axis=0))
            for arm, weight in self[i].terms
        ]
        return Affine(terms, constant)

    def __le__(self, other: Any) -> AtMostZero:
        return AtMostZero(self - other)

    def __ge__(self, other: Any) -> AtMostZero:
        return AtMostZero(-self + other)

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError

    __eq__ = __bool__ = __array__ = _refuse
    __hash__ = None  # type: ignore[assignment]


class AtMostZero:
    """The constraint that every entry of an expression is at most zero."""

    __slots__ = ("expression",)

    def __init__(self, expression: Affine) -> None:
        self.expression = expression

    def __bool__(self) -> bool:
        raise TypeError

    def rows(self) -> Iterator[Row]:
        whole = self.expression
        entries = map(whole.__getitem__, range(whole.constant.size))
        for entry in entries if whole.constant.ndim else [whole]:
            weights: dict[int, float] = {}
            for arm, weight in entry.terms:
                weights[int(arm)] = weights.get(int(arm), 0.0) + float(weight)
            arms = tuple(sorted(arm for arm, weight in weights.items() if weight))
            yield arms, tuple(weights[arm] for arm in arms), -float(entry.constant)


def _numbers(value: Any) -> Any:
    """A finite number, or an array of them."""
    if isinstance(value, int | float) and abs(value) < np.inf:
        return np.float64(value)
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise TypeError
    return array.astype(np.float64)
