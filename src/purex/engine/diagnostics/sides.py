"""A check of duels: whether one side wins more often, whichever item is there."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from purex.arrays import Floats
from purex.engine.diagnostics import Sign

# The advantage must be this many standard errors, which are those of a fair coin and so cautious.
_STANDARD_ERRORS = 4


def side_signs(
    pairs: NDArray[np.int32], rewards: Floats, first_is_left: NDArray[np.bool_]
) -> tuple[Sign, ...]:
    """A sign if the side matters. Each reward is the share of its pair's first item."""
    on_left = np.bincount(pairs, first_is_left)
    on_right = np.bincount(pairs, ~first_is_left)
    # Only a pair that met both ways round can tell a better side from a better item.
    both = (on_left > 0) & (on_right > 0)
    if not both.any():
        return ()
    on_left, on_right = on_left[both], on_right[both]
    gains = np.bincount(pairs, rewards * first_is_left)[both] / on_left
    gains -= np.bincount(pairs, rewards * ~first_is_left)[both] / on_right
    weights = on_left * on_right / (on_left + on_right)
    gain = np.average(gains, weights=weights)
    if abs(gain) * 2 * np.sqrt(weights.sum()) < _STANDARD_ERRORS:
        return ()
    warning = (
        f"The {'left' if gain > 0 else 'right'} side wins {0.5 + abs(gain) / 2:.0%} of the duels, "
        "whichever item is there. Unless the sides were drawn at random, an item may lead only "
        "because it had that side more often."
    )
    is_uneven = (abs(on_left - on_right) > _STANDARD_ERRORS * np.sqrt(on_left + on_right)).any()
    return (Sign("the sides were not shared fairly" if is_uneven else "", warning),)
