"""Best Challenger (Garivier and Kaufmann 2016; for any structure, Ménard 2019)."""

from __future__ import annotations

from purex.arrays import Floats
from purex.evidence.active_pieces import steepest
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, find_hardest_at, invalidate
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import total
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.tracking import least_pulled, needs_forced_exploration


class BestChallengerState(Struct):
    """The pulls, and the paper's F with the pulls as its weights."""

    pulls: Floats
    objective: Objective


@kernel
def _start(state: BestChallengerState, seed: int) -> None:
    invalidate(state.objective)


@kernel
def _choose(state: BestChallengerState, _: int) -> int:
    """The arm with the largest gradient in the hardest piece, unless exploration is forced."""
    pulls = state.pulls
    objective = state.objective
    if needs_forced_exploration(pulls, total(pulls)) or not find_hardest_at(objective, pulls):
        return least_pulled(pulls)
    return steepest(objective.active, objective.hardest_place)


class BestChallenger(SamplingRule):
    """The arm that adds most to the evidence against the hardest piece."""

    name = "best-challenger"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = BestChallengerState(pulls=monitor.pulls, objective=monitor.free_objective())
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
