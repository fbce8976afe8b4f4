"""FWS with a guard against very long runs, aimed at the stopping threshold.

FWS feeds only the hardest piece. If the best arm starts unluckily while two others tie, it pours
samples into the tie and revisits the best arm at the √t rate. But every piece must pass before a
run ends, so samples spent early on an unfinished piece are nearly free.
"""

from __future__ import annotations

from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.evidence.objective import add_weight, forget
from purex.native.callbacks import bind, call
from purex.native.kernels import inline, kernel
from purex.sampling import fws
from purex.sampling.base import CompiledSamplingRule

_EVERY = 10  # rounds
_STARVED = 1 / 8  # of the most pulls


@inline
def _starved_arm(state: fws.State) -> int:
    """The least-fed arm that an unfinished piece needs, if it is far behind; otherwise −1."""
    wanted, target = state.aimed.lane.wanted, state.target
    poorest, richest = -1, 0.0
    for arm in range(len(target)):
        richest = max(richest, target[arm])
        if wanted[arm] and (poorest < 0 or target[arm] < target[poorest]):
            poorest = arm
    return poorest if poorest >= 0 and target[poorest] < _STARVED * richest else -1


@kernel
def _choose(state: fws.State, _: int) -> int:
    if state.on_relaxed != state.watch.on_relaxed:
        state.aimed, state.spare = state.spare, state.aimed
        state.on_relaxed = state.watch.on_relaxed
        forget(state.aimed)
    t = state.t + 1
    if t % _EVERY == 0 and not fws.is_forced(t, len(state.target)):
        arm = _starved_arm(state)
        if arm >= 0:
            state.t = t
            add_weight(state.aimed, arm, 1.0)
            return fws.track(state)
    return call(state.plain, 0)


class GuardedFWS(fws.FWS):
    """FWS on each piece's value over its threshold, with one round in ten for starved arms."""

    name, follows_threshold = "fws-guarded", True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = self._state(monitor)
        state.plain = bind(fws.choose, state)
        return CompiledSamplingRule(start=bind(fws.start, state), choose=bind(_choose, state))
