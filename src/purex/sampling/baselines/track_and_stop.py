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
from purex.sampling.action_tracking import (
    Tracker,
    count_rewards,
    exploring_action,
    new_tracker,
    restart_tracker,
    set_target,
    track_shares,
)
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.optimal_weights import Allocator, new_allocator
from purex.sampling.tracking import furthest_behind, needs_forced_exploration

# A round improves the allocation until its value is within this fraction of the optimum, or for
# this many steps. The next round carries on from there.
_TOLERANCE = 0.01
_MOST_STEPS = 20


class TrackAndStopState(Struct):
    """The pulls, and the allocations that they follow."""

    tracker: Tracker
    allocator: Allocator
    uses_c_tracking: bool
    cumulative_target: Floats  # This is the sum of the allocations so far, for C-tracking.


@kernel
def _start(state: TrackAndStopState, seed: int) -> None:
    call(state.allocator.reset, 0)
    restart_tracker(state.tracker, seed)
    assign(state.cumulative_target, state.tracker.pulls)


@kernel
def _choose(state: TrackAndStopState, _: int) -> int:
    """Track the optimal allocation of the estimate. Explore if forced to, or if there is none."""
    tracker, allocator = state.tracker, state.allocator
    t = total(tracker.pulls)
    count_rewards(tracker)
    is_forced = needs_forced_exploration(tracker.rewards, t)
    if is_forced or not call(allocator.solve, _MOST_STEPS):
        action = exploring_action(tracker)
        state.cumulative_target[action] += 1.0
        return action
    if state.uses_c_tracking:
        return track_shares(tracker, state.cumulative_target, allocator.weights)
    set_target(tracker, allocator.weights)
    return furthest_behind(tracker.pulls[: tracker.actions.count], tracker.target, t)


class TrackAndStop(SamplingRule):
    """Tracks the optimal allocation of the estimate, found afresh each round.

    This is the sampling rule of Garivier and Kaufmann (2016), for any structure. Exploration is
    forced whenever an arm has at most √t − K/2 rewards.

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
    takes_actions = True

    def __init__(self, *, tracking: str = "D") -> None:
        if tracking not in ("C", "D"):
            raise InputError(f"tracking must be 'D' or 'C'; got {brief(tracking)}.")
        self.tracking = tracking

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        tracker = new_tracker(monitor)
        state = TrackAndStopState(
            tracker=tracker,
            allocator=new_allocator(monitor, tracker, _TOLERANCE),
            uses_c_tracking=self.tracking == "C",
            cumulative_target=np.zeros(len(monitor.pulls)),
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))


class CumulativeTrackAndStop(TrackAndStop):
    """Track-and-Stop with C-tracking."""

    name = "track-and-stop-c"

    def __init__(self) -> None:
        super().__init__(tracking="C")
