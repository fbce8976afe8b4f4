"""A mixture over all the arms, the same for every piece (docs/guarantee.md, section 3).

It serves structures whose pieces come on demand: only the hardest piece is known, so the threshold
cannot depend on which piece it is.
"""

from __future__ import annotations

import math

from purex.families.divergence import regret
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, set_overhead


@kernel
def _evaluate(evidence: Evidence, piece: int) -> None:
    model, tally = evidence.p.model, evidence.tally
    if not model.is_quadratic:
        overhead = 0.0
        for arm in range(len(tally.counts)):
            overhead += regret(model, arm, tally.counts[arm], tally.means[arm])
        set_overhead(evidence, overhead)
        return
    overhead = math.inf
    for i in range(12):  # the prior precision 4ⁱ has weight 1/((i + 1)(i + 2))
        rho, cost, fewest = 4.0**i, math.log((i + 1) * (i + 2)), math.inf
        for count in tally.counts:
            cost, fewest = cost + 0.5 * math.log1p(count / rho), min(fewest, count)
        overhead = min(overhead, cost + evidence.p.value * rho / (fewest + rho))
    set_overhead(evidence, overhead)


def compile_rule(projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
    return CompiledStoppingRule(bind(_evaluate, evidence))
