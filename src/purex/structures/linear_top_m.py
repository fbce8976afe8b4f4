"""The m best arms of a linear model."""

from __future__ import annotations

from typing import Any

from purex.arrays import as_array
from purex.compiled import ClosedForm, Comparisons
from purex.families import Family
from purex.structures._base import project_linear_overtaking
from purex.structures.top_m import Top, TopM


class LinearTopM(Top):
    """The m arms whose features score highest under θ.

    An answer is a tuple of their indices, in increasing order.

    Parameters
    ----------
    features : array_like of shape (n_arms, d)
        Arm k has the mean `features[k] @ theta`. A model of this structure is θ, of length d.
    m : int
        How many arms to choose, from 1 to one fewer than there are.
    family : Gaussian, optional
        The noise, whose variances must be known; by default `Gaussian()`, of variance 1.
    epsilon : float, default 0
        A set is a right answer if no arm outside it beats a member by more than this.
    minimize : bool, default False
        Whether smaller is better, as for costs and latencies.

    Examples
    --------
    >>> import purex
    >>> structure = purex.LinearTopM([[1, 0], [0, 1], [1, 1]], m=2)
    >>> structure.answer([0.2, 0.6])
    (1, 2)
    """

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
        self._set_m(m)

    def scores(self, mu: Any) -> Any:
        return super().scores(self.arm_means(mu))

    def closed_form(self) -> ClosedForm:
        return ClosedForm(
            project=project_linear_overtaking,
            rows=self._pairs,
            constants=[self.sign, self.epsilon],
            data=self.features,
            comparisons=Comparisons(count=self.m * (self.n_arms - self.m), arms=2),
        )

    # Said again here, since a subclass that defines `scores` does not inherit this promise.
    declared_podium = Top.declared_podium

    def relaxation(self) -> TopM:
        return TopM(self.n_arms, self.m, self.family, epsilon=self.epsilon, minimize=self.minimize)
