"""LinGame (Degenne, Ménard, Shang and Valko 2020): Lk-C in the paper's tables."""

from __future__ import annotations

import math

from purex.arrays import Floats
from purex.evidence.estimate import Estimate
from purex.evidence.monitor import Monitor
from purex.native.callbacks import Callback, bind
from purex.native.kernels import inline, kernel
from purex.native.vectors import total
from purex.sampling.base import CompiledSamplingRule
from purex.sampling.baselines.game import Gains, Game
from purex.sampling.requirements import require_features
from purex.sampling.sight import hardest_gradient


@inline
def leverage(estimate: Estimate, arm: int) -> float:
    """The variance of an arm's estimated mean, over that of its rewards."""
    model, inverse, found = estimate.p.model, estimate.design.inverse, 0.0
    features = model.features[arm]
    for i in range(len(features)):
        if features[i] != 0.0:
            for j in range(len(features)):
                found += features[i] * inverse[i, j] * features[j]
    return float(max(found, 0.0) * model.scale[arm])


@inline
def optimistic(gradient: float, leverage: float, log_t: float) -> float:
    """The largest divergence to the closest point from within the confidence ellipsoid."""
    return min((math.sqrt(gradient) + math.sqrt(log_t * leverage)) ** 2, log_t)


@kernel
def _ellipsoid_gains(gains: Gains, _: int) -> None:
    estimate, fresh = gains.sight.pieces.lane.estimate, gains.fresh
    log_t = math.log(total(gains.pulls))
    hardest_gradient(gains.sight, fresh)
    for arm in range(len(fresh)):
        fresh[arm] = optimistic(fresh[arm], leverage(estimate, arm), log_t)


class LinGame(Game):
    """`game` for linear models, with gains from the confidence ellipsoid."""

    name = "lingame"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        require_features(self, monitor.structure)
        return super().compile(monitor, truth)

    def _estimator(self, gains: Gains) -> Callback:
        return bind(_ellipsoid_gains, gains)
