"""The arms of a linear model that pass a threshold."""

from __future__ import annotations

from typing import Any

from purex.arrays import as_array, as_number
from purex.compiled import ClosedForm, Comparisons, Projection, half_space, kernel
from purex.families import Family
from purex.structures.threshold import Passing, Threshold


@kernel
def _project(p: Projection, arm: int) -> None:
    """Project on the half-space side·(a·θ − threshold) ≤ −epsilon, for the arm's features a.

    A row is the side on which the answer puts the arm. The constants are the threshold and epsilon.
    """
    side = p.rows[arm, 0]
    threshold = p.constants[0]
    epsilon = p.constants[1]
    features = p.model.features
    for i in range(len(p.normal)):
        p.normal[i] = -side * features[arm, i]
    half_space(p, epsilon - side * threshold)


class LinearThreshold(Passing):
    """The arms whose features score above a threshold under θ.

    An answer is a tuple of their indices, in increasing order. It may be empty.

    Parameters
    ----------
    features : array_like of shape (n_arms, d)
        Arm k has the mean `features[k] @ theta`. A model of this structure is θ, of length d.
    threshold : float
        The level to pass.
    family : Gaussian, optional
        The noise, whose variances must be known; by default `Gaussian()`, of variance 1.
    epsilon : float, default 0
        An arm whose mean is within this of the threshold may be put on either side.
    minimize : bool, default False
        Whether to find the arms below the threshold instead.

    Examples
    --------
    >>> import purex
    >>> structure = purex.LinearThreshold([[1, 0], [0, 1], [1, 1]], threshold=0.5)
    >>> structure.answer([0.6, 0.2])
    (0, 2)
    """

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
            project=_project,
            rows=self._sides,
            constants=[self.threshold, self.epsilon],
            comparisons=Comparisons(count=self.n_arms, arms=1),
        )

    def relaxation(self) -> Threshold:
        return Threshold(
            self.n_arms, self.threshold, self.family, epsilon=self.epsilon, minimize=self.minimize
        )
