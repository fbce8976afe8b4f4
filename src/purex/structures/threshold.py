"""The arms that pass a threshold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, IntTable, as_number, ints
from purex.compiled import ClosedForm, Comparisons, Projection, kernel, move
from purex.errors import InputError
from purex.evidence.candidates import first_is_nearly_cheapest
from purex.families import Family
from purex.families.mixed import Families, Mixed
from purex.structures._base import Tolerant, listed, with_sides_changed


def as_level(threshold: float, family: Family) -> float:
    """A threshold that means can lie on either side of."""
    level = as_number("threshold", threshold)
    for own in family.families if isinstance(family, Mixed) else [family]:
        if not own.low < level < own.high:
            raise InputError(
                f"threshold must lie strictly between {own.low:g} and {own.high:g} for "
                f"{own!r}; got {level:g}."
            )
    return level


class Passing(Tolerant):
    """The indices whose score is above a threshold, whatever is scored.

    Each arm has a piece: the models in which it is on the other side, by `epsilon` or more.
    """

    threshold: float

    def answer(self, mu: Floats) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self._excess(np.asarray(mu)) > 0).tolist())

    def pieces(self, answer: tuple[int, ...]) -> list[int]:
        return list(range(self.n_arms))

    def constraints(self, answer: tuple[int, ...], piece: int, lam: Any) -> list[Any]:
        excess = self._excess(lam)[piece]
        return [excess <= -self.epsilon if piece in answer else excess >= self.epsilon]

    def is_correct(self, answer: tuple[int, ...], mu: Floats) -> bool:
        chosen = set(answer)
        excesses = self._excess(np.asarray(mu)).tolist()
        return all(
            (excess if arm in chosen else -excess) >= -self.epsilon
            for arm, excess in enumerate(excesses)
        )

    @first_is_nearly_cheapest
    def candidates(self, mu: Floats) -> Iterator[tuple[int, ...]]:
        excess = self._excess(np.asarray(mu))
        # An arm within epsilon of the threshold may change sides. The nearest do so first.
        near = np.flatnonzero(abs(excess) <= self.epsilon)
        free = near[np.argsort(abs(excess[near]), kind="stable")].tolist()
        return with_sides_changed(np.flatnonzero(excess > 0).tolist(), free)

    # Said again here, since a subclass that defines `is_correct` does not inherit this promise.
    is_tolerant = Tolerant.is_tolerant

    def describe(self, answer: tuple[int, ...], names: Sequence[str]) -> str:
        side = "below" if self.minimize else "above"
        return f"{side} {self.threshold:g}{self._tolerance_in_words()}: {listed(answer, names)}"

    def _excess(self, mu: Any) -> Any:
        """How far each score is past the threshold, in the direction that passes."""
        return self.scores(mu) - self.sign * self.threshold

    def _sides(self, answer: tuple[int, ...]) -> IntTable:
        """The kernel's rows: 1 for a mean that the answer puts above the threshold, or else −1."""
        sides = ints(self.n_arms, 1) - self.sign
        sides[list(answer)] = self.sign
        return sides


@kernel
def _project(p: Projection, arm: int) -> None:
    """Move one arm to epsilon beyond the threshold, unless it is already there.

    A row is the side on which the answer puts the arm. The constants are the threshold and epsilon.
    """
    side = p.rows[arm, 0]
    threshold = p.constants[0]
    epsilon = p.constants[1]
    level = threshold - side * epsilon
    if side * (p.mu[arm] - level) > 0.0:
        move(p, arm, level)


class Threshold(Passing):
    """The arms whose mean is above a threshold; below it, with `minimize`.

    An answer is a tuple of their indices, in increasing order. It may be empty.

    Parameters
    ----------
    n_arms : int
        The number of arms.
    threshold : float
        The level to pass. It must lie strictly inside the family's range of means.
    family : Family, optional
        The distribution of the rewards; by default `Gaussian()`, of variance 1.
    epsilon : float, default 0
        An arm whose mean is within this of the threshold may be put on either side.
    minimize : bool, default False
        Whether to find the arms below the threshold instead.

    Examples
    --------
    >>> import purex
    >>> purex.Threshold(3, 0.5).answer([0.7, 0.2, 0.6])
    (0, 2)
    >>> purex.Threshold(3, 0.5, minimize=True).answer([0.7, 0.2, 0.6])
    (1,)
    """

    mixes_families = True

    def __init__(
        self,
        n_arms: int,
        threshold: float,
        family: Families = None,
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
