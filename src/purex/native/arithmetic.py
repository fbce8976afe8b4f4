"""Python functions that calculate as compiled ones do: they give inf or nan, and never raise."""

from __future__ import annotations

import ctypes
import dis
import functools
import math
from collections.abc import Callable
from types import CodeType
from typing import Any

import llvmlite.binding as llvm
import numpy as np

_LEAST_INT, _GREATEST_INT = -(2**63), 2**63 - 1

# An instruction's argument is one byte, so this is the last constant that it can name.
_MOST_CONSTANTS = 255

# Compiled code finds a whole power by multiplying, unless the exponent is larger than this.
_LARGEST_EXPONENT_MULTIPLIED = 2**16


def _instruction_of(statement: str) -> bytes:
    """The bytes of the arithmetic instruction in a statement, in this version of Python."""
    instructions = dis.get_instructions(compile(statement, "", "exec"))
    (found,) = (each for each in instructions if each.opname == "BINARY_OP")
    return bytes([found.opcode, found.arg or 0])


_POWERS = (_instruction_of("x ** y"), _instruction_of("x **= y"))


def to_machine(value: Any) -> Any:
    """Turn Python's numbers into numpy's, which divide by zero and wrap as a kernel's do."""
    kind = type(value)
    if kind is float:
        return np.float64(value)
    if kind is int and _LEAST_INT <= value <= _GREATEST_INT:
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


class _WholeExponent:
    """The 2 of `x ** 2`. Compiled code multiplies, and numpy's `pow` may round otherwise."""

    # This makes numpy's numbers leave the operator to this class.
    __array_ufunc__ = None

    def __init__(self, exponent: int) -> None:
        self._exponent = exponent

    def __rpow__(self, base: Any) -> Any:
        if self._exponent == 2:
            return base * base
        return _by_squaring(base, self._exponent)


def _by_squaring(base: Any, exponent: int) -> Any:
    """A whole power that is not negative, with the multiplications that compiled code makes."""
    power = to_machine(type(base)(1))
    while exponent:
        if exponent & 1:
            power = power * base
        exponent >>= 1
        base = base * base
    return power


def with_machine_constants(code: CodeType) -> CodeType:
    """The same code, with numpy's numbers for its literals."""
    constants = [
        with_machine_constants(each) if isinstance(each, CodeType) else to_machine(each)
        for each in code.co_consts
    ]
    raw = bytearray(code.co_code)
    # From Python 3.14 on, a small integer stands in the instruction, and not among the constants.
    for place in range(0, len(raw), 2):
        operation, argument = dis.opname[raw[place]], raw[place + 1]
        if operation not in ("LOAD_CONST", "LOAD_SMALL_INT") or len(constants) > _MOST_CONSTANTS:
            continue
        value = code.co_consts[argument] if operation == "LOAD_CONST" else argument
        if type(value) is int and value >= 0 and raw[place + 2 : place + 4] in _POWERS:
            constants.append(_WholeExponent(value))
        elif operation == "LOAD_SMALL_INT":
            constants.append(np.int64(value))
        else:
            continue
        raw[place : place + 2] = dis.opmap["LOAD_CONST"], len(constants) - 1
    return code.replace(co_code=bytes(raw), co_consts=tuple(constants))


def _from_the_c_library(name: str, python: Callable[..., float], n: int) -> Callable[..., Any]:
    """The function of `n` floats that compiled code calls. Python has a formula of its own."""

    @functools.cache
    def find() -> Callable[..., float]:
        address = llvm.address_of_symbol(name)
        return ctypes.CFUNCTYPE(*[ctypes.c_double] * (n + 1))(address) if address else python

    return lambda *arguments: np.float64(find()(*map(float, arguments)))


def _never_raising(exact: Callable[..., Any], limit: Callable[..., Any]) -> Callable[..., Any]:
    """`exact`, except that `limit` gives the value where it would raise.

    `math` comes first because it rounds as compiled code does, and numpy sometimes does not.
    """

    def calculate(*arguments: Any) -> Any:
        try:
            value = exact(*arguments)
        except (ValueError, OverflowError):
            value = limit(*arguments)
        return np.float64(value) if type(value) is float else to_machine(value)

    return calculate


_float_power = _never_raising(math.pow, np.float_power)


def _power(base: Any, exponent: Any) -> Any:
    """`math.pow`. A kernel uses it for a whole exponent that is not a literal.

    The interpreter cannot replace the `**` there, and numpy's may differ in the last bit.
    """
    is_whole = isinstance(exponent, int | np.integer)
    if not is_whole or abs(exponent) > _LARGEST_EXPONENT_MULTIPLIED:
        return _float_power(base, exponent)
    power = _by_squaring(np.float64(base), abs(int(exponent)))
    return 1.0 / power if exponent < 0 else power


def _gamma_limit(x: float) -> float:
    if x == 0:
        return math.copysign(math.inf, x)
    return math.inf if x > 0 else math.nan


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
    math.ldexp: np.ldexp,
    math.log: np.log,
    math.log10: np.log10,
    math.log1p: np.log1p,
    math.log2: np.log2,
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
    math.tanh,
)

#: What an interpreted kernel calls in place of each of these functions.
STAND_INS: dict[Callable[..., Any], Callable[..., Any]] = {
    **{exact: _never_raising(exact, limit) for exact, limit in _LIMITS.items()},
    **{exact: _never_raising(exact, exact) for exact in _TOTAL},
    math.gamma: _from_the_c_library("tgamma", _never_raising(math.gamma, _gamma_limit), 1),
    math.hypot: _from_the_c_library("hypot", math.hypot, 2),
    math.lgamma: _from_the_c_library("lgamma", _never_raising(math.lgamma, lambda x: math.inf), 1),
    math.pow: _power,
    float: np.float64,
    int: _never_raising(int, _truncate),
}
