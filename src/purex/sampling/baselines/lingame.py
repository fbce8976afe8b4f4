"""LinGame (Degenne, Ménard, Shang and Valko 2020): Lk-C in the paper's tables."""

from __future__ import annotations

import math

from purex.arrays import Floats
from purex.estimation.base import Estimator
from purex.evidence.monitor import Monitor
from purex.evidence.objective import hardest_gradient
from purex.native.callbacks import Callback, bind
from purex.native.kernels import inline, kernel
from purex.native.vectors import total
from purex.sampling.base import CompiledSamplingRule
from purex.sampling.baselines.game import Game, OptimisticGains
from purex.sampling.requirements import require_features


@inline
def leverage(estimator: Estimator, arm: int) -> float:
    """The variance of an arm's estimated mean, over that of its rewards: aᵀV⁻¹a/σ²."""
    family = estimator.p.model
    inverse = estimator.inverse
    features = family.features[arm]
    variance = 0.0
    for i in range(len(features)):
        if features[i] != 0.0:
            for j in range(len(features)):
                variance += features[i] * inverse[i, j] * features[j]
    return float(max(variance, 0.0) * family.scale[arm])


@inline
def optimistic_gain(gradient: float, leverage: float, log_t: float) -> float:
    """An arm's largest divergence to the closest point from within the confidence ellipsoid.

    `gradient` is that divergence from the estimate itself. The gain is cut to log t.
    """
    return min((math.sqrt(gradient) + math.sqrt(log_t * leverage)) ** 2, log_t)


@kernel
def _ellipsoid_gains(optimism: OptimisticGains, _: int) -> None:
    """Give each arm its `optimistic_gain` against the hardest piece."""
    estimator = optimism.objective.test.fit.estimator
    gains = optimism.gains
    log_t = math.log(total(optimism.pulls))
    hardest_gradient(optimism.objective, gains)
    for arm in range(len(gains)):
        gains[arm] = optimistic_gain(gains[arm], leverage(estimator, arm), log_t)


class LinGame(Game):
    """`game` for linear models, with gains from the confidence ellipsoid."""

    name = "lingame"
    takes_actions = False

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        require_features(self, monitor.structure)
        return super().compile(monitor, truth)

    def _bind_gains(self, optimism: OptimisticGains) -> Callback:
        return bind(_ellipsoid_gains, optimism)
