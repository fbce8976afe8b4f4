"""Lazy Track-and-Stop (Jedra and Proutiere 2020): LT in the paper's tables."""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats, Ints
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
    track_shares,
)
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.optimal_weights import Allocator, new_allocator

# An update improves the allocation until its value is within this fraction of the optimum, or for
# this many steps. Updates are rare, so each can afford to be exact.
_TOLERANCE = 0.001
_MOST_STEPS = 1000


class LazyState(Struct):
    """The pulls, the allocations that they follow, and when the next is to be found."""

    tracker: Tracker
    allocator: Allocator
    cumulative_target: Floats  # This is the sum of the allocations so far.
    basis: Ints  # These arms span the model. Exploration is forced on them.
    next_update: float  # It is a round, and a power of two.


@kernel
def _start(state: LazyState, seed: int) -> None:
    call(state.allocator.reset, 0)
    restart_tracker(state.tracker, seed)
    assign(state.cumulative_target, state.tracker.pulls)
    state.next_update = 1.0


@kernel
def _choose(state: LazyState, _: int) -> int:
    """C-track the allocation, which is updated first if that is due."""
    tracker = state.tracker
    count_rewards(tracker)
    rewards = tracker.rewards
    t = total(tracker.pulls)
    if t >= state.next_update:
        if not call(state.allocator.solve, _MOST_STEPS):
            # There is no allocation to track, so explore and try again in the next round.
            action = exploring_action(tracker)
            state.cumulative_target[action] += 1.0
            return action
        while state.next_update <= t:
            state.next_update *= 2.0
    tracked = track_shares(tracker, state.cumulative_target, state.allocator.weights)
    # Forced exploration gives each of the d basis arms √(t/d) rewards. That keeps the least
    # eigenvalue of the design matrix above a constant times √t, as the rule requires.
    for arm in state.basis:
        if rewards[arm] ** 2 * len(state.basis) < t:
            return int(tracker.actions.revealer[arm])
    return tracked


def _basis(monitor: Monitor) -> Ints:
    """Arms whose features span those of all the arms. With no features, it is every arm."""
    features = monitor.structure.features
    if features is None:
        return np.arange(monitor.structure.n_arms)
    from scipy.linalg import qr

    # Pivoting takes next the arm that is furthest from the span of those before it.
    _, order = qr(features.T, mode="r", pivoting=True)
    rank = features.shape[1] - len(monitor.tally.family.hidden)
    return np.sort(order[:rank]).astype(np.int64)


class LazyTrackAndStop(SamplingRule):
    """Tracks the optimal allocation of the estimate, found only when the samples have doubled."""

    name = "lazy-track-and-stop"
    takes_actions = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        tracker = new_tracker(monitor)
        state = LazyState(
            tracker=tracker,
            allocator=new_allocator(monitor, tracker, _TOLERANCE),
            cumulative_target=np.zeros(len(monitor.pulls)),
            basis=_basis(monitor),
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
