"""Elimination by betting in planned blocks. docs/guarantee.md, section 6, has the proof."""

from __future__ import annotations

from dataclasses import dataclass

from purex.errors import InputError
from purex.native.callbacks import Callback, bind, bind_python, call
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, StoppingRule, set_overhead
from purex.stopping.betting.blocks import end_block_if_due
from purex.stopping.betting.book import Book, Pieces, play_cells, play_pieces
from purex.stopping.betting.keeper import BookKeeper
from purex.stopping.betting.terms import terms_for
from purex.structure import Structure


@dataclass(frozen=True, kw_only=True)
class CompiledBetting(CompiledStoppingRule):
    """The compiled rule, with the keeper of its accounts, which the planner reads."""

    keeper: BookKeeper


class _Report(Struct):
    """Gives a test the wealths of its leading answer's pieces."""

    evidence: Evidence
    book: Book
    look_up: Callback  # Sets the next three for the test's leading answer.
    selection: int
    pieces: Pieces
    turn: Callback
    play: Callback  # Brings the accounts up to date.


@kernel
def _evaluate(report: _Report, piece: int) -> None:
    evidence, book = report.evidence, report.book
    set_overhead(evidence, book.overhead)
    if evidence.p.value == 0.0:  # The estimate is in the piece, so another answer may lead.
        return
    if report.selection != evidence.selections:
        call(report.look_up, 0)
    accounts = report.pieces.accounts
    if accounts.n_blocks < book.bettor.history.n_blocks:
        call(report.turn, 0)
        call(report.play, 0)
    evidence.statistic = accounts.peak[report.pieces.account_of[piece]]


def bind_play(book: Book) -> Callback:
    """A callback that brings the accounts in hand up to date. Only its own kind is compiled."""
    return bind(play_cells if book.has_cells else play_pieces, book)


class Betting(StoppingRule):
    """A proven rule for pulls planned in blocks. It usually needs fewer samples than mixture."""

    name = "betting"
    guarantee = "proven"
    subtracts_misfit = False
    needs_blocks = True
    default_sampling = "fws-blocks"

    def serves_best(self, structure: Structure, projector: str) -> bool:
        return not isinstance(terms_for(Projector(structure, projector)), str)

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        terms = terms_for(projector)
        if isinstance(terms, str):
            raise InputError(
                f"The stopping rule 'betting' cannot serve {projector.structure!r}: {terms}. "
                "Use 'mixture'."
            )
        keeper = BookKeeper(projector, evidence, terms)
        return CompiledBetting(
            evaluate=_reporter(keeper, projector, evidence),
            screenable=False,
            observe=bind(end_block_if_due, keeper.history),
            sees_failures=True,
            tests_every_round=False,
            restart=keeper.restart,
            evaluate_for=lambda projector, evidence: _reporter(keeper, projector, evidence),
            projectors=(keeper.projector,),
            keeper=keeper,
        )


def _reporter(keeper: BookKeeper, projector: Projector, evidence: Evidence) -> Callback:
    report = _Report(evidence=evidence, book=keeper.book, selection=-1, play=bind_play(keeper.book))

    def look_up(_: int) -> None:
        report.pieces, report.turn = keeper.open(projector.answer)
        report.selection = evidence.selections

    report.look_up = bind_python(look_up)
    return bind(_evaluate, report)
