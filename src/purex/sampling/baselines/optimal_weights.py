"""The optimal allocation at the current estimate, for any structure, from a warm start.

Piece j has the value f_j and the gradient g_j at the weights w, and F is the least of those values.
At nearby weights w', the reciprocal of a piece's value is at most Σ_k (w_k²·g_jk/f_j²)/w'_k. That
is exact for Gaussian half-spaces that share no features. Given a mixture π of the pieces, the best
w' is then proportional to w_k·√(Σ_j π_j·g_jk/f_j²), and π moves toward the pieces of low value. The
largest entry of any mixture of gradients bounds the optimum from above, which says when to stop.
Over actions, the same steps are taken on their shares of the cost.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.evidence.active_pieces import new_active_pieces
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, find_all
from purex.native.callbacks import Callback, bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import fill, normalise
from purex.sampling.action_tracking import (
    Tracker,
    gather,
    new_shares,
    offer_gains,
    share_equally,
    spread,
)
from purex.sampling.baselines.best_arm_weights import Newton, best_arm_time, new_newton
from purex.sampling.requirements import best_arm_sign

# Each arm and each piece keeps this part of an equal share, so that if dropped it can soon return.
_FLOOR = 1e-4
# There is room for this many pieces. Their gradients may have this many entries in all, and a few
# more for each arm.
_MOST_PIECES = 50_000
_MOST_ENTRIES = 1_000_000
_MORE_ENTRIES_PER_ARM = 4
# An infinite gradient is cut to the first of these, and the second is added to each new weight. So
# the weights always have a finite, positive sum to be divided by.
_LARGEST_GRADIENT = 1e200
_LEAST_WEIGHT = 1e-300


class Allocator(Struct):
    """A solver for the optimal allocation of the estimate. Each solution starts from the last."""

    weights: Floats  # This is the solution: a share of the cost for each place.
    reset: Callback  # It goes back to equal weights.
    solve: Callback  # It takes the most steps to make, and returns 0 on a tie or with no estimate.


class Ascent(Struct):
    """The state of the solver for any structure."""

    tracker: Tracker
    shares: Floats  # This is the allocation. The objective has the weights that it gives the arms.
    objective: Objective
    tolerance: float  # It stops once F is provably within this fraction of the optimum.
    answer_id: int  # The mixture is over the pieces of this answer.
    mixture: Floats  # This is π. It is zero for a piece that has not been met yet.
    mixed_gradient: Floats


class BestArmSolver(Struct):
    """The state of the solver for plain best arm."""

    newton: Newton
    counts: Floats
    means: Floats
    sign: int  # It is 1 if larger means are better, and −1 if smaller.
    weights: Floats


def new_allocator(monitor: Monitor, tracker: Tracker, tolerance: float) -> Allocator:
    """A solver by Newton steps if the structure declares plain best arm, or else by ascent."""
    tally = monitor.tally
    n_arms = monitor.structure.n_arms
    if monitor.actions.are_the_arms and (sign := best_arm_sign(monitor.structure)):
        solver = BestArmSolver(
            newton=new_newton(tally.family),
            counts=tally.counts,
            means=tally.means,
            sign=sign,
            weights=np.ones(n_arms),
        )
        return Allocator(
            weights=solver.weights,
            reset=bind(_reset_best_arm, solver),
            solve=bind(_solve_best_arm, solver),
        )
    objective = monitor.free_objective()
    n_entries = _MOST_ENTRIES + _MORE_ENTRIES_PER_ARM * n_arms
    objective.active = new_active_pieces(_MOST_PIECES, n_entries)
    ascent = Ascent(
        tracker=tracker,
        shares=new_shares(tracker, objective.weighting.weights),
        objective=objective,
        tolerance=tolerance,
        mixture=np.zeros(_MOST_PIECES),
        mixed_gradient=np.zeros(n_arms),
    )
    return Allocator(
        weights=ascent.shares,
        reset=bind(_reset_ascent, ascent),
        solve=bind(_ascend, ascent),
    )


@kernel
def _reset_best_arm(solver: BestArmSolver, _: int) -> None:
    fill(solver.weights, 1.0 / len(solver.weights))


@kernel
def _solve_best_arm(solver: BestArmSolver, _: int) -> int:
    """Find the allocation of the sample means. It returns 0 on a tie, or for an unseen arm."""
    means = solver.means
    leader = 0
    for arm in range(len(means)):
        if solver.counts[arm] == 0.0:
            return 0
        if solver.sign * means[arm] > solver.sign * means[leader]:
            leader = arm
    time = best_arm_time(solver.newton, means, leader, solver.weights)
    normalise(solver.weights)
    return 1 if time < math.inf else 0


@kernel
def _reset_ascent(ascent: Ascent, _: int) -> None:
    share_equally(ascent.tracker, ascent.shares)
    fill(ascent.mixture, 0.0)
    ascent.answer_id = 0


@kernel
def _ascend(ascent: Ascent, most_steps: int) -> int:
    """Improve the weights until they are near enough. It returns 0 if F has no gradient."""
    objective = ascent.objective
    active = objective.active
    tracker = ascent.tracker
    mixture = ascent.mixture
    for _ in range(most_steps):
        spread(tracker, ascent.shares, objective.weighting.weights)
        if not find_all(objective):
            return 0
        if ascent.answer_id != objective.test.leader.id:
            ascent.answer_id = objective.test.leader.id
            fill(mixture[: objective.test.leader.n_pieces], 0.0)

        # Each π_j is multiplied by F/f_j. Pieces beyond the mixture's length share its slots.
        mass = 0.0
        for i in range(active.count):
            slot = active.pieces[i] % len(mixture)
            before = max(mixture[slot], _FLOOR / active.count) if mixture[slot] else 1.0
            mixture[slot] = before * objective.least / active.values[i]
            mass += mixture[slot]

        # The gradients are mixed with the shares π_j·(F/f_j)², in units of F.
        mixed_gradient = ascent.mixed_gradient
        fill(mixed_gradient, 0.0)
        total_share = 0.0
        for i in range(active.count):
            slot = active.pieces[i] % len(mixture)
            mixture[slot] /= mass
            share = mixture[slot] * (objective.least / active.values[i]) ** 2
            total_share += share
            for j in range(active.start[i], active.start[i + 1]):
                entry = min(active.entries[j] / objective.least, _LARGEST_GRADIENT)
                mixed_gradient[active.arms[j]] += share * entry

        offer_gains(tracker, mixed_gradient)
        gains = tracker.gains
        gather(tracker, mixed_gradient, gains)
        shares = ascent.shares[: tracker.actions.count]
        # The optimum is at most this many times F.
        upper_bound = 0.0
        for action in range(len(shares)):
            upper_bound = max(upper_bound, gains[action] / total_share)
            shares[action] = shares[action] * math.sqrt(gains[action]) + _LEAST_WEIGHT
        normalise(shares)
        for action in range(len(shares)):
            shares[action] = max(shares[action], _FLOOR / len(shares))
        normalise(shares)
        if upper_bound < 1.0 + ascent.tolerance:
            break
    return 1
