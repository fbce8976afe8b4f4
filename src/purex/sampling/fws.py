"""Frank-Wolfe-based Sampling: Algorithm 1 of Wang, Tzeng and Proutiere (2021).

The target allocation x(t) is kept as X = t·x(t). The update x ← (1 − 1/t)·x + z/t is then X ← X +
z. A piece's value is linear in the scale of the weights, so f_j(X) = t·f_j(x), with the same
gradient. docs/internals.md goes through the algorithm line by line.

Over actions, x and z are shares of the cost, and X is the pulls that it buys. Each step spends what
buys one pull, so nothing depends on the unit of cost. Forced exploration is over the cover.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from purex.actions import Actions, places_of
from purex.arrays import Floats, as_number
from purex.errors import InputError
from purex.estimation.weighting import add_weight, mark_stale
from purex.evidence.active_pieces import CLEARLY_MORE
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, find_active_pieces, invalidate
from purex.evidence.pulls import add_rewards
from purex.native.callbacks import Callback, bind, bind_python, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import fill
from purex.sampling.action_gradients import ActionGame, new_action_game, solve_over_actions
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.matrix_game import MatrixGame, new_matrix_game, solve
from purex.sampling.tracking import furthest_behind


class FWSState(Struct):
    t: int
    X: Floats  # The pulls that each action should have had by now.
    X_cost: float  # What those would cost. If each pull costs one, it is t.
    pulls: Floats  # The pulls that each has had: the paper's t·ω(t).
    actions: Actions
    F: Objective  # Its weights are the rewards of each arm that X would give.
    game: MatrixGame
    # These are unset if the actions are the arms. The step is a callback, so that it is then not
    # compiled.
    action_game: ActionGame
    step_over_actions: Callback

    # The sequence r_t: either r_scale·t^(−r_exponent), or a Python function that sets `r`.
    # Here r_scale has been divided by K already.
    r_scale: float
    r_exponent: float
    has_own_r: bool
    set_r: Callback
    r: float


@kernel
def choose_action(fws: FWSState, _: int) -> int:
    """One round of Algorithm 1."""
    t = fws.t = fws.t + 1
    # The pieces within r_t of the minimum are active. Their gradients span H, the
    # r-subdifferential.
    is_steered = not is_forced(t, len(fws.actions.cover)) and find_active_pieces(
        fws.F, (t - 1) * _r(fws, t)
    )
    if not fws.actions.are_the_arms:
        return call(fws.step_over_actions, 1 if is_steered else 0)
    if not is_steered:
        # z(t) = (1/K, ..., 1/K), and x(t) = (1 − 1/t)·x(t − 1) + z(t)/t.
        _step_toward_uniform(fws)
    else:
        # z(t) = argmax over z of min over h in H of ⟨z − x(t − 1), h⟩, where ⟨x, ∇f_j⟩ = f_j(x).
        z, H = fws.game, fws.F.active
        solve(z, H, 1.0 / fws.X_cost)
        # x(t) = (1 − 1/t)·x(t − 1) + z(t)/t.
        for i in range(z.size):
            if z.weights[i] > 0.0:
                fws.X[z.arms[i]] += z.weights[i]
                add_weight(fws.F.weighting, z.arms[i], z.weights[i])
    fws.X_cost += 1.0
    # A_t = argmax over k of x_k(t)/ω_k(t − 1).
    return most_behind(fws.X, fws.pulls)


@kernel
def _step_over_actions(fws: FWSState, is_steered: int) -> int:
    """The rest of a round, where z is shares of the cost."""
    actions, z = fws.actions, fws.action_game.game
    if is_steered:
        solve_over_actions(fws.action_game, fws.F.active, 1.0 / fws.X_cost)
    else:
        mark_stale(fws.F.weighting)
    places = z.arms[: z.size] if is_steered else actions.cover
    pulls_bought = 0.0  # By a unit of cost.
    for i, action in enumerate(places):
        pulls_bought += (z.weights[i] if is_steered else 1.0) / actions.cost[action]
    for i, action in enumerate(places):
        share = z.weights[i] if is_steered else 1.0
        if share > 0.0:
            step_toward(fws, action, share / actions.cost[action] / pulls_bought)
    fws.X_cost += (1.0 if is_steered else len(places)) / pulls_bought
    return next_action(fws)


@inline
def next_action(fws: FWSState) -> int:
    """The action whose pulls lag X the most."""
    if fws.actions.are_the_arms:
        return most_behind(fws.X, fws.pulls)
    # A ratio would give a pull at once to any action with a sliver of X, however dear.
    return furthest_behind(fws.pulls[: fws.actions.count], fws.X, 1.0)


@inline
def is_forced(t: int, n_actions: int) -> bool:
    """Whether round t is for forced exploration, which it is if ⌊t/K⌋ is a perfect square."""
    root = int(math.sqrt((t + 0.5) / n_actions))  # The half keeps rounding from missing a square.
    return t < (root * root + 1) * n_actions


@inline
def _r(fws: FWSState, t: int) -> float:
    if fws.has_own_r:
        call(fws.set_r, t)
        return fws.r
    return fws.r_scale * math.exp(-fws.r_exponent * math.log(t))


@inline
def step_toward(fws: FWSState, action: int, pulls: float) -> None:
    """Add one entry of z to X, as a number of pulls."""
    fws.X[action] += pulls
    for at in places_of(fws.actions, action):
        add_weight(fws.F.weighting, fws.actions.arms[at], pulls * fws.actions.chance[at])


@inline
def _step_toward_uniform(fws: FWSState) -> None:
    """The actions must be the arms, so that F's weights equal X."""
    # Every weight changes, so the design matrix is better inverted afresh than updated.
    mark_stale(fws.F.weighting)
    X, weights = fws.X, fws.F.weighting.weights
    for arm in range(len(X)):
        X[arm] = weights[arm] = X[arm] + 1.0 / len(X)


@inline
def most_behind(X: Floats, pulls: Floats) -> int:
    """The action with the largest ratio of X to pulls. Ties go to the lower index."""
    best = action = 0
    while action < len(X):
        best = action
        bar = X[best] * CLEARLY_MORE
        action += 1
        # Written as one loop, each comparison would wait for the one before it.
        while action < len(X) and not X[action] * pulls[best] > bar * pulls[action]:
            action += 1
    return best


@kernel
def start(fws: FWSState, seed: int) -> None:
    """Begin with x(t) = ω(t), once the cover has been pulled."""
    weights = fws.F.weighting.weights
    fill(weights, 0.0)
    n_pulls = 0.0
    fws.X_cost = 0.0
    for action, pulls in enumerate(fws.pulls):
        fws.X[action] = pulls
        add_rewards(weights, fws.actions, action, pulls)
        n_pulls += pulls
        fws.X_cost += pulls * fws.actions.cost[action]
    fws.t = int(n_pulls)
    invalidate(fws.F)
    if not fws.actions.are_the_arms:
        fill(fws.action_game.lately, 0.0)


class FWS(SamplingRule):
    """Algorithm 1 of the paper.

    docs/paper.md lists the shortcuts that it takes in large problems.

    Parameters
    ----------
    r_scale, r_exponent
        Pieces within r_t = r_scale·t^(−r_exponent)/K of the hardest enter the Frank-Wolfe step.
        The paper's Theorem 1 needs r_scale > 0 and 0 < r_exponent < 1. Verdicts hold in any case.
    r
        Any function of the round t, to replace that sequence. It costs a Python call each round.

    Examples
    --------
    >>> import purex
    >>> rule = purex.FWS(r_exponent=0.8)
    >>> purex.simulate(purex.BestArm(3), [0, 1, 0], runs=5, seed=0, sampling=rule).errors
    0
    """

    name = "fws"
    takes_actions = True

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
        fws = self._state(monitor)
        return CompiledSamplingRule(start=bind(start, fws), choose=bind(choose_action, fws))

    def _state(self, monitor: Monitor) -> FWSState:
        actions = monitor.actions
        objective = monitor.objective(np.zeros(monitor.structure.n_arms), self.follows_threshold)
        most_active = len(objective.active.pieces)
        fws = FWSState(
            X=np.zeros(len(actions.cost)),
            pulls=monitor.pulls,
            actions=actions,
            F=objective,
            r_scale=self.r_scale / len(actions.cover),
            r_exponent=self.r_exponent,
        )
        if actions.are_the_arms:
            fws.game = new_matrix_game(actions.count, most_active)
        else:
            fws.action_game = new_action_game(actions, most_active)
            fws.step_over_actions = bind(_step_over_actions, fws)
        if (r := self.r) is not None:

            def set_r(t: int) -> None:
                fws.r = as_number(f"r({t})", r(t), least=0)

            fws.has_own_r = True
            fws.set_r = bind_python(set_r)
        return fws
