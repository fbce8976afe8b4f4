"""Frank-Wolfe-based Sampling: Algorithm 1 of Wang, Tzeng and Proutiere (2021).

The target allocation x(t) is kept as X = t·x(t). The update x ← (1 − 1/t)·x + z/t is then X += z,
and since each piece's value is linear in the scale of the weights, f_j(X) = t·f_j(x).
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from purex.arrays import Floats, as_number
from purex.errors import InputError
from purex.evidence.monitor import Monitor
from purex.evidence.objective import View, add_evenly, add_weight, forget, scan
from purex.evidence.schedule import Watch
from purex.native.callbacks import Callback, bind, bind_python, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.matrix_game import MatrixGame, new_matrix_game, solve


class State(Struct):
    watch: Watch
    t: int
    target: Floats  # X
    aimed: View  # of the lane that is sampled for
    spare: View  # of the other, if there is one
    on_relaxed: bool
    game: MatrixGame
    plain: Callback  # `choose`, for a rule that wraps it

    r: float
    r_scale: float
    r_exponent: float
    custom_r: bool
    set_r: Callback

    n_active: int  # in the last round; 0 if it was forced


@kernel
def choose(state: State, _: int) -> int:
    """One round of Algorithm 1."""
    view, n_arms = state.aimed, len(state.target)
    t = state.t = state.t + 1
    if is_forced(t, n_arms) or not scan(view, (t - 1) * _radius(state, t)):
        state.n_active = 0
        add_evenly(view, 1.0 / n_arms)
    else:  # the pieces within r_t of the minimum span the r-subdifferential
        state.n_active = view.active.count
        solve(state.game, view.active, 1.0 / (t - 1))
        for i in range(state.game.size):
            if state.game.weights[i] > 0.0:
                add_weight(view, state.game.arms[i], state.game.weights[i])
    return track(state)


@inline
def is_forced(t: int, n_arms: int) -> bool:
    """Whether ⌊t/K⌋ is a perfect square."""
    root = int(math.sqrt((t + 0.5) / n_arms))
    return t < (root * root + 1) * n_arms


@inline
def _radius(state: State, t: int) -> float:
    if state.custom_r:
        call(state.set_r, t)
        return state.r
    return state.r_scale * math.exp(-state.r_exponent * math.log(t))


@inline
def track(state: State) -> int:
    """The arm with the largest ratio of target to pulls."""
    target, pulls = state.target, state.watch.tally.pulls
    best, most, of = 0, target[0], pulls[0]
    for arm in range(1, len(target)):
        if target[arm] * of > most * pulls[arm] * (1.0 + 1e-12):  # rounding breaks no tie
            best, most, of = arm, target[arm], pulls[arm]
    return best


@kernel
def start(state: State, seed: int) -> None:
    total = 0.0
    for arm, pulls in enumerate(state.watch.tally.pulls):
        state.target[arm] = pulls
        total += pulls
    state.t = int(total)
    forget(state.aimed)
    forget(state.spare)


class FWS(SamplingRule):
    """Algorithm 1 of the paper, exactly.

    Pieces within r_t = r_scale·t^(−r_exponent)/K of the hardest enter the Frank-Wolfe step. `r`
    replaces that sequence with any function of t, at the cost of a Python call each round.
    """

    name = "fws"

    def __init__(
        self,
        *,
        r_scale: float = 1.0,
        r_exponent: float = 0.9,
        r: Callable[[int], float] | None = None,
    ) -> None:
        self.r_scale = as_number("r_scale", r_scale, least=0)
        self.r_exponent = as_number("r_exponent", r_exponent, least=0)
        if r is not None and not callable(r):
            raise InputError(f"r must be a function of the round t; got {r!r}.")
        self.r = r

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = self._state(monitor)
        return CompiledSamplingRule(start=bind(start, state), choose=bind(choose, state))

    def _state(self, monitor: Monitor) -> State:
        n_arms = monitor.structure.n_arms
        target = np.zeros(n_arms)
        views = [monitor.view(target, self.follows_threshold, lane) for lane in monitor.lanes]
        state = State(
            watch=monitor.watch,
            target=target,
            aimed=views[0],
            spare=views[-1],
            game=new_matrix_game(n_arms, len(views[0].active.pieces)),
            r_scale=self.r_scale / n_arms,
            r_exponent=self.r_exponent,
        )
        if (r := self.r) is not None:

            def set_r(t: int) -> None:
                state.r = as_number(f"r({t})", r(t), least=0)

            state.custom_r, state.set_r = True, bind_python(set_r)
        return state
