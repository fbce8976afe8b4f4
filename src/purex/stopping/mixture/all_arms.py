"""A mixture over all the arms, the same for every piece (docs/guarantee.md, section 3).

It serves structures whose pieces come on demand: only the hardest piece is known, so the threshold
cannot depend on which piece it is.

If rewards are dependent, each arm's martingale is raised to the power 1/overlap (section 7).
"""

from __future__ import annotations

import math

from purex.families.divergence import is_quadratic, regret
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, divide_by_overlap, set_overhead

# A Gaussian arm's tilt has the prior N(0, 1/ρ). The precision ρ = 4^i has the weight
# 1/((i + 1)(i + 2)), and this many values of i are tried.
_PRECISION_RATIO = 4.0
_N_PRECISIONS = 12


@kernel
def _evaluate(evidence: Evidence, piece: int) -> None:
    """Set the overhead to a bound on how far the log of the mixture falls short of the value."""
    family = evidence.p.model
    tally = evidence.tally
    overlap = evidence.dependence.widest
    divide_by_overlap(evidence, overlap)
    # Under a conjugate prior, the shortfall is exactly the sum of the arms' regrets.
    regrets = 0.0
    fewest = math.inf  # This is the least count of a Gaussian arm.
    for arm in range(len(tally.counts)):
        if is_quadratic(family, arm):
            fewest = min(fewest, tally.counts[arm])
        else:
            regrets += regret(family, arm, tally.counts[arm], tally.means[arm])
    if fewest == math.inf:
        set_overhead(evidence, regrets / overlap)
        return

    # For the value Z, the Gaussian arms lose at most Z·ρ/(N_min + ρ) + ½ Σ log(1 + N_k/ρ) more.
    overhead = math.inf
    for i in range(_N_PRECISIONS):
        rho = _PRECISION_RATIO**i
        cost = math.log((i + 1) * (i + 2))
        for arm in range(len(tally.counts)):
            if is_quadratic(family, arm):
                cost += 0.5 * math.log1p(tally.counts[arm] / rho) / overlap
        overhead = min(overhead, cost + evidence.statistic * rho / (fewest + rho))
    set_overhead(evidence, regrets / overlap + overhead)


def compile_rule(projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
    """The mixture rule for a structure whose pieces come on demand."""
    return CompiledStoppingRule(bind(_evaluate, evidence))
