"""Random numbers for compiled rules: SplitMix64, whose whole state is one integer."""

from __future__ import annotations

import numpy as np

from purex.native.kernels import inline
from purex.native.structs import Struct


class SplitMix64(Struct):
    state: int  # set it to the seed


@inline
def uniform(chance: SplitMix64) -> float:
    """A uniform number in [0, 1)."""
    z = np.uint64(chance.state) + np.uint64(0x9E3779B97F4A7C15)
    chance.state = np.int64(z)  # type: ignore[assignment]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
