"""Top-two sampling with information-directed selection, for any structure.

For best arm, the hardest piece compares the top two: the leader and its challenger. Each is pulled
with a probability equal to its share of the evidence against that piece. Here the same is done with
all the arms that the piece moves, or all the actions that reveal them. An action's share is divided
by its cost.
"""

from __future__ import annotations

import math

from purex.arrays import Floats
from purex.evidence.active_pieces import steepest
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, find_hardest_at, invalidate
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.random import SplitMix64, uniform
from purex.native.structs import Struct
from purex.native.vectors import total
from purex.sampling.action_tracking import (
    Tracker,
    best_against_hardest,
    count_rewards,
    exploring_action,
    gather,
    new_tracker,
    restart_tracker,
)
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.tracking import needs_forced_exploration


class TopTwoState(Struct):
    """The pulls, and the paper's F with the rewards that they give as its weights."""

    tracker: Tracker
    objective: Objective
    rng: SplitMix64


@kernel
def _start(state: TopTwoState, seed: int) -> None:
    restart_tracker(state.tracker, seed)
    invalidate(state.objective)
    state.rng.state = seed


@kernel
def _choose(state: TopTwoState, _: int) -> int:
    """Draw an arm of the hardest piece, unless exploration is forced."""
    tracker, objective = state.tracker, state.objective
    count_rewards(tracker)
    pulls, rewards = tracker.pulls, tracker.rewards
    if needs_forced_exploration(rewards, total(pulls)) or not find_hardest_at(objective, rewards):
        return exploring_action(tracker)
    if not tracker.actions.are_the_arms:
        return _draw_action(state)
    active = objective.active
    place = objective.hardest_place
    # With the gradient g, the piece's value is Σ N_k·g_k. A uniform point in it picks a term.
    remaining = uniform(state.rng) * active.values[place]
    for j in range(active.start[place], active.start[place + 1]):
        remaining -= pulls[active.arms[j]] * active.entries[j]
        if remaining < 0.0:
            return int(active.arms[j])
    # Rounding can leave the sum of the terms just short of the value.
    return steepest(active, place)


@kernel
def _draw_action(state: TopTwoState) -> int:
    """Draw an action in proportion to its pulls times what it gains for its cost."""
    tracker, actions = state.tracker, state.tracker.actions
    best = best_against_hardest(tracker, state.objective)
    odds = tracker.gains[: actions.count]
    gather(tracker, actions.gains, odds)
    # An action that was never pulled could never be drawn. So √t more pulls are imagined for the
    # best response, and as many again for all the actions together.
    imagined = math.sqrt(total(tracker.pulls))
    for action in range(len(odds)):
        odds[action] *= tracker.pulls[action] + imagined * (1.0 / len(odds) + (action == best))
    remaining = uniform(state.rng) * total(odds)
    for action in range(len(odds)):
        remaining -= odds[action]
        if remaining < 0.0:
            return action
    return best


class TopTwo(SamplingRule):
    """The hardest piece, then an arm at random, in proportion to its pulls times its gradient."""

    name = "top-two"
    takes_actions = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = TopTwoState(
            tracker=new_tracker(monitor), objective=monitor.free_objective(), rng=SplitMix64()
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
