"""Track-and-Stop (Garivier and Kaufmann 2016): T-D in the paper's tables."""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats, brief
from purex.errors import InputError
from purex.evidence.monitor import Monitor
from purex.native.callbacks import bind, call
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import assign, total
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.optimal_weights import Allocator, new_allocator
from purex.sampling.tracking import c_track, furthest_behind, least_pulled, needs_forced_exploration

_TOLERANCE, _STEPS = 0.01, 20  # in a round; the next round carries on from there


class Tracking(Struct):
    pulls: Floats
    allocator: Allocator
    cumulative: bool
    cumulative_target: Floats


@kernel
def _start(state: Tracking, seed: int) -> None:
    call(state.allocator.reset, 0)
    assign(state.cumulative_target, state.pulls)


@kernel
def _choose(state: Tracking, _: int) -> int:
    pulls, t = state.pulls, total(state.pulls)
    if needs_forced_exploration(pulls, t) or not call(state.allocator.solve, _STEPS):
        arm = least_pulled(pulls)
        state.cumulative_target[arm] += 1.0
        return arm
    if state.cumulative:
        return c_track(pulls, state.cumulative_target, state.allocator.weights)
    return furthest_behind(pulls, state.allocator.weights, t)


class TrackAndStop(SamplingRule):
    """Tracks the optimal allocation of the estimate, found afresh each round.

    With `tracking="D"` the pulls follow the latest allocation; with "C", the sum of them all.
    """

    name = "track-and-stop"

    def __init__(self, *, tracking: str = "D") -> None:
        if tracking not in ("C", "D"):
            raise InputError(f"tracking must be 'D' or 'C'; got {brief(tracking)}.")
        self.tracking = tracking

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = Tracking(
            pulls=monitor.tally.pulls,
            allocator=new_allocator(monitor, _TOLERANCE),
            cumulative=self.tracking == "C",
            cumulative_target=np.zeros(monitor.structure.n_arms),
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))


class CumulativeTrackAndStop(TrackAndStop):
    """Track-and-Stop with C-tracking."""

    name = "track-and-stop-c"

    def __init__(self) -> None:
        super().__init__(tracking="C")
