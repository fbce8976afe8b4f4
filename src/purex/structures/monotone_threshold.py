"""Where increasing means cross a threshold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats
from purex.compiled import ClosedForm, Comparisons, Projection, kernel, move
from purex.families import Family
from purex.structures._base import Builtin
from purex.structures.threshold import as_level

# Means still count as increasing if they fall by this share of the largest, as a solver's may.
_ORDER_TOLERANCE = 1e-7


@kernel
def _project(p: Projection, piece: int) -> None:
    """Clip consecutive arms to one side of the threshold: a box that holds the piece.

    A row is (first, end, side): the arms from `first` up to `end` must be above the threshold if
    `side` is 1, and below it if −1. The only constant is the threshold.
    """
    first = p.rows[piece, 0]
    end = p.rows[piece, 1]
    side = p.rows[piece, 2]
    threshold = p.constants[0]
    for arm in range(first, end):
        if side * (p.mu[arm] - threshold) < 0.0:
            move(p, arm, threshold)
    p.separable = True


class _Crossing(Builtin):
    """The question, judged from the two arms on either side of the crossing alone.

    The means cross "earlier" than an answer says if its last arm below the threshold is really
    above, and "later" if the next arm is really below. Those are the two pieces.
    """

    def __init__(self, n_arms: int, threshold: float, family: Family | None = None) -> None:
        super().__init__(n_arms, family)
        self.threshold = as_level(threshold, self.family)

    def answer(self, mu: Floats) -> int | None:
        below = int(np.count_nonzero(np.asarray(mu) < self.threshold))
        return below - 1 if below else None

    def pieces(self, answer: int | None) -> list[str]:
        below = _number_below(answer)
        return ["earlier"] * (below > 0) + ["later"] * (below < self.n_arms)

    def constraints(self, answer: int | None, piece: str, lam: Any) -> list[Any]:
        first, end, side = self._clipped_arms(_number_below(answer), piece)
        return [side * (lam[first:end] - self.threshold) >= 0]

    def is_model(self, mu: Floats) -> bool:
        return bool((np.diff(mu) >= -_ORDER_TOLERANCE * np.abs(mu).max()).all())

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=_project,
            rows=self._rows,
            constants=[self.threshold],
            comparisons=Comparisons(count=self.n_arms, arms=1),
        )

    def _clipped_arms(self, below: int, piece: str) -> tuple[int, int, int]:
        """The row (first, end, side) of a piece, if the answer puts `below` arms below."""
        return (below - 1, below, 1) if piece == "earlier" else (below, below + 1, -1)

    def _rows(self, answer: int | None) -> list[tuple[int, int, int]]:
        return [self._clipped_arms(_number_below(answer), piece) for piece in self.pieces(answer)]


class MonotoneThreshold(_Crossing):
    """The last arm whose mean is below a threshold, or None, given that the means increase.

    An answer is the index of that arm, such as the highest dose that is safe.

    Parameters
    ----------
    n_arms : int
        The number of arms, which are in order of increasing mean.
    threshold : float
        The level that the means cross. It must lie strictly inside the family's range of means.
    family : Family, optional
        The distribution of the rewards; by default `Gaussian()`, of variance 1.

    Examples
    --------
    >>> import purex
    >>> doses = purex.MonotoneThreshold(4, 0.3, purex.Bernoulli())
    >>> doses.answer([0.05, 0.2, 0.4, 0.7])
    1
    >>> doses.answer([0.4, 0.5, 0.6, 0.7]) is None
    True
    """

    def domain(self, lam: Any) -> list[Any]:
        return [lam[:-1] <= lam[1:]] if self.n_arms > 1 else []

    def answers(self) -> list[int | None]:
        return [None, *range(self.n_arms)]

    def describe(self, answer: int | None, names: Sequence[str]) -> str:
        if answer is None:
            return f"no arm is below {self.threshold:g}"
        return f"{names[answer]} is the last arm below {self.threshold:g}"

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=_project, rows=self._rows, constants=[self.threshold], valid_outside_domain=True
        )

    def relaxation(self) -> _Crossing:
        return _Crossing(self.n_arms, self.threshold, self.family)

    def _clipped_arms(self, below: int, piece: str) -> tuple[int, int, int]:
        """As the means increase, all the arms beyond the misplaced one are on its side too."""
        return (below - 1, self.n_arms, 1) if piece == "earlier" else (0, below + 1, -1)


def _number_below(answer: int | None) -> int:
    """How many arms an answer puts below the threshold."""
    return 0 if answer is None else answer + 1
