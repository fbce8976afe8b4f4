"""What is pulled, as distinct from what has a mean.

An *arm* has a mean. An *action* is what a sampling rule chooses: a pull of it has a cost, and gives
one reward for each of its arms. Projections and stopping rules see only arms, and sampling rules
choose only actions. Every public entry point has one action for each arm, at a cost of one.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from purex.arrays import Floats, Ints
from purex.native.kernels import inline
from purex.native.structs import Struct


class Actions(Struct):
    """Action a reveals arms[start[a]:start[a + 1]], and costs cost[a]."""

    start: Ints
    arms: Ints
    cost: Floats
    are_the_arms: bool  # Action k reveals arm k alone, and costs one.


class Observation(Struct):
    """The outcome of one pull. One object is filled again for each."""

    action: int
    rewards: Floats  # In the order of the action's arms. Any further entries are unused.


def one_for_each_arm(n_arms: int) -> Actions:
    start = np.arange(n_arms + 1, dtype=np.int64)
    return Actions(start=start, arms=start[:-1], cost=np.ones(n_arms), are_the_arms=True)


def listed_actions(arms_of_each: Sequence[Sequence[int]], costs: Sequence[float]) -> Actions:
    """Actions whose rewards are independent, and which between them reveal every arm."""
    return Actions(
        start=np.cumsum([0, *map(len, arms_of_each)], dtype=np.int64),
        arms=np.concatenate(arms_of_each, dtype=np.int64),
        cost=np.array(costs, dtype=np.float64),
    )


def new_observation(actions: Actions) -> Observation:
    return Observation(rewards=np.zeros(np.diff(actions.start).max()))


@inline
def places_of(actions: Actions, action: int) -> range:
    """Where an action's arms are in `arms`."""
    return range(actions.start[action], actions.start[action + 1])
