"""The cheapest arm among those that are nearly the best."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, as_array
from purex.compiled import ClosedForm, Projection, kernel, surpass
from purex.families.mixed import Families
from purex.structures._base import Tolerant

Piece = tuple[str, int]


@kernel
def _project(p: Projection, piece: int) -> None:
    """Make a cheaper rival good, or make any other rival beat the answer by epsilon.

    A row is (rival, answer, whether the rival is cheaper). The constants are the sign and epsilon,
    and the one row of the data lists the arms.
    """
    rival = p.rows[piece, 0]
    answer = p.rows[piece, 1]
    sign = p.constants[0]
    epsilon = p.constants[1]
    if p.rows[piece, 2]:
        surpass(p, rival, p.data[0], -epsilon, sign)
    else:
        surpass(p, rival, p.data[0, answer : answer + 1], epsilon, sign)


class CheapestGoodArm(Tolerant):
    """The cheapest of the *good* arms, which are those within `epsilon` of the best.

    An answer is the index of an arm. If several good arms share the lowest price, each is right.

    Parameters
    ----------
    prices : list of float
        What each arm would cost to adopt. Only their order matters. They define the answer, and
        are not the costs of sampling: give those to a run, as `costs`.
    epsilon : float
        How far below the best mean a good arm may be.
    family : Family or list of Family, optional
        The distribution of the rewards, or one for each arm; by default `Gaussian()`.
    minimize : bool, default False
        Whether smaller means are better, as for error rates.

    Examples
    --------
    >>> import purex
    >>> structure = purex.CheapestGoodArm([10, 3, 1], 0.05, purex.Bernoulli())
    >>> structure.answer([0.90, 0.88, 0.70])
    1
    """

    mixes_families = True

    def __init__(
        self, prices: Any, epsilon: float, family: Families = None, *, minimize: bool = False
    ) -> None:
        self.prices = as_array("prices", prices, 1)
        super().__init__(len(self.prices), family, None, epsilon, minimize)
        self.require_pairs()

    def answer(self, mu: Floats) -> int:
        return self.candidates(mu)[0]

    def candidates(self, mu: Floats) -> list[int]:
        scores = self.scores(np.asarray(mu))
        good = np.flatnonzero(scores >= scores.max() - self.epsilon)
        cheapest = good[self.prices[good] == self.prices[good].min()]
        return [int(arm) for arm in cheapest[np.argsort(-scores[cheapest], kind="stable")]]

    def answers(self) -> range:
        return range(self.n_arms)

    def pieces(self, answer: int) -> list[Piece]:
        # If the answer is not good, the best arm beats it. Should that arm be cheaper, it is a
        # cheaper good arm, and so one piece for each rival is enough.
        is_cheaper = (self.prices < self.prices[answer]).tolist()
        return [
            ("is good" if is_cheaper[rival] else "beats it", rival)
            for rival in range(self.n_arms)
            if rival != answer
        ]

    def constraints(self, answer: int, piece: Piece, lam: Any) -> list[Any]:
        kind, rival = piece
        scores = self.scores(lam)
        if kind == "beats it":
            return [scores[rival] >= scores[answer] + self.epsilon]
        others = [arm for arm in range(self.n_arms) if arm != rival]
        return [scores[rival] >= scores[others] - self.epsilon]

    def is_tolerant(self) -> bool:
        return self.epsilon > 0 and len(np.unique(self.prices)) < self.n_arms

    def describe(self, answer: int, names: Sequence[str]) -> str:
        which = "lowest" if self.minimize else "best"
        return f"{names[answer]} is the cheapest within {self.epsilon:g} of the {which}"

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=_project,
            rows=self._rows,
            constants=[self.sign, self.epsilon],
            data=np.arange(self.n_arms),
        )

    def _rows(self, answer: int) -> list[tuple[int, int, bool]]:
        return [(rival, answer, kind == "is good") for kind, rival in self.pieces(answer)]
