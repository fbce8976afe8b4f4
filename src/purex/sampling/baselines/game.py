"""The lower bound as a game (Degenne, Koolen and Ménard 2019): D-C in the paper's tables.

Each answer has an AdaHedge learner over the arms. The leading answer's plays, the hardest piece
replies, and the learner gains an optimistic estimate of that piece's gradient.
"""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np

from purex import limits
from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.families.divergence import BERNOULLI, POISSON, divergence
from purex.native.callbacks import Callback, bind, bind_python, call
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import assign, fill, total
from purex.projection.calls import project
from purex.projection.workspace import list_arms
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.adahedge import FIRST_GAP, learn, play
from purex.sampling.baselines.confidence import (
    Confidence,
    new_confidence,
    reset_confidence,
    update_confidence,
)
from purex.sampling.sight import Sight, find_hardest, new_sight
from purex.sampling.tracking import c_track

_NO_ANSWER = object()  # None may be an answer


class Gains(Struct):
    """What an optimistic gain is made from, and where it is written."""

    pulls: Floats
    sight: Sight
    confidence: Confidence
    fresh: Floats


def new_gains(monitor: Monitor) -> Gains:
    return Gains(
        pulls=monitor.tally.pulls,
        sight=new_sight(monitor),
        confidence=new_confidence(monitor.tally.model),
        fresh=np.zeros(monitor.structure.n_arms),
    )


class Players(Struct):
    gains: Gains
    estimate_gains: Callback
    answer_id: int
    fetch: Callback  # points `learner` at the leading answer's; given 1, forgets them all instead
    learner: Floats  # each arm's cumulative gain, then the cumulative mixability gap
    cumulative_target: Floats


@kernel
def _interval_gains(gains: Gains, _: int) -> None:
    """The largest divergence from a plausible mean to the closest point."""
    view, pulls, point = gains.sight.pieces, gains.pulls, gains.fresh
    p, model, log_t = view.lane.p, view.lane.p.model, math.log(total(pulls))
    p.cutoff = math.inf
    project(p, view.lane.inside, view.first)
    if model.dimension:
        list_arms(p)
    assign(point, p.mu)
    for i in range(p.size):
        point[p.arms[i]] = p.point[i]
    update_confidence(gains.confidence, p.mu, pulls, log_t)
    for arm in range(len(pulls)):
        at = point[arm]
        if model.kind in (BERNOULLI, POISSON):  # at an end of the range the gain would be infinite
            span = model.high - model.low if model.kind == BERNOULLI else 1.0
            margin = 0.5 * span / (pulls[arm] * model.scale[arm] + 1.0)
            at = min(max(at, model.low + margin), model.high - margin)
        below = divergence(model, arm, gains.confidence.low[arm], at)
        above = divergence(model, arm, gains.confidence.high[arm], at)
        gains.fresh[arm] = min(max(below, above, log_t / pulls[arm]), 1e100)


@kernel
def _start(state: Players, seed: int) -> None:
    call(state.fetch, 1)
    state.answer_id = -1
    reset_confidence(state.gains.confidence)
    assign(state.cumulative_target, state.gains.pulls)


@kernel
def _choose(state: Players, _: int) -> int:
    sight, pulls = state.gains.sight, state.gains.pulls
    lane, weights, n_arms = sight.pieces.lane, sight.weights, len(pulls)
    while n_arms > 1:
        if state.answer_id != lane.answer_id:
            state.answer_id = lane.answer_id
            call(state.fetch, 0)
        learner = state.learner
        rate = math.log(n_arms) / learner[n_arms]
        before = play(learner[:n_arms], rate, weights)
        if not find_hardest(sight):
            break
        if state.answer_id == lane.answer_id:  # or else the scan found a new leader
            call(state.estimate_gains, 0)
            after, earned = learn(learner[:n_arms], rate, weights, state.gains.fresh)
            learner[n_arms] += max((after - before) / rate - earned, 0.0)
            return c_track(pulls, state.cumulative_target, weights)
    fill(weights, 1.0 / n_arms)
    return c_track(pulls, state.cumulative_target, weights)


class Game(SamplingRule):
    """A no-regret learner for each answer, against the hardest piece, with optimistic gains."""

    name = "game"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        n_arms, gains = monitor.structure.n_arms, new_gains(monitor)
        state = Players(
            gains=gains, estimate_gains=self._estimator(gains), cumulative_target=np.zeros(n_arms)
        )
        learners: dict[Hashable, Floats] = {}

        def fetch(forget: int) -> None:
            if forget:
                learners.clear()
                return
            answer = monitor.projector.answer if monitor.lanes[0].answer_id else _NO_ANSWER
            learner = learners.pop(answer, None)
            if learner is None:
                learner = np.append(np.zeros(n_arms), FIRST_GAP)
                if len(learners) * (n_arms + 32) > limits.MAX_PAIRS:
                    del learners[next(iter(learners))]  # the longest unused
            state.learner = learners[answer] = learner

        state.fetch = bind_python(fetch)
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))

    def _estimator(self, gains: Gains) -> Callback:
        return bind(_interval_gains, gains)
