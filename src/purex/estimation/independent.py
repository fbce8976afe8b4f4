"""The estimator for arms that have no features: each arm's estimate is its own mean."""

from __future__ import annotations

import numpy as np

from purex.estimation.base import Estimator
from purex.estimation.tally import Tally
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.projection.workspace import Projection


def new_independent_estimator(tally: Tally, p: Projection, has_domain: bool) -> Estimator:
    fitted = np.zeros(len(tally.means)) if has_domain else tally.means
    estimator = Estimator(
        tally=tally, p=p, means=tally.means, fitted_means=fitted, fitted_model=fitted
    )
    estimator.update = estimator.refit = bind(_keep_up, estimator)
    if has_domain:
        estimator.take_fit = bind(_take_fit, estimator)
    return estimator


@kernel
def _keep_up(estimator: Estimator, _: int) -> None:
    """The estimate is the tally's own array of means, so there is nothing to compute."""
    estimator.ready = True


@kernel
def _take_fit(estimator: Estimator, _: int) -> None:
    p = estimator.p
    for arm in range(len(estimator.means)):
        estimator.fitted_means[arm] = estimator.means[arm]
    for i in range(p.size):
        estimator.fitted_means[p.arms[i]] = p.point[i]
