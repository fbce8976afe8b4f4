"""A mixture over all the arms, the same for every piece (docs/guarantee.md, section 3).

It serves structures whose pieces come on demand: only the hardest piece is known, so the threshold
cannot depend on which piece it is.
"""

from __future__ import annotations

import math

from purex.evidence.answer_test import Lane
from purex.families.divergence import BERNOULLI, EXPONENTIAL, GAUSSIAN, CompiledFamily
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule


@kernel
def regret(model: CompiledFamily, arm: int, count: float, mean: float) -> float:
    """The best log-likelihood minus the log marginal, under a Beta(½, ½) or Gamma(½, ½) prior."""
    n = count * float(model.scale[arm])
    if n == 0.0:
        return 0.0
    if model.kind == BERNOULLI:
        x = (mean - model.low) / (model.high - model.low)
        best = n * (x * math.log(x) + (1 - x) * math.log1p(-x)) if 0.0 < x < 1.0 else 0.0
        both = math.lgamma(n * x + 0.5) + math.lgamma(n * (1 - x) + 0.5)
        return best - both + math.lgamma(n + 1) + math.log(math.pi)
    events, time = (n, n * mean) if model.kind == EXPONENTIAL else (n * mean, n)
    best = events * math.log(events / time) - events if events > 0.0 else 0.0
    marginal = math.lgamma(events + 0.5) - (events + 0.5) * math.log(time + 0.5)
    return best - marginal + 0.5 * math.log(2 * math.pi)


@kernel
def _price(lane: Lane, piece: int) -> None:
    model, tally = lane.p.model, lane.estimate.tally
    if model.kind != GAUSSIAN:
        lane.overhead = 0.0
        for arm in range(len(tally.counts)):
            lane.overhead += regret(model, arm, tally.counts[arm], tally.means[arm])
        return
    lane.overhead = math.inf
    for i in range(12):  # the prior precision 4ⁱ has weight 1/((i + 1)(i + 2))
        rho, cost, fewest = 4.0**i, math.log((i + 1) * (i + 2)), math.inf
        for count in tally.counts:
            cost, fewest = cost + 0.5 * math.log1p(count / rho), min(fewest, count)
        lane.overhead = min(lane.overhead, cost + lane.p.value * rho / (fewest + rho))


def criterion(projector: Projector, lane: Lane) -> CompiledStoppingRule:
    return CompiledStoppingRule(bind(_price, lane))
