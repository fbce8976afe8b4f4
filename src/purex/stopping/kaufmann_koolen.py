"""The thresholds of Kaufmann and Koolen, "Mixture Martingales Revisited" (JMLR 2021).

For a fixed set of r arms, with probability 1 − e⁻ˣ and at all times,
Σ N_k d(μ̂_k, μ_k) < Σ c·log(b + log N_k) + r·C(x/r).
"""

from __future__ import annotations

import functools
import math

from purex.evidence.answer_test import Lane
from purex.families.divergence import GAUSSIAN
from purex.native.callbacks import bind
from purex.native.kernels import inline, kernel
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, StoppingRule


@functools.lru_cache(maxsize=1024)
def gaussian_calibration(x: float) -> float:
    """C(x) for Gaussian rewards."""
    from scipy.optimize import minimize_scalar
    from scipy.special import zeta

    def bound(u: float) -> float:
        g = 2 * u - 2 * u * math.log(4 * u) + math.log(zeta(2 * u)) - math.log(1 - u) / 2
        return (g + x) / u

    return float(minimize_scalar(bound, bounds=(0.5 + 1e-9, 1 - 1e-9), method="bounded").fun)


def general_calibration(x: float) -> float:
    """C(x) for any one-parameter exponential family."""
    y = (_h_inverse(1 + x) + math.log(math.pi**2 / 3)) / 2
    knee = 1 / math.log(1.5)
    if y >= knee - math.log(knee):
        return 2 * _h_inverse(y) * math.exp(1 / _h_inverse(y))
    return 3 * (y + math.log(knee))


def _h_inverse(y: float) -> float:
    """The u ≥ 1 with u − log u = y."""
    from scipy.optimize import brentq

    return float(brentq(lambda u: u - math.log(u) - y, 1, 2 * y + 2))


@inline
def _term(lane: Lane, arm: int) -> float:
    count = max(lane.estimate.tally.counts[arm], 1.0)
    if lane.p.model.kind == GAUSSIAN:
        return 2.0 * math.log(4.0 + math.log(count))
    return 3.0 * math.log(1.0 + math.log(count))


@kernel
def _price_compared(lane: Lane, piece: int) -> None:
    lane.overhead = 0.0
    for i in range(lane.p.size):
        lane.overhead += _term(lane, lane.p.arms[i])


@kernel
def _price_all(lane: Lane, piece: int) -> None:
    lane.overhead = 0.0
    for arm in range(len(lane.p.arms)):
        lane.overhead += _term(lane, arm)


class KaufmannKoolen(StoppingRule):
    """The paper's proven threshold: on the compared arms where there are such, else on all."""

    name, guarantee, subtracts_misfit = "kaufmann-koolen", "proven", False

    def compile(self, projector: Projector, lane: Lane) -> CompiledStoppingRule:
        self.require_known_variance(projector)
        hint = projector.comparisons
        n_sets, size = hint or (1, projector.structure.n_arms)
        calibration = gaussian_calibration if lane.p.model.kind == GAUSSIAN else general_calibration

        def level(delta: float) -> float:
            return size * calibration((math.log(n_sets) - math.log(delta)) / size)

        return CompiledStoppingRule(
            bind(_price_compared if hint else _price_all, lane), level, steady=not hint
        )
