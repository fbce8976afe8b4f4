"""A whole run on shared items, whose scores are looked up in a complete table."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from purex.actions.table import places_of
from purex.arrays import Ints, Matrix
from purex.engine.engine import Engine
from purex.engine.round import cost_spent, observe_item
from purex.errors import InputError
from purex.evidence.item_monitor import ItemMonitor
from purex.evidence.schedule import Schedule
from purex.native.kernels import kernel
from purex.sampling.item_walk import Walk, choose
from purex.stopping.paired.front import GO_ON, NEEDS_ROOM
from purex.stopping.paired.scores import has_room, make_room

# A kernel cannot be interrupted, so one call takes at most this many pulls.
_MOST_PULLS_PER_CALL = 16_384
_CANNOT_GO_ON = -1


@kernel
def _replay(
    walk: Walk, schedule: Schedule, table: Matrix, order: Ints, until: int, max_cost: float
) -> int:
    actions, observation = schedule.actions, schedule.observation
    while schedule.tickets_settled < until:
        place = choose(walk)
        if place < 0:
            return _CANNOT_GO_ON
        is_affordable = cost_spent(schedule, actions.cost[place]) <= max_cost
        if not (is_affordable and has_room(walk.front.scores, walk.position, actions.width)):
            walk.following[place] -= 1
            walk.pulls[place] -= 1.0
            return NEEDS_ROOM if is_affordable else _CANNOT_GO_ON
        observation.action = place
        for i, at in enumerate(places_of(actions, place)):
            observation.rewards[i] = table[order[walk.position], actions.arms[at]]
        status = observe_item(schedule, walk.front, walk.position)
        if status != GO_ON:
            return status
    return GO_ON


def replay_table(
    engine: Engine,
    table: Matrix,
    order: Ints,
    *,
    budget: float = math.inf,
    max_cost: float = math.inf,
    report: Callable[[int], None] | None = None,
) -> None:
    """Run from the start until it is over, or the next pull would pass the budget or `max_cost`.

    The table has a row for each item, and `order` has the item at each position. `report` is told
    the number of samples from time to time.
    """
    monitor, walker = engine.monitor, engine.walker
    assert isinstance(monitor, ItemMonitor)
    assert walker is not None
    table = np.ascontiguousarray(table, np.float64)
    order = np.ascontiguousarray(order, np.int64)
    is_whole = table.shape == (monitor.items.count, monitor.structure.n_arms)
    if not (is_whole and np.array_equal(np.sort(order), np.arange(len(table)))):
        raise InputError("A replay needs a row for each item, and an order of those rows.")
    engine.restart(0)
    while not monitor.is_over and engine.samples < budget:
        until = int(min(engine.samples + _MOST_PULLS_PER_CALL, budget))
        status = _replay(walker.walk, monitor.schedule, table, order, until, float(max_cost))
        if status == _CANNOT_GO_ON:
            return
        if status == NEEDS_ROOM:
            make_room(monitor.front.scores, walker.walk.position, monitor.actions.width)
        else:
            monitor.attend_to(status)
        if report is not None:
            report(engine.samples)
