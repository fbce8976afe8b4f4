"""Best Challenger (Garivier and Kaufmann 2016; for any structure, Ménard 2019)."""

from __future__ import annotations

from purex.arrays import Floats
from purex.evidence.active_pieces import steepest
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, find_hardest_at, invalidate
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import total
from purex.sampling.action_tracking import (
    Tracker,
    best_against_hardest,
    count_rewards,
    exploring_action,
    new_tracker,
    restart_tracker,
)
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.tracking import needs_forced_exploration


class BestChallengerState(Struct):
    """The pulls, and the paper's F with the rewards that they give as its weights."""

    tracker: Tracker
    objective: Objective


@kernel
def _start(state: BestChallengerState, seed: int) -> None:
    restart_tracker(state.tracker, seed)
    invalidate(state.objective)


@kernel
def _choose(state: BestChallengerState, _: int) -> int:
    """The action with the largest gradient in the hardest piece, unless exploration is forced."""
    tracker, objective = state.tracker, state.objective
    count_rewards(tracker)
    rewards = tracker.rewards
    is_forced = needs_forced_exploration(rewards, total(tracker.pulls))
    if is_forced or not find_hardest_at(objective, rewards):
        return exploring_action(tracker)
    if tracker.actions.are_the_arms:
        return steepest(objective.active, objective.hardest_place)
    return best_against_hardest(tracker, objective)


class BestChallenger(SamplingRule):
    """The action that adds most, for its cost, to the evidence against the hardest piece."""

    name = "best-challenger"
    takes_actions = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = BestChallengerState(
            tracker=new_tracker(monitor), objective=monitor.free_objective()
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
