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
from purex.actions.cover import greedy_cover, likeliest_cover
from purex.actions.hooks import (
    arms_of,
    chances_of,
    checked_arms,
    count_actions,
    hides_rewards,
    neutral_means,
)
from purex.actions.pool import empty_pool, find_place, new_pool, offer, place_of, place_to_observe
from purex.actions.table import (
    Actions,
    Observation,
    best_place,
    gain_of,
    new_observation,
    places_of,
)
from purex.arrays import Floats, as_array, as_number
from purex.errors import InputError, StructureError, blaming
from purex.structure import Structure, defines_method

__all__ = [
    "Actions",
    "Observation",
    "actions_of",
    "arms_of",
    "as_costs",
    "as_max_cost",
    "best_place",
    "checked_arms",
    "count_actions",
    "count_listed_actions",
    "find_place",
    "gain_of",
    "hides_rewards",
    "listed_actions",
    "new_observation",
    "offer",
    "place_of",
    "place_to_observe",
    "places_of",
    "restart_actions",
    "set_means",
    "uses_pool",
]

# With `best_action`, up to this many actions are listed all the same. That is faster than a call of
# Python in each round, and lets them have costs.
_MOST_LISTED_BY_CHOICE = 500


def uses_pool(structure: Structure) -> bool:
    """Whether the structure's actions come from `best_action`, and are never listed."""
    generates = defines_method(structure, "actions") and defines_method(structure, "best_action")
    return generates and count_actions(structure) > _MOST_LISTED_BY_CHOICE


def count_listed_actions(structure: Structure) -> int:
    """How many actions the structure lists; zero if it defines none, or they make a pool."""
    lists = defines_method(structure, "actions") and not uses_pool(structure)
    return count_actions(structure) if lists else 0


def actions_of(structure: Structure, costs: Any = None, *, room: int | None = None) -> Actions:
    """The structure's actions, at these costs, if both are acceptable.

    If they make a pool, it has places for `room` actions beside its cover.
    """
    name = type(structure).__name__
    if not defines_method(structure, "actions"):
        return _one_for_each_arm(as_costs(costs, structure.n_arms))
    if not uses_pool(structure):
        actions = _list(structure, costs)
    elif costs is None:
        actions = new_pool(structure, room)
    else:
        raise InputError(
            f"{name} has {count_actions(structure):,} actions, which come from best_action(), and "
            f"that knows nothing of costs. Leave out costs, or have at most "
            f"{_MOST_LISTED_BY_CHOICE} actions."
        )
    actions.are_dependent = actions.width > 1 and structure.independent is not True
    if actions.hide_rewards and actions.are_dependent:
        raise StructureError(
            f"{name} may leave a reward unseen because of the others in its pull. That is sound "
            "only if they are independent, so it must promise independent = True."
        )
    return actions


def _one_for_each_arm(cost: Floats) -> Actions:
    start = np.arange(len(cost) + 1, dtype=np.int64)
    each = start[:-1]
    return Actions(
        start=start,
        chance=np.ones(len(cost)),
        cost=cost,
        count=len(cost),
        width=1,
        are_the_arms=bool((cost == 1).all()),
        reveal_own_arm=True,
        gains=np.zeros(len(cost)),
        **dict.fromkeys(("arms", "ids", "cover", "revealer"), each),
    )


def _list(structure: Structure, costs: Any) -> Actions:
    name = type(structure).__name__
    n_actions = count_actions(structure)
    if n_actions > limits.MAX_ACTIONS:
        raise InputError(
            f"{name} has {n_actions:,} actions, and at most {limits.MAX_ACTIONS:,} can be listed. "
            "A structure with more can define best_action() to generate them on demand."
        )
    with blaming(f"{name}.actions"):
        listed = list(structure.actions())
    arms_of_each = [checked_arms(structure, action, arms) for action, arms in enumerate(listed)]
    if unseen := set(range(structure.n_arms)).difference(*arms_of_each):
        raise StructureError(f"{name}.actions: no action reveals arm {min(unseen)}.")
    actions = listed_actions(arms_of_each, as_costs(costs, n_actions))
    if hides_rewards(structure):
        actions.hide_rewards = True
        actions.are_the_arms = actions.reveal_own_arm = False
        actions.means = np.zeros(structure.n_arms)
        set_means(actions, structure, neutral_means(structure))
        cover, actions.revealer = likeliest_cover(actions)
        actions.cover = np.array(cover, dtype=np.int64)
    return actions


def listed_actions(arms_of_each: Sequence[Sequence[int]], costs: Any) -> Actions:
    """Actions that reveal these arms, and whose rewards are independent."""
    arms = np.array([arm for each in arms_of_each for arm in each], dtype=np.int64)
    cost = np.array(costs, dtype=np.float64)
    if np.array_equal(arms, np.arange(len(arms_of_each))):
        return _one_for_each_arm(cost)
    cover, revealer = greedy_cover(arms_of_each, cost)
    return Actions(
        start=np.cumsum([0, *map(len, arms_of_each)], dtype=np.int64),
        arms=arms,
        chance=np.ones(len(arms)),
        cost=cost,
        ids=np.arange(len(cost), dtype=np.int64),
        count=len(cost),
        width=max(map(len, arms_of_each)),
        cover=np.array(cover, dtype=np.int64),
        revealer=revealer,
        gains=np.zeros(len(revealer)),
    )


def set_means(actions: Actions, structure: Structure, means: Floats) -> None:
    """Take these for the arms' means, in `chance` and in calls of `best_action`."""
    if actions.hide_rewards or actions.is_pool:
        actions.means[:] = means
    if actions.hide_rewards:
        sizes = np.diff(actions.start).tolist()
        chances = []
        for action, size in zip(actions.ids[: actions.count].tolist(), sizes, strict=False):
            chances += chances_of(structure, action, size, actions.means)
        actions.chance[: len(chances)] = chances


def restart_actions(actions: Actions, structure: Structure) -> None:
    """Forget what a run has taught the table."""
    if actions.is_pool:
        empty_pool(actions)
    if actions.hide_rewards or actions.is_pool:
        set_means(actions, structure, neutral_means(structure))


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


def as_max_cost(max_cost: Any) -> float | None:
    """A positive limit on the cost of a run, or None for no limit."""
    if max_cost is None:
        return None
    limit = as_number("max_cost", max_cost)
    if limit <= 0:
        raise InputError(f"max_cost must be positive; got {limit:g}.")
    return limit
