"""A few cheap actions that together reveal every arm.

A run begins with them, and forced exploration returns to them. Each function gives the actions in
the order in which to pull them, and for each arm one of them that reveals it.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence

import numpy as np

from purex.actions.hooks import arms_of, best_action_of, chances_of, hides_rewards
from purex.actions.table import Actions
from purex.arrays import Floats, Ints, ints
from purex.errors import StructureError
from purex.structure import Structure


def greedy_cover(arms_of_each: Sequence[Sequence[int]], cost: Floats) -> tuple[list[int], Ints]:
    """Take the action that costs least for each arm that it adds, until no arm is left."""
    revealer = ints(max(map(max, arms_of_each)) + 1) - 1
    left = {arm for arms in arms_of_each for arm in arms}
    # An action's price for each new arm only rises, so one in the heap is a lower bound.
    heap = [(cost[action] / len(arms), action) for action, arms in enumerate(arms_of_each)]
    heapq.heapify(heap)
    cover = []
    while left:
        price, action = heapq.heappop(heap)
        if not (new := left.intersection(arms_of_each[action])):
            continue
        if cost[action] / len(new) > price:
            heapq.heappush(heap, (cost[action] / len(new), action))
            continue
        cover.append(action)
        revealer[list(new)] = action
        left -= new
    return cover, revealer


def likeliest_cover(actions: Actions) -> tuple[list[int], Ints]:
    """For each arm, the listed action that shows it most often for its cost.

    This is for rewards that can hide. An action that merely holds an arm may hardly ever show it.
    """
    owner = np.repeat(np.arange(actions.count), np.diff(actions.start))
    order = np.lexsort((-actions.chance / actions.cost[owner], actions.arms))
    revealer = owner[order[np.unique(actions.arms[order], return_index=True)[1]]]
    cover = sorted(dict.fromkeys(revealer.tolist()), key=lambda action: actions.cost[action])
    return cover, revealer


def generated_cover(
    structure: Structure, listing: Sequence[Sequence[int]], means: Floats
) -> tuple[list[int], Ints]:
    """The same two covers, as public indices, for actions that come from `best_action`."""
    hides = hides_rewards(structure)
    revealer = ints(structure.n_arms) - 1
    while len(left := np.flatnonzero(revealer < 0)):
        wanted = left[:1] if hides else left
        gains = np.zeros(structure.n_arms)
        gains[wanted] = 1.0
        action = best_action_of(structure, gains, means, len(listing))
        arms = np.array(arms_of(structure, action, listing))
        if hides:
            arms = arms[np.array(chances_of(structure, action, len(arms), means)) > 0.0]
        if not len(new := np.intersect1d(arms, wanted)):
            raise StructureError(
                f"{type(structure).__name__}.best_action: no action reveals arm {left[0]}. Asked "
                f"for one, it returned action {action}."
            )
        revealer[new] = action
    return list(dict.fromkeys(revealer.tolist())), revealer
