"""Top-two sampling with information-directed selection, for any structure.

For best arm, the hardest piece compares the top two: the leader and its challenger. Each is pulled
with a probability equal to its share of the evidence against that piece. Here the same is done with
all the arms that the piece moves.
"""

from __future__ import annotations

from purex.arrays import Floats
from purex.evidence.active_pieces import steepest
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, find_hardest_at, invalidate
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.random import SplitMix64, uniform
from purex.native.structs import Struct
from purex.native.vectors import total
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.tracking import least_pulled, needs_forced_exploration


class TopTwoState(Struct):
    """The pulls, and the paper's F with the pulls as its weights."""

    pulls: Floats
    objective: Objective
    rng: SplitMix64


@kernel
def _start(state: TopTwoState, seed: int) -> None:
    invalidate(state.objective)
    state.rng.state = seed


@kernel
def _choose(state: TopTwoState, _: int) -> int:
    """Draw an arm of the hardest piece, unless exploration is forced."""
    pulls = state.pulls
    objective = state.objective
    if needs_forced_exploration(pulls, total(pulls)) or not find_hardest_at(objective, pulls):
        return least_pulled(pulls)
    active = objective.active
    place = objective.hardest_place
    # With the gradient g, the piece's value is Σ N_k·g_k. A uniform point in it picks a term.
    remaining = uniform(state.rng) * active.values[place]
    for j in range(active.start[place], active.start[place + 1]):
        remaining -= pulls[active.arms[j]] * active.entries[j]
        if remaining < 0.0:
            return int(active.arms[j])
    # Rounding can leave the sum of the terms just short of the value.
    return steepest(active, place)


class TopTwo(SamplingRule):
    """The hardest piece, then an arm at random, in proportion to its pulls times its gradient."""

    name = "top-two"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = TopTwoState(
            pulls=monitor.pulls, objective=monitor.free_objective(), rng=SplitMix64()
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
