"""The likelihood, mixed over θ, of a logistic model (docs/guarantee.md, "A logistic link").

With L(θ) = Σ N_k·d(x_k, σ(a_k·θ)) at the arms' own means x, the log of the mixture is L(λ) − R,
where the *regret* R = −log ∫ exp(−L) dπ is the same for every piece. Both are reported less L at
the estimate. If rewards are dependent, L is divided by the overlap.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.native.callbacks import bind
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import add_multiple, assign, dot
from purex.projection.likelihood import (
    Likelihood,
    along,
    fit,
    measure,
    precision_for,
    squared_norm,
    take_rewards,
)
from purex.projection.linked import Linked, least_loss
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, divide_by_overlap, set_overhead

# The prior is an even mixture of normals. Under each, log odds are typically of one of these sizes.
_SPREADS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
# The least loss over a piece is sought to within this many nats.
_TOLERANCE = 1e-7
# It is not sought for a piece whose value is under this fraction of its threshold.
_NEAR_PASSING = 0.8
# This overhead stands for one that could not be computed.
_NEVER = 1e300
_OVERFLOWING_VARIANCE = 1000.0


class LogisticMixture(Struct):
    evidence: Evidence
    linked: Linked
    spreads: Floats
    # These two hold for this version of the estimator.
    version: int
    regret: float
    loss_of_estimate: float


@kernel
def regret_under(likelihood: Likelihood, spread: float) -> float:
    """An upper bound on the regret under one normal prior: E L + KL, at the Laplace posterior."""
    precision = precision_for(likelihood, spread)
    if not fit(likelihood, precision):
        return math.inf
    measure(likelihood)
    covariance, unit = likelihood.inverse, likelihood.unit
    d = len(covariance)
    expected_loss = likelihood.loss
    for arm, weight in enumerate(likelihood.weights):
        if weight > 0.0:
            variance = 0.0
            for at in range(likelihood.start[arm], likelihood.start[arm + 1]):
                row = covariance[likelihood.column[at]]
                variance += likelihood.entry[at] * along(likelihood, arm, row)
            expected_loss += weight * _rise(likelihood.p[arm], likelihood.q[arm], abs(variance))
    second_moment = squared_norm(unit, likelihood.theta)
    for i in range(d):
        second_moment += dot(unit[i], covariance[i])
    log_ratio = likelihood.log_det - likelihood.unit_log_det - d * math.log(precision)
    return expected_loss + 0.5 * (precision * second_moment - d + log_ratio)


@inline
def _rise(p: float, q: float, variance: float) -> float:
    """A bound on how much normal noise in the log odds adds to the expected loss of a reward."""
    at_most = variance / 8.0
    if variance > _OVERFLOWING_VARIANCE:
        return at_most
    rise = q * math.expm1(0.5 * p * p * variance) + p * math.expm1(0.5 * q * q * variance)
    return min(math.log1p(rise), at_most)


@kernel
def regret_of_mixture(likelihood: Likelihood, spreads: Floats, theta: Floats) -> float:
    """An upper bound on the regret, from the two priors whose spreads are nearest that of θ."""
    size = math.sqrt(squared_norm(likelihood.unit, theta))
    upper = 1
    while upper + 1 < len(spreads) and spreads[upper] < size:
        upper += 1
    least = math.inf
    for i in range(upper - 1, upper + 1):
        assign(likelihood.theta, theta)
        regret = regret_under(likelihood, spreads[i])
        least = regret if regret < least else least
    return least + math.log(len(spreads))


@kernel
def _evaluate(rule: LogisticMixture, piece: int) -> None:
    evidence, likelihood = rule.evidence, rule.linked.likelihood
    estimator, p = evidence.estimator, evidence.p
    overlap = evidence.dependence.widest
    if rule.version != estimator.version:
        rule.version = estimator.version
        take_rewards(likelihood, evidence.tally.counts, evidence.tally.means)
        for arm in range(len(likelihood.weights)):
            likelihood.weights[arm] /= overlap
        assign(likelihood.theta, estimator.theta)
        measure(likelihood)
        rule.loss_of_estimate = likelihood.loss
        rule.regret = regret_of_mixture(likelihood, rule.spreads, estimator.theta)
    divide_by_overlap(evidence, overlap)
    set_overhead(evidence, min(rule.regret - rule.loss_of_estimate, _NEVER))
    is_far = evidence.statistic < _NEAR_PASSING * evidence.threshold and not evidence.for_report
    if p.value == 0.0 or is_far:
        return
    # The projection was of the estimate, which has a prior in it. This one is of the rewards.
    assign(likelihood.theta, p.theta)
    add_multiple(likelihood.theta, 1.0, p.shift)
    loss = least_loss(rule.linked, piece, _TOLERANCE)
    evidence.statistic = max(loss - rule.loss_of_estimate, 0.0)


def new_spreads() -> Floats:
    return np.array(_SPREADS)


def compile_rule(projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
    """The mixture rule for a structure with a logistic link."""
    rule = LogisticMixture(
        evidence=evidence, linked=projector.new_linked(), spreads=new_spreads(), version=-1
    )
    return CompiledStoppingRule(bind(_evaluate, rule))
