"""The m best items, from duels between pairs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from purex import limits
from purex.arrays import Floats, IntTable, as_count
from purex.compiled import ClosedForm, Projection, kernel, move
from purex.errors import InputError
from purex.families import Bernoulli, Family
from purex.structures._base import Builtin, cross_pairs, listed, top


@kernel
def _project(p: Projection, piece: int) -> None:
    """A row is the member, the outsider, and then the whole answer in increasing order."""
    row, n, even = p.rows[piece], int(p.constants[0]), p.constants[1]
    place = 2
    for item in range(n):
        inside = place < len(row) and row[place] == item
        place += inside
        winner, loser = (item, row[0]) if inside else (row[1], item)
        if winner == loser:
            winner, loser = row[1], row[0]
            if inside:  # this duel is counted once, at the outsider
                continue
        a, b = min(winner, loser), max(winner, loser)
        arm = a * (2 * n - a - 1) // 2 + b - a - 1
        if (p.mu[arm] - even) * (loser - winner) < 0.0:
            move(p, arm, even)
    p.separable = True


class DuelingTopM(Builtin):
    """The first m items, given that "beats" is a total order.

    The arms are the pairs (a, b) with a < b, in lexicographic order; a reward of 1 means that a
    won. A piece says: this outsider beats this member and every other outsider, and every other
    member beats this member. Those m(n − m) boxes are exact.
    """

    def __init__(self, n_items: int, m: int, family: Family | None = None) -> None:
        self.n_items = as_count("n_items", n_items, 2, math.isqrt(2 * limits.MAX_ARMS))
        self.m = as_count("m", m, 1, self.n_items - 1)
        super().__init__(math.comb(self.n_items, 2), family or Bernoulli())
        if self.family.divergence_name != "bernoulli":
            raise InputError(
                f"Duels need Bernoulli rewards, or Bounded to allow draws; got {self.family!r}."
            )
        self.neutral_mean = self._even = (self.family.low + self.family.high) / 2

    def answer(self, mu: Floats) -> tuple[int, ...]:
        # The share of wins decides, among the duels that are not level (or not yet played). The
        # mean margin only separates items with equal shares.
        margins = self._margins(mu) / (self.family.high - self.family.low)
        played = np.maximum(np.count_nonzero(margins, axis=1), 1)
        scores = (np.sign(margins) + margins / self.n_items**2).sum(axis=1) / played
        if self._even in mu and self.is_model(mu):  # with ties, wins may not respect the order
            for _ in range(self.n_items):
                scores = np.maximum(scores, np.where(margins > 0, scores + 1, -np.inf).max(axis=1))
        return top(scores, self.m)

    def pieces(self, answer: tuple[int, ...]) -> list[tuple[int, int]]:
        return [(i, j) for i, j in cross_pairs(answer, self.n_items).tolist()]

    def constraints(self, answer: tuple[int, ...], piece: tuple[int, int], lam: Any) -> list[Any]:
        member, outsider = piece
        duels = [(outsider, member)]
        for item in set(range(self.n_items)) - {member, outsider}:
            duels.append((item, member) if item in answer else (outsider, item))
        winner, loser = np.array(duels).T
        a, b = np.minimum(winner, loser), np.maximum(winner, loser)
        arms = a * (2 * self.n_items - a - 1) // 2 + b - a - 1
        return [np.diag(np.sign(loser - winner)) @ (lam[arms] - self._even) >= 0]

    def is_model(self, mu: Floats) -> bool:
        beats, left = self._margins(mu) > 0, np.ones(self.n_items, dtype=bool)
        while (unbeaten := left & ~beats[left].any(axis=0)).any():
            left &= ~unbeaten
        return not left.any()

    def is_correct(self, answer: tuple[int, ...], mu: Floats) -> bool:
        member, outsider = cross_pairs(answer, self.n_items).T
        return bool((self._margins(mu)[member, outsider] >= 0).all())

    def describe(self, answer: tuple[int, ...], names: Sequence[str]) -> str:
        return f"the top {self.m}: {listed(answer, self._item_names(names))}"

    def closed_form(self) -> ClosedForm:
        return ClosedForm(project=_project, rows=self._rows, constants=[self.n_items, self._even])

    def _rows(self, answer: tuple[int, ...]) -> IntTable:
        pairs = cross_pairs(answer, self.n_items)
        return np.hstack([pairs, np.tile(sorted(answer), (len(pairs), 1))])

    def _margins(self, mu: Floats) -> Floats:
        margins = np.zeros((self.n_items, self.n_items))
        margins[np.triu_indices(self.n_items, 1)] = np.asarray(mu) - self._even
        return margins - margins.T

    def _item_names(self, names: Sequence[str]) -> list[str]:
        """The items' names, if the arms are named "a vs b"."""
        first = [name.partition(" vs ") for name in names[: self.n_items - 1]]
        if all(versus and left == first[0][0] for left, versus, _ in first):
            return [first[0][0], *(right for _, _, right in first)]
        return [f"item {i}" for i in range(self.n_items)]
