"""On shared items: the pieces of the answers that have been met, and which answer to pursue."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable

import numpy as np

from purex.actions import Actions
from purex.arrays import Floats, Ints, brief
from purex.errors import StructureError, blaming
from purex.evidence.candidates import first_candidates, has_candidates
from purex.evidence.leading_answer import select_answer
from purex.evidence.owner import Reading
from purex.families.distributions import is_mixed
from purex.stopping.betting.terms import Terms
from purex.stopping.paired.accounts import BOUND, is_level
from purex.stopping.paired.book import AccountBook
from purex.stopping.paired.estimates import estimates
from purex.stopping.paired.inequalities import InequalityReader
from purex.stopping.paired.laws import neutral_means
from purex.stopping.paired.pieces import Pieces, copy_of, new_pieces, price
from purex.structure import Structure, defines, layout_of

# So many of the right answers are priced; but only one, if it has more inequalities than the next.
_MOST_CANDIDATES = 3
MANY_ROWS = 2000
# The tables of past answers are all dropped once they have this many rows.
_MOST_ROWS_KEPT = 1_000_000
# The leading answer stays so until another is cheaper by this factor.
_LOYALTY = 0.9
_AUDIT_POINTS = 16
# Certainty is reported as this many nats, which is about the logarithm of the largest float.
_CERTAIN = 700.0


class Answers:
    """The answers of one structure, whose pieces share the accounts of `book`."""

    def __init__(
        self,
        structure: Structure,
        book: AccountBook,
        actions: Actions,
        terms: Terms,
        n_items: float,
    ) -> None:
        self.structure, self.book, self.terms = structure, book, terms
        self._actions, self._n_items = actions, n_items
        self._reader = InequalityReader(structure)
        self._has_candidates = has_candidates(structure)
        self._neutral = neutral_means(book.accounts.laws)
        self._are_alike = layout_of(structure) is None and not is_mixed(structure.family)
        self._pieces: dict[Hashable, Pieces] = {}
        self._rows_kept = 0

    def restart(self) -> None:
        for pieces in self._pieces.values():
            pieces.chosen[:] = -1

    def pieces_of(self, answer: Hashable) -> Pieces:
        if answer not in self._pieces:
            if self.terms.answers is not None and answer not in self.terms.answers:
                raise StructureError(
                    f"{type(self.structure).__name__}.answers leaves out {brief(answer)}."
                )
            if self._rows_kept > _MOST_ROWS_KEPT:
                self._pieces, self._rows_kept = {}, 0
            rows, overhead = self._reader.pieces_of(answer), self.terms.overhead(answer)
            self._pieces[answer] = new_pieces(self.book, self._actions, rows, overhead)
            self._rows_kept += len(self._pieces[answer].account_of) + self.structure.n_arms
        return self._pieces[answer]

    def rows_against_cells(self, index: int) -> Ints | None:
        """One answer's inequality against each other's cell; None unless each piece is just one."""
        answers = self.terms.answers
        assert answers is not None
        rows = self._reader.pieces_of(answers[index])
        others = answers[:index] + answers[index + 1 :]
        if len(rows) != len(others) or any(len(rows.get(other, ())) != 1 for other in others):
            return None
        return np.insert(self.book.indices([rows[other][0] for other in others]), index, -1)

    def cheapest(
        self, leader: list[Hashable], level: float, *, on_copies: bool
    ) -> tuple[Hashable, Pieces]:
        """The answer that is nearest to a verdict, and its priced pieces.

        The choice is among the leader, if one is listed, and the answers of some estimates. If all
        have a piece that no score can reject, it is that of the first estimate.
        """
        structure, models = self.structure, self._estimates()
        tried = [select_answer(structure, model) for model in models]
        if self._has_candidates and len(self.pieces_of(tried[0]).account_of) <= MANY_ROWS:
            tried += first_candidates(structure, models[-1], _MOST_CANDIDATES)
        priced = []
        for answer in dict.fromkeys(tried + leader):
            pieces = copy_of(self.pieces_of(answer)) if on_copies else self.pieces_of(answer)
            cost = price(pieces, level, self._n_items) * (_LOYALTY if answer in leader else 1.0)
            is_stuck = cost == math.inf
            rank = (pieces.n_open > 0, is_stuck, not is_stuck and pieces.n_doubted > 0, cost)
            priced.append((rank, answer, pieces))
        return min(priced, key=lambda each: each[0])[1:]

    def reading(
        self, answer: Hashable, peak: float, level: float, overhead: float, passed: bool
    ) -> Reading:
        """The reading of an answer whose weakest log wealth has this peak. A verdict is audited."""
        threshold = min(level + overhead, _CERTAIN - 1.0)
        statistic = max(min(peak, _CERTAIN if passed else threshold), 0.0)
        smallest_delta = 0.0 if peak == math.inf else math.exp(min(overhead - peak, 0.0))
        if passed:
            self._audit(answer, self._estimates()[0])
        return Reading(answer, passed, statistic, threshold, smallest_delta)

    def reading_of_pieces(self, answer: Hashable, pieces: Pieces) -> Reading:
        """The reading of an answer whose pieces have just been priced."""
        level = pieces.level
        if not len(pieces.peaks):
            return self.reading(answer, math.inf, level, 0.0, True)
        margins = np.subtract(
            pieces.peaks, pieces.overheads, where=pieces.peaks < math.inf, out=pieces.peaks.copy()
        )
        peak, overhead = (
            float(each[margins.argmin()]) for each in (pieces.peaks, pieces.overheads)
        )
        reading = self.reading(answer, peak, level, overhead, pieces.n_open == 0)
        if reading.passed or pieces.n_stuck < pieces.n_open:
            return reading
        # Every open piece has played every item. The means are in it, and perhaps on its edge.
        is_on_edge = [
            any(is_level(self.book.accounts, row) for row in pieces.account_of[first:end])
            for first, end, margin in zip(pieces.start, pieces.start[1:], margins, strict=False)
            if margin <= level
        ]
        return dataclasses.replace(reading, exhausted=True, tied=all(is_on_edge))

    def _estimates(self) -> list[Floats]:
        return estimates(self.book.accounts.scores, self._neutral, self._are_alike)

    def _audit(self, answer: Hashable, estimate: Floats) -> None:
        """Raise if a simple point shows that the pieces leave out models in which it is wrong."""
        structure, accounts = self.structure, self.book.accounts
        if defines(structure, "domain"):
            return
        pieces, laws = self.pieces_of(answer), accounts.laws
        ends = accounts.start[: accounts.count + 1]
        account_of_term = np.repeat(np.arange(accounts.count), np.diff(ends))
        arms, weights = accounts.arms[: ends[-1]], accounts.weights[: ends[-1]]
        rng = np.random.default_rng(0)
        for i in range(_AUDIT_POINTS):
            point = estimate.copy()
            if i:
                # One arm moves to another's mean, or a little beyond.
                moved, other = rng.integers(len(point), size=2)
                point[moved] += (estimate[other] - estimate[moved]) * rng.uniform(0.5, 1.5)
                is_bounded = laws.lows[moved] < laws.highs[moved]
                if is_bounded and not laws.lows[moved] <= point[moved] <= laws.highs[moved]:
                    continue
            excess = np.bincount(account_of_term, weights * point[arms], accounts.count)
            slack = excess - accounts.state[: accounts.count, BOUND]
            is_broken = slack[pieces.account_of] > 1e-9 * np.abs(point).max()
            if not np.bincount(pieces.piece_of, is_broken, len(pieces.peaks)).all():
                continue
            with blaming(f"{type(structure).__name__}.is_correct"):
                is_wrong = structure.is_model(point.copy()) and not structure.is_correct(
                    answer, point.copy()
                )
            if is_wrong:
                raise StructureError(
                    f"{type(structure).__name__}: the answer {brief(answer)} is wrong for the "
                    f"means {brief(point.tolist())}, but none of its pieces holds them."
                )
