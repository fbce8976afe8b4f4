"""Calls from a kernel to a formula that is chosen at run time.

A formula is a kernel of four floats that returns one float, or two. As with a callback, the caller
holds only its address, so the caller is compiled once whichever formula is plugged in.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from purex.native import interpreted
from purex.native.addresses import call_address, locate

_TAKES = (types.float64,) * 4

#: The formula at each address that has been given out.
formula_at: dict[int, Any] = {}


def address_of_formula(formula: Any) -> int:
    """Where `apply` or `apply_for_pair` finds a kernel."""
    address = locate(formula, _TAKES)
    formula_at[address] = formula
    return address


def _applying(returns: Any) -> Any:
    """A function for kernels that calls the formula at an address, given what it returns."""

    def typed(context: Any, address: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return call_address(context, builder, arguments[0], returns, _TAKES, arguments[1:])

        return returns(types.int64, *_TAKES), generate

    return interpreted.standing_in_for(intrinsic(typed), _apply_interpreted)


def _apply_interpreted(address: int, a: Any, b: Any, c: Any, d: Any) -> Any:
    if not type(a) is type(b) is type(c) is type(d) is np.float64:
        a, b, c, d = map(np.float64, (a, b, c, d))
    return formula_at[address].call_from_interpreter(a, b, c, d)


apply: Callable[[int, float, float, float, float], float] = _applying(types.float64)
apply_for_pair: Callable[[int, float, float, float, float], tuple[float, float]] = _applying(
    types.UniTuple(types.float64, 2)
)
