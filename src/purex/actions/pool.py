"""The table for actions that are too many to list.

A pool begins as the cover, which keeps its places. Other actions come in when they are the best
response to some gains. Once the pool is full, a new action takes the place that has gone unused for
longest. It inherits whatever a sampling rule has counted for that place, so a rule that tracks the
difference between a place's target and its pulls need not know. The last place is kept for the
outcome of an action that is not in the pool, so that an outcome never changes what is pulled.
"""

from __future__ import annotations

import numpy as np

from purex import limits
from purex.actions.cover import generated_cover
from purex.actions.hooks import arms_of, best_action_of, chances_of, hides_rewards, neutral_means
from purex.actions.table import Actions
from purex.arrays import Floats, ints
from purex.errors import blaming
from purex.native.callbacks import bind_python
from purex.structure import Structure

# Beside its cover, a pool has room for two actions for each arm and this many more. An optimal
# allocation needs no more than one for each arm.
_SPARE_PLACES = 32


def new_pool(structure: Structure, room: int | None = None) -> Actions:
    """A pool that holds the cover, with places for `room` other actions."""
    n_arms = structure.n_arms
    with blaming(f"{type(structure).__name__}.actions"):
        listing = structure.actions()
    means = neutral_means(structure)
    cover, revealer = generated_cover(structure, listing, means)
    place = {action: place for place, action in enumerate(cover)}
    room = 2 * n_arms + _SPARE_PLACES if room is None else room
    n_places = len(cover) + room + 1
    width = min(n_arms, limits.MAX_ACTION_SIZE)
    actions = Actions(
        start=ints(n_places + 1),
        # The system gives memory only to the entries that are written.
        arms=ints(n_places * width),
        chance=np.zeros(n_places * width),
        cost=np.ones(n_places),
        ids=ints(n_places) - 1,
        count=len(cover),
        width=width,
        cover=np.arange(len(cover), dtype=np.int64),
        revealer=np.array([place[action] for action in revealer.tolist()], dtype=np.int64),
        hide_rewards=hides_rewards(structure),
        is_pool=True,
        means=means,
        gains=np.zeros(n_arms),
        last_used=ints(n_places),
    )
    actions._listing = listing
    for action in cover:
        _put(actions, structure, place[action], action)
    actions.respond = bind_python(lambda _: offer(actions, structure, actions.gains))
    actions.add = bind_python(lambda action: place_of(actions, structure, action))
    actions.visit = bind_python(lambda action: place_to_observe(actions, structure, action))
    return actions


def empty_pool(actions: Actions) -> None:
    """Keep only the cover."""
    kept = actions.count = len(actions.cover)
    actions.start[kept:] = actions.start[kept]
    actions.ids[kept:] = -1
    actions.last_used[:] = 0
    actions.clock = 0


def offer(actions: Actions, structure: Structure, gains: Floats) -> int:
    """Add the best response to these gains of each arm to the pool, and return its place."""
    action = best_action_of(structure, gains, actions.means, len(actions._listing))
    return place_of(actions, structure, action)


def find_place(actions: Actions, action: int) -> int:
    """The place of the action with this public index; −1 if it has none."""
    if not actions.is_pool:
        return action
    is_it = actions.ids[: actions.count] == action
    place = int(is_it.argmax())
    return place if is_it[place] else -1


def place_of(actions: Actions, structure: Structure, action: int) -> int:
    """The place of the action with this public index. A pool adds the action if it is new."""
    if not actions.is_pool:
        return action
    if (place := find_place(actions, action)) < 0:
        place, n_kept = actions.count, len(actions.cover)
        if place == len(actions.ids) - 1:
            place = n_kept + int(actions.last_used[n_kept:place].argmin())
        _put(actions, structure, place, action)
        actions.count = max(actions.count, place + 1)
    actions.clock += 1
    actions.last_used[place] = actions.clock
    return place


def place_to_observe(actions: Actions, structure: Structure, action: int) -> int:
    """A place that describes this action until the next call. The pool stays as it is."""
    if (place := find_place(actions, action)) < 0:
        place = len(actions.ids) - 1
        _put(actions, structure, place, action)
    return place


def _put(actions: Actions, structure: Structure, place: int, action: int) -> None:
    """Write an action at a place, and move the entries of later places to fit."""
    arms = arms_of(structure, action, actions._listing)
    chances = [1.0] * len(arms)
    if actions.hide_rewards:
        chances = chances_of(structure, action, len(arms), actions.means)
    start = actions.start
    begin, end, last = start[place], start[place + 1], start[-1]
    growth = begin + len(arms) - end
    for entries, new in ((actions.arms, arms), (actions.chance, chances)):
        entries[end + growth : last + growth] = entries[end:last]
        entries[begin : end + growth] = new
    start[place + 1 :] += growth
    actions.ids[place] = action
