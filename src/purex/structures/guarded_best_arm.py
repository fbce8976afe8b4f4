"""The best item among those that keep to a guardrail, which is set by a control."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, as_count, as_number
from purex.compiled import ClosedForm, Projection, kernel, swap
from purex.errors import InputError
from purex.families.distributions import distribution_of
from purex.families.mixed import Families
from purex.structures._items import Items

Piece = tuple[str, int]


@kernel
def _project(p: Projection, piece: int) -> None:
    """Make the answer break the guardrail, or else make another item keep to it and do as well.

    A row is (answer, item, control). The constants are the margin and epsilon.
    """
    answer, item, control = p.rows[piece, 0], p.rows[piece, 1], p.rows[piece, 2]
    margin = p.constants[0]
    if item == answer:
        swap(p, 2 * control + 1, 2 * item + 1, margin)
        return
    if item != control:
        swap(p, 2 * item + 1, 2 * control + 1, -margin)
    swap(p, 2 * answer, 2 * item, p.constants[1])


class GuardedBestArm(Items):
    """The item with the best first outcome, among those whose second is not much above a control's.

    A pull of item i gives its *gain*, which is arm 2i, and its *risk*, which is arm 2i + 1. An
    answer is the index of an item. The control always qualifies.

    Parameters
    ----------
    n_items : int
        The number of items, at least 2. The control is one of them.
    margin : float
        The most by which a mean risk may exceed the control's. It must be positive, or else an item
        with just the control's risk could never be decided.
    family : Family or list of Family, optional
        The distribution of the rewards: one for all, one for gains and one for risks, or one for
        each arm. By default `Gaussian()`, of variance 1.
    control : int, default 0
        The index of the control.
    epsilon : float, default 0
        Any item that qualifies, with a gain within this of the best that does, is a right answer.
    independent : bool, default False
        Whether the gain and the risk of one pull are independent. That saves samples, and voids
        the guarantee if it is false.

    Examples
    --------
    >>> import purex
    >>> structure = purex.GuardedBestArm(3, margin=0.01, family=purex.Bernoulli())
    >>> structure.answer([0.10, 0.02, 0.12, 0.025, 0.15, 0.06])
    1
    """

    mixes_families = True
    objective_names = ("gain", "risk")

    def __init__(
        self,
        n_items: int,
        margin: float,
        family: Families = None,
        *,
        control: int = 0,
        epsilon: float = 0.0,
        independent: bool = False,
    ) -> None:
        super().__init__(as_count("n_items", n_items, 2), 2, family, independent)
        self.control = as_count("control", control, 0, self.n_items - 1)
        self.margin = as_number("margin", margin)
        self.epsilon = as_number("epsilon", epsilon, least=0)
        self._require_comparable(objective=0)
        risks = self._families_of(objective=1)
        with_margins = risks + (self._families_of(objective=0) if self.epsilon else [])
        if any(distribution_of(own).in_rates for own in with_margins):
            raise InputError(
                "Exponential rewards cannot be compared with a margin or an epsilon: the "
                "projection is not convex. Use Bounded(0, limit) for times that have a limit."
            )
        if not 0 < self.margin < min(risk.high - risk.low for risk in risks):
            raise InputError(
                f"margin must be positive, and less than the risks' range; got {self.margin:g}."
            )
        if not all(distribution_of(own).is_quadratic for own in with_margins):
            self.expected_failed_checks = {
                "gradients_are_bounded": "a margin can push a mean to the end of its range"
            }

    def answer(self, mu: Floats) -> int:
        return int(self._gains_that_count(mu).argmax())

    def answers(self) -> range:
        return range(self.n_items)

    def pieces(self, answer: int) -> list[Piece]:
        # As in `SafeBestArm`, a rival's piece does not hold all the models that have its answer.
        own = [] if answer == self.control else [("unsafe", answer)]
        return own + [("rival", item) for item in range(self.n_items) if item != answer]

    def constraints(self, answer: int, piece: Piece, lam: Any) -> list[Any]:
        _, item = piece
        excess = lam[2 * item + 1] - lam[2 * self.control + 1]
        if item == answer:
            return [excess >= self.margin]
        wins = lam[2 * item] >= lam[2 * answer] + self.epsilon
        return [wins] if item == self.control else [excess <= self.margin, wins]

    def is_correct(self, answer: int, mu: Floats) -> bool:
        gains = self._gains_that_count(mu)
        return bool(gains[answer] >= gains.max() - self.epsilon)

    def is_tolerant(self) -> bool:
        return self.epsilon > 0

    def describe(self, answer: int, names: Sequence[str]) -> str:
        items = self.item_names(names)
        within = f" (to within {self.epsilon:g})" if self.epsilon else ""
        return (
            f"{items[answer]} is best{within} among those at most {self.margin:g} riskier than "
            f"{items[self.control]}"
        )

    def closed_form(self) -> ClosedForm:
        return ClosedForm(project=_project, rows=self._rows, constants=[self.margin, self.epsilon])

    def _rows(self, answer: int) -> list[tuple[int, int, int]]:
        return [(answer, item, self.control) for _, item in self.pieces(answer)]

    def _gains_that_count(self, mu: Floats) -> Floats:
        """Each item's gain, or −∞ if it breaks the guardrail."""
        gains, risks = self._table(mu).T
        return np.where(risks - risks[self.control] <= self.margin, gains, -np.inf)
