"""The zero-sum game of a Frank-Wolfe step (Appendix H): max over z of min over j of g_j·z − c_j.

z is a distribution on the arms. Row j of the game is an active piece, with its gradient g_j and an
offset c_j in proportion to its value. Only arms that some gradient touches can get weight, so the
game's size does not depend on K.

A *star* is a game in which at most one arm, the *hub*, is in more than one row. Best arm gives
stars, and they are solved in linear time. Any other game goes to the simplex method.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, ints
from purex.errors import SolverError
from purex.evidence.active_pieces import ActivePieces, steepest
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import fill

#: A game with no special shape keeps at most this many pieces: those of least value.
MOST_PIECES = 64
# Up to this many rows, the simplex method is used even for a star.
_FEW_ROWS = 4

# The payoffs are scaled to about one and raised to at least this, so that the game's value is
# positive. The tolerances below are in those units.
_LEAST_PAYOFF = 0.25
# This keeps the scale finite if every payoff is zero.
_TINY = 1e-300
# A basic variable under minus this must leave the basis.
_INFEASIBLE = 1e-13
# If no pivot can mend it, it is put down to rounding unless it is under minus this.
_CLEARLY_INFEASIBLE = 1e-8
# A smaller pivot than this may be what rounding left of a zero.
_LEAST_PIVOT = 1e-11
# Two ratios that differ by no more than this are tied.
_TIED_RATIOS = 1e-14
# The greedy choice of pivot gets this many pivots for each row, and this many more. Bland's rule,
# which is slow but cannot cycle, then goes on until this multiple of that number.
_GREEDY_PIVOTS_PER_ROW = 3
_SPARE_GREEDY_PIVOTS = 10
_PIVOT_LIMIT_FACTOR = 200

# A star divides by each row's own gain, so that must exceed this fraction of the hub's gain.
_LEAST_OWN_GAIN = 1e-9
# The hub's weight is found to within this, and stays this far below one.
_HUB_TOLERANCE = 1e-12
# Each tangent finds a new linear part of the value, and a few suffice. This limit is a safeguard.
_MOST_TANGENTS = 100


class MatrixGame(Struct):
    """The solution of the last game, and the space in which games are solved."""

    # The solution z puts weights[k] on arms[k], for each k under `size`.
    size: int
    arms: Ints
    weights: Floats

    place: Ints  # This is each arm's index in `arms`, or −1 if it is not there.
    uses: Ints  # This counts the rows that touch the arm at each place.
    rows: Ints  # These are the indices of the active pieces that are in the game.
    n_table_rows: int  # How many of those the simplex method took; zero if it was not used.
    tableau: Floats  # This holds the simplex method's table, row after row.
    labels: Ints  # These name the variable of each of its columns, and then of each of its rows.

    # For each row of a star, these are the place of its steepest arm apart from the hub, the
    # gradient of that arm, and the gradient of the hub.
    own: Ints
    own_gain: Floats
    hub_gain: Floats


def new_matrix_game(n_arms: int, n_pieces: int) -> MatrixGame:
    """Room for any game on these arms with at most `n_pieces` active pieces."""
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


@inline
def solve(game: MatrixGame, active: ActivePieces, unit: float) -> None:
    """Solve the game whose rows are the active pieces' gradients, with c_j = unit·value_j."""
    if active.count > 1:
        _solve_mixed(game, active, unit)
        return
    # Against a single row, all the weight goes to its steepest arm.
    for i in range(game.size):
        game.place[game.arms[i]] = -1
    game.size = 1
    game.n_table_rows = 0
    game.arms[0] = steepest(active, 0)
    game.weights[0] = 1.0


@kernel
def _solve_mixed(game: MatrixGame, active: ActivePieces, unit: float) -> None:
    """Solve a game of several rows."""
    n_rows = active.count
    game.n_table_rows = 0
    rows = game.rows
    for row in range(n_rows):
        rows[row] = row
    _gather_arms(game, active, n_rows)
    if n_rows > _FEW_ROWS and _solve_star(game, active, unit):
        return
    if n_rows > MOST_PIECES:
        # A selection sort brings the rows of least value to the front.
        for i in range(MOST_PIECES):
            for j in range(i + 1, n_rows):
                if active.values[rows[j]] < active.values[rows[i]]:
                    rows[i], rows[j] = rows[j], rows[i]
        n_rows = MOST_PIECES
        _gather_arms(game, active, n_rows)
    game.n_table_rows = n_rows
    _solve_by_simplex(game, active, n_rows, unit)


@inline
def weigh_rows(game: MatrixGame, weights: Floats) -> None:
    """Write the other player's solution of the last game, up to a factor: a weight for each row.

    These are the simplex method's dual variables. After any other method, the rows count alike.
    """
    n = game.size
    fill(weights, 0.0 if game.n_table_rows else 1.0)
    for k in range(n if game.n_table_rows else 0):
        if game.labels[k] >= n:
            dual = game.tableau[game.n_table_rows * (n + 1) + k]
            weights[game.rows[game.labels[k] - n]] = max(dual, 0.0)


@kernel
def _gather_arms(game: MatrixGame, active: ActivePieces, n_rows: int) -> None:
    """List the arms that the first `n_rows` of `game.rows` touch, each with no weight yet."""
    arms, weights, place, uses = game.arms, game.weights, game.place, game.uses
    for i in range(game.size):
        place[arms[i]] = -1
    size = 0
    for row in game.rows[:n_rows]:
        for j in range(active.start[row], active.start[row + 1]):
            arm = active.arms[j]
            if place[arm] < 0:
                place[arm] = size
                arms[size] = arm
                uses[size] = 1
                weights[size] = 0.0
                size += 1
            else:
                uses[place[arm]] += 1
    game.size = size


@kernel
def _solve_by_simplex(game: MatrixGame, active: ActivePieces, n_rows: int, unit: float) -> None:
    """With the payoffs M made positive, minimise Σu subject to M·u ≥ 1. Then z = u/Σu.

    This is the dual simplex method, from u = 0. Variable k < n is u_k, and variable n + i is the
    slack of row i. Row i of the table reads: basic variable = table[i, n] + Σ table[i, k]·(nonbasic
    variable k). One more row holds the cost.
    """
    n = game.size
    width = n + 1
    table = game.tableau
    labels = game.labels

    # Since Σz = 1, the offset c_j can be taken from each payoff of row j.
    largest_entry = 0.0
    largest_offset = 0.0
    for row in game.rows[:n_rows]:
        largest_offset = max(largest_offset, active.values[row] * unit)
        for j in range(active.start[row], active.start[row + 1]):
            largest_entry = max(largest_entry, active.entries[j])
    scale = 1.0 / max(largest_entry, largest_offset, _TINY)
    for i in range(n_rows):
        row = game.rows[i]
        at = i * width
        floor = _LEAST_PAYOFF + (largest_offset - active.values[row] * unit) * scale
        for k in range(n):
            table[at + k] = floor
        for j in range(active.start[row], active.start[row + 1]):
            table[at + game.place[active.arms[j]]] += active.entries[j] * scale
        table[at + n] = -1.0
        labels[n + i] = n + i
    cost = n_rows * width
    for k in range(n):
        table[cost + k] = 1.0
        labels[k] = k
    table[cost + n] = 0.0

    n_greedy = _GREEDY_PIVOTS_PER_ROW * n_rows + _SPARE_GREEDY_PIVOTS
    for n_pivots in range(_PIVOT_LIMIT_FACTOR * n_greedy):
        is_greedy = n_pivots < n_greedy

        # The most negative basic variable leaves, or by Bland's rule the first negative one.
        leave = -1
        for i in range(n_rows):
            if table[i * width + n] < -_INFEASIBLE and (
                leave < 0
                or (
                    table[i * width + n] < table[leave * width + n]
                    if is_greedy
                    else labels[n + i] < labels[n + leave]
                )
            ):
                leave = i

        # The variable with the least ratio of cost to pivot enters, so that no cost turns negative.
        # A tie goes to the larger pivot, or by Bland's rule to the first variable.
        enter = -1
        least_ratio = math.inf
        at = leave * width
        for k in range(n if leave >= 0 else 0):
            if table[at + k] > _LEAST_PIVOT:
                ratio = max(table[cost + k], 0.0) / table[at + k]
                if ratio < least_ratio - _TIED_RATIOS or (
                    ratio <= least_ratio + _TIED_RATIOS
                    and (
                        table[at + k] > table[at + enter]
                        if is_greedy
                        else labels[k] < labels[enter]
                    )
                ):
                    enter = k
                    least_ratio = ratio

        # With no pivot left to make, the basic variables are the solution.
        if enter < 0:
            if leave >= 0 and table[at + n] < -_CLEARLY_INFEASIBLE:
                break
            total = 0.0
            for i in range(n_rows):
                if labels[n + i] < n:
                    game.weights[labels[n + i]] = max(table[i * width + n], 0.0)
                    total += game.weights[labels[n + i]]
            for k in range(n):
                game.weights[k] /= total
            return

        # The pivot row is solved for the entering variable, and substituted in every other row.
        pivot_row = table[at : at + width]
        inverse = 1.0 / table[at + enter]
        for k in range(width):
            pivot_row[k] *= -inverse
        for i in range(n_rows + 1):
            other = table[i * width : (i + 1) * width]
            factor = other[enter]
            if i != leave and factor != 0.0:
                for k in range(width):
                    other[k] += factor * pivot_row[k]
                other[enter] = factor * inverse
        pivot_row[enter] = inverse
        labels[enter], labels[n + leave] = labels[n + leave], labels[enter]
    raise SolverError("The Frank-Wolfe game could not be solved; are the gradients finite?")


@kernel
def _solve_star(game: MatrixGame, active: ActivePieces, unit: float) -> bool:
    """Solve the game if it is a star. Returns False if it is left to the simplex method."""
    hub = -1
    for k in range(game.size):
        if game.uses[k] > 1:
            if hub >= 0:
                return False
            hub = k
    # Of the arms that only one row touches, just the steepest is worth any weight.
    for row in range(active.count):
        game.own_gain[row] = game.hub_gain[row] = 0.0
        for j in range(active.start[row], active.start[row + 1]):
            if game.place[active.arms[j]] == hub:
                game.hub_gain[row] = active.entries[j]
            elif active.entries[j] > game.own_gain[row]:
                game.own[row] = game.place[active.arms[j]]
                game.own_gain[row] = active.entries[j]
        if not game.own_gain[row] > _LEAST_OWN_GAIN * game.hub_gain[row]:
            return False

    # The value is concave and piecewise linear in the hub's weight. Its maximum is bracketed by a
    # rising tangent on the left and a falling one on the right, and sought where the two cross.
    hub_weight = 0.0
    value, slope = _star_value(game, active, unit, hub_weight)
    if hub >= 0 and slope > 0.0:
        left, left_value, left_slope = hub_weight, value, slope
        hub_weight = 1.0 - _HUB_TOLERANCE
        value, slope = _star_value(game, active, unit, hub_weight)
        right, right_value, right_slope = hub_weight, value, slope
        for _ in range(_MOST_TANGENTS if slope < 0.0 else 0):
            bend = left_slope - right_slope
            reach = (right_value - left_value - right_slope * (right - left)) / bend
            hub_weight = min(max(left + reach, left), right)
            value, slope = _star_value(game, active, unit, hub_weight)
            if left_value + left_slope * reach - value <= _HUB_TOLERANCE * bend:
                break
            if slope > 0.0:
                left, left_value, left_slope = hub_weight, value, slope
            else:
                right, right_value, right_slope = hub_weight, value, slope
        game.weights[hub] = hub_weight

    # Each row's own arm gets just enough weight to raise that row's payoff to the value.
    total = hub_weight
    for row in range(active.count):
        payoff = game.hub_gain[row] * hub_weight - active.values[row] * unit
        game.weights[game.own[row]] = max(value - payoff, 0.0) / game.own_gain[row]
        total += game.weights[game.own[row]]
    for k in range(game.size):
        game.weights[k] /= total
    return total > 0.0


@kernel
def _star_value(
    game: MatrixGame, active: ActivePieces, unit: float, hub_weight: float
) -> tuple[float, float]:
    """A star's value when the hub has this weight, and the slope of that value in the weight.

    The rest of the weight raises the lowest rows to a common level, as water would. Each pass finds
    that level for the rows that were under the last one, until those rows stay the same.
    """
    value = math.inf
    slope = 0.0
    n_filled_before = -1
    while True:
        # The level v solves Σ (v − payoff)/own_gain = 1 − hub_weight, so it is volume/width.
        width = 0.0
        volume = 1.0 - hub_weight
        volume_slope = -1.0
        n_filled = 0
        for row in range(active.count):
            payoff = game.hub_gain[row] * hub_weight - active.values[row] * unit
            if payoff <= value:
                row_width = 1.0 / game.own_gain[row]
                width += row_width
                volume += payoff * row_width
                volume_slope += game.hub_gain[row] * row_width
                n_filled += 1
        if n_filled == n_filled_before or n_filled == 0:
            return value, slope
        value = min(value, volume / width)
        slope = volume_slope / width
        n_filled_before = n_filled
