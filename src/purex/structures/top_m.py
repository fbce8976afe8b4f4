"""The m best arms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from purex import limits
from purex.arrays import Floats, IntTable, as_count
from purex.compiled import ClosedForm, Comparisons
from purex.families import Family
from purex.structures._base import Tolerant, cross_pairs, listed, project_overtaking, top


class Top(Tolerant):
    """The indices of the m highest scores, whatever is scored.

    There is a piece for each member and outsider. One for each outsider alone would not be convex.
    """

    def _choose(self, m: int) -> None:
        self.require_pairs()
        self.m = as_count("m", m, 1, self.n_arms - 1)
        limits.check_pieces(type(self).__name__, self.m * (self.n_arms - self.m))

    def answer(self, mu: Floats) -> tuple[int, ...]:
        return top(self.scores(np.asarray(mu)), self.m)

    def pieces(self, answer: tuple[int, ...]) -> list[tuple[int, int]]:
        return [(member, outsider) for member, outsider in self._pairs(answer).tolist()]

    def constraints(self, answer: tuple[int, ...], piece: tuple[int, int], lam: Any) -> list[Any]:
        scores, (member, outsider) = self.scores(lam), piece
        return [scores[outsider] >= scores[member] + self.epsilon]

    def is_correct(self, answer: tuple[int, ...], mu: Floats) -> bool:
        scores, members = self.scores(np.asarray(mu)), list(answer)
        return bool(scores[members].min() >= np.delete(scores, members).max() - self.epsilon)

    def describe(self, answer: tuple[int, ...], names: Sequence[str]) -> str:
        which = "lowest" if self.minimize else "top"
        return f"the {which} {self.m}: {listed(answer, names)}{self._remarks()}"

    def _pairs(self, answer: tuple[int, ...]) -> IntTable:
        return cross_pairs(answer, self.n_arms)


class TopM(Top):
    """The m arms with the largest means."""

    def __init__(
        self,
        n_arms: int,
        m: int,
        family: Family | None = None,
        *,
        epsilon: float = 0.0,
        minimize: bool = False,
    ) -> None:
        super().__init__(n_arms, family, None, epsilon, minimize)
        self._choose(m)

    def closed_form(self) -> ClosedForm:
        # A wrong set leaves out a true member, at least as good as its best outsider, and holds
        # a true outsider, at most as good as its worst member: one of m(K − m) comparisons.
        return ClosedForm(
            project=project_overtaking,
            rows=self._pairs,
            constants=[self.sign, self.epsilon],
            comparisons=Comparisons(count=self.m * (self.n_arms - self.m), arms=2),
        )
