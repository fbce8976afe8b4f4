"""Lazy mirror ascent (Ménard 2019), as the paper ran it: M-C in its tables."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, as_number
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, find_hardest, hardest_gradient
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import assign, fill, normalise
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.requirements import true_optimum, unsupported
from purex.sampling.tracking import c_track

# In round t, forced exploration moves the weights toward equal ones by this fraction over √t.
_EXPLORATION = 0.25


class MirrorAscentState(Struct):
    """The pulls, and the paper's F, whose weights are the current iterate."""

    pulls: Floats
    objective: Objective
    rate: float  # The learning rate in round t is this over √t.
    rounds: int  # They are counted from when each arm has been pulled once.
    gradient: Floats
    cumulative_target: Floats  # This is the sum of the weights so far.


@kernel
def _start(state: MirrorAscentState, seed: int) -> None:
    fill(state.objective.weighting.weights, 1.0 / len(state.pulls))
    assign(state.cumulative_target, state.pulls)
    state.rounds = 0


@kernel
def _choose(state: MirrorAscentState, _: int) -> int:
    """Take one step of exponentiated gradient ascent on F, and C-track the weights."""
    weights = state.objective.weighting.weights
    gradient = state.gradient
    state.rounds += 1
    decay = 1.0 / math.sqrt(state.rounds)
    if find_hardest(state.objective):
        hardest_gradient(state.objective, gradient)
        # The largest entry is taken out of each exponent, so that none overflows.
        largest = 0.0
        for entry in gradient:
            largest = max(largest, entry)
        for arm in range(len(weights)):
            weights[arm] *= math.exp(state.rate * decay * (gradient[arm] - largest))
        normalise(weights)
    for arm in range(len(weights)):
        weights[arm] += _EXPLORATION * decay * (1.0 / len(weights) - weights[arm])
    return c_track(state.pulls, state.cumulative_target, weights)


class MirrorAscent(SamplingRule):
    """Exponentiated gradient steps on the hardest piece, at the rate T*·√(log K/t).

    This is the lazy mirror ascent of Ménard (2019), with C-tracking.

    Parameters
    ----------
    characteristic_time
        A guess at T*, which scales the learning rate. Without it the rule takes the true T*, and so
        runs only in a simulation.

    Examples
    --------
    >>> import purex
    >>> rule = purex.MirrorAscent(characteristic_time=10)
    >>> purex.simulate(purex.BestArm(3), [0, 1, 0], runs=5, seed=0, sampling=rule).errors
    0
    """

    name = "mirror-ascent"

    def __init__(self, *, characteristic_time: float | None = None) -> None:
        if characteristic_time is not None:
            characteristic_time = as_number("characteristic_time", characteristic_time, least=0)
        self.characteristic_time = characteristic_time

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        n_arms = monitor.structure.n_arms
        time = self.characteristic_time
        advice = "Give it a guess at T*: purex.MirrorAscent(characteristic_time=...)."
        if time is None:
            time, _ = true_optimum(self, monitor, truth, advice)
        if time == math.inf:
            raise unsupported(self, "a finite T*, and these means tie", advice)
        state = MirrorAscentState(
            pulls=monitor.pulls,
            objective=monitor.free_objective(),
            rate=time * math.sqrt(math.log(n_arms)),
            gradient=np.zeros(n_arms),
            cumulative_target=np.zeros(n_arms),
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
