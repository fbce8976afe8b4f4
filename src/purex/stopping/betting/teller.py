"""Gives a test the evidence against each piece of its leading answer."""

from __future__ import annotations

import math

from purex.arrays import Ints
from purex.native.callbacks import Callback, bind_python, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.projector import Projector
from purex.stopping.base import Evidence, set_overhead
from purex.stopping.betting.backstop import Backstop, level_reached, new_backstop
from purex.stopping.betting.book import ALL_PIECES, Book, Pieces, Turn, is_up_to_date, turn_to
from purex.stopping.betting.keeper import BookKeeper


class Teller(Struct):
    evidence: Evidence
    backstop: Backstop
    book: Book
    informs_plans: bool  # It is false for a test that only reads.
    look_up: Callback  # Sets the next three for the test's leading answer.
    selection: int  # The value of `Evidence.selections` when it last did.
    turn: Turn
    # Pieces on demand are listed in the order of their discovery, which differs from test to test.
    # This has the book's index of each of the test's pieces.
    places: Ints


def new_teller(keeper: BookKeeper, projector: Projector, evidence: Evidence) -> Teller:
    backstop = new_backstop(projector, evidence)
    teller = Teller(evidence=evidence, backstop=backstop, book=keeper.book, selection=-1)

    def look_up(_: int) -> None:
        if projector.on_demand:
            teller.places = keeper.places_of(projector.answer, projector.labels())
        teller.turn = keeper.open(projector.answer)
        teller.selection = evidence.selections

    teller.look_up = bind_python(look_up)
    return teller


@inline
def pieces_of_leader(teller: Teller, piece: int) -> Pieces:
    """The book's pieces of the test's leading answer. They include the test's piece `piece`."""
    is_new = teller.book.on_demand and piece >= len(teller.places)
    if is_new or teller.selection != teller.evidence.selections:
        call(teller.look_up, 0)
    return teller.turn.pieces


@kernel
def evaluate(teller: Teller, piece: int) -> None:
    """The statistic is the highest log wealth so far, or what the backstop makes of the totals."""
    evidence, book = teller.evidence, teller.book
    pieces = pieces_of_leader(teller, piece)
    place = teller.places[piece] if book.on_demand else piece
    account = pieces.account_of[place]
    by_totals = -math.inf
    if evidence.p.value > 0.0:  # If the estimate is in the piece, another answer may lead.
        by_totals = level_reached(teller.backstop, piece) + pieces.overhead
        # A piece on demand is played only while the backstop cannot pass it.
        is_excused = book.on_demand and by_totals > evidence.level + pieces.overhead
        if pieces.has_bets and not (is_excused or is_up_to_date(book, pieces, place)):
            turn_to(teller.turn)
            call(book.play, place if book.on_demand else ALL_PIECES)
        evidence.statistic = max(pieces.accounts.peak[account], by_totals)
    if teller.informs_plans:
        pieces.accounts.by_totals[account] = by_totals
    set_overhead(evidence, pieces.overhead)
