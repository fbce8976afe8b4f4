"""Successive elimination (Even-Dar, Mannor and Mansour 2006), with the KL bounds and the top m of
KL-Racing (Kaufmann and Kalyanakrishnan 2013).

Each stage pulls every arm that is still in the race. An arm then leaves if its bounds settle which
side of the podium it is on. The race does not decide when a run ends: if it is over and there is no
verdict, the arms that are no longer settled come back.
"""

from __future__ import annotations

from purex.arrays import Floats, Ints, ints
from purex.evidence.monitor import Monitor
from purex.native.callbacks import bind
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.confidence import reset_confidence
from purex.sampling.baselines.standings import (
    Standings,
    critical_pair,
    new_standings,
    update_standings,
)
from purex.sampling.tracking import least_pulled


class EliminationState(Struct):
    standings: Standings
    has_left: Ints
    next_arm: int  # The stage has passed the arms before this one.


@inline
def _bring_all_back(state: EliminationState) -> None:
    for arm in range(len(state.has_left)):
        state.has_left[arm] = 0


@kernel
def _start(state: EliminationState, seed: int) -> None:
    reset_confidence(state.standings.confidence)
    _bring_all_back(state)
    state.next_arm = len(state.has_left)


@kernel
def _eliminate(state: EliminationState) -> bool:
    """Take out the arms that are settled. False, with none taken out, if the race is over."""
    standings = state.standings
    sign, worse, better = standings.sign, standings.worse_ends, standings.better_ends
    leader, rival = critical_pair(standings, state.has_left)
    if leader < 0 or rival < 0 or sign * (better[rival] - worse[leader]) < standings.epsilon:
        return False
    for arm in range(len(worse)):
        overlap = (
            better[rival] - worse[arm] if standings.leads[arm] else better[arm] - worse[leader]
        )
        if sign * overlap < standings.epsilon:
            state.has_left[arm] = 1
    return True


@kernel
def _begin_stage(state: EliminationState) -> None:
    update_standings(state.standings)
    state.next_arm = 0
    if _eliminate(state):
        return
    _bring_all_back(state)
    if not _eliminate(state):  # Every arm is settled, so the closest two go on.
        leader, rival = critical_pair(state.standings, state.has_left)
        for arm in range(len(state.has_left)):
            state.has_left[arm] = arm not in (leader, rival)


@kernel
def _choose(state: EliminationState, _: int) -> int:
    """The next arm of the stage."""
    if state.standings.tally.unseen:
        return least_pulled(state.standings.pulls)
    while True:
        if state.next_arm == len(state.has_left):
            _begin_stage(state)
        state.next_arm += 1
        if not state.has_left[state.next_arm - 1]:
            return state.next_arm - 1


class SuccessiveElimination(SamplingRule):
    """Each arm in turn, until its KL bounds settle it; for best arm and top m."""

    name = "successive-elimination"
    follows_threshold = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = EliminationState(
            standings=new_standings(self, monitor), has_left=ints(len(monitor.pulls))
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
