"""The pulls of a run, and what they cost."""

from __future__ import annotations

from purex.native.kernels import inline
from purex.native.structs import Struct


class Ledger(Struct):
    """The cost is a compensated sum, so that ten pulls at 0.1 cost 1, as by `math.fsum`."""

    pulls: int
    rounded: float
    lost: float  # What rounding has left out of `rounded`.


def clear_ledger(ledger: Ledger) -> None:
    ledger.pulls = 0
    ledger.rounded = ledger.lost = 0.0


@inline
def charge(ledger: Ledger, cost: float) -> None:
    """Count one more pull."""
    ledger.pulls += 1
    ledger.lost += _rounding_error(ledger.rounded, cost)
    ledger.rounded += cost


@inline
def cost_with(ledger: Ledger, cost: float) -> float:
    """The very total that the ledger would show if it were charged this much more."""
    return (ledger.rounded + cost) + (ledger.lost + _rounding_error(ledger.rounded, cost))


@inline
def _rounding_error(first: float, second: float) -> float:
    larger, smaller = max(first, second), min(first, second)
    return (larger - (larger + smaller)) + smaller
