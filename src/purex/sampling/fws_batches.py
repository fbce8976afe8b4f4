"""The sampling rule for a logistic link: it follows the pieces' gradients, a batch at a time.

A projection there takes several Newton steps, so the pieces are measured only when the pulls have
grown by a fraction. The pulls until then go where they help most the pieces with the least
evidence. A piece's *index* is its evidence plus the logarithm of the pulls behind it, so a near tie
cannot starve a rival that began unluckily.

A run begins with a few arms that determine θ, and other arms are pulled only if they are of use.
The rule aims at the main test or the relaxed one, whichever seems to need less.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.estimation.domain_fit import refit
from purex.evidence.answer_test import AnswerTest, update_leader
from purex.evidence.monitor import Monitor
from purex.evidence.piece_test import evaluate_piece
from purex.evidence.schedule import Schedule
from purex.native.callbacks import Callback, bind, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import add_multiple, dot, fill
from purex.projection.calls import project
from purex.projection.workspace import has_features, list_arms
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.requirements import unsupported
from purex.structure import defines_method, link_of

# These numbers affect how many samples a run takes, and not the guarantee.
# A batch is this fraction of the pulls so far, and is given out in at most so many parts.
_BATCH = 1 / 32
_PARTS = 16
# The two tests are compared again when the pulls have grown by this factor.
_COMPARISON_GROWTH = 2.0
# Each arm of the cover has at least this multiple of √(pulls/arms of the cover).
_EXPLORATION = 0.25
# A piece whose index is this far above the least has no say.
_NO_SAY = 8.0
# The gradients have room for about this many entries, within these limits on the pieces.
_MOST_ENTRIES = 500_000
_FEWEST_ROWS = 16
_MOST_ROWS = 1000
# A gradient is cut to this, since one at the end of the range is infinite.
_STEEPEST = 50.0
# This is the cost of a piece that no pull helps.
_NEVER = 1e200


class Batches(Struct):
    schedule: Schedule
    pulls: Floats
    plan: Callback  # `_plan`, so that it is compiled apart from the step for each pull.
    aims_at_relaxed: bool
    compare_at: float  # A number of pulls.

    # The batch, as parts that each pull one arm some times.
    arms: Ints
    repeats: Ints
    n_parts: int
    part: int

    # A row for each of the pieces with the least evidence.
    n_rows: int
    gradients: Matrix
    evidence: Floats
    thresholds: Floats
    indices: Floats
    rates: Floats  # The most evidence that a unit of cost adds.
    are_pooled: Ints  # The piece moves several arms, so more pulls of one gain less and less.

    gains: Floats  # Scratch, for each arm.
    planned: Floats  # The pulls, with those of the batch so far.


@kernel
def _start(state: Batches, seed: int) -> None:
    state.n_parts = state.part = 0
    state.compare_at = 0.0
    state.aims_at_relaxed = False


@kernel
def _choose(state: Batches, _: int) -> int:
    if state.part == state.n_parts:
        call(state.plan, 0)
    arm = state.arms[state.part]
    state.repeats[state.part] -= 1
    if state.repeats[state.part] == 0:
        state.part += 1
    return int(arm)


@kernel
def _plan(state: Batches, _: int) -> None:
    schedule = state.schedule
    asked = 0.0
    for arm, pulls in enumerate(state.pulls):
        state.planned[arm] = pulls
        asked += pulls
    for i in range(1 + schedule.has_relaxed):
        test = schedule.relaxed if i else schedule.main
        refit(test.fit)
        if test.fit.estimator.ready:
            update_leader(test)
    if schedule.has_relaxed and asked >= state.compare_at:
        state.compare_at = asked * _COMPARISON_GROWTH
        state.aims_at_relaxed = _cost(state, schedule.relaxed) < _cost(state, schedule.main)
    _measure(state, schedule.relaxed if state.aims_at_relaxed else schedule.main)

    size = max(int(asked * _BATCH), 1)
    state.part = 0
    state.n_parts = min(size, _PARTS)
    repeats = size // state.n_parts
    floor = _EXPLORATION * math.sqrt(asked / len(schedule.actions.cover))
    for part in range(state.n_parts):
        neglected = schedule.actions.cover[0]
        for arm in schedule.actions.cover:
            neglected = arm if state.planned[arm] < state.planned[neglected] else neglected
        arm = _most_useful_arm(state) if state.planned[neglected] >= floor else -1
        state.arms[part] = arm = arm if arm >= 0 else neglected
        state.repeats[part] = repeats
        _suppose_pulled(state, arm, repeats)


@kernel
def _measure(state: Batches, test: AnswerTest) -> None:
    """Fill the rows with the pieces of a test, or with those that lack the most evidence."""
    evidence, p, main = test.evidence, test.evidence.p, state.schedule.main.fit.estimator
    counts, cost = evidence.tally.counts, state.schedule.actions.cost
    state.n_rows = 0
    for piece in range(test.leader.n_pieces if main.ready else 0):
        evaluate_piece(test.piece_test, piece, False)
        if evidence.statistic == math.inf:
            continue
        row = state.n_rows
        if row == len(state.evidence):
            row = 0
            for other in range(state.n_rows):
                row = other if _lack(state, other) < _lack(state, row) else row
            if evidence.threshold - evidence.statistic <= _lack(state, row):
                continue
        state.n_rows = max(state.n_rows, row + 1)
        state.evidence[row] = evidence.statistic
        state.thresholds[row] = max(evidence.threshold, evidence.level)
        if not has_features(p):  # The model says better than the raw means what a pull will add.
            p.mu = main.fitted_means
            p.weights = state.pulls
            project(p, test.piece_test.project_anywhere, piece)
        list_arms(p)
        fill(state.gradients[row], 0.0)
        state.rates[row] = 0.0
        state.are_pooled[row] = p.size > 1
        for i in range(p.size):
            arm = p.arms[i]
            gradient = state.gradients[row, arm] = min(p.gradient[i], _STEEPEST)
            state.rates[row] = max(state.rates[row], gradient / cost[arm])
            state.evidence[row] += gradient * _awaited(state, row, arm, counts[arm])


@inline
def _awaited(state: Batches, row: int, arm: int, count: float) -> float:
    """What an arm's pulls that have no reward yet will be worth, in pulls at its gradient."""
    waiting = max(state.pulls[arm] - count, 0.0)
    return waiting * (count + 1.0) / (count + 1.0 + waiting) if state.are_pooled[row] else waiting


@inline
def _lack(state: Batches, row: int) -> float:
    return float(state.thresholds[row] - state.evidence[row])


@inline
def _index(state: Batches, row: int, is_any_open: bool) -> float:
    """The piece's index, or infinity if it has no say."""
    if state.rates[row] == 0.0 or (is_any_open and _lack(state, row) < 0.0):
        return math.inf
    gradients = state.gradients[row]
    pulls_behind = dot(gradients, state.planned) / state.rates[row]
    return float(state.evidence[row]) + math.log1p(pulls_behind)


@kernel
def _most_useful_arm(state: Batches) -> int:
    """The arm that gains most for its cost, by the pieces of least index; −1 if none gains."""
    is_any_open = False
    for row in range(state.n_rows):
        is_any_open = is_any_open or _lack(state, row) >= 0.0
    least = math.inf
    for row in range(state.n_rows):
        state.indices[row] = _index(state, row, is_any_open)
        least = min(least, state.indices[row])
    fill(state.gains, 0.0)
    for row in range(state.n_rows):
        if state.indices[row] < least + _NO_SAY:
            say = math.exp(least - state.indices[row]) / state.rates[row]
            add_multiple(state.gains, say, state.gradients[row])
    best, best_gain = -1, 0.0
    for arm, cost in enumerate(state.schedule.actions.cost):
        if state.gains[arm] > best_gain * cost:
            best, best_gain = arm, state.gains[arm] / cost
    return best


@inline
def _suppose_pulled(state: Batches, arm: int, repeats: int) -> None:
    kept = (state.planned[arm] + 1.0) / (state.planned[arm] + 1.0 + repeats)
    state.planned[arm] += repeats
    for row in range(state.n_rows):
        share = kept if state.are_pooled[row] else 1.0
        state.evidence[row] += repeats * share * state.gradients[row, arm]
        state.gradients[row, arm] *= share


@kernel
def _cost(state: Batches, test: AnswerTest) -> float:
    """Roughly what a test still needs, if the slowest piece is served first, and so on."""
    _measure(state, test)
    costs = state.schedule.actions.cost
    total = 0.0
    for _ in range(state.n_rows):
        slowest, longest = -1, 0.0
        for row in range(state.n_rows):
            if _lack(state, row) > longest * state.rates[row]:
                slowest, longest = row, _lack(state, row) / max(state.rates[row], 1.0 / _NEVER)
        if slowest < 0:
            break
        total += longest
        gradients, best = state.gradients[slowest], 0
        for arm in range(len(costs)):
            best = arm if gradients[arm] * costs[best] > gradients[best] * costs[arm] else best
        for row in range(state.n_rows):
            state.evidence[row] += longest / costs[best] * state.gradients[row, best]
        state.evidence[slowest] = math.inf
    return total


def _spanning_arms(features: Matrix, rank: int, costs: Floats) -> Ints:
    """A few cheap arms whose features span those of all the arms."""
    from scipy.linalg import qr

    sizes = np.abs(features).max(axis=0)
    scaled = features / np.where(sizes > 0, sizes, 1.0) / np.sqrt(costs)[:, None]
    return np.sort(qr(scaled.T, mode="r", pivoting=True)[1][:rank]).astype(np.int64)


class BatchFWS(SamplingRule):
    """Follows the gradients of the pieces with the least evidence, and renews them in batches."""

    name = "fws-batches"
    follows_threshold = True
    takes_actions = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        structure, actions, family = monitor.structure, monitor.actions, monitor.tally.family
        if not link_of(structure) or defines_method(structure, "actions"):
            need = "a logistic link, and one action for each arm"
            raise unsupported(self, need, "'fws-guarded' takes any structure.")
        rank = family.dimension - len(family.hidden)
        actions.cover = _spanning_arms(family.features, rank, actions.cost)
        n_arms = structure.n_arms
        n_rows = min(max(_MOST_ENTRIES // n_arms, _FEWEST_ROWS), _MOST_ROWS)
        state = Batches(
            schedule=monitor.schedule,
            pulls=monitor.pulls,
            arms=ints(_PARTS),
            repeats=ints(_PARTS),
            gradients=np.zeros((n_rows, n_arms)),
            are_pooled=ints(n_rows),
            gains=np.zeros(n_arms),
            planned=np.zeros(n_arms),
            **{name: np.zeros(n_rows) for name in ("evidence", "thresholds", "rates", "indices")},
        )
        state.plan = bind(_plan, state)
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
