"""The arms that pass a threshold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, IntTable, as_number, ints
from purex.compiled import ClosedForm, Comparisons, Projection, kernel, move
from purex.errors import InputError
from purex.families import Family
from purex.structures._base import Tolerant, listed


def as_level(threshold: float, family: Family) -> float:
    """A threshold that means can lie on either side of."""
    level = as_number("threshold", threshold)
    if not family.low < level < family.high:
        raise InputError(
            f"threshold must lie strictly between {family.low:g} and {family.high:g} for "
            f"{family!r}; got {level:g}."
        )
    return level


class Passing(Tolerant):
    """The indices whose score is above a threshold, whatever is scored."""

    threshold: float

    def answer(self, mu: Floats) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self._excess(np.asarray(mu)) > 0).tolist())

    def pieces(self, answer: tuple[int, ...]) -> list[int]:
        return list(range(self.n_arms))

    def constraints(self, answer: tuple[int, ...], piece: int, lam: Any) -> list[Any]:
        excess = self._excess(lam)[piece]
        return [excess <= -self.epsilon if piece in answer else excess >= self.epsilon]

    def is_correct(self, answer: tuple[int, ...], mu: Floats) -> bool:
        margins = self._sides(answer)[:, 0] * self.sign * self._excess(np.asarray(mu))
        return bool((margins >= -self.epsilon).all())

    def describe(self, answer: tuple[int, ...], names: Sequence[str]) -> str:
        side = "below" if self.minimize else "above"
        return f"{side} {self.threshold:g}{self._remarks()}: {listed(answer, names)}"

    def _excess(self, mu: Any) -> Any:
        return self.scores(mu) - self.sign * self.threshold

    def _sides(self, answer: tuple[int, ...]) -> IntTable:
        """1 for each mean that the answer puts above the threshold, and −1 for the others."""
        sides = ints(self.n_arms, 1) - self.sign
        sides[list(answer)] = self.sign
        return sides


@kernel
def _project(p: Projection, arm: int) -> None:
    side = p.rows[arm, 0]
    level = p.constants[0] - side * p.constants[1]
    if side * (p.mu[arm] - level) > 0.0:
        move(p, arm, level)


class Threshold(Passing):
    """The arms whose mean is above a threshold; below it, with `minimize`."""

    def __init__(
        self,
        n_arms: int,
        threshold: float,
        family: Family | None = None,
        *,
        epsilon: float = 0.0,
        minimize: bool = False,
    ) -> None:
        super().__init__(n_arms, family, None, epsilon, minimize)
        self.threshold = as_level(threshold, self.family)

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=_project,
            rows=self._sides,
            constants=[self.threshold, self.epsilon],
            comparisons=Comparisons(count=self.n_arms, arms=1),
        )
