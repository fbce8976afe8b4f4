"""The pieces of one answer. A piece is rejected when the account of one of its inequalities is."""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np

from purex.actions import Actions
from purex.arrays import Floats, Ints, ints
from purex.estimation.repeats import is_repetitive
from purex.estimation.tally import equal_rewards, withholds
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.stopping.paired.accounts import (
    DEPTH,
    PEAK,
    PLAYED,
    SUM,
    WEALTH,
    Accounts,
    play,
    terms_of,
)
from purex.stopping.paired.affine import Row
from purex.stopping.paired.book import AccountBook
from purex.stopping.paired.horizon import items_to_pass

# A row stays the chosen one of its piece until another is cheaper by this factor.
_LOYALTY = 0.8
# A log wealth under this recovers quickly, through its small stakes, if the gap is real.
_LOWEST_WEALTH = -3.0


class Pieces(Struct):
    """Piece i has the rows from start[i] up to start[i + 1]. A row is a place in `account_of`."""

    accounts: Accounts
    actions: Actions
    start: Ints
    account_of: Ints
    piece_of: Ints
    overheads: Floats  # By how much more than log(1/δ) a piece's log wealth must rise.
    # The rows that hold arm k are those of `rows_by_arm` from arm_start[k] up to arm_start[k + 1].
    arm_start: Ints
    rows_by_arm: Ints

    # `price` sets the rest, and `advance` keeps it up to date.
    level: float
    peaks: Floats  # For each piece, the highest log wealth of any of its rows.
    chosen: Ints  # For each piece, the row that is to reject it; or −1 if there is no need or hope.
    n_open: int
    n_stuck: int  # The open pieces that have played every item.
    n_doubted: int  # The open pieces that the items so far lie in.
    wanted: Ints  # For each arm, how many chosen rows hold it.
    needs: Floats  # For each arm, how many more scores it is expected to need.


def new_pieces(
    book: AccountBook, actions: Actions, rows: dict[Hashable, list[Row]], overhead: float
) -> Pieces:
    """`overhead` is the answer's. The rows of a piece divide its share of δ equally."""
    flat = [row for piece in rows.values() for row in piece]
    sizes = np.array([len(piece) for piece in rows.values()], dtype=np.int64)
    arms = np.array([arm for arms, _, _ in flat for arm in arms], dtype=np.int64)
    row_of_term = np.repeat(np.arange(len(flat)), [len(arms) for arms, _, _ in flat])
    n_arms = len(actions.revealer)
    return Pieces(
        accounts=book.accounts,
        actions=actions,
        start=np.append(0, np.cumsum(sizes)),
        account_of=book.indices(flat),
        piece_of=np.repeat(np.arange(len(sizes)), sizes),
        overheads=overhead + np.log(np.maximum(sizes, 1)),
        arm_start=np.append(0, np.cumsum(np.bincount(arms, minlength=n_arms))),
        rows_by_arm=row_of_term[np.argsort(arms, kind="stable")],
        peaks=np.zeros(len(sizes)),
        chosen=ints(len(sizes)) - 1,
        wanted=ints(n_arms),
        needs=np.zeros(n_arms),
    )


def copy_of(pieces: Pieces) -> Pieces:
    """The same pieces, which can be priced without changing these."""
    shared = ("accounts", "actions", "start", "account_of", "piece_of", "overheads")
    own = ("peaks", "chosen", "wanted", "needs")
    return Pieces(
        **{name: getattr(pieces, name) for name in shared},
        **{name: getattr(pieces, name).copy() for name in own},
    )


@inline
def _peak_of(accounts: Accounts, account: int) -> float:
    """Bets on an unknown variance do not count while an arm's scores are too alike to be normal."""
    peak, walked = accounts.state[account, PEAK], accounts.scores.walked
    if walked.estimates_variance and peak < math.inf:
        for at in terms_of(accounts, account):
            arm = accounts.arms[at]
            if withholds(walked, arm):
                peak = min(peak, 0.0)
            elif is_repetitive(walked.counts[arm], equal_rewards(walked, arm)):
                # An earlier peak may date from before the arm's rare scores had come.
                peak = min(peak, max(accounts.state[account, WEALTH], 0.0))
    return float(peak)


@inline
def is_rejected(pieces: Pieces, piece: int) -> bool:
    peak = pieces.peaks[piece]
    return bool(peak == math.inf or peak > pieces.level + pieces.overheads[piece])


@kernel
def price(pieces: Pieces, level: float, n_items: float) -> float:
    """Play every row, and choose the cheapest of each open piece. Returns the cost of them all."""
    accounts, actions = pieces.accounts, pieces.actions
    pieces.level = level
    pieces.n_open = pieces.n_stuck = pieces.n_doubted = 0
    for arm in range(len(pieces.wanted)):
        pieces.wanted[arm] = 0
        pieces.needs[arm] = 0.0
    for piece in range(len(pieces.peaks)):
        pieces.peaks[piece] = -math.inf
        for row in range(pieces.start[piece], pieces.start[piece + 1]):
            play(accounts, pieces.account_of[row])
            pieces.peaks[piece] = max(
                pieces.peaks[piece], _peak_of(accounts, pieces.account_of[row])
            )
        if is_rejected(pieces, piece):
            pieces.chosen[piece] = -1
        else:
            pieces.n_open += 1
            _choose_row(pieces, piece, n_items)
    cost = 0.0
    for action in actions.cover:
        most = 0.0
        for at in range(actions.start[action], actions.start[action + 1]):
            if actions.revealer[actions.arms[at]] == action:
                most = max(most, pieces.needs[actions.arms[at]])
        cost += most * actions.cost[action]
    return math.inf if pieces.n_stuck else cost


@inline
def _choose_row(pieces: Pieces, piece: int, n_items: float) -> None:
    accounts, actions = pieces.accounts, pieces.actions
    best, least_cost, best_goal = -1, math.inf, 0.0
    is_doubted = True
    for row in range(pieces.start[piece], pieces.start[piece + 1]):
        account = pieces.account_of[row]
        state = accounts.state[account]
        is_doubted = is_doubted and state[PLAYED] > 0.0 and state[SUM] <= 0.0
        if state[PLAYED] >= n_items:
            continue
        nats = pieces.level + pieces.overheads[piece] - max(state[WEALTH], _LOWEST_WEALTH)
        more = items_to_pass(accounts, account, min(nats, 1e3))
        more = min(max(more, 1.0), n_items - state[PLAYED])
        cost = 0.0
        for at in terms_of(accounts, account):
            arm = accounts.arms[at]
            cost += actions.cost[actions.revealer[arm]] * _still_needed(
                accounts, arm, state[DEPTH] + more
            )
        if row == pieces.chosen[piece]:
            cost *= _LOYALTY
        if best < 0 or cost < least_cost:
            best, least_cost, best_goal = row, cost, state[DEPTH] + more
    pieces.chosen[piece] = best
    pieces.n_doubted += is_doubted
    if best < 0:
        pieces.n_stuck += 1
        return
    for at in terms_of(accounts, pieces.account_of[best]):
        arm = accounts.arms[at]
        pieces.wanted[arm] += 1
        pieces.needs[arm] = max(pieces.needs[arm], _still_needed(accounts, arm, best_goal))


@inline
def _still_needed(accounts: Accounts, arm: int, goal: float) -> float:
    return float(max(goal - accounts.scores.depth[arm], 0.0))


@inline
def _awaits_a_score(pieces: Pieces) -> bool:
    scores = pieces.accounts.scores
    for arm in range(len(pieces.wanted)):
        if pieces.wanted[arm] > 0 and scores.depth[arm] < scores.end:
            return True
    return False


@kernel
def advance(pieces: Pieces, arm: int) -> bool:
    """Play the open pieces that hold an arm. True if some or all may have run out of items."""
    accounts = pieces.accounts
    has_run_out = False
    for at in range(pieces.arm_start[arm], pieces.arm_start[arm + 1]):
        row = pieces.rows_by_arm[at]
        piece, account = pieces.piece_of[row], pieces.account_of[row]
        chosen = pieces.chosen[piece]
        if chosen < 0:
            continue
        play(accounts, account)
        pieces.peaks[piece] = max(pieces.peaks[piece], _peak_of(accounts, account))
        if is_rejected(pieces, piece):
            pieces.n_open -= 1
            pieces.chosen[piece] = -1
            for term in terms_of(accounts, pieces.account_of[chosen]):
                pieces.wanted[accounts.arms[term]] -= 1
            has_run_out = has_run_out or not _awaits_a_score(pieces)
        elif row == chosen and accounts.state[account, DEPTH] == accounts.scores.end:
            has_run_out = True
    return has_run_out
