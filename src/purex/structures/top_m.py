"""The m best arms."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from purex import limits
from purex.arrays import Floats, IntTable, as_count
from purex.compiled import ClosedForm, Comparisons
from purex.evidence.candidates import first_is_nearly_cheapest
from purex.families.mixed import Families
from purex.structures._base import Tolerant, cross_pairs, listed, project_overtaking, top


class Top(Tolerant):
    """The indices of the m highest scores, whatever is scored.

    There is a piece for each member and outsider. One for each outsider alone would not be convex.
    """

    def _set_m(self, m: int) -> None:
        """Check how many arms are to be chosen, and keep that as `m`."""
        self.require_pairs()
        self.m = as_count("m", m, 1, self.n_arms - 1)
        limits.check_pieces(type(self).__name__, self.m * (self.n_arms - self.m))

    def answer(self, mu: Floats) -> tuple[int, ...]:
        return top(self.scores(np.asarray(mu)), self.m)

    def pieces(self, answer: tuple[int, ...]) -> list[tuple[int, int]]:
        return [(member, outsider) for member, outsider in self._pairs(answer).tolist()]

    def constraints(self, answer: tuple[int, ...], piece: tuple[int, int], lam: Any) -> list[Any]:
        member, outsider = piece
        scores = self.scores(lam)
        return [scores[outsider] >= scores[member] + self.epsilon]

    def is_correct(self, answer: tuple[int, ...], mu: Floats) -> bool:
        scores = self.scores(np.asarray(mu))
        members = list(answer)
        return bool(scores[members].min() >= np.delete(scores, members).max() - self.epsilon)

    @first_is_nearly_cheapest
    def candidates(self, mu: Floats) -> Iterator[tuple[int, ...]]:
        scores = self.scores(np.asarray(mu))
        ranked = np.argsort(-scores, kind="stable").tolist()
        yield tuple(sorted(ranked[: self.m]))
        # Any other set has a best outsider. It holds the arms above that one, and takes the rest
        # from those at most epsilon below it.
        for rank in reversed(range(self.m)):
            end = np.count_nonzero(scores >= scores[ranked[rank]] - self.epsilon)
            if end <= self.m:
                return
            for rest in itertools.combinations(ranked[rank + 1 : end], self.m - rank):
                yield tuple(sorted([*ranked[:rank], *rest]))

    # Said again here, since a subclass that defines `is_correct` does not inherit this promise.
    is_tolerant = Tolerant.is_tolerant

    def describe(self, answer: tuple[int, ...], names: Sequence[str]) -> str:
        which = "lowest" if self.minimize else "top"
        return f"the {which} {self.m}: {listed(answer, names)}{self._tolerance_in_words()}"

    def declared_podium(self) -> tuple[int, int, float] | None:
        return self.sign, self.m, self.epsilon

    def _pairs(self, answer: tuple[int, ...]) -> IntTable:
        """The kernel's rows: (member, outsider) for each piece."""
        return cross_pairs(answer, self.n_arms)


class TopM(Top):
    """The m arms with the largest means.

    An answer is a tuple of their indices, in increasing order.

    Parameters
    ----------
    n_arms : int
        The number of arms, at least 2.
    m : int
        How many arms to choose, from 1 to one fewer than there are.
    family : Family, optional
        The distribution of the rewards; by default `Gaussian()`, of variance 1.
    epsilon : float, default 0
        A set is a right answer if no arm outside it beats a member by more than this.
    minimize : bool, default False
        Whether smaller is better, as for costs and latencies.

    Examples
    --------
    >>> import purex
    >>> structure = purex.TopM(4, 2)
    >>> structure.answer([0.1, 0.7, 0.3, 0.9])
    (1, 3)
    >>> structure.describe((1, 3), ["a", "b", "c", "d"])
    'the top 2: b, d'
    """

    mixes_families = True

    def __init__(
        self,
        n_arms: int,
        m: int,
        family: Families = None,
        *,
        epsilon: float = 0.0,
        minimize: bool = False,
    ) -> None:
        super().__init__(n_arms, family, None, epsilon, minimize)
        self._set_m(m)

    def closed_form(self) -> ClosedForm:
        # A wrong set leaves out a true member, at least as good as its best outsider, and holds
        # a true outsider, at most as good as its worst member: one of m(K − m) comparisons.
        return ClosedForm(
            project=project_overtaking,
            rows=self._pairs,
            constants=[self.sign, self.epsilon],
            comparisons=Comparisons(count=self.m * (self.n_arms - self.m), arms=2),
        )
