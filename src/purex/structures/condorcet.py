"""The item that beats every other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, IntTable
from purex.compiled import ClosedForm
from purex.families import Family
from purex.structures._duels import TolerantDuels, duel_rows, project_on_wins


class Condorcet(TolerantDuels):
    """The item that beats every other in a duel, or None if each item loses to some other.

    Nothing is assumed: the duels may go round in circles. The arms are the pairs (a, b) with a < b,
    in lexicographic order, and a reward of 1 means that a won. An answer is an item's index.

    Parameters
    ----------
    n_items : int
        The number of items, at least 2. There are n_items·(n_items − 1)/2 arms.
    family : Family, optional
        `Bernoulli()` by default. With `Bounded()`, a draw may be scored as ½.
    epsilon : float, default 0
        An item is also a right answer if no other beats it with a chance above ½ + epsilon.

    Examples
    --------
    >>> import purex
    >>> structure = purex.Condorcet(3)
    >>> structure.answer([0.3, 0.4, 0.8])
    1

    Here 0 beats 1, 1 beats 2, and 2 beats 0.

    >>> print(structure.answer([0.7, 0.4, 0.8]))
    None
    """

    def __init__(self, n_items: int, family: Family | None = None, *, epsilon: float = 0.0) -> None:
        super().__init__(n_items, family, epsilon)

    def answer(self, mu: Floats) -> int | None:
        margins = self._margins(mu)
        worst = margins.min(axis=1)
        if worst.max() < -self._margin:
            return None
        # Duels that are level, or not yet played, can leave several items unbeaten.
        return int(np.where(worst == worst.max(), margins.sum(axis=1), -np.inf).argmax())

    def answers(self) -> list[int | None]:
        return [*range(self.n_items), None]

    def pieces(self, answer: int | None) -> list[int]:
        return [item for item in range(self.n_items) if item != answer]

    def constraints(self, answer: int | None, piece: int, lam: Any) -> list[Any]:
        if answer is None:
            return self._wins(piece, self.pieces(piece), lam, 0.0)
        return self._wins(piece, answer, lam, self._margin)

    def is_correct(self, answer: int | None, mu: Floats) -> bool:
        margins = self._margins(mu)
        if answer is None:
            return bool((margins <= 0).sum(axis=1).min() > 1)  # Each item is level with itself.
        return bool(margins[answer].min() >= -self._margin)

    # Said again here, since a subclass that defines `is_correct` does not inherit this promise.
    is_tolerant = TolerantDuels.is_tolerant

    def describe(self, answer: int | None, names: Sequence[str]) -> str:
        if answer is None:
            return "no item beats every other"
        name = self.item_names(names)[answer]
        if self.epsilon:
            return f"no item beats {name} with a chance above {0.5 + self.epsilon:g}"
        return f"{name} beats every other item"

    def closed_form(self) -> ClosedForm:
        constants = [self._even, self._margin]
        return ClosedForm(project=project_on_wins, rows=self._rows, constants=constants)

    def _rows(self, answer: int | None) -> IntTable:
        n, pieces = self.n_items, self.pieces(answer)
        if answer is not None:
            return np.insert(duel_rows(pieces, answer, n), 0, 1, axis=1)
        duels = np.array([duel_rows(item, self.pieces(item), n).ravel() for item in pieces])
        return np.insert(duels, 0, 0, axis=1)
