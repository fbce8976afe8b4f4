"""A normal mixture over θ, which pays for dimensions, not arms (docs/guarantee.md, section 2).

V is the design matrix at the counts, and V₁ is the same at one pull of each arm. Z is a piece's
value, and G is the same distance in the norm of V₁. Under the prior precision ρ·V₁, the log of the
mixture is at least Z − Z·ρG/(Z + ρG) − ½ log det(I + V₁⁻¹V/ρ) on all of the piece.

If rewards are dependent, V and the prior precision are both divided by the overlap. That divides
the first two terms, and leaves the third as it is (section 7).
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Matrix
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.design_matrix import assemble, cholesky
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, divide_by_overlap, set_overhead

# Scale i is ρ = 4^(i − 2), so the scales start below one and grow by a fixed ratio.
_SCALE_RATIO = 4.0
_SCALES_BELOW_ONE = 2
_N_SCALES = 24
# Scale i has the weight a/((i + a)(i + a + 1)) with this a. For any a those sum to one, and a
# larger a spreads them more evenly.
_WEIGHT_SPREAD = 6
# An overhead as large as the value leaves no evidence, so it is always valid. It serves if no scale
# does better, but is never taken below this, so that a small value still shows its true overhead.
_LEAST_FALLBACK = 1e3


class NormalMixture(Struct):
    """The rule's workspace, which keeps each scale's cost until the counts change."""

    evidence: Evidence
    unit_factor: Matrix  # This is the Cholesky factor of V₁.
    factor: Matrix  # This is room for the Cholesky factor of V + ρV₁.
    costs: Floats  # Each is a `_scale_cost`, or NaN until it is needed.
    version: int  # The costs hold for this version of the estimator.


@kernel
def _scale_cost(rule: NormalMixture, i: int) -> float:
    """½ log det(I + V₁⁻¹V/ρ) at scale i, plus the log of one over that scale's weight."""
    if math.isnan(rule.costs[i]):
        p = rule.evidence.p
        rho = _SCALE_RATIO ** (i - _SCALES_BELOW_ONE)
        assemble(p.model, p.weights, rho, rule.factor)
        rule.costs[i] = math.inf
        if cholesky(rule.factor):
            dimension = len(rule.unit_factor)
            inverse_weight = (i + _WEIGHT_SPREAD) * (i + _WEIGHT_SPREAD + 1) / _WEIGHT_SPREAD
            # The determinant is det(V + ρV₁)/det(ρV₁), and each factor's diagonal gives a root.
            rule.costs[i] = math.log(inverse_weight) - 0.5 * dimension * math.log(rho)
            for k in range(dimension):
                rule.costs[i] += math.log(rule.factor[k, k] / rule.unit_factor[k, k])
    return float(rule.costs[i])


@kernel
def _evaluate(rule: NormalMixture, piece: int) -> None:
    """Set the overhead to the least that three neighbouring scales give."""
    evidence = rule.evidence
    p = evidence.p
    if rule.version != evidence.estimator.version:
        rule.version = evidence.estimator.version
        for i in range(_N_SCALES):
            rule.costs[i] = math.nan
    if p.value == 0.0:
        set_overhead(evidence, 0.0)
        return

    divide_by_overlap(evidence, evidence.dependence.widest)

    # G is half the squared length of the shift in θ, in the norm of V₁.
    G = 0.0
    for j in range(len(p.shift)):
        coordinate = 0.0
        for i in range(j, len(p.shift)):
            coordinate += rule.unit_factor[i, j] * p.shift[i]
        G += 0.5 * coordinate * coordinate

    # The best ρ is near (the effective dimension)/2G, so the scales around 1/G are tried.
    ideal = _SCALES_BELOW_ONE + math.log(1.0 / G) / math.log(_SCALE_RATIO)
    middle = int(min(max(ideal, 1.0), _N_SCALES - 2.0))
    overhead = p.value if p.value > _LEAST_FALLBACK else _LEAST_FALLBACK
    for i in range(middle - 1, middle + 2):
        rho_G = _SCALE_RATIO ** (i - _SCALES_BELOW_ONE) * G
        shrinkage = evidence.statistic * rho_G / (p.value + rho_G)
        overhead = min(overhead, shrinkage + _scale_cost(rule, i))
    set_overhead(evidence, overhead)


def compile_rule(projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
    """The mixture rule for a structure with features."""
    family = evidence.p.model
    unit_factor, factor = np.zeros((2, family.dimension, family.dimension))
    assemble(family, np.zeros(len(family.scale)), 1.0, unit_factor)
    # If V₁ cannot be factored, neither can V at any counts, and then nothing is tested.
    cholesky(unit_factor)
    rule = NormalMixture(
        evidence=evidence,
        unit_factor=unit_factor,
        factor=factor,
        costs=np.zeros(_N_SCALES),
        version=-1,
    )
    return CompiledStoppingRule(bind(_evaluate, rule))
