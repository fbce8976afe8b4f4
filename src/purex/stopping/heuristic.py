"""The threshold of the paper's experiments, log((1 + log t)/δ). It has no proof, and can fail."""

from __future__ import annotations

import math

from purex.evidence.answer_test import Lane
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, StoppingRule


@kernel
def _price(lane: Lane, piece: int) -> None:
    lane.overhead = math.log(1.0 + math.log(max(lane.estimate.tally.total, 1.0)))


class Heuristic(StoppingRule):
    """log((1 + log t)/δ), as in the paper's tables. No guarantee."""

    name = "heuristic"

    def compile(self, projector: Projector, lane: Lane) -> CompiledStoppingRule:
        self.require_known_variance(projector)
        return CompiledStoppingRule(bind(_price, lane), steady=True)
