"""Breaking ties between actions that overlap.

One piece often moves only a few arms, and then many actions gain alike. Their other rewards come
free, so the tie goes to the action whose other arms have been wanted lately.
"""

from __future__ import annotations

import numpy as np

from purex.actions import Actions
from purex.arrays import Floats
from purex.evidence.active_pieces import ActivePieces
from purex.native.kernels import inline
from purex.native.vectors import add_multiple, largest

# An arm that is always wanted counts for this part of the largest gain.
_TIE_BREAK = 1e-6
# Each round keeps this fraction of what the earlier ones wanted.
_MEMORY = 0.99


def new_memory(actions: Actions) -> Floats:
    """Room for how much each arm has been wanted lately. It is empty unless actions overlap."""
    n_arms = len(actions.revealer)
    return np.zeros(n_arms if actions.is_pool or len(actions.arms) > n_arms else 0)


@inline
def remember(lately: Floats, active: ActivePieces) -> None:
    """Note that the arms of these pieces are wanted."""
    if len(lately):
        for arm in range(len(lately)):
            lately[arm] *= _MEMORY
        for j in range(active.start[active.count]):
            if active.entries[j] > 0.0:
                lately[active.arms[j]] += (1.0 - _MEMORY) / active.count


@inline
def break_ties(gains: Floats, lately: Floats) -> None:
    if len(lately):
        add_multiple(gains, _TIE_BREAK * largest(gains), lately)
