"""Gradients with respect to the cost spent on each action, from those with respect to each arm.

A unit of cost buys 1/cost pulls of an action, and each adds a weight of one to each of its arms. So
the action's gradient is the sum of its arms' gradients, over its cost.
"""

from __future__ import annotations

import numpy as np

from purex.actions import Actions, places_of
from purex.arrays import Floats
from purex.evidence.active_pieces import ActivePieces, new_active_pieces
from purex.native.callbacks import Callback, bind, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import fill


class ActionGradients(Struct):
    actions: Actions
    convert: Callback  # A callback, so that it is compiled only where actions are not the arms.
    of_arms: ActivePieces
    of_actions: ActivePieces  # Its `arms` are actions.
    dense: Floats  # Scratch for one piece's gradient on each arm.


def new_action_gradients(actions: Actions, most_pieces: int) -> ActionGradients:
    gradients = ActionGradients(actions=actions)
    if not actions.are_the_arms:
        gradients.of_actions = new_active_pieces(most_pieces, most_pieces * len(actions.cost))
        gradients.dense = np.zeros(actions.arms.max() + 1)
        gradients.convert = bind(_convert, gradients)
    return gradients


@inline
def by_action(gradients: ActionGradients, active: ActivePieces) -> ActivePieces:
    """The same pieces and values, with a gradient on the actions."""
    if gradients.actions.are_the_arms:
        return active
    gradients.of_arms = active
    call(gradients.convert, 0)
    return gradients.of_actions


@kernel
def _convert(gradients: ActionGradients, _: int) -> None:
    actions, given, made = gradients.actions, gradients.of_arms, gradients.of_actions
    made.count = given.count
    at = 0
    for place in range(given.count):
        fill(gradients.dense, 0.0)
        for j in range(given.start[place], given.start[place + 1]):
            gradients.dense[given.arms[j]] = given.entries[j]
        for action in range(len(actions.cost)):
            total = 0.0
            for j in places_of(actions, action):
                total += gradients.dense[actions.arms[j]]
            if total > 0.0:
                made.arms[at] = action
                made.entries[at] = total / actions.cost[action]
                at += 1
        made.pieces[place] = given.pieces[place]
        made.values[place] = given.values[place]
        made.start[place + 1] = at
