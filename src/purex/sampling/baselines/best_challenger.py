"""Best Challenger (Garivier and Kaufmann 2016; for any structure, Ménard 2019)."""

from __future__ import annotations

from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.evidence.objective import forget, steepest
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import total
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.sight import Sight, find_hardest_at, new_sight
from purex.sampling.tracking import least_pulled, needs_forced_exploration


class Challenge(Struct):
    pulls: Floats
    sight: Sight


@kernel
def _start(state: Challenge, seed: int) -> None:
    forget(state.sight.pieces)


@kernel
def _choose(state: Challenge, _: int) -> int:
    pulls, view = state.pulls, state.sight.pieces
    if needs_forced_exploration(pulls, total(pulls)) or not find_hardest_at(state.sight, pulls):
        return least_pulled(pulls)
    return steepest(view.active, view.hardest)


class BestChallenger(SamplingRule):
    """The arm that adds most to the evidence against the hardest piece."""

    name = "best-challenger"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = Challenge(pulls=monitor.tally.pulls, sight=new_sight(monitor))
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
