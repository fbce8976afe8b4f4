"""The best arm, or the best item, of a linear model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from purex import limits
from purex.arrays import Matrix, as_array, as_count
from purex.compiled import ClosedForm
from purex.errors import InputError
from purex.families import Family
from purex.structures._base import project_linear_overtaking
from purex.structures.best_arm import Best, BestArm


class LinearBestArm(Best):
    """The arm whose features score highest under θ; or, with `items`, the item that does.

    An answer is the index of an arm, or of an item.

    Parameters
    ----------
    features : array_like of shape (n_arms, d)
        Arm k has the mean `features[k] @ theta`. A model of this structure is θ, of length d.
    items : array_like of shape (n_items, d), optional
        The features of the things to choose among, if they are not the arms. Items cannot be
        pulled: this is the transductive problem.
    family : Gaussian, optional
        The noise, whose variances must be known; by default `Gaussian()`, of variance 1.
    epsilon : float, default 0
        Any candidate whose score is within this of the best is a right answer.
    minimize : bool, default False
        Whether smaller is better, as for costs and latencies.

    Examples
    --------
    >>> import purex
    >>> features = [[1, 0], [0, 1], [0.8, 0.8]]
    >>> theta = [1.0, 0.5]
    >>> purex.LinearBestArm(features).answer(theta)
    2
    >>> purex.LinearBestArm(features, items=[[1, -1], [0, 2]]).answer(theta)
    1
    """

    def __init__(
        self,
        features: Any,
        items: Any = None,
        family: Family | None = None,
        *,
        epsilon: float = 0.0,
        minimize: bool = False,
    ) -> None:
        features = as_array("features", features, 2)
        super().__init__(len(features), family, features, epsilon, minimize)
        self.transductive = items is not None
        self.items = as_array("items", items, 2) if self.transductive else features
        as_count("The number of candidates", len(self.items), 2, limits.MAX_ARMS)
        if self.items.shape[1] != self.dimension:
            raise InputError(
                f"items have {self.items.shape[1]} features and the arms have {self.dimension}."
            )

    @property
    def n_candidates(self) -> int:
        return len(self.items)

    def scores(self, mu: Any) -> Any:
        return super().scores(self.items @ mu)

    def describe(self, answer: int, names: Sequence[str]) -> str:
        if self.transductive:
            return self._in_words(f"item {answer}", "item")
        return super().describe(answer, names)

    def declared_podium(self) -> tuple[int, int, float] | None:
        return None if self.transductive else super().declared_podium()

    def contest(self) -> tuple[int, Matrix] | None:
        return None if self.epsilon else (self.sign, self.items)

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=project_linear_overtaking,
            rows=self._rivals,
            constants=[self.sign, self.epsilon],
            data=self.items,
        )

    def relaxation(self) -> BestArm | None:
        if self.transductive:
            # The arms' means say nothing about the items except through θ.
            return None
        return BestArm(self.n_arms, self.family, epsilon=self.epsilon, minimize=self.minimize)
