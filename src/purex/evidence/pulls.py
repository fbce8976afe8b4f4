"""From the pulls of actions to the rewards of arms, and back. No verdict rests on either."""

from __future__ import annotations

import numpy as np

from purex.actions import Actions, places_of
from purex.arrays import Floats
from purex.native.kernels import inline


@inline
def add_rewards(rewards: Floats, actions: Actions, action: int, pulls: float) -> None:
    """Add to each arm the rewards to expect from so many pulls of the action at this place."""
    for at in places_of(actions, action):
        rewards[actions.arms[at]] += pulls * actions.chance[at]


def pulls_within(actions: Actions, counts: Floats) -> Floats:
    """Whole pulls of each action, which together would reveal no arm more often than its count.

    Totals give only the counts, so this is a guess. Each arm's count is shared equally among the
    actions that reveal it, and an action has the least of its arms' shares. That is exact if no arm
    is in two actions. A pool uses only its cover.
    """
    n_used = len(actions.cover) if actions.is_pool else actions.count
    arms = actions.arms[: actions.start[n_used]]
    shares = counts[arms] / np.bincount(arms)[arms]
    pulls = np.zeros(len(actions.cost))
    pulls[:n_used] = np.floor(np.minimum.reduceat(shares, actions.start[:n_used]))
    return pulls
