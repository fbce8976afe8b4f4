"""Optimistic Track-and-Stop (Degenne, Koolen and Ménard 2019): O-C in the paper's tables.

A model is plausible if each mean is in its confidence interval. Of those in which a given arm is
best, the easiest has that arm at the better end of its interval, and the rest at their worse ends.
"""

from __future__ import annotations

import math

import numpy as np

from purex import limits
from purex.arrays import Floats, Matrix
from purex.estimation.tally import Tally
from purex.evidence.monitor import Monitor
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import assign, fill, normalise, total
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.best_arm_weights import Newton, best_arm_time, new_newton
from purex.sampling.baselines.confidence import (
    Confidence,
    new_confidence,
    reset_confidence,
    update_confidence,
)
from purex.sampling.requirements import best_arm_sign, unsupported
from purex.sampling.tracking import c_track, least_pulled


class OptimisticState(Struct):
    """The confidence intervals, and the allocations of the models at their ends."""

    tally: Tally
    pulls: Floats
    sign: int  # It is 1 if larger means are better, and −1 if smaller.
    confidence: Confidence
    newton: Newton
    means: Floats  # This is room for the model that is being tried.
    allocations: Matrix  # Row k is for the easiest model in which arm k is best.
    cumulative_target: Floats  # This is the sum of the tracked allocations so far.


@kernel
def _start(state: OptimisticState, seed: int) -> None:
    reset_confidence(state.confidence)
    assign(state.cumulative_target, state.pulls)
    for arm in range(len(state.cumulative_target)):
        fill(state.allocations[arm], 1.0)


@kernel
def _choose(state: OptimisticState, _: int) -> int:
    """C-track the allocation of the plausible model with the least T*, or explore if all tie."""
    tally = state.tally
    pulls = state.pulls
    means = state.means
    easiest = -1
    least_time = math.inf
    if not tally.unseen:
        update_confidence(state.confidence, tally.means, pulls, math.log(total(pulls)))
        better_ends = state.confidence.high
        worse_ends = state.confidence.low
        if state.sign < 0:
            better_ends, worse_ends = worse_ends, better_ends
        # An arm can be best only if its better end beats the worse end of every arm.
        to_beat = -math.inf
        for arm in range(len(pulls)):
            to_beat = max(to_beat, state.sign * worse_ends[arm])
        for arm in range(len(pulls)):
            if state.sign * better_ends[arm] > to_beat:
                assign(means, worse_ends)
                means[arm] = better_ends[arm]
                time = best_arm_time(state.newton, means, arm, state.allocations[arm])
                if time < least_time:
                    easiest = arm
                    least_time = time
    if easiest < 0:
        arm = least_pulled(pulls)
        state.cumulative_target[arm] += 1.0
        return arm
    normalise(state.allocations[easiest])
    return c_track(pulls, state.cumulative_target, state.allocations[easiest])


class OptimisticTrackAndStop(SamplingRule):
    """Tracks the allocation of the easiest plausible model; for plain best arm only."""

    name = "optimistic-track-and-stop"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        tally = monitor.tally
        n_arms = monitor.structure.n_arms
        sign = best_arm_sign(monitor.structure)
        advice = "'track-and-stop' and 'game' work on any structure."
        if not sign:
            need = "a best-arm question with one family, and no epsilon, features or domain"
            raise unsupported(self, need, advice)
        if n_arms**2 > limits.MAX_PAIRS:
            raise unsupported(self, f"at most {math.isqrt(limits.MAX_PAIRS):,} arms", advice)
        state = OptimisticState(
            tally=tally,
            pulls=monitor.pulls,
            sign=sign,
            confidence=new_confidence(tally.family),
            newton=new_newton(tally.family),
            means=np.zeros(n_arms),
            allocations=np.ones((n_arms, n_arms)),
            cumulative_target=np.zeros(n_arms),
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
