"""The sampling half of Kim and Nelson's procedure (2001). `kim_nelson_race.py` has the race."""

from __future__ import annotations

from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.kim_nelson_race import CompiledKimNelson, Race
from purex.sampling.requirements import unsupported


class _Turns(Struct):
    race: Race
    pulls: Floats


@kernel
def _choose(turns: _Turns, _: int) -> int:
    """The arm still in the race that has the fewest pulls, not counting those that were wasted."""
    race = turns.race
    best = -1
    fewest = 0.0
    for arm in range(len(turns.pulls)):
        pulls = turns.pulls[arm] - (race.tally.counts[arm] - race.kept[arm])
        if not race.has_left[arm] and (best < 0 or pulls < fewest):
            best, fewest = arm, pulls
    return best


class Survivors(SamplingRule):
    """Each arm in turn, until the stopping rule kim-nelson drops it; for Gaussian best arm."""

    name = "kim-nelson"
    follows_threshold = True
    default_stopping = "kim-nelson"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        if not isinstance(monitor.rule, CompiledKimNelson):
            advice = "'successive-elimination' takes any."
            raise unsupported(self, "the stopping rule 'kim-nelson'", advice)
        choose = bind(_choose, _Turns(race=monitor.rule.race, pulls=monitor.pulls))
        return CompiledSamplingRule(start=choose, choose=choose)  # There is no state to start.
