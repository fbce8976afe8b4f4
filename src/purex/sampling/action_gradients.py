"""Gradients with respect to the cost spent on each action, from those with respect to each arm.

A unit of cost buys 1/cost pulls of an action, and each adds to each of its arms the chance that the
arm is seen. So the action's gradient is the sum of chance × gradient over its arms, over its cost.
"""

from __future__ import annotations

import numpy as np

from purex.actions import Actions, best_place, gain_of
from purex.arrays import Floats
from purex.evidence.active_pieces import LARGEST_GRADIENT, ActivePieces, new_active_pieces
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import fill
from purex.sampling.free_rewards import break_ties, new_memory, remember
from purex.sampling.matrix_game import MatrixGame, new_matrix_game, solve, weigh_rows

# In one game a pool takes in at most this many actions, each of which must gain this many times
# what the solution does. The next game goes on from there.
_MOST_OFFERS = 2
_WORTH_SOLVING_AGAIN = 1.001


class ActionGame(Struct):
    """The game of a Frank-Wolfe step, in which z is shares of cost."""

    actions: Actions
    game: MatrixGame  # Its `arms` are the places of actions.
    rows: ActivePieces  # So are these.
    row_weights: Floats
    lately: Floats  # As in `free_rewards`.


def new_action_game(actions: Actions, most_pieces: int) -> ActionGame:
    n_places = len(actions.cost)
    return ActionGame(
        actions=actions,
        game=new_matrix_game(n_places, most_pieces),
        rows=new_active_pieces(most_pieces, most_pieces * n_places),
        row_weights=np.zeros(most_pieces),
        lately=new_memory(actions),
    )


@kernel
def solve_over_actions(over: ActionGame, active: ActivePieces, unit: float) -> None:
    """As `matrix_game.solve`, for gradients on the arms. The solution is in `over.game`.

    A pool is offered the mixture of gradients that holds the solution down, since only an action
    that does better against that can raise the game's value.
    """
    actions, game = over.actions, over.game
    remember(over.lately, active)
    for n_offers in range(_MOST_OFFERS + 1):
        _convert(over, active)
        solve(game, over.rows, unit)
        if not actions.is_pool or n_offers == _MOST_OFFERS:
            return
        weigh_rows(game, over.row_weights[: active.count])
        fill(actions.gains, 0.0)
        for row in range(active.count):
            for j in range(active.start[row], active.start[row + 1]):
                entry = min(active.entries[j], LARGEST_GRADIENT)
                actions.gains[active.arms[j]] += over.row_weights[row] * entry
        break_ties(actions.gains, over.lately)
        reached = 0.0
        for i in range(game.size):
            reached += game.weights[i] * gain_of(actions, game.arms[i], actions.gains)
        if gain_of(actions, best_place(actions), actions.gains) <= _WORTH_SOLVING_AGAIN * reached:
            return


@inline
def _convert(over: ActionGame, given: ActivePieces) -> None:
    """Write the same pieces and values, with gradients on the actions."""
    actions, made = over.actions, over.rows
    made.count = given.count
    at = 0
    for row in range(given.count):
        fill(actions.gains, 0.0)
        for j in range(given.start[row], given.start[row + 1]):
            actions.gains[given.arms[j]] = min(given.entries[j], LARGEST_GRADIENT)
        break_ties(actions.gains, over.lately)
        for action in range(actions.count):
            gain = gain_of(actions, action, actions.gains)
            # A row must have an entry, even if nothing gains.
            if gain > 0.0 or (action == actions.count - 1 and at == made.start[row]):
                made.arms[at] = action
                made.entries[at] = gain
                at += 1
        made.pieces[row] = given.pieces[row]
        made.values[row] = given.values[row]
        made.start[row + 1] = at
