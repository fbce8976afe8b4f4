"""Weights on all possible answers, for a structure that does not list its own.

They depend only on an answer's form and on the number of arms, and sum to less than one. So a
union over the answers may give each its weight's share of δ (docs/guarantee.md, section 6).
"""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Hashable

import numpy as np

# These are the total weights of four forms: an arm's index, None, an increasing tuple of arms'
# indices, and anything else.
_ARM_WEIGHT = 0.87
_NONE_WEIGHT = 0.03
_SET_OF_ARMS_WEIGHT = 0.07
_OTHER_WEIGHT = 0.03
# Anything else is None, a whole number, another number, a text, a tuple or a frozen set.
_N_KINDS = 6


def log_inverse_weight(answer: Hashable, n_arms: int) -> float:
    """Minus the logarithm of an answer's weight. It is infinite for an answer of no known form."""
    if answer is None:
        return -math.log(_NONE_WEIGHT)
    if _is_arm(answer, n_arms):
        return math.log(n_arms / _ARM_WEIGHT)
    if (
        isinstance(answer, tuple)
        and all(_is_arm(entry, n_arms) for entry in answer)
        and all(a < b for a, b in itertools.pairwise(answer))
    ):
        # Each size of set has the same weight, and its sets share that equally.
        n_alike = (n_arms + 1) * math.comb(n_arms, len(answer))
        return math.log(n_alike) - math.log(_SET_OF_ARMS_WEIGHT)
    return _code_length(answer) - math.log(_OTHER_WEIGHT)


def _whole_number(value: object) -> int | None:
    """The integer that a value equals, so that 1, 1.0 and True have one weight; otherwise None."""
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    return int(value) if isinstance(value, float) and value.is_integer() else None


def _is_arm(value: object, n_arms: int) -> bool:
    number = _whole_number(value)
    return number is not None and 0 <= number < n_arms


def _code_length(value: object) -> float:
    """The length, in nats, of a prefix code for the value."""
    if value is None:
        length = 0.0
    elif (number := _whole_number(value)) is not None:
        length = math.log(2) + _count_length(abs(number))
    elif isinstance(value, float):
        length = 64 * math.log(2)
    elif isinstance(value, str):
        n_bytes = len(value.encode(errors="surrogatepass"))
        length = _count_length(n_bytes) + n_bytes * math.log(256)
    elif isinstance(value, tuple | frozenset):
        length = _count_length(len(value)) + sum(map(_code_length, value))
    else:
        return math.inf
    return math.log(_N_KINDS) + length


def _count_length(count: int) -> float:
    """The weights 1/((n + 1)(n + 2)) of the counts n = 0, 1, … sum to one."""
    return math.log((count + 1) * (count + 2))
