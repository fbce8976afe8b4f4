"""Tracking the optimal allocation of the true means."""

from __future__ import annotations

from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import total
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.requirements import true_optimum
from purex.sampling.tracking import furthest_behind, least_pulled, needs_forced_exploration


class OracleState(Struct):
    """The pulls, and the allocation that they follow."""

    pulls: Floats
    allocation: Floats


@kernel
def _choose(state: OracleState, _: int) -> int:
    """D-tracking, with forced exploration."""
    t = total(state.pulls)
    if needs_forced_exploration(state.pulls, t):
        return least_pulled(state.pulls)
    return furthest_behind(state.pulls, state.allocation, t)


class Oracle(SamplingRule):
    """Tracks the optimal allocation of the true means; for simulations only."""

    name = "oracle"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        _, allocation = true_optimum(self, monitor, truth, "'track-and-stop' uses the estimate.")
        choose = bind(_choose, OracleState(pulls=monitor.pulls, allocation=allocation))
        return CompiledSamplingRule(start=choose, choose=choose)  # There is no state to start.
