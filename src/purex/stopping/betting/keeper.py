"""The Python side of the book: it opens each answer's pieces, and turns the book to them."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from purex.arrays import IntTable, brief, ints
from purex.errors import StructureError
from purex.native.callbacks import Callback, bind, bind_python
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.calls import project_once
from purex.projection.projector import Projector
from purex.stopping.base import Evidence
from purex.stopping.betting.bets import new_bettor
from purex.stopping.betting.blocks import clear_history, new_history
from purex.stopping.betting.book import MOST_CONTENDERS, Accounts, Book, Pieces
from purex.stopping.betting.spread import by_least_squares, follows_spread
from purex.stopping.betting.terms import Terms, is_labelled_by_the_others

# The accounts of past answers are dropped, to be replayed if need be, beyond this many pieces.
_MOST_KEPT_PIECES = 2_000_000


class _Turn(Struct):
    book: Book
    pieces: Pieces
    rows: IntTable


@kernel
def _turn_closed_form(turn: _Turn, _: int) -> None:
    turn.book.pieces = turn.pieces
    turn.book.bettor.p.rows = turn.rows


class BookKeeper:
    """Owns a `Book`, which has a projector of its own so that it can turn to any answer."""

    def __init__(self, tested: Projector, evidence: Evidence, terms: Terms) -> None:
        by_spread = follows_spread(tested)
        structure = by_least_squares(tested.structure) if by_spread else tested.structure
        self.projector = projector = Projector(structure, tested.method)
        self._terms = terms
        self._places = {answer: i for i, answer in enumerate(terms.answers or ())}
        self._opened: dict[Hashable, tuple[Pieces, Callback]] = {}
        self._n_kept = 0

        form = projector.closed_form
        self._is_compiled = form is not None and (
            projector.fit is None or form.valid_outside_domain or projector.comparisons is not None
        )
        anywhere = projector.in_domain if self._is_compiled else projector.anywhere
        self.history = new_history(evidence.tally)
        n_cells = len(self._places) if terms.has_cells else 0
        self.book = Book(
            bettor=new_bettor(self.history, projector, anywhere, by_spread),
            evidence=evidence,
            overhead=math.log(terms.n_shares),
            has_cells=terms.has_cells,
            turns=ints(n_cells, 2),
            open_answer=bind_python(self._open_cell),
            cells=_new_accounts(n_cells),
            stakes=np.zeros(n_cells),
            contenders=ints(MOST_CONTENDERS),
            odds=np.zeros(MOST_CONTENDERS),
            crossings=ints(MOST_CONTENDERS),
        )

    def restart(self) -> None:
        book = self.book
        clear_history(self.history)
        self.projector.forget()
        book.bettor.block = book.contenders_for = -1
        book.contenders[0] = 0
        _clear(book.cells)
        if not self._terms.has_cells:
            for pieces, _ in self._opened.values():
                _clear(pieces.accounts)

    def open(self, answer: Hashable) -> tuple[Pieces, Callback]:
        """An answer's pieces, and a callback that turns the book to them."""
        if answer not in self._opened:
            if self._n_kept > _MOST_KEPT_PIECES and not self._terms.has_cells:
                self._opened.clear()
                self._n_kept = 0
            pieces = self._new_pieces(answer)
            self._opened[answer] = pieces, self._new_turn(answer, pieces)
            self._n_kept += pieces.count + 100
        return self._opened[answer]

    def _open_cell(self, place: int) -> None:
        assert self._terms.answers is not None
        turn = self.open(self._terms.answers[place])[1]
        self.book.turns[place] = turn.function, turn.state

    def _new_pieces(self, answer: Hashable) -> Pieces:
        terms, projector = self._terms, self.projector
        name = type(projector.structure).__name__
        if terms.answers is not None and answer not in self._places:
            raise StructureError(f"{name}.answers does not list the answer {brief(answer)}.")
        count = projector.load(answer)
        pieces = Pieces(count=count, ahead=ints(count), behind=ints(count), margin=np.zeros(count))
        if not terms.has_cells:
            pieces.accounts = _new_accounts(count)
            pieces.account_of = np.arange(count, dtype=np.int64)
            if projector.comparisons is not None and projector.structure.is_tolerant():
                self._find_margins(pieces)
            return pieces
        if not is_labelled_by_the_others(projector.structure, terms.answers or [], answer):
            raise StructureError(
                f"{name}.pieces labels some answers' pieces by all the other answers, but not "
                f"those of {brief(answer)}. Label them all so, or none."
            )
        pieces.accounts = self.book.cells
        pieces.account_of = np.array([self._places[j] for j in projector.labels()], dtype=np.int64)
        return pieces

    def _find_margins(self, pieces: Pieces) -> None:
        """Read each comparison off its projection from equal means, which no rewards affect."""
        projector, p = self.projector, self.projector.p
        family = p.model
        level = 0.5 * (family.low + family.high) if family.high < math.inf else 1.0
        p.weights = np.ones(len(family.scale))
        p.mu = np.full(len(family.scale), 0.0 if family.is_quadratic else level)
        p.cutoff = math.inf
        for piece in range(pieces.count):
            value = projector.run(project_once, p, projector.in_domain, piece)
            if p.size == 2 and 0 < value < math.inf:
                lower, higher = np.argsort(p.point[:2])
                pieces.ahead[piece] = p.arms[lower]
                pieces.behind[piece] = p.arms[higher]
                pieces.margin[piece] = p.point[higher] - p.point[lower]

    def _new_turn(self, answer: Any, pieces: Pieces) -> Callback:
        if self._is_compiled:
            return bind(
                _turn_closed_form, _Turn(book=self.book, pieces=pieces, rows=self.projector.p.rows)
            )

        def turn(_: int) -> None:
            self.book.pieces = pieces
            self.projector.load(answer)

        return bind_python(turn)


def _new_accounts(count: int) -> Accounts:
    return Accounts(log_wealth=np.zeros(count), peak=np.zeros(count), factors=np.zeros(count))


def _clear(accounts: Accounts) -> None:
    if accounts.n_blocks:
        accounts.log_wealth[:] = accounts.peak[:] = 0.0
        accounts.n_blocks = 0
