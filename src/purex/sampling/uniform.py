"""Round robin."""

from __future__ import annotations

from purex.actions import Actions
from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.evidence.schedule import Schedule
from purex.native.callbacks import bind
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.tracking import least_pulled


class _Turns(Struct):
    actions: Actions
    pulls: Floats


@inline
def _n_in_turn(actions: Actions) -> int:
    """The first so many places take turns: all of a list, or the cover of a pool."""
    return len(actions.cover) if actions.is_pool else actions.count


@kernel
def _choose(state: _Turns, _: int) -> int:
    return least_pulled(state.pulls[: _n_in_turn(state.actions)])


@kernel
def _choose_by_ticket(schedule: Schedule, _: int) -> int:
    return schedule.tickets_asked % _n_in_turn(schedule.actions)


class Uniform(SamplingRule):
    """Each action in turn; or, if they are too many to list, a few that reveal every arm."""

    name = "uniform"
    takes_actions = True
    plans_blocks = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        if monitor.stopping.needs_blocks:
            # Making up for a failed ticket would let the time of its failure alter a block's
            # counts.
            choose = bind(_choose_by_ticket, monitor.schedule)
        else:
            choose = bind(_choose, _Turns(actions=monitor.actions, pulls=monitor.pulls))
        return CompiledSamplingRule(start=choose, choose=choose)  # There is no state to start.
