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

# A round improves the allocation until its value is within this fraction of the optimum, or for
# this many steps. The next round carries on from there.
_TOLERANCE = 0.01
_MOST_STEPS = 20


class TrackAndStopState(Struct):
    """The pulls, and the allocations that they follow."""

    pulls: Floats
    allocator: Allocator
    uses_c_tracking: bool
    cumulative_target: Floats  # This is the sum of the allocations so far, for C-tracking.


@kernel
def _start(state: TrackAndStopState, seed: int) -> None:
    call(state.allocator.reset, 0)
    assign(state.cumulative_target, state.pulls)


@kernel
def _choose(state: TrackAndStopState, _: int) -> int:
    """Track the optimal allocation of the estimate. Explore if forced to, or if there is none."""
    pulls = state.pulls
    t = total(pulls)
    if needs_forced_exploration(pulls, t) or not call(state.allocator.solve, _MOST_STEPS):
        arm = least_pulled(pulls)
        state.cumulative_target[arm] += 1.0
        return arm
    if state.uses_c_tracking:
        return c_track(pulls, state.cumulative_target, state.allocator.weights)
    return furthest_behind(pulls, state.allocator.weights, t)


class TrackAndStop(SamplingRule):
    """Tracks the optimal allocation of the estimate, found afresh each round.

    This is the sampling rule of Garivier and Kaufmann (2016), for any structure. Exploration is
    forced whenever an arm has at most √t − K/2 pulls.

    Parameters
    ----------
    tracking
        With "D", for direct tracking, the pulls follow t times the latest allocation. With "C", for
        cumulative tracking, they follow the sum of all the allocations so far.

    Examples
    --------
    >>> import purex
    >>> rule = purex.TrackAndStop(tracking="C")
    >>> purex.simulate(purex.BestArm(3), [0, 1, 0], runs=5, seed=0, sampling=rule).errors
    0
    """

    name = "track-and-stop"

    def __init__(self, *, tracking: str = "D") -> None:
        if tracking not in ("C", "D"):
            raise InputError(f"tracking must be 'D' or 'C'; got {brief(tracking)}.")
        self.tracking = tracking

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = TrackAndStopState(
            pulls=monitor.pulls,
            allocator=new_allocator(monitor, _TOLERANCE),
            uses_c_tracking=self.tracking == "C",
            cumulative_target=np.zeros(monitor.structure.n_arms),
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))


class CumulativeTrackAndStop(TrackAndStop):
    """Track-and-Stop with C-tracking."""

    name = "track-and-stop-c"

    def __init__(self) -> None:
        super().__init__(tracking="C")
