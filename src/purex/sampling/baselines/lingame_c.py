"""LinGame-C (Degenne, Ménard, Shang and Valko 2020): CG-C in the paper's tables.

One AdaHedge learner plays all the (answer, arm) pairs. An answer gets its row when it first leads.
Until then all rows have the same gains, so only the first of those is computed.
"""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np

from purex import limits
from purex.arrays import Floats, Matrix, as_count
from purex.evidence.monitor import Monitor
from purex.native.callbacks import Callback, bind, bind_python, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import assign, fill, largest, total
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.adahedge import FIRST_GAP, learn, play
from purex.sampling.baselines.lingame import leverage, optimistic
from purex.sampling.requirements import require_features, unsupported
from purex.sampling.sight import Sight, find_hardest, hardest_gradient, new_sight
from purex.sampling.tracking import least_pulled


class Pairs(Struct):
    pulls: Floats
    sight: Sight
    answer_id: int
    row: int
    fetch: Callback  # returns the leading answer's row; given 1, forgets them all instead
    live: int  # how many rows are computed; the last stands for all that follow
    gap: float
    gains: Matrix
    weights: Matrix  # each row sums to 1
    shares: Floats  # of each row
    logs: Floats
    ahead: Matrix  # each pair's pulls, minus what it is owed
    leading: Floats  # this round's gains: of the leading answer, and of the others
    others: Floats


@kernel
def _start(state: Pairs, seed: int) -> None:
    call(state.fetch, 1)
    state.answer_id, state.live, state.gap = 0, 1, FIRST_GAP
    fill(state.gains[0], 0.0)
    for row in range(len(state.ahead)):
        fill(state.ahead[row], 0.0)


@kernel
def _share(state: Pairs) -> float:
    """Set each row's share from its log Σ exp, and return the log Σ exp of them all."""
    live, shares = state.live, state.shares
    top, mass = largest(state.logs[:live]), 0.0
    for row in range(live):
        shares[row] = math.exp(state.logs[row] - top)
        mass += shares[row] * (1 if row < live - 1 else len(shares) - row)
    for row in range(live):
        shares[row] /= mass
    return top + math.log(mass)


@inline
def _track(state: Pairs) -> int:
    ahead, best_row, best, least = state.ahead, 0, 0, math.inf
    for row in range(len(ahead)):
        source = min(row, state.live - 1)
        share, weights = state.shares[source], state.weights[source]
        for arm in range(len(weights)):
            ahead[row, arm] -= share * weights[arm]
            if ahead[row, arm] < least:
                best_row, best, least = row, arm, ahead[row, arm]
    ahead[best_row, best] += 1.0
    return best


@kernel
def _choose(state: Pairs, _: int) -> int:
    sight, pulls, gains = state.sight, state.pulls, state.gains
    lane, rate = sight.pieces.lane, math.log(max(gains.size, 2)) / state.gap
    while True:
        if state.answer_id != lane.answer_id:
            state.answer_id, state.row = lane.answer_id, call(state.fetch, 0)
            if state.row == state.live - 1 and state.live < len(gains):
                assign(gains[state.live], gains[state.row])
                state.live += 1
        if state.answer_id == 0:
            return least_pulled(pulls)
        play(gains[state.row], rate, sight.weights)
        if not find_hardest(sight):
            return least_pulled(pulls)
        if state.answer_id == lane.answer_id:
            break
    for row in range(state.live):
        state.logs[row] = play(gains[row], rate, state.weights[row])
    before, log_t = _share(state), math.log(total(pulls))
    chosen = _track(state)
    hardest_gradient(sight, state.leading)
    for arm in range(len(pulls)):
        spread = leverage(lane.estimate, arm)
        state.leading[arm] = optimistic(state.leading[arm], spread, log_t)
        state.others[arm] = optimistic(0.0, spread, log_t)
    earned = 0.0
    for row in range(state.live):
        fresh = state.leading if row == state.row else state.others
        state.logs[row], gain = learn(gains[row], rate, state.weights[row], fresh)
        earned += gain * state.shares[row] * (1 if row < state.live - 1 else len(gains) - row)
    state.gap += max((_share(state) - before) / rate - earned, 0.0)
    return chosen


class ConvexLinGame(SamplingRule):
    """LinGame with one learner for all pairs of an answer and an arm.

    `n_answers` is how many answers the learner allows for; by default, as many as there are arms.
    If more come up, they share the last row.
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

        def fetch(forget: int) -> int:
            if forget:
                rows.clear()
                return 0
            answer = monitor.projector.answer
            if len(rows) < n_rows:
                rows.setdefault(answer, len(rows))
            return rows.get(answer, n_rows - 1)

        state = Pairs(pulls=monitor.tally.pulls, sight=new_sight(monitor), fetch=bind_python(fetch))
        state.gains, state.weights, state.ahead = np.zeros((3, n_rows, n_arms))
        state.shares, state.logs = np.zeros((2, n_rows))
        state.leading, state.others = np.zeros((2, n_arms))
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
