"""The order of all the arms."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats
from purex.compiled import ClosedForm, Comparisons
from purex.families import Family
from purex.structures._base import Tolerant, listed, project_overtaking


class Ranking(Tolerant):
    """All the arms, from the best mean to the worst."""

    def __init__(
        self, n_arms: int, family: Family | None = None, *, minimize: bool = False
    ) -> None:
        super().__init__(n_arms, family, None, 0.0, minimize)
        self.require_pairs()

    def answer(self, mu: Floats) -> tuple[int, ...]:
        return tuple(np.argsort(-self.scores(np.asarray(mu)), kind="stable").tolist())

    def pieces(self, answer: tuple[int, ...]) -> list[tuple[int, int]]:
        return list(itertools.pairwise(answer))

    def constraints(self, answer: tuple[int, ...], piece: tuple[int, int], lam: Any) -> list[Any]:
        scores, (ahead, behind) = self.scores(lam), piece
        return [scores[behind] >= scores[ahead]]

    def is_correct(self, answer: tuple[int, ...], mu: Floats) -> bool:
        return bool((np.diff(self.scores(np.asarray(mu))[list(answer)]) <= 0).all())

    def describe(self, answer: tuple[int, ...], names: Sequence[str]) -> str:
        return f"from {'lowest' if self.minimize else 'highest'}: {listed(answer, names)}"

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=project_overtaking,
            rows=self.pieces,
            constants=[self.sign, 0.0],
            comparisons=Comparisons(count=self.n_arms * (self.n_arms - 1) // 2, arms=2),
        )
