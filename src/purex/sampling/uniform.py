"""Round robin."""

from __future__ import annotations

from purex.arrays import Floats
from purex.evidence.monitor import Monitor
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


class Uniform(SamplingRule):
    """Each arm in turn."""

    name = "uniform"
    takes_actions = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        choose = bind(_choose, _Turns(pulls=monitor.pulls))
        return CompiledSamplingRule(start=choose, choose=choose)  # There is no state to start.
