"""A normal mixture over θ, which pays for dimensions, not arms (docs/guarantee.md, section 2)."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Matrix
from purex.evidence.answer_test import Lane
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.design_matrix import assemble, cholesky
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule

# The prior precision is ρ·V(1, ..., 1), with ρ = 4^(i − 2) at weight 6/((i + 6)(i + 7)).
_N_SCALES = 24


class NormalMixture(Struct):
    lane: Lane
    unit: Matrix  # the Cholesky factor of V(1, ..., 1)
    factor: Matrix
    costs: Floats  # of each ρ at the present counts; NaN until needed
    version: int


@kernel
def _cost(rule: NormalMixture, i: int) -> float:
    """½ log det(I + V₁⁻¹V/ρ), plus the cost of choosing this ρ."""
    if rule.costs[i] != rule.costs[i]:
        p, rho = rule.lane.p, 4.0 ** (i - 2)
        assemble(p.model, p.weights, rho, rule.factor)
        rule.costs[i] = math.inf
        if cholesky(rule.factor):
            rule.costs[i] = math.log((i + 6) * (i + 7) / 6) - 0.5 * len(rule.unit) * math.log(rho)
            for k in range(len(rule.unit)):
                rule.costs[i] += math.log(rule.factor[k, k] / rule.unit[k, k])
    return float(rule.costs[i])


@kernel
def _price(rule: NormalMixture, piece: int) -> None:
    lane, p = rule.lane, rule.lane.p
    if rule.version != lane.estimate.version:
        rule.version = lane.estimate.version
        for i in range(_N_SCALES):
            rule.costs[i] = math.nan
    lane.overhead = 0.0
    if p.value == 0.0:
        return
    each = 0.0  # the value at one pull of each arm
    for j in range(len(p.shift)):
        along = 0.0
        for i in range(j, len(p.shift)):
            along += rule.unit[i, j] * p.shift[i]
        each += 0.5 * along * along
    # The best ρ is near (the effective dimension)/(2·each).
    guess = int(min(max(2.0 + math.log(1.0 / each) / math.log(4.0), 1.0), _N_SCALES - 2.0))
    lane.overhead = p.value if p.value > 1e3 else 1e3
    for i in range(guess - 1, guess + 2):
        prior = 4.0 ** (i - 2) * each
        lane.overhead = min(lane.overhead, p.value * prior / (p.value + prior) + _cost(rule, i))


def criterion(projector: Projector, lane: Lane) -> CompiledStoppingRule:
    model = lane.p.model
    unit, factor = np.zeros((2, model.dimension, model.dimension))
    assemble(model, np.zeros(len(model.scale)), 1.0, unit)
    cholesky(unit)  # if this fails, so does the design at any counts, and nothing is tested
    rule = NormalMixture(lane=lane, unit=unit, factor=factor, costs=np.zeros(_N_SCALES), version=-1)
    return CompiledStoppingRule(bind(_price, rule))
