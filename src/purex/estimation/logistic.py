"""The estimator under a logistic link: the most likely θ under a wide normal prior.

The prior keeps θ finite if the data are separated, and determined if they leave it open. It only
steers a run, since the proven stopping rule goes back to the rewards themselves.
"""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats
from purex.estimation.base import Estimator
from purex.estimation.tally import Tally
from purex.families.link import chances
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import fill
from purex.projection.likelihood import (
    Likelihood,
    along,
    fit,
    new_likelihood,
    precision_for,
    take_rewards,
)
from purex.projection.workspace import Projection

# Under the prior, an arm's log odds are typically of this size.
_PRIOR_SPREAD = 4.0


class _Fit(Struct):
    estimator: Estimator
    likelihood: Likelihood


def new_logistic_estimator(tally: Tally, p: Projection, has_domain: bool) -> Estimator:
    likelihood = new_likelihood(p.model)
    estimator = Estimator(
        tally=tally,
        p=p,
        means=np.zeros(len(tally.means)),
        theta=likelihood.theta,
        inverse=likelihood.inverse,
        pools_arms=True,
        is_dear=True,
    )
    estimator.fitted_means = estimator.means.copy() if has_domain else estimator.means
    estimator.fitted_theta = estimator.theta.copy() if has_domain else estimator.theta
    estimator.fitted_model = estimator.fitted_theta
    state = _Fit(estimator=estimator, likelihood=likelihood)
    estimator.update = estimator.refit = bind(_refit, state)
    if has_domain:
        estimator.take_fit = bind(_take_fit, state)
    return estimator


@kernel
def _refit(state: _Fit, _: int) -> None:
    estimator, likelihood = state.estimator, state.likelihood
    if not estimator.ready:  # A run must not start from where the last one ended.
        fill(estimator.theta, 0.0)
    take_rewards(likelihood, estimator.tally.counts, estimator.tally.means)
    estimator.ready = fit(likelihood, precision_for(likelihood, _PRIOR_SPREAD))
    _predict(likelihood, estimator.theta, estimator.means)


@kernel
def _take_fit(state: _Fit, _: int) -> None:
    estimator = state.estimator
    for i in range(len(estimator.theta)):
        estimator.fitted_theta[i] = estimator.theta[i] + estimator.p.shift[i]
    _predict(state.likelihood, estimator.fitted_theta, estimator.fitted_means)


@kernel
def _predict(likelihood: Likelihood, theta: Floats, means: Floats) -> None:
    low, high = likelihood.family.low, likelihood.family.high
    for arm in range(len(means)):
        means[arm] = min(low + (high - low) * chances(along(likelihood, arm, theta))[0], high)
