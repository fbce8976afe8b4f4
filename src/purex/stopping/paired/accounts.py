"""One account for each inequality Σ a·λ ≤ b, which bets that the means break it.

An item's *excess* is Σ a·score − b. An account plays the items that all its arms have, in the order
of their positions. So it can be opened at any time, and catches up when it is next played.
"""

from __future__ import annotations

import math
import sys

from purex.arrays import Floats, Ints, Matrix
from purex.estimation.repeats import ENOUGH_DIFFERENT, ROUNDING, is_withheld
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.stopping.paired.laws import BOUNDED, KNOWN_SPREAD, UNKNOWN_SPREAD, Laws
from purex.stopping.paired.scores import Scores, score_at
from purex.stopping.paired.stakes import (
    N_STAKES,
    bet,
    log_wealth_if_known,
    log_wealth_if_unknown,
)

#: These are the columns of `Accounts.state`. The first five describe the inequality.
BOUND = 0
KIND = 1
LOWEST = 2  # The least that a bounded excess can be.
SIZE = 3  # The most that the terms of a bounded excess can sum to, without their signs.
SPREAD = 4  # A bound on the standard deviation of the excess, however its arms are dependent.
DEPTH = 5  # The next position to play.
PLAYED = 6  # The number of items played.
SUM = 7  # Of the excesses. LOST is what rounding has left out of it.
LOST = 8
SQUARES = 9
MAGNITUDE = 10  # The sum of the sizes of all the terms, which bounds the effect of rounding.
GAIN = 11  # These three serve Gaussian rewards, as in `stakes.py`.
INFORMATION = 12
RESIDUALS = 13
OPENED_WITH = 14  # This and the next two are logarithms of wealth.
WEALTH = 15
PEAK = 16  # It is infinite once the inequality is certainly broken.
EQUAL = 17  # With unknown variances, the most excesses that are equal but for rounding.
PARTS = 18  # From here on is each stake's part of the wealth.
WIDTH = PARTS + N_STAKES
# With unknown variances, the first distinct excesses follow, and then how often each has come.
_VALUES = WIDTH
_TIMES = _VALUES + ENOUGH_DIFFERENT
WIDTH_WITH_REPEATS = _TIMES + ENOUGH_DIFFERENT

_EPSILON = sys.float_info.epsilon
# If the items that are left must all be this near their lowest, a bet could only lose by rounding.
_LEAST_ROOM = 1e-13
# With fewer items, rewards that only look alike by chance would pass for a very small variance.
_FEWEST_FOR_UNKNOWN_SPREAD = 10


class Accounts(Struct):
    """Account i is about the terms from start[i] up to start[i + 1]."""

    scores: Scores
    laws: Laws
    n_items: float  # It is infinite if the verdict is about the population.
    odds: Floats
    first_parts: Floats
    opens_with: float  # The log wealth of an account that is opened now.
    # The items of a finished table are in no fair order, so only the last wealth counts there.
    keeps_peaks: bool

    count: int
    start: Ints
    arms: Ints
    weights: Floats
    state: Matrix
    cursors: Ints  # Scratch, with an entry for each arm.


@inline
def terms_of(accounts: Accounts, account: int) -> range:
    return range(accounts.start[account], accounts.start[account + 1])


@kernel
def open_accounts(accounts: Accounts, first: int, end: int) -> None:
    """Start these accounts afresh, at the first position that is kept."""
    laws = accounts.laws
    for account in range(first, end):
        state = accounts.state[account]
        for column in range(KIND, len(state)):
            state[column] = 0.0
        state[LOWEST], state[SIZE] = -state[BOUND], abs(state[BOUND])
        for at in terms_of(accounts, account):
            arm, weight = accounts.arms[at], accounts.weights[at]
            state[KIND] = max(state[KIND], laws.kinds[arm])
            state[LOWEST] += min(weight * laws.lows[arm], weight * laws.highs[arm])
            state[SIZE] += abs(weight) * max(abs(laws.lows[arm]), abs(laws.highs[arm]))
            state[SPREAD] += abs(weight) * laws.spreads[arm]
        state[DEPTH] = accounts.scores.first
        state[OPENED_WITH] = state[WEALTH] = state[PEAK] = accounts.opens_with
        for i in range(N_STAKES):
            state[PARTS + i] = accounts.first_parts[i]
        if state[KIND] == BOUNDED and state[LOWEST] > precision_of(accounts, account) * state[SIZE]:
            state[PEAK] = math.inf


@kernel
def reopen_those_behind(accounts: Accounts) -> None:
    """Once the window has moved on, start afresh each account that did not reach it."""
    for account in range(accounts.count):
        state = accounts.state[account]
        if state[DEPTH] < accounts.scores.first:
            peak = state[PEAK]
            open_accounts(accounts, account, account + 1)
            state[PEAK] = max(state[PEAK], peak)


@inline
def precision_of(accounts: Accounts, account: int) -> float:
    """A bound on the rounding in an excess, for each unit of the sizes of its terms."""
    return float((accounts.start[account + 1] - accounts.start[account] + 2) * _EPSILON)


@inline
def add_exactly(pair: Floats, value: float) -> None:
    """Add to a sum that is kept as its rounded value, and what rounding has left out."""
    total = pair[0] + value
    part = total - pair[0]
    pair[1] += (pair[0] - (total - part)) + (value - part)
    pair[0] = total


@kernel
def play(accounts: Accounts, account: int) -> None:
    """Play every item that the account's arms have, from its depth on."""
    scores, state = accounts.scores, accounts.state[account]
    end = scores.end
    for at in terms_of(accounts, account):
        end = min(end, scores.depth[accounts.arms[at]])
    if state[DEPTH] >= end or accounts.start[account] == accounts.start[account + 1]:
        return
    if scores.has_gaps:
        _play_shared(accounts, account)
    else:
        for position in range(int(state[DEPTH]), end):
            excess, size = -state[BOUND], abs(state[BOUND])
            for at in terms_of(accounts, account):
                term = accounts.weights[at] * score_at(scores, accounts.arms[at], position)
                excess += term
                size += abs(term)
            _play_item(accounts, account, excess, size)
    state[DEPTH] = end


@kernel
def play_all(accounts: Accounts) -> None:
    for account in range(accounts.count):
        play(accounts, account)


@kernel
def _play_shared(accounts: Accounts, account: int) -> None:
    """Merge the arms' lists of a table with gaps, and play the positions that are in them all."""
    scores, cursors = accounts.scores, accounts.cursors
    for at in terms_of(accounts, account):
        cursors[accounts.arms[at]] = scores.starts[accounts.arms[at]]
    bound = accounts.state[account, BOUND]
    position = 0
    while True:
        excess, size, is_shared = -bound, abs(bound), True
        for at in terms_of(accounts, account):
            arm = accounts.arms[at]
            while (
                cursors[arm] < scores.starts[arm + 1] and scores.positions[cursors[arm]] < position
            ):
                cursors[arm] += 1
            if cursors[arm] == scores.starts[arm + 1]:
                return
            if scores.positions[cursors[arm]] > position:
                position, is_shared = scores.positions[cursors[arm]], False
            term = accounts.weights[at] * scores.values[cursors[arm]]
            excess += term
            size += abs(term)
        if is_shared:
            _play_item(accounts, account, excess, size)
            position += 1


@inline
def highest_mean(accounts: Accounts, played: float, total: float, rounding: float) -> float:
    """If the inequality holds, the most that the next excess can be expected to be."""
    return 0.0 if accounts.n_items == math.inf else (rounding - total) / (accounts.n_items - played)


@inline
def boldness_after(accounts: Accounts, played: float) -> float:
    """A gap in the whole table is a larger one in the items that are left, so stakes rise."""
    return 1.0 if accounts.n_items == math.inf else accounts.n_items / (accounts.n_items - played)


@inline
def is_certainly_broken(
    accounts: Accounts, account: int, played: float, total: float, magnitude: float
) -> bool:
    """Whether the excesses of the whole table sum to more than zero, whatever is still to come."""
    state, left = accounts.state[account], accounts.n_items - played
    if left == math.inf or (left > 0.0 and state[KIND] != BOUNDED):
        return False
    rounding = precision_of(accounts, account) * (magnitude + left * state[SIZE])
    return bool(total + left * state[LOWEST] > rounding)


@kernel
def _play_item(accounts: Accounts, account: int, excess: float, size: float) -> None:
    state, precision = accounts.state[account], precision_of(accounts, account)
    played = state[PLAYED]
    mean = highest_mean(accounts, played, state[SUM] + state[LOST], precision * state[MAGNITUDE])
    if state[KIND] != BOUNDED:
        _bet_on_normal(accounts, state, excess - mean - precision * size)
    elif mean - state[LOWEST] > _LEAST_ROOM * state[SIZE]:
        room = mean - state[LOWEST]
        outcome = max((excess - mean - precision * size) / room, -1.0)
        boldness = boldness_after(accounts, played)
        state[WEALTH] += bet(state[PARTS:], accounts.odds, boldness, outcome)
    state[PLAYED] += 1.0
    add_exactly(state[SUM:], excess)
    state[SQUARES] += excess * excess
    state[MAGNITUDE] += size
    if state[KIND] == UNKNOWN_SPREAD:
        _count_repeat(state, excess, ROUNDING * (size + state[MAGNITUDE] / state[PLAYED]))
    if is_certainly_broken(
        accounts, account, played + 1.0, state[SUM] + state[LOST], state[MAGNITUDE]
    ):
        state[PEAK] = math.inf
    elif state[PLAYED] == accounts.n_items:
        # The whole table obeys the inequality, whatever the bets on its first items won.
        state[PEAK] = state[OPENED_WITH]
    elif is_too_alike(accounts, account):
        state[PEAK] = min(state[PEAK], state[OPENED_WITH])
    elif state[WEALTH] > state[PEAK] or not (accounts.keeps_peaks or state[PEAK] == math.inf):
        state[PEAK] = state[WEALTH]


@inline
def _count_repeat(state: Floats, excess: float, rounding: float) -> None:
    """The excess goes to the place that already has it, or else to the first free one, if any."""
    for place in range(ENOUGH_DIFFERENT):
        if state[_TIMES + place] == 0.0:
            state[_VALUES + place] = excess
        if abs(excess - state[_VALUES + place]) <= rounding:
            state[_TIMES + place] += 1.0
            state[EQUAL] = max(state[EQUAL], state[_TIMES + place])
            break


@inline
def is_too_alike(accounts: Accounts, account: int) -> bool:
    """Whether so many excesses are equal that their spread says nothing of those still to come."""
    return is_withheld(accounts.state[account, PLAYED], accounts.state[account, EQUAL])


@inline
def _bet_on_normal(accounts: Accounts, state: Floats, surprise: float) -> None:
    """Given the table's mean, the surprises of normal items are independent, and only shrink."""
    left, weight = accounts.n_items - state[PLAYED], 1.0
    if left <= 1.0:
        return
    if left < math.inf:
        surprise *= math.sqrt(left / (left - 1.0))
        weight = accounts.n_items / math.sqrt(left * (left - 1.0))
    state[GAIN] += weight * surprise
    state[INFORMATION] += weight * weight
    state[RESIDUALS] += surprise * surprise
    parts, odds, n = accounts.first_parts, accounts.odds, state[PLAYED] + 1.0
    if state[KIND] == KNOWN_SPREAD:
        wealth = log_wealth_if_known(parts, odds, state[GAIN] / state[SPREAD], state[INFORMATION])
    elif n < _FEWEST_FOR_UNKNOWN_SPREAD:
        wealth = 0.0
    else:
        wealth = log_wealth_if_unknown(
            parts, odds, state[GAIN], state[INFORMATION], state[RESIDUALS], n
        )
    state[WEALTH] = state[OPENED_WITH] + wealth


@kernel
def is_level(accounts: Accounts, account: int) -> bool:
    """Whether the means over the whole table meet the inequality exactly, to within rounding."""
    state = accounts.state[account]
    rounding = precision_of(accounts, account) * state[MAGNITUDE]
    return bool(state[PLAYED] == accounts.n_items and abs(state[SUM] + state[LOST]) <= rounding)
