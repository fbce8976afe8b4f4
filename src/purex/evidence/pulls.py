"""A guess at the pulls behind totals, which give only each arm's count. No verdict rests on it."""

from __future__ import annotations

import numpy as np

from purex.actions import Actions
from purex.arrays import Floats


def pulls_within(actions: Actions, counts: Floats) -> Floats:
    """Whole pulls of each action, which together would reveal no arm more often than its count.

    Each arm's count is shared equally among the actions that reveal it, and an action has the least
    of its arms' shares. That is exact if no arm is in two actions. A pool uses only its cover.
    """
    n_used = len(actions.cover) if actions.is_pool else actions.count
    arms = actions.arms[: actions.start[n_used]]
    shares = counts[arms] / np.bincount(arms)[arms]
    pulls = np.zeros(len(actions.cost))
    pulls[:n_used] = np.floor(np.minimum.reduceat(shares, actions.start[:n_used]))
    return pulls
