"""The optimal allocation at the current estimate, for any structure, from a warm start.

Near weights w, the reciprocal of a piece's value is at most Σ_k (w_k²·g_jk/f_j²)/w'_k at weights
w'; exactly so for Gaussian half-spaces that share no features. Given a mixture π of the pieces, the
best w' is then w_k·√(Σ_j π_j·g_jk/f_j²), and π moves toward the pieces of low value. Any mixture of
gradients bounds the optimum from above, which says when to stop.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.evidence.objective import new_active_pieces
from purex.native.callbacks import Callback, bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import assign, fill, normalise
from purex.sampling.baselines.best_arm_weights import Newton, best_arm_time, new_newton
from purex.sampling.requirements import best_arm_sign
from purex.sampling.sight import Sight, find_all, new_sight

_FLOOR = 1e-4  # the total share held back, so that a dropped arm or piece can soon return
_MOST_PIECES = 50_000


class Allocator(Struct):
    weights: Floats  # the solution
    reset: Callback
    solve: Callback  # takes the most steps to make; returns 0 if the estimate has no answer


class Ascent(Struct):
    sight: Sight
    tolerance: float
    answer_id: int
    mixture: Floats  # by piece; 0 for one not met yet
    mixed: Floats  # the mixture's gradient


class Formula(Struct):
    newton: Newton
    counts: Floats
    means: Floats
    sign: int
    weights: Floats


def new_allocator(monitor: Monitor, tolerance: float) -> Allocator:
    """By Newton steps if the structure declares plain best arm, and otherwise by ascent."""
    tally, n_arms = monitor.tally, monitor.structure.n_arms
    if sign := best_arm_sign(monitor.structure):
        formula = Formula(newton=new_newton(tally.model), sign=sign, weights=np.ones(n_arms))
        formula.counts, formula.means = tally.counts, tally.means
        reset, solve = bind(_reset_formula, formula), bind(_solve_formula, formula)
        return Allocator(weights=formula.weights, reset=reset, solve=solve)
    sight = new_sight(monitor)
    sight.pieces.active = new_active_pieces(_MOST_PIECES, 1_000_000 + 4 * n_arms)
    ascent = Ascent(
        sight=sight, tolerance=tolerance, mixture=np.zeros(_MOST_PIECES), mixed=np.zeros(n_arms)
    )
    return Allocator(weights=sight.weights, reset=bind(_reset, ascent), solve=bind(_ascend, ascent))


@kernel
def _reset_formula(formula: Formula, _: int) -> None:
    fill(formula.weights, 1.0 / len(formula.weights))


@kernel
def _solve_formula(formula: Formula, _: int) -> int:
    means, leader = formula.means, 0
    for arm in range(len(means)):
        if formula.counts[arm] == 0.0:
            return 0
        if formula.sign * means[arm] > formula.sign * means[leader]:
            leader = arm
    time = best_arm_time(formula.newton, means, leader, formula.weights)
    normalise(formula.weights)
    return 1 if time < math.inf else 0


@kernel
def _reset(ascent: Ascent, _: int) -> None:
    fill(ascent.sight.weights, 1.0 / len(ascent.mixed))
    fill(ascent.mixture, 0.0)
    ascent.answer_id = 0


@kernel
def _ascend(ascent: Ascent, steps: int) -> int:
    view, weights, mixed = ascent.sight.pieces, ascent.sight.weights, ascent.mixed
    active, mixture = view.active, ascent.mixture
    for _ in range(steps):
        if not find_all(ascent.sight):
            return 0
        if ascent.answer_id != view.lane.answer_id:
            ascent.answer_id = view.lane.answer_id
            fill(mixture[: view.lane.count], 0.0)
        mass = 0.0
        for i in range(active.count):
            slot = active.pieces[i] % len(mixture)
            before = max(mixture[slot], _FLOOR / active.count) if mixture[slot] else 1.0
            mixture[slot] = before * view.least / active.values[i]
            mass += mixture[slot]
        fill(mixed, 0.0)
        norm = 0.0
        for i in range(active.count):
            slot = active.pieces[i] % len(mixture)
            mixture[slot] /= mass
            share = mixture[slot] * (view.least / active.values[i]) ** 2
            norm += share
            for j in range(active.start[i], active.start[i + 1]):
                mixed[active.arms[j]] += share * min(active.entries[j] / view.least, 1e200)
        ceiling = 0.0
        for arm in range(len(mixed)):
            ceiling = max(ceiling, mixed[arm] / norm)
            mixed[arm] = weights[arm] * math.sqrt(mixed[arm]) + 1e-300
        normalise(mixed)
        for arm in range(len(mixed)):
            mixed[arm] = max(mixed[arm], _FLOOR / len(mixed))
        normalise(mixed)
        assign(weights, mixed)
        if ceiling < 1.0 + ascent.tolerance:
            break
    return 1
