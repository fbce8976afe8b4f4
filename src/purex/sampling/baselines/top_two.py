"""Top-two sampling with information-directed selection, for any structure."""

from __future__ import annotations

from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.evidence.objective import forget, steepest
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.random import SplitMix64, uniform
from purex.native.structs import Struct
from purex.native.vectors import total
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.sight import Sight, find_hardest_at, new_sight
from purex.sampling.tracking import least_pulled, needs_forced_exploration


class Selection(Struct):
    pulls: Floats
    sight: Sight
    chance: SplitMix64


@kernel
def _start(state: Selection, seed: int) -> None:
    forget(state.sight.pieces)
    state.chance.state = seed


@kernel
def _choose(state: Selection, _: int) -> int:
    pulls, view = state.pulls, state.sight.pieces
    if needs_forced_exploration(pulls, total(pulls)) or not find_hardest_at(state.sight, pulls):
        return least_pulled(pulls)
    active, place = view.active, view.hardest
    left = uniform(state.chance) * active.values[place]  # the value is Σ N_k·g_k
    for j in range(active.start[place], active.start[place + 1]):
        left -= pulls[active.arms[j]] * active.entries[j]
        if left < 0.0:
            return int(active.arms[j])
    return steepest(active, place)


class TopTwo(SamplingRule):
    """The hardest piece, then an arm at random, in proportion to its pulls times its gradient."""

    name = "top-two"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = Selection(pulls=monitor.tally.pulls, sight=new_sight(monitor), chance=SplitMix64())
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
