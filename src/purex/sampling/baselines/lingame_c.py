"""LinGame-C (Degenne, Ménard, Shang and Valko 2020): CG-C in the paper's tables.

One AdaHedge learner plays all the pairs of an answer and an arm, which form a table with a row for
each answer. An answer gets its row when it first leads. The rows that have no answer yet all have
the same gains, so only the first of those is computed, and it stands for the rest.
"""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np

from purex import limits
from purex.arrays import Floats, Matrix, as_count
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, find_hardest, hardest_gradient
from purex.native.callbacks import Callback, bind, bind_python, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import assign, fill, largest, total
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.adahedge import INITIAL_MIXABILITY_GAP, add_gains, set_weights
from purex.sampling.baselines.lingame import leverage, optimistic_gain
from purex.sampling.requirements import require_features, unsupported
from purex.sampling.tracking import least_pulled


class ConvexLinGameState(Struct):
    """The learner's table. A pair's weight is its row's share times its weight within the row."""

    pulls: Floats
    objective: Objective  # Its weights are those of the leading answer's row.
    answer_id: int  # This is the answer that `leading_row` belongs to, or 0 for none.
    leading_row: int
    find_row: Callback  # It returns the leading answer's row.
    forget_rows: Callback
    n_computed: int  # So many rows are computed. The last of them stands for all that follow.

    mixability_gap: float  # It is cumulative.
    cumulative_gains: Matrix
    weights: Matrix  # Each row sums to 1.
    row_shares: Floats
    row_potentials: Floats
    surplus: Matrix  # Each entry is a pair's pulls, less the sum of its weights so far.

    # These are one round's gains: in the leading answer's row, and in every other row.
    leading_gains: Floats
    other_gains: Floats


@kernel
def _start(state: ConvexLinGameState, seed: int) -> None:
    call(state.forget_rows, 0)
    state.answer_id = 0
    state.n_computed = 1
    state.mixability_gap = INITIAL_MIXABILITY_GAP
    fill(state.cumulative_gains[0], 0.0)
    for row in range(len(state.surplus)):
        fill(state.surplus[row], 0.0)


@kernel
def _set_row_shares(state: ConvexLinGameState) -> float:
    """Set each row's share from its potential, and return the potential of the whole table."""
    n_computed = state.n_computed
    shares = state.row_shares
    top = largest(state.row_potentials[:n_computed])
    mass = 0.0
    for row in range(n_computed):
        shares[row] = math.exp(state.row_potentials[row] - top)
        n_copies = 1 if row < n_computed - 1 else len(shares) - row
        mass += shares[row] * n_copies
    for row in range(n_computed):
        shares[row] /= mass
    return top + math.log(mass)


@inline
def _track_pairs(state: ConvexLinGameState) -> int:
    """C-tracking on the pairs. It returns the arm of the pair that is furthest behind."""
    surplus = state.surplus
    best_row = 0
    best_arm = 0
    least_surplus = math.inf
    for row in range(len(surplus)):
        computed_row = min(row, state.n_computed - 1)
        share = state.row_shares[computed_row]
        weights = state.weights[computed_row]
        for arm in range(len(weights)):
            surplus[row, arm] -= share * weights[arm]
            if surplus[row, arm] < least_surplus:
                best_row = row
                best_arm = arm
                least_surplus = surplus[row, arm]
    surplus[best_row, best_arm] += 1.0
    return best_arm


@kernel
def _choose(state: ConvexLinGameState, _: int) -> int:
    """Play one round of the game, and track its weights. With no best response, explore."""
    objective = state.objective
    test = objective.test
    pulls = state.pulls
    cumulative_gains = state.cumulative_gains
    n_rows = len(cumulative_gains)
    # A lone pair counts as two, so that the rate is not zero.
    rate = math.log(max(cumulative_gains.size, 2)) / state.mixability_gap

    # Nature responds to the leading answer's row. That search may change the leading answer, and
    # is then made again.
    while True:
        if state.answer_id != test.leader.id:
            state.answer_id = test.leader.id
            state.leading_row = call(state.find_row, 0)
            if state.leading_row == state.n_computed - 1 and state.n_computed < n_rows:
                # This row stood for all those with no answer, so the next takes over.
                assign(cumulative_gains[state.n_computed], cumulative_gains[state.leading_row])
                state.n_computed += 1
        if state.answer_id == 0:
            return least_pulled(pulls)
        set_weights(cumulative_gains[state.leading_row], rate, objective.weighting.weights)
        if not find_hardest(objective):
            return least_pulled(pulls)
        if state.answer_id == test.leader.id:
            break

    # The learner plays the whole table, and the pulls track it.
    for row in range(state.n_computed):
        state.row_potentials[row] = set_weights(cumulative_gains[row], rate, state.weights[row])
    potential = _set_row_shares(state)
    chosen = _track_pairs(state)

    # The estimate is itself an alternative to every other answer, so their gradients are zero.
    log_t = math.log(total(pulls))
    hardest_gradient(objective, state.leading_gains)
    for arm in range(len(pulls)):
        arm_leverage = leverage(test.fit.estimator, arm)
        state.leading_gains[arm] = optimistic_gain(state.leading_gains[arm], arm_leverage, log_t)
        state.other_gains[arm] = optimistic_gain(0.0, arm_leverage, log_t)

    # The learner takes in those gains.
    earned = 0.0
    for row in range(state.n_computed):
        gains = state.leading_gains if row == state.leading_row else state.other_gains
        state.row_potentials[row], earned_in_row = add_gains(
            cumulative_gains[row], rate, state.weights[row], gains
        )
        n_copies = 1 if row < state.n_computed - 1 else n_rows - row
        earned += earned_in_row * state.row_shares[row] * n_copies
    new_potential = _set_row_shares(state)
    state.mixability_gap += max((new_potential - potential) / rate - earned, 0.0)
    return chosen


class ConvexLinGame(SamplingRule):
    """LinGame with one learner for all pairs of an answer and an arm.

    This is LinGame-C, of Degenne, Ménard, Shang and Valko (2020). The structure must have features.

    Parameters
    ----------
    n_answers
        How many answers the learner allows for. The default is the number of arms. If more come up,
        they share the weights of the last.

    Examples
    --------
    >>> import purex
    >>> structure = purex.LinearBestArm([[1, 0], [0, 1], [0.5, 0.5]])
    >>> rule = purex.ConvexLinGame(n_answers=3)
    >>> purex.simulate(structure, [1, 0], runs=5, seed=0, sampling=rule).errors
    0
    """

    name = "lingame-c"

    def __init__(self, *, n_answers: int | None = None) -> None:
        self.n_answers = None if n_answers is None else as_count("n_answers", n_answers)

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        require_features(self, monitor.structure)
        n_arms = monitor.structure.n_arms
        n_rows = self.n_answers or n_arms
        if n_rows * n_arms > limits.MAX_PAIRS:
            need = f"at most {limits.MAX_PAIRS:,} pairs of an answer and an arm"
            raise unsupported(self, need, "Lower n_answers, or use 'lingame'.")
        rows: dict[Hashable, int] = {}

        def find_row(_: int) -> int:
            answer = monitor.projector.answer
            if len(rows) < n_rows:
                rows.setdefault(answer, len(rows))
            return rows.get(answer, n_rows - 1)

        state = ConvexLinGameState(
            pulls=monitor.pulls,
            objective=monitor.free_objective(),
            find_row=bind_python(find_row),
            forget_rows=bind_python(lambda _: rows.clear()),
            cumulative_gains=np.zeros((n_rows, n_arms)),
            weights=np.zeros((n_rows, n_arms)),
            row_shares=np.zeros(n_rows),
            row_potentials=np.zeros(n_rows),
            surplus=np.zeros((n_rows, n_arms)),
            leading_gains=np.zeros(n_arms),
            other_gains=np.zeros(n_arms),
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
