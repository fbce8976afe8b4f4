"""Random numbers for compiled rules: SplitMix64, whose whole state is one integer."""

from __future__ import annotations

import numpy as np

from purex.native.kernels import inline
from purex.native.structs import Struct

# The state advances by 2⁶⁴ over the golden ratio. That is odd, so every state is visited in turn.
_INCREMENT = 0x9E3779B97F4A7C15
# These multipliers, and the shifts of 30, 27 and 31 bits around them, are SplitMix64's own.
_FIRST_MULTIPLIER = 0xBF58476D1CE4E5B9
_SECOND_MULTIPLIER = 0x94D049BB133111EB
# A float holds 53 bits, so the lowest 11 of the 64 are dropped and the rest are scaled to [0, 1).
_DROPPED_BITS = 11
_SPACING = 2.0**-53


class SplitMix64(Struct):
    """A generator of random numbers. To seed it, set `state` to the seed."""

    state: int


@inline
def uniform(rng: SplitMix64) -> float:
    """A uniform number in [0, 1)."""
    bits = np.uint64(rng.state) + np.uint64(_INCREMENT)
    rng.state = np.int64(bits)  # type: ignore[assignment]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(_FIRST_MULTIPLIER)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(_SECOND_MULTIPLIER)
    bits = bits ^ (bits >> np.uint64(31))
    return float(bits >> np.uint64(_DROPPED_BITS)) * _SPACING
