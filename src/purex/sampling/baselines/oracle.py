"""Tracking the optimal allocation of the true means."""

from __future__ import annotations

import numpy as np

from purex.actions import place_of
from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.native.callbacks import bind, bind_python
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import total
from purex.sampling.action_tracking import (
    Tracker,
    count_rewards,
    exploring_action,
    new_tracker,
    restart_tracker,
)
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.requirements import true_optimum
from purex.sampling.tracking import furthest_behind, needs_forced_exploration


class OracleState(Struct):
    """The pulls, and the allocation that they follow."""

    tracker: Tracker
    allocation: Floats  # This is a share of the pulls for each place.


@kernel
def _choose(state: OracleState, _: int) -> int:
    """D-tracking, with forced exploration."""
    tracker = state.tracker
    t = total(tracker.pulls)
    count_rewards(tracker)
    if needs_forced_exploration(tracker.rewards, t):
        return exploring_action(tracker)
    return furthest_behind(tracker.pulls[: tracker.actions.count], state.allocation, t)


class Oracle(SamplingRule):
    """Tracks the optimal allocation of the true means; for simulations only."""

    name = "oracle"
    takes_actions = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        optimum = true_optimum(self, monitor, truth, "'track-and-stop' uses the estimate.")
        state = OracleState(tracker=new_tracker(monitor), allocation=np.zeros(len(monitor.pulls)))
        choose = bind(_choose, state)
        if not monitor.actions.is_pool:
            state.allocation[optimum.actions] = optimum.shares
            return CompiledSamplingRule(start=bind(restart_tracker, state.tracker), choose=choose)

        def start(seed: int) -> None:
            """Fill the pool. The largest shares go last, so they stay if it lacks room for all."""
            restart_tracker(state.tracker, seed)
            state.allocation[:] = 0.0
            for i in np.argsort(optimum.shares, kind="stable"):
                place = place_of(monitor.actions, monitor.structure, int(optimum.actions[i]))
                state.allocation[place] = optimum.shares[i]

        return CompiledSamplingRule(start=bind_python(start), choose=choose)
