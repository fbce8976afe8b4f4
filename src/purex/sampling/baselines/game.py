"""The lower bound as a game (Degenne, Koolen and Ménard 2019): D-C in the paper's tables.

Each answer has an AdaHedge learner over the arms. In each round the leading answer's learner plays
its weights, and nature's best response is the closest point of the hardest piece. The learner then
gains an optimistic estimate of that piece's gradient, and the pulls C-track its weights.
"""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np

from purex import limits
from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, find_hardest
from purex.families.divergence import divergence, in_rates, is_quadratic
from purex.native.callbacks import Callback, bind, bind_python, call
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import assign, fill, total
from purex.projection.calls import project
from purex.projection.workspace import list_arms
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.adahedge import INITIAL_MIXABILITY_GAP, add_gains, set_weights
from purex.sampling.baselines.confidence import (
    Confidence,
    new_confidence,
    reset_confidence,
    update_confidence,
)
from purex.sampling.tracking import c_track

# This stands for the lack of a leading answer, since None may be an answer.
_NO_ANSWER = object()
# A gain is cut to this, so that sums of gains stay finite.
_LARGEST_GAIN = 1e100
# A learner takes about this many floats of memory beyond those for its arms.
_OVERHEAD_PER_LEARNER = 32


class OptimisticGains(Struct):
    """What a round's optimistic gains are made from, and where they are written."""

    pulls: Floats
    objective: Objective  # Its weights are those that the learner plays.
    confidence: Confidence
    gains: Floats


class GameState(Struct):
    """The leading answer's learner. Python keeps those of the other answers."""

    optimism: OptimisticGains
    compute_gains: Callback  # It fills in `optimism.gains`.
    answer_id: int  # This is the answer that `learner` belongs to.
    learner: Floats  # It holds each arm's cumulative gain, and then the cumulative mixability gap.
    load_learner: Callback  # It points `learner` at that of the leading answer.
    forget_learners: Callback
    cumulative_target: Floats  # This is the sum of the weights so far.


@kernel
def _interval_gains(optimism: OptimisticGains, _: int) -> None:
    """Give each arm the largest divergence from a plausible mean to nature's best response."""
    objective = optimism.objective
    confidence = optimism.confidence
    pulls = optimism.pulls
    p = objective.test.evidence.p
    family = p.model
    log_t = math.log(total(pulls))

    # The objective keeps only gradients, so the closest point is found again. It is written where
    # the gains will go.
    p.cutoff = math.inf
    project(p, objective.test.piece_test.project_in_domain, objective.hardest_piece)
    list_arms(p)
    closest_point = optimism.gains
    assign(closest_point, p.mu)
    for i in range(p.size):
        closest_point[p.arms[i]] = p.point[i]

    update_confidence(confidence, p.mu, pulls, log_t)
    for arm in range(len(pulls)):
        response = closest_point[arm]
        if not (is_quadratic(family, arm) or in_rates(family, arm)):
            # At an end of the range the gain would be infinite. So the response is kept inside by
            # as much as half a reward would move the mean.
            low, high = family.lows[arm], family.highs[arm]
            span = high - low if high < math.inf else 1.0
            margin = 0.5 * span / (pulls[arm] * family.scale[arm] + 1.0)
            response = min(max(response, low + margin), high - margin)
        # The divergence is convex in the mean, so it is largest at an end of the interval.
        from_low = divergence(family, arm, confidence.low[arm], response)
        from_high = divergence(family, arm, confidence.high[arm], response)
        optimism.gains[arm] = min(max(from_low, from_high, log_t / pulls[arm]), _LARGEST_GAIN)


@kernel
def _start(state: GameState, seed: int) -> None:
    call(state.forget_learners, 0)
    state.answer_id = -1  # No answer has this id, so the first round loads a learner.
    reset_confidence(state.optimism.confidence)
    assign(state.cumulative_target, state.optimism.pulls)


@kernel
def _choose(state: GameState, _: int) -> int:
    """Play one round of the game, and C-track the weights. With no best response, explore."""
    objective = state.optimism.objective
    pulls = state.optimism.pulls
    test = objective.test
    weights = objective.weighting.weights
    n_arms = len(pulls)
    # The search for the hardest piece may change the leading answer. Its learner then plays.
    while n_arms > 1:
        if state.answer_id != test.leader.id:
            state.answer_id = test.leader.id
            call(state.load_learner, 0)
        learner = state.learner
        cumulative_gains = learner[:n_arms]
        mixability_gap = learner[n_arms]
        rate = math.log(n_arms) / mixability_gap
        potential = set_weights(cumulative_gains, rate, weights)
        if not find_hardest(objective):
            break
        if state.answer_id == test.leader.id:
            call(state.compute_gains, 0)
            new_potential, earned = add_gains(cumulative_gains, rate, weights, state.optimism.gains)
            learner[n_arms] = mixability_gap + max((new_potential - potential) / rate - earned, 0.0)
            return c_track(pulls, state.cumulative_target, weights)
    fill(weights, 1.0 / n_arms)
    return c_track(pulls, state.cumulative_target, weights)


class Game(SamplingRule):
    """A no-regret learner for each answer, against the hardest piece, with optimistic gains."""

    name = "game"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        n_arms = monitor.structure.n_arms
        optimism = OptimisticGains(
            pulls=monitor.pulls,
            objective=monitor.free_objective(),
            confidence=new_confidence(monitor.tally.family),
            gains=np.zeros(n_arms),
        )
        state = GameState(
            optimism=optimism,
            compute_gains=self._bind_gains(optimism),
            cumulative_target=np.zeros(n_arms),
        )
        # The learners are kept in order of last use, so the first has been idle the longest.
        learners: dict[Hashable, Floats] = {}

        def load_learner(_: int) -> None:
            answer = monitor.projector.answer if monitor.tests[0].leader.id else _NO_ANSWER
            learner = learners.pop(answer, None)
            if learner is None:
                learner = np.append(np.zeros(n_arms), INITIAL_MIXABILITY_GAP)
                if len(learners) * (n_arms + _OVERHEAD_PER_LEARNER) > limits.MAX_PAIRS:
                    del learners[next(iter(learners))]
            learners[answer] = learner
            state.learner = learner

        state.load_learner = bind_python(load_learner)
        state.forget_learners = bind_python(lambda _: learners.clear())
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))

    def _bind_gains(self, optimism: OptimisticGains) -> Callback:
        """The callback that computes a round's gains."""
        return bind(_interval_gains, optimism)
