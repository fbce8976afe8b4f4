"""From a target allocation to an arm (Garivier and Kaufmann 2016, section 3.1).

Everything here counts pulls, not rewards, so a batch of requests is spread as a sequence would be.
"""

from __future__ import annotations

import math

from purex.arrays import Floats
from purex.native.kernels import inline


@inline
def furthest_behind(pulls: Floats, target: Floats, scale: float) -> int:
    """The arm with the least pulls − scale·target. With scale t this is D-tracking."""
    best = 0
    least_surplus = math.inf
    for arm in range(len(pulls)):
        surplus = pulls[arm] - scale * target[arm]
        if surplus < least_surplus:
            best = arm
            least_surplus = surplus
    return best


@inline
def least_pulled(pulls: Floats) -> int:
    """The arm with the fewest pulls. Ties go to the lower index."""
    return furthest_behind(pulls, pulls, 0.0)


@inline
def needs_forced_exploration(pulls: Floats, t: float) -> bool:
    """Whether exploration is forced: some arm has at most √t − K/2 pulls."""
    return bool(pulls[least_pulled(pulls)] <= math.sqrt(t) - 0.5 * len(pulls))


@inline
def c_track(pulls: Floats, cumulative_target: Floats, weights: Floats) -> int:
    """C-tracking: add the weights to the sum of all earlier ones, and track that sum."""
    for arm in range(len(cumulative_target)):
        cumulative_target[arm] += weights[arm]
    return furthest_behind(pulls, cumulative_target, 1.0)
