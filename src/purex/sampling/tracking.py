"""From a target allocation to an arm (Garivier and Kaufmann 2016, section 3.1).

Everything here counts pulls, not rewards, so a batch of requests is spread as a sequence would be.
"""

from __future__ import annotations

import math

from purex.arrays import Floats
from purex.native.kernels import inline


@inline
def total(values: Floats) -> float:
    found = 0.0
    for value in values:
        found += value
    return found


@inline
def fill(values: Floats, value: float) -> None:
    for i in range(len(values)):
        values[i] = value


@inline
def assign(values: Floats, source: Floats) -> None:
    for i in range(len(values)):
        values[i] = source[i]


@inline
def normalise(values: Floats) -> None:
    unit = 1.0 / total(values)
    for i in range(len(values)):
        values[i] *= unit


@inline
def furthest_behind(pulls: Floats, target: Floats, scale: float) -> int:
    """The arm with the least pulls − scale·target. With scale t this is D-tracking."""
    best, least = 0, math.inf
    for arm in range(len(pulls)):
        lead = pulls[arm] - scale * target[arm]
        if lead < least:
            best, least = arm, lead
    return best


@inline
def poorest(pulls: Floats) -> int:
    return furthest_behind(pulls, pulls, 0.0)


@inline
def starved(pulls: Floats, t: float) -> bool:
    """Whether exploration is forced: some arm has at most √t − K/2 pulls."""
    return bool(pulls[poorest(pulls)] <= math.sqrt(t) - 0.5 * len(pulls))


@inline
def c_track(pulls: Floats, owed: Floats, weights: Floats) -> int:
    """Add the weights to what each arm is owed, and choose the arm furthest behind."""
    for arm in range(len(owed)):
        owed[arm] += weights[arm]
    return furthest_behind(pulls, owed, 1.0)
