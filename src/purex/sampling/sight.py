"""A view of the pieces at weights that change freely.

The scan is behind a hook, so a rule that uses it does not compile it again.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.evidence.objective import View, add_weight, forget, scan
from purex.native.callbacks import Callback, bind, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct


class Sight(Struct):
    pieces: View
    weights: Floats
    scan: Callback


@kernel
def _scan(view: View, everything: int) -> int:
    return 1 if scan(view, math.inf if everything else 0.0) else 0


def new_sight(monitor: Monitor) -> Sight:
    weights = np.zeros(monitor.structure.n_arms)
    view = monitor.view(weights)
    return Sight(pieces=view, weights=weights, scan=bind(_scan, view))


@inline
def find_hardest(sight: Sight) -> bool:
    """Find the hardest piece at `sight.weights`. False if there is none, as on a tie."""
    forget(sight.pieces)
    return call(sight.scan, 0) > 0


@inline
def find_all(sight: Sight) -> bool:
    """Gather every piece at `sight.weights`."""
    forget(sight.pieces)
    return call(sight.scan, 1) > 0


@inline
def find_hardest_at(sight: Sight, pulls: Floats) -> bool:
    """Find the hardest piece at the pulls. While they only grow, far pieces are not projected."""
    for arm in range(len(pulls)):
        if pulls[arm] > sight.weights[arm]:
            add_weight(sight.pieces, arm, pulls[arm] - sight.weights[arm])
        elif pulls[arm] < sight.weights[arm]:
            sight.weights[arm] = pulls[arm]
            forget(sight.pieces)
    return call(sight.scan, 0) > 0


@inline
def hardest_gradient(sight: Sight, gradient: Floats) -> None:
    """Write out the gradient of the piece that was found."""
    active, place = sight.pieces.active, sight.pieces.hardest
    for arm in range(len(gradient)):
        gradient[arm] = 0.0
    for j in range(active.start[place], active.start[place + 1]):
        gradient[active.arms[j]] = min(active.entries[j], 1e200)
