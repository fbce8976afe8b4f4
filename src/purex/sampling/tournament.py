"""The largest of many numbers, when they change one at a time.

The numbers play a knockout. A change replays only that number's matches, so it takes log n steps.
Ties go to the lower index, as they do in a scan.
"""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats, Ints
from purex.native.kernels import inline

#: The match whose winner is the index of the largest number.
FINAL = 1


def new_winners(count: int) -> Ints:
    """Match m is between the winners of 2m and 2m + 1. The second half holds the entrants."""
    n_entrants = 1 << (count - 1).bit_length()
    # The last number also takes the spare places, where it can only meet itself.
    return np.tile(np.minimum(np.arange(n_entrants, dtype=np.int64), count - 1), 2)


@inline
def play_all(winners: Ints, values: Floats) -> None:
    """Call this after any number of values have changed."""
    for match in range(len(winners) // 2 - 1, 0, -1):
        _play(winners, values, match)


@inline
def replay(winners: Ints, values: Floats, changed: int) -> None:
    """Call this after one value has changed."""
    match = (len(winners) // 2 + changed) >> 1
    while match:
        _play(winners, values, match)
        match >>= 1


@inline
def _play(winners: Ints, values: Floats, match: int) -> None:
    first, second = winners[2 * match], winners[2 * match + 1]
    winners[match] = second if values[second] > values[first] else first
