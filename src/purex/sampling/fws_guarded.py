"""FWS with a guard against very long runs, aimed at the stopping threshold.

FWS feeds only the hardest piece. If the best arm starts unluckily while two others tie, it pours
samples into the tie and revisits the best arm at the √t rate. But every piece must pass before a
run ends, so samples spent early on an unfinished piece are nearly free.
"""

from __future__ import annotations

import math

from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, invalidate
from purex.evidence.schedule import Schedule
from purex.native.callbacks import Callback, bind, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.sampling.base import CompiledSamplingRule
from purex.sampling.fws import (
    FWS,
    FWSState,
    choose_action,
    is_forced,
    next_action,
    start,
    step_toward,
)

# These two numbers affect how many samples a run takes, and not the guarantee.
# The guard may take one round in this many.
_ROUNDS_PER_GUARD = 10
# An arm is starved if the cost of its target is under this fraction of the largest.
_STARVED = 1 / 8


class GuardState(Struct):
    fws: FWSState
    choose_by_fws: Callback
    schedule: Schedule
    # FWS follows the objective of whichever test the schedule targets. The two share their weights.
    main: Objective
    relaxed: Objective
    targets_relaxed: bool


@kernel
def _choose(guard: GuardState, _: int) -> int:
    fws = guard.fws
    if guard.targets_relaxed != guard.schedule.targets_relaxed:
        guard.targets_relaxed = guard.schedule.targets_relaxed
        fws.F = guard.relaxed if guard.targets_relaxed else guard.main
        invalidate(fws.F)
    t = fws.t + 1
    if t % _ROUNDS_PER_GUARD == 0 and not is_forced(t, len(fws.actions.cover)):
        action = _starved_action(fws)
        if action >= 0:  # This round's z is all on that action.
            fws.t = t
            step_toward(fws, action, 1.0)
            fws.X_cost += fws.actions.cost[action]
            return next_action(fws)
    return call(guard.choose_by_fws, 0)


@inline
def _starved_action(fws: FWSState) -> int:
    """Of the arms that unfinished pieces need, an action for the least fed; −1 if none starves."""
    needed_arms, actions = fws.F.test.status.needed_arms, fws.actions
    least_fed = -1
    least = math.inf
    largest = 0.0
    for arm, action in enumerate(actions.revealer):
        fed = fws.F.weighting.weights[arm] * actions.cost[action]
        largest = max(largest, fed)
        if needed_arms[arm] and fed < least:
            least_fed, least = action, fed
    return least_fed if least < _STARVED * largest else -1


class GuardedFWS(FWS):
    """FWS on each piece's value over its threshold, with one round in ten for starved arms.

    This is the sampling rule that goes with every stopping rule but "betting".

    Parameters
    ----------
    r_scale, r_exponent, r
        As for `FWS`.

    Examples
    --------
    >>> import purex
    >>> rule = purex.GuardedFWS(r_scale=0.5)
    >>> purex.simulate(purex.BestArm(3), [0, 1, 0], runs=5, seed=0, sampling=rule).sampling
    'fws-guarded'
    """

    name = "fws-guarded"
    follows_threshold = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        fws = self._state(monitor)
        relaxed = main = fws.F
        if len(monitor.tests) > 1:
            relaxed = monitor.objective(main.weighting.weights, per_threshold=True, test=1)
        guard = GuardState(
            fws=fws,
            choose_by_fws=bind(choose_action, fws),
            schedule=monitor.schedule,
            main=main,
            relaxed=relaxed,
        )
        # The guard needs no start of its own, because `_choose` turns it to the targeted test.
        return CompiledSamplingRule(start=bind(start, fws), choose=bind(_choose, guard))
