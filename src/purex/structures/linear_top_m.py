"""The m best arms of a linear model."""

from __future__ import annotations

from typing import Any

from purex.arrays import as_array
from purex.compiled import ClosedForm
from purex.families import Family
from purex.structures._base import project_linear_overtaking
from purex.structures.top_m import Top, TopM


class LinearTopM(Top):
    """The m arms whose features score highest under θ."""

    def __init__(
        self,
        features: Any,
        m: int,
        family: Family | None = None,
        *,
        epsilon: float = 0.0,
        minimize: bool = False,
    ) -> None:
        features = as_array("features", features, 2)
        super().__init__(len(features), family, features, epsilon, minimize)
        self._choose(m)

    def scores(self, mu: Any) -> Any:
        return super().scores(self.arm_means(mu))

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=project_linear_overtaking,
            rows=self._pairs,
            constants=[self.sign, self.epsilon],
            data=self.features,
        )

    def relaxation(self) -> TopM:
        return TopM(self.n_arms, self.m, self.family, epsilon=self.epsilon, minimize=self.minimize)
