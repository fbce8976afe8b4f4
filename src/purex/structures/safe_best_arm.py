"""The best item among those that are safe."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, as_number
from purex.compiled import ClosedForm, Projection, kernel, move, swap
from purex.errors import InputError
from purex.families.mixed import Families
from purex.structures._items import Items

Piece = tuple[str, int]


@kernel
def _project(p: Projection, piece: int) -> None:
    """Make the answer unsafe, or else make another item safe and at least as good.

    A row is (answer, item), with −1 for the answer None. The constant is the cap.
    """
    answer = p.rows[piece, 0]
    item = p.rows[piece, 1]
    cap = p.constants[0]
    risk = 2 * item + 1
    if p.mu[risk] < cap if item == answer else p.mu[risk] > cap:
        move(p, risk, cap)
    if answer >= 0 and item != answer:
        swap(p, 2 * answer, 2 * item, 0.0)


class SafeBestArm(Items):
    """The item with the best first outcome, among those whose second is at most `cap`.

    A pull of item i gives its *gain*, which is arm 2i, and its *risk*, which is arm 2i + 1. An
    answer is the index of an item, or None if no item is safe.

    Parameters
    ----------
    n_items : int
        The number of items.
    cap : float
        The highest mean risk that is safe. It must lie strictly inside the risks' range of means.
    family : Family or list of Family, optional
        The distribution of the rewards: one for all, one for gains and one for risks, or one for
        each arm. By default `Gaussian()`, of variance 1.
    independent : bool, default False
        Whether the gain and the risk of one pull are independent. That saves samples, and voids
        the guarantee if it is false.

    Examples
    --------
    >>> import purex
    >>> structure = purex.SafeBestArm(3, cap=0.5)
    >>> structure.answer([1.0, 0.9, 0.7, 0.2, 0.4, 0.1])
    1
    >>> structure.answer([1.0, 0.9, 0.7, 0.6, 0.4, 0.8]) is None
    True
    """

    mixes_families = True
    objective_names = ("gain", "risk")

    def __init__(
        self,
        n_items: int,
        cap: float,
        family: Families = None,
        *,
        independent: bool = False,
    ) -> None:
        super().__init__(n_items, 2, family, independent)
        self._require_comparable(objective=0)
        self.cap = as_number("cap", cap)
        for risk in self._families_of(objective=1):
            if not risk.low < self.cap < risk.high:
                raise InputError(
                    f"cap must lie strictly between {risk.low:g} and {risk.high:g} for {risk!r}; "
                    f"got {self.cap:g}."
                )

    def answer(self, mu: Floats) -> int | None:
        gains, risks = self._table(mu).T
        safe = np.flatnonzero(risks <= self.cap)
        return int(safe[gains[safe].argmax()]) if len(safe) else None

    def answers(self) -> list[int | None]:
        return [*range(self.n_items), None]

    def pieces(self, answer: int | None) -> list[Piece]:
        # A rival may be the right answer only because this one is unsafe. So its piece does not
        # hold all its models, and must not be labelled by the rival alone, which would promise so.
        return [("unsafe" if item == answer else "rival", item) for item in range(self.n_items)]

    def constraints(self, answer: int | None, piece: Piece, lam: Any) -> list[Any]:
        _, item = piece
        if item == answer:
            return [lam[2 * item + 1] >= self.cap]
        is_safe = lam[2 * item + 1] <= self.cap
        return [is_safe] if answer is None else [is_safe, lam[2 * item] >= lam[2 * answer]]

    def is_correct(self, answer: int | None, mu: Floats) -> bool:
        best = self.answer(mu)
        if answer is None or best is None:
            return answer is best
        gains, risks = self._table(mu).T
        return bool(risks[answer] <= self.cap and gains[answer] == gains[best])

    def is_tolerant(self) -> bool:
        return False

    def describe(self, answer: int | None, names: Sequence[str]) -> str:
        if answer is None:
            return f"no item is within the cap of {self.cap:g}"
        return f"{self.item_names(names)[answer]} is best within the cap of {self.cap:g}"

    def closed_form(self) -> ClosedForm:
        return ClosedForm(project=_project, rows=self._rows, constants=[self.cap])

    def _rows(self, answer: int | None) -> list[tuple[int, int]]:
        return [(-1 if answer is None else answer, item) for item in range(self.n_items)]
