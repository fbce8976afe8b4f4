"""The m best items, from duels that follow their ratings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from purex import limits
from purex.arrays import Floats, as_count, as_number
from purex.compiled import ClosedForm
from purex.errors import InputError
from purex.estimation.duels import duel_features
from purex.families import Family
from purex.structure import LOGISTIC
from purex.structures._base import Builtin, cross_pairs, listed, project_linear_overtaking, top
from purex.structures._duels import HeadToHead

# An epsilon above this is a chance of over 0.9999, so it was probably meant in Elo points.
_LARGEST_EPSILON = 9.5


class BradleyTerry(Builtin):
    """The m items with the highest ratings θ, where a beats b with the log odds θ[a] − θ[b].

    The arms are the pairs (a, b) with a < b, in lexicographic order; a reward of 1 means that a
    won. An answer is a tuple of items, in increasing order. A model is θ, of which only differences
    matter. One unit of it is 400/log(10) = 173.7 Elo points.

    Parameters
    ----------
    n_items : int
        The number of items, from 2 to 200. There are n_items·(n_items − 1)/2 arms.
    m : int, default 1
        How many items to choose, from 1 to n_items − 1.
    family : Family, optional
        `Bernoulli()` by default. With `Bounded()`, a draw may be scored as ½, and the log odds are
        those of the mean score.
    epsilon : float, default 0
        An answer is right if no item outside it is rated more than this above one within it. It is
        in log odds, so 0.1 is 17 Elo points.

    Examples
    --------
    >>> import purex
    >>> structure = purex.BradleyTerry(3)
    >>> structure.answer([0.0, 1.0, 0.5])
    (1,)
    >>> structure.arm_means([0.0, 1.0, 0.5]).round(2).tolist()
    [0.27, 0.38, 0.62]
    """

    arm_layout = "duels"

    def __init__(
        self, n_items: int, m: int = 1, family: Family | None = None, *, epsilon: float = 0.0
    ) -> None:
        self.n_items = as_count("n_items", n_items, 2, limits.MAX_RATED_ITEMS)
        self.m = as_count("m", m, 1, self.n_items - 1)
        self.epsilon = as_number("epsilon", epsilon, least=0)
        if self.epsilon > _LARGEST_EPSILON:
            raise InputError(
                f"epsilon is in log odds, and at most {_LARGEST_EPSILON}; got {epsilon!r}. "
                "Divide Elo points by 173.7."
            )
        features = duel_features(self.n_items)
        super().__init__(len(features), family, features, link=LOGISTIC)
        if self.epsilon:
            self.expected_failed_checks = {
                "gradients_are_bounded": "epsilon can push a mean to the end of its range"
            }
        self.neutral_mean = (self.family.low + self.family.high) / 2

    def answer(self, mu: Floats) -> tuple[int, ...]:
        return top(np.asarray(mu), self.m)

    def pieces(self, answer: tuple[int, ...]) -> list[tuple[int, int]]:
        return [(i, j) for i, j in cross_pairs(answer, self.n_items).tolist()]

    def constraints(self, answer: tuple[int, ...], piece: tuple[int, int], lam: Any) -> list[Any]:
        member, outsider = piece
        return [lam[outsider] >= lam[member] + self.epsilon]

    def is_correct(self, answer: tuple[int, ...], mu: Floats) -> bool:
        ratings = np.asarray(mu)
        return bool(np.delete(ratings, answer).max() <= ratings[list(answer)].min() + self.epsilon)

    def is_tolerant(self) -> bool:
        return self.epsilon > 0

    def describe(self, answer: tuple[int, ...], names: Sequence[str]) -> str:
        items = listed(answer, self.item_names(names))
        within = f" (to within {self.epsilon:g} in log odds)" if self.epsilon else ""
        if self.m == 1:
            return f"{items} has the highest rating{within}"
        return f"the top {self.m}{within}: {items}"

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=project_linear_overtaking,
            rows=lambda answer: cross_pairs(answer, self.n_items),
            constants=[1.0, self.epsilon],
            data=np.eye(self.n_items),
        )

    def relaxation(self) -> HeadToHead:
        # An item that is rated higher by epsilon wins with this much more than an even chance.
        return HeadToHead(self.n_items, self.m, self.family, math.tanh(self.epsilon / 2) / 2)
