"""The best arm."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, IntTable
from purex.compiled import ClosedForm, Comparisons
from purex.evidence.candidates import first_is_nearly_cheapest
from purex.families.mixed import Families
from purex.structures._base import Tolerant, cross_pairs, project_overtaking


class Best(Tolerant):
    """The index of the highest score, whatever is scored. There is a piece for each rival."""

    @property
    def n_candidates(self) -> int:
        """How many things are scored: the arms, unless a subclass has items of its own."""
        return self.n_arms

    def answer(self, mu: Floats) -> int:
        return int(self.scores(np.asarray(mu)).argmax())

    def answers(self) -> range:
        return range(self.n_candidates)

    def pieces(self, answer: int) -> list[int]:
        return [rival for rival in range(self.n_candidates) if rival != answer]

    def constraints(self, answer: int, piece: int, lam: Any) -> list[Any]:
        scores = self.scores(lam)
        return [scores[piece] >= scores[answer] + self.epsilon]

    def is_correct(self, answer: int, mu: Floats) -> bool:
        scores = self.scores(np.asarray(mu))
        return bool(scores[answer] >= scores[scores.argmax()] - self.epsilon)

    @first_is_nearly_cheapest
    def candidates(self, mu: Floats) -> Iterator[int]:
        scores = self.scores(np.asarray(mu))
        right = np.flatnonzero(scores >= scores.max() - self.epsilon)
        yield from right[np.argsort(-scores[right], kind="stable")].tolist()

    # Said again here, since a subclass that defines `is_correct` does not inherit this promise.
    is_tolerant = Tolerant.is_tolerant

    def describe(self, answer: int, names: Sequence[str]) -> str:
        return self._in_words(names[answer], "arm")

    def declared_podium(self) -> tuple[int, int, float] | None:
        return self.sign, 1, self.epsilon

    def _in_words(self, name: str, noun: str) -> str:
        """The highest is not called the best, since its rewards may be latencies or bounces."""
        if not self.epsilon:
            return f"{name} is {'lowest' if self.minimize else 'highest'}"
        if self.minimize:
            return f"no {noun} is lower than {name} by more than {self.epsilon:g}"
        return f"no {noun} beats {name} by more than {self.epsilon:g}"

    def _rivals(self, answer: int) -> IntTable:
        """The kernel's rows: (answer, rival) for each piece."""
        return cross_pairs([answer], self.n_candidates)


class BestArm(Best):
    """The arm with the largest mean (Wang, Tzeng and Proutiere 2021, Example 1).

    An answer is the index of an arm.

    Parameters
    ----------
    n_arms : int
        The number of arms, at least 2.
    family : Family, optional
        The distribution of the rewards; by default `Gaussian()`, of variance 1.
    epsilon : float, default 0
        Any arm whose mean is within this of the best is a right answer.
    minimize : bool, default False
        Whether smaller is better, as for costs and latencies.

    Examples
    --------
    >>> import purex
    >>> structure = purex.BestArm(3, purex.Bernoulli(), epsilon=0.05)
    >>> structure.answer([0.2, 0.6, 0.58])
    1
    >>> structure.is_correct(2, [0.2, 0.6, 0.58])
    True
    """

    mixes_families = True

    def __init__(
        self,
        n_arms: int,
        family: Families = None,
        *,
        epsilon: float = 0.0,
        minimize: bool = False,
    ) -> None:
        super().__init__(n_arms, family, None, epsilon, minimize)
        self.require_pairs()

    def contest(self) -> tuple[int, None] | None:
        return None if self.epsilon else (self.sign, None)

    def closed_form(self) -> ClosedForm:
        # Every wrong answer has the true best arm as a rival, so K − 1 comparisons cover them all.
        return ClosedForm(
            project=project_overtaking,
            rows=self._rivals,
            constants=[self.sign, self.epsilon],
            comparisons=Comparisons(count=self.n_arms - 1, arms=2),
        )
