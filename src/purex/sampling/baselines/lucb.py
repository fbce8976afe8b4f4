"""LUCB (Kalyanakrishnan, Tewari, Auer and Stone 2012), with KL bounds (Kaufmann and
Kalyanakrishnan 2013).

It pulls two arms at a time: of the m leaders, the one with the lowest lower bound, and of the other
arms, the one with the highest upper bound.
"""

from __future__ import annotations

from purex.arrays import Floats, Ints, ints
from purex.evidence.monitor import Monitor
from purex.native.callbacks import bind
from purex.native.kernels import kernel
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


class LUCBState(Struct):
    standings: Standings
    left_out: Ints  # No arm ever is.
    second: int  # The arm of the last pair that is still to be pulled, or −1.


@kernel
def _start(state: LUCBState, seed: int) -> None:
    reset_confidence(state.standings.confidence)
    state.second = -1


@kernel
def _choose(state: LUCBState, _: int) -> int:
    """The second arm of the last pair, or else the first of a new one."""
    standings = state.standings
    if standings.tally.unseen:
        return least_pulled(standings.pulls)
    arm = state.second
    state.second = -1
    if arm < 0:
        update_standings(standings)
        arm, state.second = critical_pair(standings, state.left_out)
    return arm


class LUCB(SamplingRule):
    """The weakest leader and its strongest rival, by their KL bounds; for best arm and top m."""

    name = "lucb"
    follows_threshold = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = LUCBState(standings=new_standings(self, monitor), left_out=ints(len(monitor.pulls)))
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
