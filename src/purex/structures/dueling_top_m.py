"""The m best items, from duels between pairs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, IntTable, as_count
from purex.compiled import ClosedForm, Projection, kernel, move
from purex.families import Family
from purex.structure import name_items
from purex.structures._base import cross_pairs, listed, top
from purex.structures._duels import MOST_ITEMS, Duels, arm_of

# In a row of the kernel, the answer's items begin at this column.
_FIRST_ANSWER_COLUMN = 2


@kernel
def _project(p: Projection, piece: int) -> None:
    """Make level each duel that the piece needs to go the other way.

    A row is the member, the outsider, and then the whole answer in increasing order. The constants
    are the number of items and the mean of a level duel.
    """
    row = p.rows[piece]
    member = row[0]
    outsider = row[1]
    n_items = int(p.constants[0])
    even = p.constants[1]
    column = _FIRST_ANSWER_COLUMN
    for item in range(n_items):
        in_answer = column < len(row) and row[column] == item
        if in_answer:
            column += 1
        if item == member:
            # The member's duel with the outsider is counted once, when the item is the outsider.
            continue
        if in_answer:
            winner, loser = item, member
        elif item == outsider:
            winner, loser = outsider, member
        else:
            winner, loser = outsider, item
        arm = arm_of(min(winner, loser), max(winner, loser), n_items)
        # An arm's mean is above `even` if the item with the lower index wins.
        if (p.mu[arm] - even) * (loser - winner) < 0.0:
            move(p, arm, even)
    p.separable = True


class DuelingTopM(Duels):
    """The first m items, given that "beats" is a total order.

    The arms are the pairs (a, b) with a < b, in lexicographic order; a reward of 1 means that a
    won. An answer is a tuple of items, in increasing order.

    A piece says: this outsider beats this member and every other outsider, and every other
    member beats this member. Those m(n − m) boxes are exact.

    Parameters
    ----------
    n_items : int
        The number of items, at least 2. There are n_items·(n_items − 1)/2 arms.
    m : int
        How many items to choose, from 1 to n_items − 1.
    family : Family, optional
        `Bernoulli()` by default. With `Bounded()`, a draw may be scored as ½.

    Examples
    --------
    >>> import purex
    >>> structure = purex.DuelingTopM(n_items=3, m=2)
    >>> structure.n_arms
    3

    Item 0 loses to both the others, and item 1 beats item 2.

    >>> structure.answer([0.3, 0.4, 0.8])
    (1, 2)
    """

    def __init__(self, n_items: int, m: int, family: Family | None = None) -> None:
        # These come first, since the order of the attributes is in a subclass's fingerprint.
        self.n_items = as_count("n_items", n_items, 2, MOST_ITEMS)
        self.m = as_count("m", m, 1, self.n_items - 1)
        super().__init__(n_items, family)

    def answer(self, mu: Floats) -> tuple[int, ...]:
        # The share of wins decides, among the duels that are not level (or not yet played). The
        # mean margin only separates items with equal shares.
        margins = self._margins(mu) / (self.family.high - self.family.low)
        played = np.maximum(np.count_nonzero(margins, axis=1), 1)
        scores = (np.sign(margins) + margins / self.n_items**2).sum(axis=1) / played
        if self._even not in mu:
            return top(scores, self.m)
        if self.is_model(mu):
            # With level duels, the shares of wins may not respect the order. So each item is
            # raised above all that it beats, and no chain of wins is longer than `n_items`.
            for _ in range(self.n_items):
                scores = np.maximum(scores, np.where(margins > 0, scores + 1, -np.inf).max(axis=1))
        else:
            # The item with the best mean margin yields to no member that it has not met.
            favourite = (margins.sum(axis=1) / played).argmax()
            if not margins[favourite, list(top(scores, self.m))].any():
                scores[favourite] = np.inf
        return top(scores, self.m)

    def answers(self) -> Iterator[tuple[int, ...]]:
        return itertools.combinations(range(self.n_items), self.m)

    def pieces(self, answer: tuple[int, ...]) -> list[tuple[int, int]]:
        return [(i, j) for i, j in cross_pairs(answer, self.n_items).tolist()]

    def constraints(self, answer: tuple[int, ...], piece: tuple[int, int], lam: Any) -> list[Any]:
        member, outsider = piece
        duels = [(outsider, member)]
        for item in set(range(self.n_items)) - {member, outsider}:
            duels.append((item, member) if item in answer else (outsider, item))
        winners, losers = np.array(duels).T
        return self._wins(winners, losers, lam, 0.0)

    def is_model(self, mu: Floats) -> bool:
        # Removing the unbeaten items again and again leaves none just when there is no cycle.
        beats = self._margins(mu) > 0
        remaining = np.ones(self.n_items, dtype=bool)
        while (unbeaten := remaining & ~beats[remaining].any(axis=0)).any():
            remaining &= ~unbeaten
        return not remaining.any()

    def is_correct(self, answer: tuple[int, ...], mu: Floats) -> bool:
        member, outsider = cross_pairs(answer, self.n_items).T
        return bool((self._margins(mu)[member, outsider] >= 0).all())

    def is_tolerant(self) -> bool:
        return False

    def describe(self, answer: tuple[int, ...], names: Sequence[str]) -> str:
        return f"the top {self.m}: {listed(answer, name_items(self, names))}"

    def closed_form(self) -> ClosedForm:
        return ClosedForm(project=_project, rows=self._rows, constants=[self.n_items, self._even])

    def _rows(self, answer: tuple[int, ...]) -> IntTable:
        """The kernel's rows: (member, outsider, *answer) for each piece."""
        pairs = cross_pairs(answer, self.n_items)
        return np.hstack([pairs, np.tile(sorted(answer), (len(pairs), 1))])
