"""Round robin."""

from __future__ import annotations

from purex.arrays import Floats
from purex.estimation.tally import Tally
from purex.evidence.monitor import Monitor
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.sampling.base import CompiledSamplingRule, SamplingRule


@kernel
def least_pulled(tally: Tally, _: int) -> int:
    pulls, best = tally.pulls, 0
    for arm in range(1, len(pulls)):
        if pulls[arm] < pulls[best]:
            best = arm
    return best


class Uniform(SamplingRule):
    """Each arm in turn."""

    name = "uniform"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        choose = bind(least_pulled, monitor.tally)
        return CompiledSamplingRule(start=choose, choose=choose)
