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
from purex.native.vectors import add_multiple, assign, fill, normalise
from purex.sampling.action_tracking import (
    Tracker,
    gather,
    new_shares,
    new_tracker,
    offer_gains,
    share_equally,
    spread,
    track_shares,
)
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.requirements import true_optimum, unsupported

# In round t, forced exploration moves the weights toward equal ones by this fraction over √t.
_EXPLORATION = 0.25


class MirrorAscentState(Struct):
    """The pulls, and the paper's F, whose weights are those of the current iterate."""

    tracker: Tracker
    shares: Floats  # This is the iterate.
    objective: Objective
    rate: float  # The learning rate in round t is this over √t.
    rounds: int  # They are counted from when the cover has been pulled.
    gradient: Floats
    summed_gradient: Floats  # A pool takes in the best response to this.
    cumulative_target: Floats  # This is the sum of the weights so far.


@kernel
def _start(state: MirrorAscentState, seed: int) -> None:
    share_equally(state.tracker, state.shares)
    fill(state.summed_gradient, 0.0)
    assign(state.cumulative_target, state.tracker.pulls)
    state.rounds = 0


@kernel
def _choose(state: MirrorAscentState, _: int) -> int:
    """Take one step of exponentiated gradient ascent on F, and C-track the weights."""
    tracker = state.tracker
    state.rounds += 1
    decay = 1.0 / math.sqrt(state.rounds)
    spread(tracker, state.shares, state.objective.weighting.weights)
    if find_hardest(state.objective):
        hardest_gradient(state.objective, state.gradient)
        if tracker.actions.is_pool:
            add_multiple(state.summed_gradient, decay, state.gradient)
            offer_gains(tracker, state.summed_gradient)
        gradient = tracker.gains[: tracker.actions.count]
        gather(tracker, state.gradient, gradient)
        # The largest entry is taken out of each exponent, so that none overflows.
        largest = 0.0
        for action in range(len(gradient)):
            if state.shares[action] > 0.0:
                largest = max(largest, gradient[action])
        for action in range(len(gradient)):
            if state.shares[action] > 0.0:  # An action that is new to a pool has no share yet.
                state.shares[action] *= math.exp(state.rate * decay * (gradient[action] - largest))
        normalise(state.shares)
    shares = state.shares[: tracker.actions.count]
    for action in range(len(shares)):
        shares[action] += _EXPLORATION * decay * (1.0 / len(shares) - shares[action])
    return track_shares(tracker, state.cumulative_target, shares)


class MirrorAscent(SamplingRule):
    """Exponentiated gradient steps on the hardest piece, at the rate T*·√(log K/t).

    This is the lazy mirror ascent of Ménard (2019), with C-tracking.

    Parameters
    ----------
    characteristic_time
        A guess at T*, in units of cost, which scales the learning rate. Without it the rule takes
        the true T*, and so runs only in a simulation.

    Examples
    --------
    >>> import purex
    >>> rule = purex.MirrorAscent(characteristic_time=10)
    >>> purex.simulate(purex.BestArm(3), [0, 1, 0], runs=5, seed=0, sampling=rule).errors
    0
    """

    name = "mirror-ascent"
    takes_actions = True

    def __init__(self, *, characteristic_time: float | None = None) -> None:
        if characteristic_time is not None:
            characteristic_time = as_number("characteristic_time", characteristic_time, least=0)
        self.characteristic_time = characteristic_time

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        n_arms = monitor.structure.n_arms
        time = self.characteristic_time
        advice = "Give it a guess at T*: purex.MirrorAscent(characteristic_time=...)."
        if time is None:
            time = true_optimum(self, monitor, truth, advice).time
        if time == math.inf:
            raise unsupported(self, "a finite T*, and these means tie", advice)
        tracker, objective = new_tracker(monitor), monitor.free_objective()
        state = MirrorAscentState(
            tracker=tracker,
            shares=new_shares(tracker, objective.weighting.weights),
            objective=objective,
            rate=time * math.sqrt(math.log(len(monitor.pulls))),
            gradient=np.zeros(n_arms),
            summed_gradient=np.zeros(n_arms),
            cumulative_target=np.zeros(len(monitor.pulls)),
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
