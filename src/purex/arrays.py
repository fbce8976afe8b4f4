"""Array types, and the conversion of users' arguments to numbers.

Each `as_...` function raises an InputError, in which `name` is what the argument is called.
"""

from __future__ import annotations

import numbers
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from purex.errors import InputError
from purex.printing import shortened

# Each type carries its dtype and its number of dimensions, from which a `Struct` lays out a field.
Floats = Annotated[NDArray[np.float64], "float64", 1]
Matrix = Annotated[NDArray[np.float64], "float64", 2]
Ints = Annotated[NDArray[np.int64], "int64", 1]
IntTable = Annotated[NDArray[np.int64], "int64", 2]

# These are what a message calls an array of 0, 1 and 2 dimensions.
_SHAPES_IN_WORDS = ("a number", "a list of numbers", "a table of numbers")
# These are numpy's codes for bytes, text and complex numbers. It would turn them into floats.
_REFUSED_DTYPES = "SUc"
# A message quotes at most this many characters of a value.
_BRIEF_LENGTH = 80


def ints(*shape: int) -> Ints:
    """A zeroed array of integers."""
    return np.zeros(shape, dtype=np.int64)


def as_array(name: str, value: Any, *dimensions: int) -> Floats:
    """A fresh array of finite numbers, with one of the given numbers of dimensions."""
    wanted = " or ".join(_SHAPES_IN_WORDS[ndim] for ndim in dimensions)
    try:
        given = np.asarray(value)
        if given.dtype.kind in _REFUSED_DTYPES:
            raise TypeError
        array = np.array(given, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be {wanted}; got {brief(value)}.") from None
    if array.ndim not in dimensions or array.size == 0:
        raise InputError(f"{name} must be {wanted}; got {brief(value)}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite; got {brief(value)}.")
    return array


def as_number(name: str, value: Any, *, least: float = -np.inf) -> float:
    """A finite number, no smaller than `least`."""
    if isinstance(value, bool):
        raise InputError(f"{name} must be a number; got {value}.")
    number = float(as_array(name, value, 0))
    if number < least:
        raise InputError(f"{name} must be at least {least:g}; got {number:g}.")
    return number


def as_count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """A whole number from `least` to `most`."""
    whole = isinstance(value, numbers.Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole:
        raise InputError(f"{name} must be a whole number; got {brief(value)}.")
    count = int(value)
    if count < least:
        raise InputError(f"{name} must be at least {least}; got {count}.")
    if most is not None and count > most:
        raise InputError(f"{name} must be at most {most:,}; got {count:,}.")
    return count


def as_flag(name: str, value: Any) -> bool:
    """True or False, and nothing that merely converts to them."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false; got {brief(value)}.")
    return bool(value)


def as_delta(value: Any) -> float:
    """An error probability."""
    delta = as_number("delta", value)
    if not 0 < delta < 1:
        raise InputError(f"delta must lie strictly between 0 and 1; got {delta:g}.")
    return delta


def brief(value: Any) -> str:
    """A value's repr, cut to fit in a message."""
    text = " ".join(repr(value).split())
    return shortened(text, _BRIEF_LENGTH)
