"""The arms of a linear model that pass a threshold."""

from __future__ import annotations

from typing import Any

from purex.arrays import as_array, as_number
from purex.compiled import ClosedForm, Projection, half_space, kernel
from purex.families import Family
from purex.structures.threshold import Passing, Threshold


@kernel
def _project(p: Projection, arm: int) -> None:
    side, features = p.rows[arm, 0], p.model.features
    for i in range(len(p.normal)):
        p.normal[i] = -side * features[arm, i]
    half_space(p, p.constants[1] - side * p.constants[0])


class LinearThreshold(Passing):
    """The arms whose features score above a threshold under θ."""

    def __init__(
        self,
        features: Any,
        threshold: float,
        family: Family | None = None,
        *,
        epsilon: float = 0.0,
        minimize: bool = False,
    ) -> None:
        features = as_array("features", features, 2)
        super().__init__(len(features), family, features, epsilon, minimize)
        self.threshold = as_number("threshold", threshold)

    def scores(self, mu: Any) -> Any:
        return super().scores(self.arm_means(mu))

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=_project, rows=self._sides, constants=[self.threshold, self.epsilon]
        )

    def relaxation(self) -> Threshold:
        return Threshold(
            self.n_arms, self.threshold, self.family, epsilon=self.epsilon, minimize=self.minimize
        )
