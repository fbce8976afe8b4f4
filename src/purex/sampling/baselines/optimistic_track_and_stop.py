"""Optimistic Track-and-Stop (Degenne, Koolen and Ménard 2019): O-C in the paper's tables."""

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


class Optimism(Struct):
    tally: Tally
    sign: int
    confidence: Confidence
    newton: Newton
    means: Floats
    allocations: Matrix  # for each arm, that of the easiest model in which it is best
    cumulative_target: Floats


@kernel
def _start(state: Optimism, seed: int) -> None:
    reset_confidence(state.confidence)
    assign(state.cumulative_target, state.tally.pulls)
    for arm in range(len(state.cumulative_target)):
        fill(state.allocations[arm], 1.0)


@kernel
def _choose(state: Optimism, _: int) -> int:
    tally, pulls, means = state.tally, state.tally.pulls, state.means
    easiest, least = -1, math.inf
    if not tally.unseen:
        update_confidence(state.confidence, tally.means, pulls, math.log(total(pulls)))
        good, bad = state.confidence.high, state.confidence.low
        if state.sign < 0:
            good, bad = bad, good
        bar = -math.inf
        for arm in range(len(pulls)):
            bar = max(bar, state.sign * bad[arm])
        for arm in range(len(pulls)):
            if state.sign * good[arm] > bar:
                assign(means, bad)
                means[arm] = good[arm]
                time = best_arm_time(state.newton, means, arm, state.allocations[arm])
                if time < least:
                    easiest, least = arm, time
    if easiest < 0:
        state.cumulative_target[least_pulled(pulls)] += 1.0
        return least_pulled(pulls)
    normalise(state.allocations[easiest])
    return c_track(pulls, state.cumulative_target, state.allocations[easiest])


class OptimisticTrackAndStop(SamplingRule):
    """Tracks the allocation of the easiest plausible model; for plain best arm only."""

    name = "optimistic-track-and-stop"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        structure, tally = monitor.structure, monitor.tally
        sign, n_arms = best_arm_sign(structure), structure.n_arms
        advice = "'track-and-stop' and 'game' work on any structure."
        if not sign:
            raise unsupported(
                self, "a best-arm question with no epsilon, features or domain", advice
            )
        if n_arms**2 > limits.MAX_PAIRS:
            raise unsupported(self, f"at most {math.isqrt(limits.MAX_PAIRS):,} arms", advice)
        state = Optimism(
            tally=tally,
            sign=sign,
            confidence=new_confidence(tally.model),
            newton=new_newton(tally.model),
            means=np.zeros(n_arms),
            allocations=np.ones((n_arms, n_arms)),
            cumulative_target=np.zeros(n_arms),
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
