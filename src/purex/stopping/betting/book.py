"""The accounts: one wealth for each set that is bet against.

With *cells*, there is an account for each answer, against all the models that have that answer.
Each block bets on the few likeliest answers, and each of those bets against every other's cell.

Otherwise there is an account for each piece. Its bets depend only on the piece and on earlier
blocks, so it is opened when its answer first leads, by replaying the blocks.

Everything here is worked out from the history when it is first needed. A step that is interrupted
is simply done again.
"""

from __future__ import annotations

import math

from purex.arrays import Floats, Ints, IntTable
from purex.native.callbacks import Callback, call, invoke
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import fill
from purex.projection.calls import Switch, project
from purex.projection.workspace import Projection, clear, swap
from purex.stopping.base import Evidence
from purex.stopping.betting.bets import (
    Bettor,
    distance_at_past,
    likely_gap,
    load_past,
    outcome,
    rescale_gap,
    set_forecast,
    suppose_the_fit,
    suppose_the_forecast,
    weigh_by_block,
)

#: With cells, the most answers that a block bets on.
MOST_CONTENDERS = 6
# Beside the leader and the runner-up, an answer contends if its odds against the leader are this.
LEAST_ODDS = 0.002
#: This asks `Book.play` for every piece of the answer in hand.
ALL_PIECES = -1
# Among near ties the leader owes its lead to luck. So under a tolerance its gap is forecast lower,
# by this many standard errors, or by this many margins while those are the smaller.
_TIE_DISCOUNT = 1.5


class Accounts(Struct):
    """Some wealths, which started at one."""

    log_wealth: Floats
    peak: Floats  # The highest that each log wealth has been at the end of a block.
    # What the backstop last made of the totals, on the same scale. It serves only the plans.
    by_totals: Floats
    factors: Floats  # Scratch, for a block that is being played.
    n_played: Ints  # The blocks that each has been played on.


class Pieces(Struct):
    """The pieces of one answer."""

    count: int
    has_bets: bool  # It is false if the answer has no share of δ. Then only the backstop counts.
    overhead: float  # As in `Terms`, or zero if there are no bets.
    accounts: Accounts  # With cells, all the answers share these.
    account_of: Ints  # For each piece.
    # Under a tolerance, each piece says that `behind` beats `ahead` by `margin`. Otherwise it is 0.
    ahead: Ints
    behind: Ints
    margin: Floats


class Book(Struct):
    bettor: Bettor
    evidence: Evidence  # The main test's, for its level.
    pieces: Pieces  # Of the answer that the projector is turned to.
    turned_to: int  # The `id` of that turn, or zero if the projector has been used otherwise.
    switch: Switch  # The projector's.
    on_demand: bool
    play: Callback  # `play_cells` or `play_pieces`. Only that kind is compiled.

    has_cells: bool
    turns: IntTable  # For each answer, a callback that turns to it, or zeros until there is one.
    open_answer: Callback  # Takes the index of an answer, and fills in its row of `turns`.
    cells: Accounts
    stakes: Floats  # Scratch: the sum of the odds that have been bet against each cell.

    # With cells, the answers that the block `contenders_for` bets on. The first is the leader.
    contenders_for: int
    n_contenders: int
    contenders: Ints
    odds: Floats
    crossings: Ints  # The piece of the leader that holds each one's cell.


class Turn(Struct):
    """Turns the book, and its projector, to one answer."""

    book: Book
    id: int
    pieces: Pieces
    # A closed form needs only its `rows`, and constraints only the `targets` of their solvers once
    # all are made. Otherwise the turn needs Python.
    is_compiled: bool
    rows: IntTable
    targets: IntTable
    _solvers: object  # This keeps alive what `targets` has the addresses of.
    load: Callback


@kernel
def turn_to(turn: Turn) -> None:
    book = turn.book
    if book.turned_to != turn.id:
        book.turned_to = 0
        if turn.is_compiled:
            book.bettor.p.rows = turn.rows
            book.switch.targets = turn.targets
        else:
            call(turn.load, 0)
        book.pieces = turn.pieces
        book.turned_to = turn.id


@kernel
def take_turn(turn: Turn, _: int) -> None:
    """`turn_to`, as a callback."""
    turn_to(turn)


@inline
def is_up_to_date(book: Book, pieces: Pieces, piece: int) -> bool:
    """Whether a piece's account has been played on every block that is over."""
    return bool(pieces.accounts.n_played[pieces.account_of[piece]] == book.bettor.history.n_blocks)


@inline
def is_live(book: Book, account: int) -> bool:
    """Whether an account of the pieces in hand has yet to reject its set."""
    return bool(book.pieces.accounts.peak[account] <= book.evidence.level + book.pieces.overhead)


@kernel
def read_margins(pieces: Pieces, p: Projection, projection: Callback) -> None:
    """Read each piece's comparison off its projection from the equal means in `p`."""
    for piece in range(pieces.count):
        if 0.0 < project(p, projection, piece) < math.inf and p.size == 2:
            lower = int(p.point[1] < p.point[0])
            pieces.ahead[piece] = p.arms[lower]
            pieces.behind[piece] = p.arms[1 - lower]
            pieces.margin[piece] = p.point[1 - lower] - p.point[lower]


@kernel
def forecast_against(book: Book, piece: int, contender: int) -> bool:
    """Set the forecast against a piece of the answer in hand. False if there is none to make."""
    bettor, pieces = book.bettor, book.pieces
    if pieces.margin[piece] > 0.0:
        return _forecast_with_tolerance(bettor, pieces, piece)
    distance = distance_at_past(bettor, piece)
    if not 0.0 < distance < math.inf:
        return False
    # A contender's model is already past the leader by the gap that is to be expected.
    is_past_leader = contender > 0 and pieces.account_of[piece] == book.contenders[0]
    rescale_gap(bettor, distance, 0.0 if is_past_leader else 1.0)
    return True


@kernel
def _forecast_with_tolerance(bettor: Bettor, pieces: Pieces, piece: int) -> bool:
    """The best answer is at least the margin from each of its pieces, so never forecast less."""
    p = bettor.p
    ahead, behind = pieces.ahead[piece], pieces.behind[piece]
    distance = distance_at_past(bettor, piece)
    if 0.0 < distance < math.inf:
        gap = bettor.supposed_means[ahead] - bettor.supposed_means[behind] + pieces.margin[piece]
        discount = _TIE_DISCOUNT * min(distance * pieces.margin[piece] / gap, 1.0)
        ratio = (likely_gap(bettor, distance, 1.0) - discount) / distance
        set_forecast(bettor, ratio)
        if bettor.forecast_means[ahead] >= bettor.forecast_means[behind]:
            return True
    # Forecast that the two arms tie.
    clear(p)
    is_ahead = p.mu[ahead] > p.mu[behind]
    swap(p, ahead if is_ahead else behind, behind if is_ahead else ahead, 0.0)
    set_forecast(bettor, 0.0)
    return True


@kernel
def play_pieces(book: Book, only: int) -> None:
    """Bring up to date the account of one piece of the answer in hand, or of `ALL_PIECES`."""
    bettor, accounts = book.bettor, book.pieces.accounts
    first, end = (0, book.pieces.count) if only == ALL_PIECES else (only, only + 1)
    while (
        book.pieces.has_bets and first < end and accounts.n_played[first] < bettor.history.n_blocks
    ):
        has_bets = load_past(bettor, accounts.n_played[first]) and weigh_by_block(bettor)
        for piece in range(first, end):
            is_bet_on = has_bets and is_live(book, piece) and forecast_against(book, piece, 0)
            accounts.factors[piece] = outcome(bettor, piece) if is_bet_on else 0.0
        _credit(accounts, first, end)


@kernel
def play_cells(book: Book, _: int) -> None:
    """Bring every cell's account up to date. Its factor averages the contenders' bets."""
    bettor, cells = book.bettor, book.cells
    while cells.n_played[0] < bettor.history.n_blocks:
        fill(cells.factors, -math.inf)
        fill(book.stakes, 0.0)
        if find_contenders(book, cells.n_played[0]) and weigh_by_block(bettor):
            for contender in range(book.n_contenders):
                _play_contender(book, contender)
        for cell in range(len(book.stakes)):
            staked = book.stakes[cell]
            cells.factors[cell] = cells.factors[cell] - math.log(staked) if staked > 0.0 else 0.0
        _credit(cells, 0, len(book.stakes))


@inline
def _play_contender(book: Book, contender: int) -> None:
    odds, factors = book.odds[contender], book.cells.factors
    suppose_contender(book, contender)
    for piece in range(book.pieces.count):
        cell = book.pieces.account_of[piece]
        # A runner-up with long odds bets only against the leader, whom nobody else bets against.
        has_say = odds > LEAST_ODDS or cell == book.contenders[0]
        if has_say and is_live(book, cell) and forecast_against(book, piece, contender):
            term = math.log(odds) + outcome(book.bettor, piece)
            higher, lower = max(term, factors[cell]), min(term, factors[cell])
            factors[cell] = higher + (
                math.log1p(math.exp(lower - higher)) if lower > -math.inf else 0.0
            )
            book.stakes[cell] += odds


@inline
def _credit(accounts: Accounts, first: int, end: int) -> None:
    for i in range(first, end):
        accounts.log_wealth[i] += accounts.factors[i]
        accounts.peak[i] = max(accounts.peak[i], accounts.log_wealth[i])
        accounts.n_played[i] += 1


@inline
def _turn_to_cell(book: Book, answer: int) -> None:
    if book.turns[answer, 0] == 0:
        call(book.open_answer, answer)
    invoke(book.turns[answer, 0], book.turns[answer, 1], 0)


@kernel
def suppose_contender(book: Book, contender: int) -> None:
    """Turn to a contender, and suppose the likeliest model in which it is the answer."""
    bettor = book.bettor
    suppose_the_fit(bettor)
    bettor.first_gap = contender * len(book.turns)
    if contender > 0:
        _turn_to_cell(book, book.contenders[0])
        rescale_gap(bettor, distance_at_past(bettor, book.crossings[contender]), -1.0)
        suppose_the_forecast(bettor)
    _turn_to_cell(book, book.contenders[contender])


@kernel
def find_contenders(book: Book, block: int) -> bool:
    """Load the past of a block, and find the answers to bet on. False if there can be no bets."""
    bettor = book.bettor
    if not load_past(bettor, block):
        return False
    if book.contenders_for == block:
        return True
    # Start from the last leader. If the fit is in one of its pieces, that piece's answer takes
    # over.
    leader = book.contenders[0]
    for _ in range(len(book.turns)):
        book.contenders[0] = leader
        leader = _rank_rivals(book)
        if leader == book.contenders[0]:
            break
    book.contenders_for = block
    return True


@kernel
def _rank_rivals(book: Book) -> int:
    """List the leader's likeliest rivals. Returns a rival that does as well, or else the leader."""
    _turn_to_cell(book, book.contenders[0])
    book.n_contenders = 1
    book.odds[0] = 1.0
    for piece in range(book.pieces.count):
        distance = distance_at_past(book.bettor, piece)
        if distance == 0.0:
            book.n_contenders = 1
            return int(book.pieces.account_of[piece])
        chance = max(0.5 * math.erfc(distance / math.sqrt(2.0)), 1e-300)
        odds = chance / (1.0 - chance)
        place = book.n_contenders
        while place > 1 and odds > book.odds[place - 1]:
            place -= 1
        if place < MOST_CONTENDERS and distance < math.inf:
            book.n_contenders = min(book.n_contenders + 1, MOST_CONTENDERS)
            for i in range(book.n_contenders - 1, place, -1):
                book.odds[i] = book.odds[i - 1]
                book.contenders[i] = book.contenders[i - 1]
                book.crossings[i] = book.crossings[i - 1]
            book.odds[place] = odds
            book.contenders[place] = book.pieces.account_of[piece]
            book.crossings[place] = piece
    while book.n_contenders > 2 and book.odds[book.n_contenders - 1] <= LEAST_ODDS:
        book.n_contenders -= 1
    return int(book.contenders[0])
