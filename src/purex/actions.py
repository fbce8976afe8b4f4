"""What is pulled, as distinct from what has a mean.

An *arm* has a mean. An *action* is what a sampling rule chooses: a pull of it has a cost, and gives
one reward for each of its arms. Projections and stopping rules see only arms, and sampling rules
choose only actions. Unless a structure says otherwise, each arm is an action that costs one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from purex import limits
from purex.arrays import Floats, Ints, as_array, brief
from purex.errors import InputError, StructureError, blaming
from purex.native.kernels import inline
from purex.native.structs import Struct
from purex.structure import Structure, defines_method


class Actions(Struct):
    """Action a reveals arms[start[a]:start[a + 1]], and costs cost[a]."""

    start: Ints
    arms: Ints
    cost: Floats
    are_the_arms: bool  # Action k reveals arm k alone, and costs one.
    reveal_own_arm: bool  # Action k reveals arm k alone, at any cost.
    are_dependent: bool  # Some pull has several rewards, which need not be independent.
    hide_rewards: bool  # A pull may leave some of its rewards unseen.


class Observation(Struct):
    """The outcome of one pull. One object is filled again for each."""

    action: int
    rewards: Floats  # In the order of the action's arms. NaN stands for one that is unseen.


def actions_of(structure: Structure, costs: Any = None) -> Actions:
    """The structure's actions, at these costs, if both are acceptable."""
    name = type(structure).__name__
    if not defines_method(structure, "actions"):
        start = np.arange(structure.n_arms + 1, dtype=np.int64)
        cost = as_costs(costs, structure.n_arms)
        are_the_arms = bool((cost == 1).all())
        return Actions(
            start=start, arms=start[:-1], cost=cost, are_the_arms=are_the_arms, reveal_own_arm=True
        )
    n_actions = count_actions(structure)
    if n_actions > limits.MAX_ACTIONS:
        raise InputError(
            f"{name} has {n_actions:,} actions, and at most {limits.MAX_ACTIONS:,} can be listed. "
            "A structure with more can define best_action() to generate them on demand."
        )
    with blaming(f"{name}.actions"):
        listed = list(structure.actions())
    arms_of_each = [checked_arms(structure, action, arms) for action, arms in enumerate(listed)]
    actions = listed_actions(arms_of_each, as_costs(costs, n_actions))
    if len(unseen := np.setdiff1d(np.arange(structure.n_arms), actions.arms)):
        raise StructureError(f"{name}.actions: no action reveals arm {unseen[0]}.")
    actions.hide_rewards = hides_rewards(structure)
    actions.are_dependent = len(actions.arms) > n_actions and structure.independent is not True
    if actions.hide_rewards and actions.are_dependent:
        raise StructureError(
            f"{name} may leave a reward unseen because of the others in its pull. That is sound "
            "only if they are independent, so it must promise independent = True."
        )
    return actions


def hides_rewards(structure: Structure) -> bool:
    """Whether a pull may leave some of its rewards unseen."""
    return defines_method(structure, "actions") and defines_method(structure, "chances_seen")


def count_actions(structure: Structure) -> int:
    if not defines_method(structure, "actions"):
        return structure.n_arms
    with blaming(f"{type(structure).__name__}.actions"):
        return len(structure.actions())


def checked_arms(structure: Structure, action: int, arms: Any) -> list[int]:
    """The arms that `actions` gave for one action, if they are distinct arms of the structure."""
    where = f"{type(structure).__name__}.actions: action {action}"
    listed = list(arms) if np.iterable(arms) else []
    are_whole = all(isinstance(k, int | np.integer) and not isinstance(k, bool) for k in listed)
    if not (listed and are_whole and 0 <= min(listed) <= max(listed) < structure.n_arms):
        raise StructureError(
            f"{where} must be a list of one or more arms, from 0 to {structure.n_arms - 1}; got "
            f"{brief(arms)}."
        )
    if len(set(listed)) < len(listed):
        raise StructureError(f"{where} reveals an arm twice: {brief(arms)}.")
    if len(listed) > limits.MAX_ACTION_SIZE:
        raise InputError(
            f"{where} reveals {len(listed):,} arms, and the limit is {limits.MAX_ACTION_SIZE:,}."
        )
    return [int(arm) for arm in listed]


def as_costs(costs: Any, n_actions: int) -> Floats:
    """A positive cost for each action. By default each is one."""
    if costs is None:
        return np.ones(n_actions)
    cost = as_array("costs", costs, 1)
    if len(cost) != n_actions:
        raise InputError(f"There are {len(cost)} costs for {n_actions} actions.")
    if cost.min() <= 0:
        raise InputError(f"costs must be positive; action {cost.argmin()} costs {cost.min():g}.")
    return cost


def listed_actions(arms_of_each: Sequence[Sequence[int]], costs: Any) -> Actions:
    """Actions that reveal these arms, and whose rewards are independent."""
    arms = np.array([arm for each in arms_of_each for arm in each], dtype=np.int64)
    reveal_own_arm = np.array_equal(arms, np.arange(len(arms_of_each)))
    cost = np.array(costs, dtype=np.float64)
    return Actions(
        start=np.cumsum([0, *map(len, arms_of_each)], dtype=np.int64),
        arms=arms,
        cost=cost,
        are_the_arms=reveal_own_arm and bool((cost == 1).all()),
        reveal_own_arm=reveal_own_arm,
    )


def new_observation(actions: Actions) -> Observation:
    return Observation(rewards=np.zeros(np.diff(actions.start).max()))


@inline
def places_of(actions: Actions, action: int) -> range:
    """Where an action's arms are in `arms`."""
    return range(actions.start[action], actions.start[action + 1])
