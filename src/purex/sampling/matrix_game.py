"""The zero-sum game of a Frank-Wolfe step (Appendix H): max over z of min over j of g_j·z − c_j.

Only arms that some gradient touches can get weight, so the game's size does not depend on K.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, ints
from purex.errors import SolverError
from purex.evidence.objective import ActivePieces, steepest
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

#: A game with no special shape keeps at most this many pieces: those of least value.
MOST_PIECES = 64


class MatrixGame(Struct):
    size: int  # the solution puts `weights` on `arms`
    arms: Ints
    weights: Floats

    place: Ints  # of each arm in `arms`, or −1
    uses: Ints  # by how many pieces
    rows: Ints
    tableau: Floats
    labels: Ints
    own: Ints  # for a star: each piece's best private arm, that gradient, and the shared one
    own_gain: Floats
    hub_gain: Floats


def new_matrix_game(n_arms: int, n_pieces: int) -> MatrixGame:
    return MatrixGame(
        arms=ints(n_arms),
        weights=np.zeros(n_arms),
        place=ints(n_arms) - 1,
        uses=ints(n_arms),
        rows=ints(n_pieces),
        tableau=np.zeros((MOST_PIECES + 1) * (n_arms + 1)),
        labels=ints(MOST_PIECES + n_arms),
        own=ints(n_pieces),
        own_gain=np.zeros(n_pieces),
        hub_gain=np.zeros(n_pieces),
    )


@kernel
def _gather(game: MatrixGame, active: ActivePieces, n_rows: int) -> None:
    """List the arms that the chosen rows touch."""
    for i in range(game.size):
        game.place[game.arms[i]] = -1
    size = 0
    for row in game.rows[:n_rows]:
        for j in range(active.start[row], active.start[row + 1]):
            arm = active.arms[j]
            if game.place[arm] < 0:
                game.place[arm], game.arms[size], game.uses[size] = size, arm, 0
                game.weights[size] = 0.0
                size += 1
            game.uses[game.place[arm]] += 1
    game.size = size


@kernel
def _simplex(game: MatrixGame, active: ActivePieces, n_rows: int, unit: float) -> None:
    """With payoffs M made positive, minimise Σu subject to M·u ≥ 1, by the dual simplex."""
    n, width, table, labels = game.size, game.size + 1, game.tableau, game.labels
    largest, highest = 0.0, 0.0
    for row in game.rows[:n_rows]:
        highest = max(highest, active.values[row] * unit)
        for j in range(active.start[row], active.start[row + 1]):
            largest = max(largest, active.entries[j])
    scale = 1.0 / max(largest, highest, 1e-300)
    # Row i reads: basic variable = table[i, n] + Σ table[i, k]·(nonbasic k). The last is the cost.
    for i in range(n_rows):
        row, at = game.rows[i], i * width
        floor = 0.25 + (highest - active.values[row] * unit) * scale
        for k in range(n):
            table[at + k] = floor
        for j in range(active.start[row], active.start[row + 1]):
            table[at + game.place[active.arms[j]]] += active.entries[j] * scale
        table[at + n], labels[n + i] = -1.0, n + i
    cost = n_rows * width
    for k in range(n):
        table[cost + k], labels[k] = 1.0, k
    table[cost + n] = 0.0
    patience = 3 * n_rows + 10  # then Bland's rule, which cannot cycle
    for pivots in range(200 * patience):
        leave = -1
        for i in range(n_rows):
            if table[i * width + n] < -1e-13 and (
                leave < 0
                or (
                    table[i * width + n] < table[leave * width + n]
                    if pivots < patience
                    else labels[n + i] < labels[n + leave]
                )
            ):
                leave = i
        enter, ratio, at = -1, math.inf, leave * width
        for k in range(n if leave >= 0 else 0):
            if table[at + k] > 1e-11:
                mine = max(table[cost + k], 0.0) / table[at + k]
                if mine < ratio - 1e-14 or (
                    mine <= ratio + 1e-14
                    and (
                        table[at + k] > table[at + enter]
                        if pivots < patience
                        else labels[k] < labels[enter]
                    )
                ):
                    enter, ratio = k, mine
        if enter < 0:
            if leave >= 0 and table[at + n] < -1e-8:
                break
            total = 0.0
            for i in range(n_rows):
                if labels[n + i] < n:
                    game.weights[labels[n + i]] = max(table[i * width + n], 0.0)
                    total += game.weights[labels[n + i]]
            for k in range(n):
                game.weights[k] /= total
            return
        pivot_row, inverse = table[at : at + width], 1.0 / table[at + enter]
        for k in range(width):
            pivot_row[k] *= -inverse
        pivot_row[enter] = inverse
        for i in range(n_rows + 1):
            other = table[i * width : (i + 1) * width]
            factor = other[enter]
            if i != leave and factor != 0.0:
                other[enter] = 0.0
                for k in range(width):
                    other[k] += factor * pivot_row[k]
        labels[enter], labels[n + leave] = labels[n + leave], labels[enter]
    raise SolverError("The Frank-Wolfe game could not be solved; are the gradients finite?")


@kernel
def _level(game: MatrixGame, active: ActivePieces, unit: float, hub: float) -> tuple[float, float]:
    """A star's value when the shared arm gets `hub`, and its slope: fill the lowest rows first."""
    value, slope, filled = math.inf, 0.0, -1
    while True:
        width, rise, depth, count = 0.0, -1.0, 1.0 - hub, 0
        for row in range(active.count):
            start = game.hub_gain[row] * hub - active.values[row] * unit
            if start <= value:
                share = 1.0 / game.own_gain[row]
                width, rise = width + share, rise + game.hub_gain[row] * share
                depth, count = depth + start * share, count + 1
        if count == filled or count == 0:
            return value, slope
        value, slope, filled = min(value, depth / width), rise / width, count


@kernel
def _star(game: MatrixGame, active: ActivePieces, unit: float) -> bool:
    """Solve in linear time if the pieces share at most one arm, as those of best arm do."""
    hub = -1
    for k in range(game.size):
        if game.uses[k] > 1:
            if hub >= 0:
                return False
            hub = k
    for row in range(active.count):
        game.own_gain[row] = game.hub_gain[row] = 0.0
        for j in range(active.start[row], active.start[row + 1]):
            if game.place[active.arms[j]] == hub:
                game.hub_gain[row] = active.entries[j]
            elif active.entries[j] > game.own_gain[row]:
                game.own[row], game.own_gain[row] = game.place[active.arms[j]], active.entries[j]
        if not game.own_gain[row] > 1e-9 * game.hub_gain[row]:
            return False
    # The value is concave and piecewise linear in the hub's weight: intersect its tangents.
    share = 0.0
    value, slope = _level(game, active, unit, share)
    if hub >= 0 and slope > 0.0:
        left, left_value, left_slope, share = share, value, slope, 1.0 - 1e-12
        value, slope = _level(game, active, unit, share)
        right, right_value, right_slope = share, value, slope
        for _ in range(100 if slope < 0.0 else 0):
            reach = (right_value - left_value - right_slope * (right - left)) / (
                left_slope - right_slope
            )
            share = min(max(left + reach, left), right)
            value, slope = _level(game, active, unit, share)
            if left_value + left_slope * reach - value <= 1e-12 * (left_slope - right_slope):
                break
            if slope > 0.0:
                left, left_value, left_slope = share, value, slope
            else:
                right, right_value, right_slope = share, value, slope
        game.weights[hub] = share
    total = share
    for row in range(active.count):
        start = game.hub_gain[row] * share - active.values[row] * unit
        game.weights[game.own[row]] = max(value - start, 0.0) / game.own_gain[row]
        total += game.weights[game.own[row]]
    for k in range(game.size):
        game.weights[k] /= total
    return total > 0.0


@kernel
def _solve_mixed(game: MatrixGame, active: ActivePieces, unit: float) -> None:
    n_rows, rows = active.count, game.rows
    for row in range(n_rows):
        rows[row] = row
    _gather(game, active, n_rows)
    if n_rows > 4 and _star(game, active, unit):
        return
    if n_rows > MOST_PIECES:
        for i in range(MOST_PIECES):
            for j in range(i + 1, n_rows):
                if active.values[rows[j]] < active.values[rows[i]]:
                    rows[i], rows[j] = rows[j], rows[i]
        n_rows = MOST_PIECES
        _gather(game, active, n_rows)
    _simplex(game, active, n_rows, unit)


@inline
def solve(game: MatrixGame, active: ActivePieces, unit: float) -> None:
    """Solve the game whose rows are the gathered gradients, with c_j = unit·value_j."""
    if active.count > 1:
        _solve_mixed(game, active, unit)
        return
    for i in range(game.size):
        game.place[game.arms[i]] = -1
    game.size, game.arms[0], game.weights[0] = 1, steepest(active, 0), 1.0
