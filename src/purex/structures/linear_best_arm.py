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
    """The arm whose features score highest under θ; or, with `items`, the item that does."""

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
        items = [f"item {i}" for i in range(self.n_candidates)]
        return super().describe(answer, items if self.transductive else names)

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
            return None
        return BestArm(self.n_arms, self.family, epsilon=self.epsilon, minimize=self.minimize)
