"""Lazy Track-and-Stop (Jedra and Proutiere 2020): LT in the paper's tables."""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats, Ints
from purex.evidence.monitor import Monitor
from purex.native.callbacks import bind, call
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import assign, total
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.optimal_weights import Allocator, new_allocator
from purex.sampling.tracking import c_track, least_pulled

_TOLERANCE, _STEPS = 0.001, 1000


class Lazy(Struct):
    pulls: Floats
    allocator: Allocator
    cumulative_target: Floats
    basis: Ints  # arms that span the model: all of them, if there are no features
    due: float  # the round of the next update, a power of two


@kernel
def _start(state: Lazy, seed: int) -> None:
    call(state.allocator.reset, 0)
    assign(state.cumulative_target, state.pulls)
    state.due = 1.0


@kernel
def _choose(state: Lazy, _: int) -> int:
    pulls, t = state.pulls, total(state.pulls)
    if t >= state.due:
        if not call(state.allocator.solve, _STEPS):
            state.cumulative_target[least_pulled(pulls)] += 1.0
            return least_pulled(pulls)
        while state.due <= t:
            state.due *= 2.0
    tracked = c_track(pulls, state.cumulative_target, state.allocator.weights)
    # √(t/d) pulls of each basis arm keep the design's least eigenvalue above the rule's c·√t.
    for arm in state.basis:
        if pulls[arm] ** 2 * len(state.basis) < t:
            return int(arm)
    return tracked


def _basis(monitor: Monitor) -> Ints:
    features = monitor.structure.features
    if features is None:
        return np.arange(monitor.structure.n_arms)
    from scipy.linalg import qr

    order = qr(features.T, mode="r", pivoting=True)[1]
    return np.sort(order[: features.shape[1] - len(monitor.tally.model.hidden)]).astype(np.int64)


class LazyTrackAndStop(SamplingRule):
    """Tracks the optimal allocation of the estimate, found only when the samples have doubled."""

    name = "lazy-track-and-stop"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = Lazy(
            pulls=monitor.tally.pulls,
            allocator=new_allocator(monitor, _TOLERANCE),
            cumulative_target=np.zeros(monitor.structure.n_arms),
            basis=_basis(monitor),
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
