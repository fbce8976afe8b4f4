"""The order of all the arms."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats
from purex.compiled import ClosedForm, Comparisons
from purex.families.mixed import Families
from purex.structures._base import Tolerant, listed, project_overtaking


class Ranking(Tolerant):
    """All the arms, from the best mean to the worst.

    An answer is a tuple of all the indices. It is wrong just when two neighbours in it are in the
    wrong order, so there is a piece for each pair of neighbours.

    Parameters
    ----------
    n_arms : int
        The number of arms, at least 2.
    family : Family, optional
        The distribution of the rewards; by default `Gaussian()`, of variance 1.
    minimize : bool, default False
        Whether smaller is better, as for costs and latencies.

    Examples
    --------
    >>> import purex
    >>> purex.Ranking(3).answer([0.5, 0.9, 0.1])
    (1, 0, 2)
    >>> purex.Ranking(3, minimize=True).answer([0.5, 0.9, 0.1])
    (2, 0, 1)
    """

    mixes_families = True

    def __init__(self, n_arms: int, family: Families = None, *, minimize: bool = False) -> None:
        super().__init__(n_arms, family, features=None, epsilon=0.0, minimize=minimize)
        self.require_pairs()

    def answer(self, mu: Floats) -> tuple[int, ...]:
        return tuple(np.argsort(-self.scores(np.asarray(mu)), kind="stable").tolist())

    def pieces(self, answer: tuple[int, ...]) -> list[tuple[int, int]]:
        return list(itertools.pairwise(answer))

    def constraints(self, answer: tuple[int, ...], piece: tuple[int, int], lam: Any) -> list[Any]:
        ahead, behind = piece
        scores = self.scores(lam)
        return [scores[behind] >= scores[ahead]]

    def is_correct(self, answer: tuple[int, ...], mu: Floats) -> bool:
        return bool((np.diff(self.scores(np.asarray(mu))[list(answer)]) <= 0).all())

    # Said again here, since a subclass that defines `is_correct` does not inherit this promise.
    is_tolerant = Tolerant.is_tolerant

    def describe(self, answer: tuple[int, ...], names: Sequence[str]) -> str:
        return f"from {'lowest' if self.minimize else 'highest'}: {listed(answer, names)}"

    def closed_form(self) -> ClosedForm:
        # Any two arms may be neighbours in a wrong ranking, so every pair counts as a comparison.
        return ClosedForm(
            project=project_overtaking,
            rows=self.pieces,
            constants=[self.sign, 0.0],
            comparisons=Comparisons(count=self.n_arms * (self.n_arms - 1) // 2, arms=2),
        )
