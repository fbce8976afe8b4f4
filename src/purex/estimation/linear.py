"""The estimator for means that are linear in features: weighted least squares for θ."""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats
from purex.estimation.base import Estimator
from purex.estimation.tally import Tally
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import add_multiple, fill
from purex.projection.design_matrix import DesignMatrix, add, invert, new_design_matrix, predict
from purex.projection.workspace import Projection


class _LeastSquares(Struct):
    estimator: Estimator
    design: DesignMatrix  # At the counts.
    residual_sum: Floats  # Scratch for Σ N_k·a_k·(the arm's own mean − its estimate)/σ_k².


def new_linear_estimator(tally: Tally, p: Projection, has_domain: bool) -> Estimator:
    n_arms, dimension = p.model.features.shape
    design = new_design_matrix(p.model)
    estimator = Estimator(
        tally=tally,
        p=p,
        means=np.zeros(n_arms),
        theta=np.zeros(dimension),
        inverse=design.inverse,
        pools_arms=True,
    )
    estimator.fitted_means = np.zeros(n_arms) if has_domain else estimator.means
    estimator.fitted_theta = np.zeros(dimension) if has_domain else estimator.theta
    estimator.fitted_model = estimator.fitted_theta
    state = _LeastSquares(estimator=estimator, design=design, residual_sum=np.zeros(dimension))
    estimator.update = bind(_update, state)
    estimator.refit = bind(_refit, state)
    if has_domain:
        estimator.take_fit = bind(_take_fit, estimator)
    return estimator


def shortest_theta(tally: Tally) -> Floats:
    """The shortest θ that fits best, for when the counts leave θ undetermined."""
    root = np.sqrt(tally.counts * tally.family.scale)
    theta = np.linalg.lstsq(tally.family.features * root[:, None], tally.means * root)[0]
    return theta.astype(np.float64)


@kernel
def _update(state: _LeastSquares, arm: int) -> None:
    """Recursive least squares: θ moves along V⁻¹a by the weighted surprise of the reward."""
    estimator = state.estimator
    if not estimator.ready:
        return
    family = estimator.p.model
    surprise = (estimator.reward - estimator.means[arm]) * family.scale[arm]
    add(state.design, arm, 1.0)
    add_multiple(estimator.theta, surprise, state.design.column)
    predict(family, estimator.theta, estimator.means)


@kernel
def _refit(state: _LeastSquares, _: int) -> None:
    estimator = state.estimator
    family = estimator.p.model
    tally = estimator.tally
    invert(state.design, tally.counts)
    estimator.ready = state.design.valid
    if not estimator.ready:
        return
    fill(estimator.theta, 0.0)
    for _ in range(2):  # The second pass fits the residuals, which removes the first's rounding.
        predict(family, estimator.theta, estimator.means)
        fill(state.residual_sum, 0.0)
        for arm in range(len(tally.means)):
            weight = tally.counts[arm] * family.scale[arm]
            residual = weight * (tally.means[arm] - estimator.means[arm])
            for i in range(family.dimension):
                state.residual_sum[i] += residual * family.features[arm, i]
        for i in range(family.dimension):
            for j in range(family.dimension):
                estimator.theta[i] += estimator.inverse[i, j] * state.residual_sum[j]
    predict(family, estimator.theta, estimator.means)


@kernel
def _take_fit(estimator: Estimator, _: int) -> None:
    for i in range(len(estimator.theta)):
        estimator.fitted_theta[i] = estimator.theta[i] + estimator.p.shift[i]
    predict(estimator.p.model, estimator.fitted_theta, estimator.fitted_means)
