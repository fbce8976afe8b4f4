"""The lower bound as a game (Degenne, Koolen and Ménard 2019): D-C in the paper's tables.

Each answer has an AdaHedge learner over the arms. In each round the leading answer's learner plays
its weights, and nature's best response is the closest point of the hardest piece. The learner then
gains an optimistic estimate of that piece's gradient, and the pulls C-track its weights.

Over actions, the learner shares out the cost. An action's cumulative gain follows from those of its
arms, so only those are kept, and an action that joins a pool late has its whole record.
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
from purex.native.vectors import add_multiple, assign, total
from purex.projection.calls import project
from purex.projection.workspace import list_arms
from purex.sampling.action_tracking import (
    Tracker,
    count_rewards,
    gather,
    new_shares,
    new_tracker,
    offer_gains,
    restart_tracker,
    share_equally,
    spread,
    track_shares,
)
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.adahedge import INITIAL_MIXABILITY_GAP, add_gains, set_weights
from purex.sampling.baselines.confidence import (
    Confidence,
    new_confidence,
    reset_confidence,
    update_confidence,
)

# This stands for the lack of a leading answer, since None may be an answer.
_NO_ANSWER = object()
# A gain is cut to this, so that sums of gains stay finite.
_LARGEST_GAIN = 1e100
# A learner takes about this many floats of memory beyond those for its arms.
_OVERHEAD_PER_LEARNER = 32


class OptimisticGains(Struct):
    """What a round's optimistic gains are made from, and where they are written."""

    pulls: Floats  # For each arm, as `Tracker.rewards` counts them.
    objective: Objective  # Its weights are those that the learner plays.
    confidence: Confidence
    gains: Floats


class GameState(Struct):
    """The leading answer's learner. Python keeps those of the other answers."""

    tracker: Tracker
    shares: Floats  # The learner plays these.
    past_gains: Floats  # This is room for the cumulative gain of each action.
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
    restart_tracker(state.tracker, seed)
    assign(state.cumulative_target, state.tracker.pulls)


@kernel
def _choose(state: GameState, _: int) -> int:
    """Play one round of the game, and C-track the weights. With no best response, explore."""
    tracker, objective = state.tracker, state.optimism.objective
    test = objective.test
    count_rewards(tracker)
    n_arms = len(tracker.rewards)
    # The search for the hardest piece may change the leading answer. Its learner then plays.
    while len(tracker.pulls) > 1:
        if state.answer_id != test.leader.id:
            state.answer_id = test.leader.id
            call(state.load_learner, 0)
        learner = state.learner
        offer_gains(tracker, learner[:n_arms])
        cumulative_gains = state.past_gains[: tracker.actions.count]
        gather(tracker, learner[:n_arms], cumulative_gains)
        shares = state.shares[: tracker.actions.count]
        mixability_gap = learner[n_arms]
        rate = math.log(len(tracker.pulls)) / mixability_gap
        potential = set_weights(cumulative_gains, rate, shares)
        spread(tracker, shares, objective.weighting.weights)
        if not find_hardest(objective):
            break
        if state.answer_id == test.leader.id:
            call(state.compute_gains, 0)
            gather(tracker, state.optimism.gains, tracker.gains)
            new_potential, earned = add_gains(cumulative_gains, rate, shares, tracker.gains)
            add_multiple(learner[:n_arms], 1.0, state.optimism.gains)
            learner[n_arms] = mixability_gap + max((new_potential - potential) / rate - earned, 0.0)
            return track_shares(tracker, state.cumulative_target, shares)
    share_equally(tracker, state.shares)
    return track_shares(tracker, state.cumulative_target, state.shares)


class Game(SamplingRule):
    """A no-regret learner for each answer, against the hardest piece, with optimistic gains."""

    name = "game"
    takes_actions = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        n_arms = monitor.structure.n_arms
        tracker = new_tracker(monitor)
        optimism = OptimisticGains(
            pulls=tracker.rewards,
            objective=monitor.free_objective(),
            confidence=new_confidence(monitor.tally.family),
            gains=np.zeros(n_arms),
        )
        state = GameState(
            tracker=tracker,
            shares=new_shares(tracker, optimism.objective.weighting.weights),
            past_gains=np.zeros(len(monitor.pulls)),
            optimism=optimism,
            compute_gains=self._bind_gains(optimism),
            cumulative_target=np.zeros(len(monitor.pulls)),
        )
        # Gains are for a unit of cost, and the gap is in the same unit.
        first_gap = INITIAL_MIXABILITY_GAP / monitor.actions.cost[monitor.actions.cover].mean()
        # The learners are kept in order of last use, so the first has been idle the longest.
        learners: dict[Hashable, Floats] = {}

        def load_learner(_: int) -> None:
            answer = monitor.projector.answer if monitor.tests[0].leader.id else _NO_ANSWER
            learner = learners.pop(answer, None)
            if learner is None:
                learner = np.append(np.zeros(n_arms), first_gap)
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
