"""A standard normal vector, given that it lies in one of several half-spaces.

Drawing until that happens takes about e^evidence tries, which is too many near a verdict. So a
half-space is chosen by its probability, the vector is drawn within it, and it is kept with a chance
of one over the number that hold it. The result has the same law.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, ints
from purex.native.kernels import inline, kernel
from purex.native.random import SplitMix64, uniform
from purex.native.structs import Struct
from purex.native.vectors import total

# A try succeeds at least once in as many times as there are half-spaces, and usually within a few.
# After this many, the last is taken.
_MOST_TRIES = 200
# Beyond this distance erfc nears underflow, and the tail's first term is right to 0.1%.
_FAR = 30.0


class HalfSpaces(Struct):
    """The i-th is Σ entries[j]·ξ[arms[j]] ≥ distances[i], over start[i] ≤ j < start[i + 1].

    Each normal must have the length 1.
    """

    count: int
    distances: Floats
    start: Ints
    arms: Ints
    entries: Floats
    chances: Floats  # Scratch.
    rng: SplitMix64
    point: Floats  # The latest draw of ξ.


def new_half_spaces(dimension: int, count: int, n_entries: int) -> HalfSpaces:
    return HalfSpaces(
        distances=np.zeros(count),
        start=ints(count + 1),
        arms=ints(n_entries),
        entries=np.zeros(n_entries),
        chances=np.zeros(count),
        rng=SplitMix64(),
        point=np.zeros(dimension),
    )


@kernel
def draw_normals(rng: SplitMix64, out: Floats) -> None:
    """Fill `out` with standard normals, two at a time, by Marsaglia's polar method."""
    filled = 0
    while filled < len(out):
        x, y = 2.0 * uniform(rng) - 1.0, 2.0 * uniform(rng) - 1.0
        square = x * x + y * y
        if 0.0 < square < 1.0:
            factor = math.sqrt(-2.0 * math.log(square) / square)
            out[filled] = x * factor
            if filled + 1 < len(out):
                out[filled + 1] = y * factor
            filled += 2


@inline
def _draw_beyond(rng: SplitMix64, distance: float) -> float:
    """A standard normal, given that it exceeds the distance (Robert 1995)."""
    rate = 0.5 * (distance + math.sqrt(distance**2 + 4.0))
    while True:
        x = distance - math.log(1.0 - uniform(rng)) / rate
        if not uniform(rng) > math.exp(-0.5 * (x - rate) ** 2):
            return x


@inline
def _log_tail(distance: float) -> float:
    if distance < _FAR:
        return math.log(0.5 * math.erfc(distance / math.sqrt(2.0)))
    return -0.5 * distance**2 - math.log(distance * math.sqrt(2.0 * math.pi))


@inline
def _along(spaces: HalfSpaces, i: int) -> float:
    """How far the point is along the i-th normal."""
    found = 0.0
    for j in range(spaces.start[i], spaces.start[i + 1]):
        found += spaces.entries[j] * spaces.point[spaces.arms[j]]
    return found


@kernel
def draw_in_union(spaces: HalfSpaces) -> None:
    """Set `point`. There must be at least one half-space."""
    chances = spaces.chances[: spaces.count]
    nearest = math.inf
    for i in range(len(chances)):
        nearest = min(nearest, spaces.distances[i])
    log_unit = _log_tail(nearest)
    for i in range(len(chances)):
        chances[i] = math.exp(_log_tail(spaces.distances[i]) - log_unit)
    mass = total(chances)
    # If the union is likely, plain tries succeed more often.
    is_rare = nearest > 0.0 and math.log(mass) + log_unit < 0.0
    for _ in range(_MOST_TRIES):
        draw_normals(spaces.rng, spaces.point)
        chosen = -1
        if is_rare:
            remaining = uniform(spaces.rng) * mass
            while chosen < len(chances) - 1 and remaining >= 0.0:
                chosen += 1
                remaining -= chances[chosen]
            move = _draw_beyond(spaces.rng, spaces.distances[chosen]) - _along(spaces, chosen)
            for j in range(spaces.start[chosen], spaces.start[chosen + 1]):
                spaces.point[spaces.arms[j]] += move * spaces.entries[j]
        n_holding = 0
        for i in range(len(chances)):
            n_holding += i == chosen or _along(spaces, i) >= spaces.distances[i]
        if n_holding > 0 and (not is_rare or uniform(spaces.rng) * n_holding < 1.0):
            return
