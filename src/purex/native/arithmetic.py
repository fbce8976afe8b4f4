"""Python functions that calculate as compiled ones do: they give inf or nan, and never raise."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_INT64 = np.iinfo(np.int64)


def to_machine(value: Any) -> Any:
    """Turn Python's numbers into numpy's, which divide by zero and wrap as a kernel's do."""
    kind = type(value)
    if kind is float:
        return np.float64(value)
    if kind is int and _INT64.min <= value <= _INT64.max:
        return np.int64(value)
    if kind is tuple:
        return tuple(map(to_machine, value))
    return value


def to_python(value: Any) -> Any:
    """Turn numpy's numbers into Python's, as a compiled kernel returns them."""
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if type(value) is tuple:
        return tuple(map(to_python, value))
    return value


def _never_raising(exact: Callable[..., Any], limit: Callable[..., Any]) -> Callable[..., Any]:
    """`exact`, except that `limit` gives the value where it would raise.

    `math` comes first because it rounds as compiled code does, and numpy sometimes does not.
    """

    def calculate(*arguments: Any) -> Any:
        try:
            return to_machine(exact(*arguments))
        except (ValueError, OverflowError):
            return to_machine(limit(*arguments))

    return calculate


def _gamma_limit(x: float) -> float:
    if x == 0:
        return math.copysign(math.inf, x)
    return math.inf if x > 0 else math.nan


def _length(sized: Any) -> np.int64:
    return np.int64(len(sized))


class _Range:
    """`range`, counting in numpy's integers."""

    def __init__(self, *limits: int) -> None:
        self._range = range(*limits)
        self.start = np.int64(self._range.start)
        self.stop = np.int64(self._range.stop)
        self.step = np.int64(self._range.step)

    def __iter__(self) -> Iterator[np.int64]:
        return map(np.int64, self._range)

    def __len__(self) -> int:
        return len(self._range)


def _truncate(number: Any) -> Any:
    return np.asarray(number).astype(np.int64)[()]


# For each function of `math` that can raise, this gives the value of the compiled one there.
_LIMITS: dict[Callable[..., Any], Callable[..., Any]] = {
    math.acos: np.arccos,
    math.acosh: np.arccosh,
    math.asin: np.arcsin,
    math.atanh: np.arctanh,
    math.ceil: _truncate,
    math.cos: np.cos,
    math.cosh: np.cosh,
    math.exp: np.exp,
    math.exp2: np.exp2,
    math.expm1: np.expm1,
    math.floor: _truncate,
    math.gamma: _gamma_limit,
    math.ldexp: np.ldexp,
    math.lgamma: lambda x: math.inf,
    math.log: np.log,
    math.log10: np.log10,
    math.log1p: np.log1p,
    math.log2: np.log2,
    math.pow: np.float_power,
    math.sin: np.sin,
    math.sinh: np.sinh,
    math.sqrt: np.sqrt,
    math.tan: np.tan,
    math.trunc: _truncate,
}

# These functions of `math` never raise, but their results must be numpy's numbers too.
_TOTAL = (
    math.asinh,
    math.atan,
    math.atan2,
    math.copysign,
    math.erf,
    math.erfc,
    math.fabs,
    math.hypot,
    math.tanh,
)

#: What an interpreted kernel calls in place of each of these functions.
STAND_INS: dict[Callable[..., Any], Callable[..., Any]] = {
    **{exact: _never_raising(exact, limit) for exact, limit in _LIMITS.items()},
    **{exact: _never_raising(exact, exact) for exact in _TOTAL},
    float: np.float64,
    int: _never_raising(int, _truncate),
    len: _length,
    range: _Range,
}
