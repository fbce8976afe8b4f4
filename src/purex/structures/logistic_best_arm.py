"""The best arm of a logistic model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from purex.arrays import as_array
from purex.compiled import ClosedForm
from purex.errors import InputError
from purex.families import Family
from purex.structure import LOGISTIC
from purex.structures._base import project_linear_overtaking
from purex.structures.best_arm import Best, BestArm


class LogisticBestArm(Best):
    """The best arm, when arm k has the mean 1/(1 + exp(−features[k] @ θ)).

    An answer is the index of an arm.

    Parameters
    ----------
    features : array_like of shape (n_arms, d)
        A row for each arm. A model of this structure is θ, of length d. Include a constant feature
        unless zero features mean an even chance.
    family : Family, optional
        `Bernoulli()` by default. With `Bounded(low, high)`, the means are scaled to that range.
    epsilon : float, default 0
        Any arm whose log odds are within this of the best is a right answer. For small rates, 0.05
        is about 5% of the rate.
    minimize : bool, default False
        Whether smaller is better, as for failures.

    Examples
    --------
    >>> import purex
    >>> structure = purex.LogisticBestArm([[1, 0], [1, 1], [1, 2]])
    >>> structure.answer([-2.0, 0.5])
    2
    >>> structure.arm_means([-2.0, 0.5]).round(2).tolist()
    [0.12, 0.18, 0.27]
    """

    def __init__(
        self,
        features: Any,
        family: Family | None = None,
        *,
        epsilon: float = 0.0,
        minimize: bool = False,
    ) -> None:
        features = as_array("features", features, 2)
        super().__init__(len(features), family, features, epsilon, minimize, link=LOGISTIC)
        if self.n_arms < 2:
            raise InputError("LogisticBestArm needs at least 2 arms.")

    def scores(self, mu: Any) -> Any:
        return super().scores(self.features @ mu)

    def describe(self, answer: int, names: Sequence[str]) -> str:
        return super().describe(answer, names) + (" in log odds" if self.epsilon else "")

    def declared_podium(self) -> tuple[int, int, float] | None:
        return None if self.epsilon else super().declared_podium()

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=project_linear_overtaking,
            rows=self._rivals,
            constants=[self.sign, self.epsilon],
            data=self.features,
        )

    def relaxation(self) -> BestArm | None:
        # A gap in log odds is no fixed gap in the means.
        return None if self.epsilon else BestArm(self.n_arms, self.family, minimize=self.minimize)
