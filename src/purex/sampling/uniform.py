"""Round robin."""

from __future__ import annotations

from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.evidence.schedule import Schedule
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.tracking import least_pulled


class _Turns(Struct):
    pulls: Floats


@kernel
def _choose(state: _Turns, _: int) -> int:
    return least_pulled(state.pulls)


@kernel
def _choose_by_ticket(schedule: Schedule, _: int) -> int:
    return schedule.tickets_asked % len(schedule.actions.cost)


class Uniform(SamplingRule):
    """Each arm in turn."""

    name = "uniform"
    takes_actions = True
    plans_blocks = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        if monitor.stopping.needs_blocks:
            # Making up for a failed ticket would let the time of its failure alter a block's
            # counts.
            choose = bind(_choose_by_ticket, monitor.schedule)
        else:
            choose = bind(_choose, _Turns(pulls=monitor.pulls))
        return CompiledSamplingRule(start=choose, choose=choose)  # There is no state to start.
