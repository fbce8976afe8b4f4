"""The threshold of the paper's experiments, log((1 + log t)/δ). It has no proof, and can fail."""

from __future__ import annotations

import math

from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, StoppingRule, set_overhead


@kernel
def _evaluate(evidence: Evidence, piece: int) -> None:
    """The level is log(1/δ), so the overhead is log(1 + log t)."""
    t = max(evidence.tally.total, 1.0)
    set_overhead(evidence, math.log(1.0 + math.log(t)))


class Heuristic(StoppingRule):
    """log((1 + log t)/δ), as in the paper's tables. No guarantee."""

    name = "heuristic"

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        self.require_known_variance(projector)
        return CompiledStoppingRule(bind(_evaluate, evidence), overhead_is_monotone=True)
