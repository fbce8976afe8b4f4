"""What the questions about duels share. Arm (a, b), with a < b, pays most if a wins."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from purex import limits
from purex.arrays import Floats, IntTable, Matrix, as_count, as_number
from purex.compiled import ClosedForm, Comparisons, Projection, kernel, move
from purex.errors import InputError
from purex.families import Bernoulli, Family
from purex.families.distributions import distribution_of, is_mixed
from purex.native.kernels import inline
from purex.structures._base import Builtin, cross_pairs, listed, top

MOST_ITEMS = math.isqrt(2 * limits.MAX_ARMS)


@inline
def arm_of(a: Any, b: Any, n_items: int) -> Any:
    """The index of the pair (a, b), where a < b, in lexicographic order. It also takes arrays."""
    pairs_before_a = a * (2 * n_items - a - 1) // 2
    return pairs_before_a + b - a - 1


def duel_rows(winners: Any, losers: Any, n_items: int) -> IntTable:
    """A row (arm, side) for each duel. The side is 1 if a high mean favours the winner, else −1."""
    arms = arm_of(np.minimum(winners, losers), np.maximum(winners, losers), n_items)
    return np.stack([arms, np.sign(np.subtract(losers, winners))], axis=-1)


class Duels(Builtin):
    """A question about duels, whose means are not tied together by features."""

    arm_layout = "duels"

    def __init__(self, n_items: int, family: Family | None) -> None:
        self.n_items = as_count("n_items", n_items, 2, MOST_ITEMS)
        super().__init__(math.comb(self.n_items, 2), family or Bernoulli())
        if is_mixed(self.family) or not distribution_of(self.family).limits_variance:
            raise InputError(
                f"Duels need Bernoulli rewards, or one Bounded to allow draws; got {self.family!r}."
            )
        # A duel with this mean is level: neither item beats the other.
        self.neutral_mean = self._even = (self.family.low + self.family.high) / 2

    def _margins(self, mu: Floats) -> Matrix:
        """An antisymmetric table whose entry (a, b) is positive if a beats b, and by how much."""
        margins = np.zeros((self.n_items, self.n_items))
        margins[np.triu_indices(self.n_items, 1)] = np.asarray(mu) - self._even
        return margins - margins.T

    def _wins(self, winners: Any, losers: Any, lam: Any, margin: float) -> list[Any]:
        """The constraints that each winner beats its loser by a margin."""
        rows = duel_rows(winners, losers, self.n_items).reshape(-1, 2)
        return [np.diag(rows[:, 1]) @ (lam[rows[:, 0]] - self._even) >= margin]


class TolerantDuels(Duels):
    """Duels in which a win counts only if its chance is above ½ + epsilon."""

    def __init__(self, n_items: int, family: Family | None, epsilon: float) -> None:
        super().__init__(n_items, family)
        self.epsilon = as_number("epsilon", epsilon, least=0)
        if self.epsilon >= 0.5:
            raise InputError(
                f"epsilon is added to a chance of ½, so it must be under 0.5; got {epsilon!r}."
            )
        self._margin = self.epsilon * (self.family.high - self.family.low)

    def is_tolerant(self) -> bool:
        return self.epsilon > 0


@kernel
def project_on_wins(p: Projection, piece: int) -> None:
    """Project on the models in which some duels go a given way.

    A row is whether the wins need the margin, and then (arm, side) for each duel. The constants are
    the mean of a level duel, and the margin.
    """
    row = p.rows[piece]
    for at in range(1, len(row), 2):
        level = p.constants[0] + row[at + 1] * row[0] * p.constants[1]
        if row[at + 1] * (p.mu[row[at]] - level) < 0.0:
            move(p, row[at], level)
    p.separable = True


class HeadToHead(TolerantDuels):
    """The m items that each beat all the others. It relaxes any model that ranks them."""

    def __init__(self, n_items: int, m: int, family: Family | None, epsilon: float) -> None:
        super().__init__(n_items, family, epsilon)
        self.m = m

    def answer(self, mu: Floats) -> tuple[int, ...]:
        return top((self._margins(mu) > 0).sum(axis=1).astype(np.float64), self.m)

    def answers(self) -> Iterator[tuple[int, ...]]:
        return itertools.combinations(range(self.n_items), self.m)

    def pieces(self, answer: tuple[int, ...]) -> list[tuple[int, int]]:
        return [(i, j) for i, j in cross_pairs(answer, self.n_items).tolist()]

    def constraints(self, answer: tuple[int, ...], piece: tuple[int, int], lam: Any) -> list[Any]:
        member, outsider = piece
        return self._wins(outsider, member, lam, self._margin)

    def is_correct(self, answer: tuple[int, ...], mu: Floats) -> bool:
        member, outsider = cross_pairs(answer, self.n_items).T
        return bool((self._margins(mu)[outsider, member] <= self._margin).all())

    def is_model(self, mu: Floats) -> bool:
        """Whether some m items beat all the others, which the promise of comparisons needs."""
        member, outsider = cross_pairs(self.answer(mu), self.n_items).T
        return bool((self._margins(mu)[member, outsider] >= 0).all())

    def describe(self, answer: tuple[int, ...], names: Sequence[str]) -> str:
        return f"the top {self.m}: {listed(answer, self.item_names(names))}"

    def closed_form(self) -> ClosedForm:
        # The best outsider of a wrong answer is of the true top m, and its worst member is not.
        return ClosedForm(
            project=project_on_wins,
            rows=self._rows,
            constants=[self._even, self._margin],
            comparisons=Comparisons(count=self.m * (self.n_items - self.m), arms=1),
        )

    def _rows(self, answer: tuple[int, ...]) -> IntTable:
        member, outsider = cross_pairs(answer, self.n_items).T
        return np.insert(duel_rows(outsider, member, self.n_items), 0, 1, axis=1)
