"""Lazy mirror ascent (Ménard 2019), as the paper ran it: M-C in its tables."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, as_number
from purex.evidence.monitor import Monitor
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import assign, fill, normalise
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.requirements import true_optimum, unsupported
from purex.sampling.sight import Sight, find_hardest, hardest_gradient, new_sight
from purex.sampling.tracking import c_track


class Mirror(Struct):
    pulls: Floats
    sight: Sight
    rate: float
    rounds: int
    gradient: Floats
    cumulative_target: Floats


@kernel
def _start(state: Mirror, seed: int) -> None:
    fill(state.sight.weights, 1.0 / len(state.pulls))
    assign(state.cumulative_target, state.pulls)
    state.rounds = 0


@kernel
def _choose(state: Mirror, _: int) -> int:
    weights, gradient = state.sight.weights, state.gradient
    state.rounds += 1
    decay = 1.0 / math.sqrt(state.rounds)
    if find_hardest(state.sight):
        hardest_gradient(state.sight, gradient)
        largest = 0.0
        for entry in gradient:
            largest = max(largest, entry)
        for arm in range(len(weights)):
            weights[arm] *= math.exp(state.rate * decay * (gradient[arm] - largest))
        normalise(weights)
    for arm in range(len(weights)):
        weights[arm] += 0.25 * decay * (1.0 / len(weights) - weights[arm])
    return c_track(state.pulls, state.cumulative_target, weights)


class MirrorAscent(SamplingRule):
    """Exponentiated gradient steps on the hardest piece, at the rate T*·√(log K/t).

    Without `characteristic_time` it takes the true T*, so it then runs only in a simulation.
    """

    name = "mirror-ascent"

    def __init__(self, *, characteristic_time: float | None = None) -> None:
        if characteristic_time is not None:
            characteristic_time = as_number("characteristic_time", characteristic_time, least=0)
        self.characteristic_time = characteristic_time

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        n_arms, time = monitor.structure.n_arms, self.characteristic_time
        advice = "Give it a guess at T*: purex.MirrorAscent(characteristic_time=...)."
        if time is None:
            time, _ = true_optimum(self, monitor, truth, advice)
        if time == math.inf:
            raise unsupported(self, "a finite T*, and these means tie", advice)
        state = Mirror(
            pulls=monitor.tally.pulls,
            sight=new_sight(monitor),
            rate=time * math.sqrt(math.log(n_arms)),
            gradient=np.zeros(n_arms),
            cumulative_target=np.zeros(n_arms),
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
