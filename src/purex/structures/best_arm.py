"""The best arm."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, IntTable
from purex.compiled import ClosedForm, Comparisons
from purex.families import Family
from purex.structures._base import Tolerant, cross_pairs, project_overtaking


class Best(Tolerant):
    """The index of the highest score, whatever is scored."""

    @property
    def n_candidates(self) -> int:
        return self.n_arms

    def answer(self, mu: Floats) -> int:
        return int(self.scores(np.asarray(mu)).argmax())

    def pieces(self, answer: int) -> list[int]:
        return [rival for rival in range(self.n_candidates) if rival != answer]

    def constraints(self, answer: int, piece: int, lam: Any) -> list[Any]:
        scores = self.scores(lam)
        return [scores[piece] >= scores[answer] + self.epsilon]

    def is_correct(self, answer: int, mu: Floats) -> bool:
        scores = self.scores(np.asarray(mu))
        return bool(scores[answer] >= scores.max() - self.epsilon)

    def describe(self, answer: int, names: Sequence[str]) -> str:
        return f"{names[answer]} is {'lowest' if self.minimize else 'best'}{self._remarks()}"

    def _rivals(self, answer: int) -> IntTable:
        return cross_pairs([answer], self.n_candidates)


class BestArm(Best):
    """The arm with the largest mean (Wang, Tzeng and Proutiere 2021, Example 1)."""

    def __init__(
        self,
        n_arms: int,
        family: Family | None = None,
        *,
        epsilon: float = 0.0,
        minimize: bool = False,
    ) -> None:
        super().__init__(n_arms, family, None, epsilon, minimize)
        self.require_pairs()

    def contest(self) -> tuple[int, None] | None:
        return None if self.epsilon else (self.sign, None)

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=project_overtaking,
            rows=self._rivals,
            constants=[self.sign, self.epsilon],
            comparisons=Comparisons(count=self.n_arms - 1, arms=2),
        )
