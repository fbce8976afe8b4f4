"""The table of actions that kernels read, and the outcome of one pull."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from purex.actions.ledger import Ledger
from purex.arrays import Floats, Ints, ints
from purex.native.callbacks import Callback, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct


class Actions(Struct):
    """The action at place a reveals arms[start[a]:start[a + 1]], and costs cost[a].

    Kernels know an action by its *place* in this table. Users, tickets and stores know it by its
    index in `Structure.actions()`. The two are the same unless the table is a pool.
    """

    start: Ints
    arms: Ints
    chance: Floats  # For each entry of `arms`, the chance that it is seen if `means` are true.
    cost: Floats  # Its length is the number of places, whether or not they are in use.
    ids: Ints  # The public index of the action at each place.
    count: int  # The places before this one are in use.
    width: int  # No action has more arms than this.

    cover: Ints  # The places of a few cheap actions that together reveal every arm.
    revealer: Ints  # For each arm, a place in the cover that reveals it.

    are_the_arms: bool  # Action k reveals arm k alone, and costs one.
    reveal_own_arm: bool  # Action k always reveals arm k alone, at any cost.
    are_dependent: bool  # Some pull has several rewards, which need not be independent.
    hide_rewards: bool  # A pull may leave some of its rewards unseen.
    is_pool: bool  # The actions are too many to list, and the table holds some of them.

    means: Floats  # The arms' means, as `set_means` last gave them.
    gains: Floats  # What `best_place` takes one reward of each arm to be worth.

    # The rest is for a pool.
    last_used: Ints  # When each place was last chosen or asked for, by `clock`.
    clock: int
    respond: Callback  # Adds the best response to `gains`, and returns its place.
    add: Callback  # Takes a public index, and is `place_of`.
    visit: Callback  # Takes a public index, and is `place_to_observe`.
    _listing: Sequence[Sequence[int]]  # What `Structure.actions` returned.


class Observation(Struct):
    """The outcome of one pull. One object is filled again for each."""

    action: int  # A place.
    # These are in the order of the action's arms, and NaN stands for one that is unseen. If any
    # is, `observe` records the pull, moves the others to the front, and lists their arms in `seen`.
    rewards: Floats
    seen: Ints
    ledger: Ledger  # It counts the pulls that have been recorded from this object.


def new_observation(actions: Actions) -> Observation:
    return Observation(rewards=np.zeros(actions.width), seen=ints(actions.width), ledger=Ledger())


@inline
def places_of(actions: Actions, action: int) -> range:
    """Where the arms of the action at this place are in `arms`."""
    return range(actions.start[action], actions.start[action + 1])


@inline
def gain_of(actions: Actions, action: int, gains: Floats) -> float:
    """What a unit of cost is expected to gain at this place, given the worth of each reward."""
    total = 0.0
    for at in places_of(actions, action):
        total += actions.chance[at] * gains[actions.arms[at]]
    return float(total / actions.cost[action])


@kernel
def best_place(actions: Actions) -> int:
    """The place that gains most for its cost, at `actions.gains`. A pool may grow by it."""
    if actions.is_pool:
        return call(actions.respond, 0)
    best = 0
    best_gain = gain_of(actions, 0, actions.gains)
    for action in range(1, actions.count):
        gain = gain_of(actions, action, actions.gains)
        if gain > best_gain:
            best, best_gain = action, gain
    return best


@inline
def mark_used(actions: Actions, action: int) -> None:
    """Make this place the last that a full pool gives to another action."""
    actions.clock += 1
    actions.last_used[action] = actions.clock
