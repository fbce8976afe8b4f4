"""The Python side of the book: it opens each answer's pieces, and turns the book to them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable

import numpy as np

from purex.arrays import Ints, brief, ints
from purex.errors import StructureError
from purex.native.callbacks import Callback, bind, bind_python
from purex.projection.projector import Projector
from purex.stopping.base import Evidence
from purex.stopping.betting.bets import new_bettor
from purex.stopping.betting.blocks import clear_history, new_history
from purex.stopping.betting.book import (
    MOST_CONTENDERS,
    Accounts,
    Book,
    Pieces,
    Turn,
    play_cells,
    play_pieces,
    read_margins,
    take_turn,
)
from purex.stopping.betting.spread import by_least_squares, follows_spread
from purex.stopping.betting.terms import Terms, cells_of_pieces

# Past answers are dropped beyond this many pieces. Their accounts, unless those are the cells', go
# with them, and are replayed if need be.
_MOST_KEPT_PIECES = 2_000_000
# An answer takes about as much memory as this many of its pieces.
_PIECES_PER_ANSWER = 100
# A piece that has no account of its own, as with cells, takes this part of the memory.
_MEMORY_WITHOUT_ACCOUNT = 0.25
_PER_ACCOUNT = ("log_wealth", "peak", "by_totals", "factors")


class BookKeeper:
    """Owns a `Book`, which has a projector of its own so that it can turn to any answer."""

    def __init__(self, tested: Projector, evidence: Evidence, terms: Terms) -> None:
        by_spread = follows_spread(tested)
        structure = by_least_squares(tested.structure) if by_spread else tested.structure
        self.projector = projector = Projector(structure, tested.method)
        assert projector.on_demand == tested.on_demand, (
            "The book must list pieces as the test does."
        )
        # A bet must be against a fixed set, so the bets keep to the domain as it was stated.
        projector.widen = None
        self._terms = terms
        self._places = {answer: i for i, answer in enumerate(terms.answers or ())}
        self._opened: dict[Hashable, Turn] = {}
        self._used: set[Hashable] = set()  # The answers that this run has opened.
        # With pieces on demand, the book's index of each label of each opened answer.
        self._labels: dict[Hashable, dict[Hashable, int]] = {}
        self._cell_turns: list[Callback] = []
        self._turn_ids = itertools.count(1)
        self._n_kept = 0.0

        form = projector.closed_form
        serves_anywhere = form is not None and (
            projector.fit is None or form.valid_outside_domain or projector.comparisons is not None
        )
        self._is_compiled = serves_anywhere and not projector.on_demand
        anywhere = projector.in_domain if serves_anywhere else projector.anywhere
        self.history = new_history(evidence.tally, evidence.actions)
        n_cells = len(self._places) if terms.has_cells else 0
        self._no_margins = np.zeros(n_cells)
        n_gaps = MOST_CONTENDERS * max(n_cells, structure.n_arms)
        self.book = Book(
            bettor=new_bettor(
                self.history, projector, anywhere, by_spread, evidence.dependence, n_gaps
            ),
            evidence=evidence,
            switch=projector.switch,
            on_demand=projector.on_demand,
            has_cells=terms.has_cells,
            turns=ints(n_cells, 2),
            open_answer=bind_python(self._open_cell),
            cells=_new_accounts(n_cells),
            stakes=np.zeros(n_cells),
            contenders=ints(MOST_CONTENDERS),
            odds=np.zeros(MOST_CONTENDERS),
            crossings=ints(MOST_CONTENDERS),
        )
        self.book.play = bind(play_cells if terms.has_cells else play_pieces, self.book)

    def rejected_answers(self) -> tuple[Hashable, ...]:
        """The answers whose cells the bets have rejected; none unless there are cells."""
        if not self._terms.has_cells:
            return ()
        answers, enough = self._terms.answers or [], self._terms.overhead(None)
        is_rejected = self.book.cells.peak > self.book.evidence.level + enough
        return tuple(answers[cell] for cell in np.flatnonzero(is_rejected))

    def restart(self) -> None:
        book = self.book
        clear_history(self.history)
        self.projector.forget()
        book.bettor.block = book.contenders_for = -1
        book.contenders[0] = 0
        _clear(book.cells)
        book.turned_to = 0
        if self.projector.on_demand:
            self._drop_answers()
        elif not self._terms.has_cells:
            for answer in self._used:
                _clear(self._opened[answer].pieces.accounts)
        self._used.clear()

    def open(self, answer: Hashable) -> Turn:
        """What turns the book to an answer's pieces."""
        if answer not in self._opened:
            # A test relies on the order of its pieces on demand.
            if self._n_kept > _MOST_KEPT_PIECES and not self.projector.on_demand:
                self._drop_answers()
            self.book.turned_to = 0
            pieces = self._new_pieces(answer)
            self._opened[answer] = Turn(
                book=self.book,
                id=next(self._turn_ids),
                pieces=pieces,
                is_compiled=self._is_compiled,
                load=bind_python(lambda _: self._load(answer)),
                **({"rows": self.projector.p.rows} if self._is_compiled else {}),
            )
            each = _MEMORY_WITHOUT_ACCOUNT if self._terms.has_cells else 1.0
            self._n_kept += each * pieces.count + _PIECES_PER_ANSWER
        self._used.add(answer)
        return self._opened[answer]

    def places_of(self, answer: Hashable, labels: list[Hashable]) -> Ints:
        """The book's index of each of these pieces on demand. New ones get an account."""
        pieces = self.open(answer).pieces
        known = self._labels.setdefault(answer, {})
        places = np.array([known.setdefault(label, len(known)) for label in labels], dtype=np.int64)
        if len(known) > pieces.count:
            self.book.turned_to = 0
            _lengthen(pieces, len(known))
        return places

    def _drop_answers(self) -> None:
        self._opened.clear()
        self._used.clear()
        self._labels.clear()
        self.book.turns[:] = 0
        self._cell_turns.clear()
        self._n_kept = 0.0

    def _load(self, answer: Hashable) -> None:
        n_listed = self.projector.load(answer)
        if self.projector.on_demand:
            self.projector.extend(list(self._labels.get(answer, ()))[n_listed:])
        elif (table := self.projector.finished_table()) is not None and answer in self._opened:
            assert table.targets is not None
            turn = self._opened[answer]
            turn.targets, turn.is_compiled = table.targets, True
            turn._solvers = table.solvers

    def _open_cell(self, place: int) -> None:
        assert self._terms.answers is not None
        callback = bind(take_turn, self.open(self._terms.answers[place]))
        self._cell_turns.append(callback)
        self.book.turns[place] = callback.function, callback.state

    def _new_pieces(self, answer: Hashable) -> Pieces:
        terms, projector = self._terms, self.projector
        name = type(projector.structure).__name__
        if terms.answers is not None and answer not in self._places:
            raise StructureError(f"{name}.answers does not list the answer {brief(answer)}.")
        count = projector.load(answer)
        pieces = Pieces()
        if (overhead := terms.overhead(answer)) < math.inf:
            pieces.has_bets = True
            pieces.overhead = overhead
        if not terms.has_cells:
            pieces.accounts = _new_accounts(0)
            _lengthen(pieces, count)
            if projector.comparisons is not None and projector.structure.is_tolerant():
                self._find_margins(pieces)
            return pieces
        cells = cells_of_pieces(self._places, answer, projector.labels())
        if cells is None:
            raise StructureError(
                f"{name}.pieces labels some answers' pieces by all the other answers, but not "
                f"those of {brief(answer)}. Label them all so, or none."
            )
        if count != len(cells):
            raise StructureError(
                f"{name}.closed_form gives {count} rows for the answer {brief(answer)}, which has "
                f"{len(cells)} pieces. There must be a row for each piece, in the same order."
            )
        pieces.count = count
        pieces.accounts = self.book.cells
        pieces.account_of = cells
        pieces.margin = self._no_margins
        return pieces

    def _find_margins(self, pieces: Pieces) -> None:
        """Read each comparison off its projection from equal means, which no rewards affect."""
        projector, p = self.projector, self.projector.p
        family = p.model
        low, high = float(family.lows.max()), float(family.highs.min())
        if low >= high:  # The arms can never be equal, so no forecast should suppose it.
            return
        level = 0.5 * (low + high) if high < math.inf else low + 1.0
        p.weights = np.ones(len(family.scale))
        p.mu = np.full(len(family.scale), 0.0 if family.is_quadratic else level)
        p.cutoff = math.inf
        projector.run(read_margins, pieces, p, projector.in_domain)


def _new_accounts(count: int) -> Accounts:
    per_account = {name: np.zeros(count) for name in _PER_ACCOUNT}
    accounts = Accounts(n_played=ints(count), **per_account)
    _clear(accounts)
    return accounts


def _lengthen(pieces: Pieces, count: int) -> None:
    """Give the pieces from `pieces.count` up to `count` an account each."""
    for owner, names in (
        (pieces.accounts, (*_PER_ACCOUNT, "n_played")),
        (pieces, ("ahead", "behind", "margin")),
    ):
        for name in names:
            before = getattr(owner, name)
            setattr(owner, name, np.append(before, np.zeros(count - len(before), before.dtype)))
    pieces.accounts.by_totals[pieces.count :] = -math.inf
    pieces.account_of = np.arange(count, dtype=np.int64)
    pieces.count = count


def _clear(accounts: Accounts) -> None:
    accounts.log_wealth[:] = accounts.peak[:] = 0.0
    accounts.by_totals[:] = -math.inf
    accounts.n_played[:] = 0
