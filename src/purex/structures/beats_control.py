"""The arms that beat a control."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, as_count, as_number
from purex.compiled import ClosedForm, Comparisons, Projection, kernel, swap
from purex.errors import InputError
from purex.evidence.candidates import first_is_nearly_cheapest
from purex.families.distributions import distribution_of
from purex.families.mixed import Families
from purex.structures._base import Tolerant, listed, with_sides_changed


@kernel
def _project(p: Projection, piece: int) -> None:
    """Bring an arm's lead over the control to epsilon beyond the margin, unless it is there.

    A row is (arm, control, side), where the side is 1 if the answer has the arm and otherwise −1.
    The constants are the sign, the margin and epsilon.
    """
    arm, control, side = p.rows[piece, 0], p.rows[piece, 1], p.rows[piece, 2]
    apart = p.constants[2] - side * p.constants[1]
    if side * p.constants[0] > 0.0:
        swap(p, arm, control, apart)
    else:
        swap(p, control, arm, apart)


class BeatsControl(Tolerant):
    """The arms whose mean beats that of the control by more than a margin.

    An answer is a tuple of their indices, in increasing order. It may be empty.

    Parameters
    ----------
    n_arms : int
        The number of arms, at least 2. The control is one of them.
    family : Family, optional
        The distribution of the rewards; by default `Gaussian()`, of variance 1.
    control : int, default 0
        The index of the control.
    margin : float, default 0
        The lead to exceed. A negative one asks which arms are not much worse than the control.
    epsilon : float, default 0
        An arm whose lead is within this of the margin may be put on either side. Without it, an
        arm that leads by just the margin, as a change with no effect does, is never decided.
    minimize : bool, default False
        Whether smaller is better, as for costs and latencies.

    Examples
    --------
    >>> import purex
    >>> purex.BeatsControl(4).answer([0.5, 0.7, 0.2, 0.52])
    (1, 3)
    >>> purex.BeatsControl(4, margin=0.05).answer([0.5, 0.7, 0.2, 0.52])
    (1,)
    """

    mixes_families = True

    def __init__(
        self,
        n_arms: int,
        family: Families = None,
        *,
        control: int = 0,
        margin: float = 0.0,
        epsilon: float = 0.0,
        minimize: bool = False,
    ) -> None:
        super().__init__(n_arms, family, None, epsilon, minimize)
        self.require_pairs()
        self.control = as_count("control", control, 0, self.n_arms - 1)
        self.margin = as_number("margin", margin)
        if self.margin and distribution_of(self.family).in_rates:
            raise InputError(
                "margin cannot be used to compare exponential rewards: the projection is not "
                "convex, so no safe statistic exists."
            )
        if abs(self.margin) >= self.family.high - self.family.low:
            raise InputError(
                f"No two means of {self.family!r} differ by more than the margin {self.margin:g}."
            )
        if self.margin and not distribution_of(self.family).is_quadratic:
            self.expected_failed_checks = {
                "gradients_are_bounded": "a margin can push a mean to the end of its range"
            }

    def answer(self, mu: Floats) -> tuple[int, ...]:
        return tuple(arm for arm, excess in self._excesses(mu) if excess > 0)

    def pieces(self, answer: tuple[int, ...]) -> list[int]:
        return [arm for arm in range(self.n_arms) if arm != self.control]

    def constraints(self, answer: tuple[int, ...], piece: int, lam: Any) -> list[Any]:
        scores = self.scores(lam)
        excess = scores[piece] - scores[self.control] - self.margin
        return [excess <= -self.epsilon if piece in answer else excess >= self.epsilon]

    def is_correct(self, answer: tuple[int, ...], mu: Floats) -> bool:
        chosen = set(answer)
        return self.control not in chosen and all(
            (excess if arm in chosen else -excess) >= -self.epsilon
            for arm, excess in self._excesses(mu)
        )

    @first_is_nearly_cheapest
    def candidates(self, mu: Floats) -> Iterator[tuple[int, ...]]:
        # An arm within epsilon of the margin may change sides. The nearest do so first.
        nearest = sorted((abs(excess), arm) for arm, excess in self._excesses(mu))
        free = [arm for distance, arm in nearest if distance <= self.epsilon]
        return with_sides_changed(self.answer(mu), free)

    # Said again here, since a subclass that defines `is_correct` does not inherit this promise.
    is_tolerant = Tolerant.is_tolerant

    def describe(self, answer: tuple[int, ...], names: Sequence[str]) -> str:
        (better, worse), control = ("above", "below")[:: self.sign], names[self.control]
        side = f"{better} {control}"
        if self.margin > 0:
            side += f" by more than {self.margin:g}"
        elif self.margin < 0:
            side = f"not {worse} {control} by {-self.margin:g} or more"
        return f"{side}{self._tolerance_in_words()}: {listed(answer, names)}"

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=_project,
            rows=self._rows,
            constants=[self.sign, self.margin, self.epsilon],
            comparisons=Comparisons(count=self.n_arms - 1, arms=2),
        )

    def _rows(self, answer: tuple[int, ...]) -> list[tuple[int, int, int]]:
        chosen = set(answer)
        return [(arm, self.control, 1 if arm in chosen else -1) for arm in self.pieces(answer)]

    def _excesses(self, mu: Floats) -> list[tuple[int, float]]:
        """Each arm but the control, with how far its lead is past the margin."""
        scores = self.scores(np.asarray(mu))
        excesses = (scores - scores[self.control] - self.margin).tolist()
        return [(arm, excess) for arm, excess in enumerate(excesses) if arm != self.control]
