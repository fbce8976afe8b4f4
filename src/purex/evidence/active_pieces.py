"""A list of pieces, each with its value and its sparse gradient in the weights."""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats, Ints, ints
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

#: One number beats another only by this factor, so that rounding breaks no tie.
CLEARLY_MORE = 1.0 + 1e-12
#: A gradient is cut to this, which is as good as infinite but can be multiplied by zero.
LARGEST_GRADIENT = 1e200


class ActivePieces(Struct):
    """The i-th piece has the gradient entries[j] on arms[j], for start[i] ≤ j < start[i + 1]."""

    count: int
    pieces: Ints
    values: Floats
    start: Ints
    arms: Ints
    entries: Floats


def new_active_pieces(n_pieces: int, n_entries: int) -> ActivePieces:
    return ActivePieces(
        pieces=ints(n_pieces),
        values=np.zeros(n_pieces),
        start=ints(n_pieces + 1),
        arms=ints(n_entries),
        entries=np.zeros(n_entries),
    )


@inline
def has_room(active: ActivePieces, n_entries: int) -> bool:
    """Whether one more piece with this many entries would fit."""
    fits = active.start[active.count] + n_entries <= len(active.arms)
    return bool(fits and active.count < len(active.pieces))


@kernel
def drop_above(active: ActivePieces, limit: float) -> None:
    """Keep only the pieces whose value is at most the limit."""
    kept = 0
    at = 0
    for i in range(active.count):
        if active.values[i] <= limit:
            begin, end = active.start[i], active.start[i + 1]
            active.pieces[kept] = active.pieces[i]
            active.values[kept] = active.values[i]
            active.start[kept] = at
            for j in range(begin, end):
                active.arms[at] = active.arms[j]
                active.entries[at] = active.entries[j]
                at += 1
            kept += 1
    active.count = kept
    active.start[kept] = at


@inline
def steepest(active: ActivePieces, place: int) -> int:
    """The arm with the largest gradient in the piece at this place."""
    best = active.start[place]
    for j in range(best + 1, active.start[place + 1]):
        if active.entries[j] > active.entries[best] * CLEARLY_MORE:
            best = j
    return int(active.arms[best])
