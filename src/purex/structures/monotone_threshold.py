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


@kernel
def _project(p: Projection, piece: int) -> None:
    """Clip a run of arms to one side of the threshold: a box that holds the piece."""
    side, level = p.rows[piece, 2], p.constants[0]
    for arm in range(p.rows[piece, 0], p.rows[piece, 1]):
        if side * (p.mu[arm] - level) < 0.0:
            move(p, arm, level)
    p.separable = True


class _Crossing(Builtin):
    """The question, judged from the two arms on either side of the answer alone."""

    def __init__(self, n_arms: int, threshold: float, family: Family | None = None) -> None:
        super().__init__(n_arms, family)
        self.threshold = as_level(threshold, self.family)

    def answer(self, mu: Floats) -> int | None:
        below = int((np.asarray(mu) < self.threshold).sum())
        return below - 1 if below else None

    def pieces(self, answer: int | None) -> list[str]:
        below = _count(answer)
        return ["earlier"] * (below > 0) + ["later"] * (below < self.n_arms)

    def constraints(self, answer: int | None, piece: str, lam: Any) -> list[Any]:
        first, end, side = self._run(_count(answer), piece)
        return [side * (lam[first:end] - self.threshold) >= 0]

    def is_model(self, mu: Floats) -> bool:
        return bool((np.diff(mu) >= -1e-7 * np.abs(mu).max()).all())

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=_project,
            rows=self._runs,
            constants=[self.threshold],
            comparisons=Comparisons(count=self.n_arms, arms=1),
        )

    def _run(self, below: int, piece: str) -> tuple[int, int, int]:
        """The first arm that a piece holds to one side, the end of that run, and the side."""
        return (below - 1, below, 1) if piece == "earlier" else (below, below + 1, -1)

    def _runs(self, answer: int | None) -> list[tuple[int, int, int]]:
        return [self._run(_count(answer), piece) for piece in self.pieces(answer)]


class MonotoneThreshold(_Crossing):
    """The last arm whose mean is below a threshold, or None, given that the means increase."""

    def domain(self, lam: Any) -> list[Any]:
        return [lam[:-1] <= lam[1:]] if self.n_arms > 1 else []

    def describe(self, answer: int | None, names: Sequence[str]) -> str:
        if answer is None:
            return f"no arm is below {self.threshold:g}"
        return f"{names[answer]} is the last arm below {self.threshold:g}"

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=_project, rows=self._runs, constants=[self.threshold], valid_outside_domain=True
        )

    def relaxation(self) -> _Crossing:
        return _Crossing(self.n_arms, self.threshold, self.family)

    def _run(self, below: int, piece: str) -> tuple[int, int, int]:
        return (below - 1, self.n_arms, 1) if piece == "earlier" else (0, below + 1, -1)


def _count(answer: int | None) -> int:
    return 0 if answer is None else answer + 1
