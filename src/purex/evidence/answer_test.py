"""The stopping test for one structure.

A piece passes when its value at the counts exceeds `level + overhead`. The level depends on δ
alone; the stopping rule computes the overhead from the piece's closest point. Every value that
counts toward a verdict is computed afresh: the shortcuts here can only postpone a test.
"""

from __future__ import annotations

import math

from purex.arrays import Floats, Ints
from purex.evidence.estimate import Estimate, ask_at_counts, hurry, refresh
from purex.families.divergence import divergence
from purex.native.callbacks import Callback, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.calls import BrokenPromiseError, project
from purex.projection.workspace import Projection, list_arms

UNFINISHED = 0.75  # a piece below this fraction of its threshold still needs samples
_NEAR = 1.5  # a statistic this close to its threshold may cross it between two refits
# No piece passes unless the fitted model too is this far from it, plus this part of the misfit.
_LEAST_FROM_FIT, _FIT_ERROR = 0.1, 1e-8
_MEAN_ROUNDING = 4.5e-16  # A mean is known to within this fraction of its size, at best.


class Lane(Struct):
    p: Projection
    estimate: Estimate

    # The leading answer, which Python names, and its pieces.
    name: Callback
    named_at: int  # the version of the estimate
    answer_id: int
    count: int
    epoch: int  # changes whenever the pieces or their prices do
    loose: bool  # positive values do not prove that the answer is still the leading one
    on_demand: bool
    generate: Callback
    inside: Callback  # projects a point of the domain
    outside: Callback  # projects any point

    # The stopping rule.
    price: Callback  # sets `overhead` for the reply in `p`
    level: float
    overhead: float
    steady: bool  # the overhead never falls, and is the same for every piece
    subtracts_misfit: bool
    most_moved: int  # The arms that a piece may move, if the structure has promised comparisons.
    exact: bool  # the overhead will be reported, so it must be safe even far from passing

    # The piece that last failed. Its closest point then, the witness, bounds its value now.
    order: Ints  # pieces that failed recently come first
    screening: bool
    witness: Floats
    terms: Floats
    ceiling: float
    gate: float

    # The distance within which the last test to pass found no piece. The audit tries to refute it.
    cleared: float

    # What the last survey found.
    statistic: float  # of the piece furthest from passing
    threshold: float
    progress: float  # the least value/threshold
    priced: bool
    prices: Floats  # each piece's threshold
    wanted: Ints  # whether each arm is the one that some unfinished piece needs most


@inline
def rename(lane: Lane) -> bool:
    """Ask for the leading answer, unless the estimate is as it was. True if it changed."""
    if lane.named_at == lane.estimate.version:
        return False
    lane.named_at, before = lane.estimate.version, lane.answer_id
    call(lane.name, 0)
    if lane.answer_id == before:
        return False
    _adopt_pieces(lane)
    return True


@kernel
def _adopt_pieces(lane: Lane) -> None:
    if lane.on_demand:
        ask_at_counts(lane.estimate, True)
        call(lane.generate, 0)
    lane.epoch, lane.gate, lane.priced = lane.epoch + 1, -math.inf, False
    for piece in range(lane.count):
        lane.order[piece] = piece
    for arm in range(len(lane.wanted)):
        lane.wanted[arm] = 0


@kernel
def _measure(lane: Lane, piece: int, fitted: bool) -> float:
    """A piece's statistic; its overhead is left in the lane."""
    e = lane.estimate
    ask_at_counts(e, fitted)
    value = project(lane.p, lane.inside if fitted or e.misfit == 0.0 else lane.outside, piece)
    if value == math.inf:
        lane.overhead = 0.0
        return value
    if lane.most_moved and lane.p.size > lane.most_moved:
        raise BrokenPromiseError
    if value > lane.level:
        value = lane.p.value = _less_rounding(lane.p)
    call(lane.price, piece)
    if lane.subtracts_misfit and not fitted:
        value = max(0.0, value - e.misfit * (1.0 + 1e-7))
    elif e.misfit > 0.0 and not fitted and value > lane.level + lane.overhead:
        # Means far outside the domain are far from every piece, even from one that their fit is in.
        ask_at_counts(e, True)
        from_fit = project(lane.p, lane.inside, piece)
        if from_fit < _LEAST_FROM_FIT + _FIT_ERROR * e.misfit:
            value = min(from_fit, _LEAST_FROM_FIT)
    return value


@kernel
def _less_rounding(p: Projection) -> float:
    """The value, less all that rounding in the means and in the design matrix could have added."""
    model = p.model
    if model.dimension:
        list_arms(p)
    recomputed, charge = 0.0, 0.0
    for i in range(p.size):
        arm = p.arms[i]
        size = abs(p.mu[arm])
        for j in range(model.dimension):
            size += abs(model.features[arm, j] * p.theta[j])
        if p.weights[arm] > 0.0 and p.point[i] != p.mu[arm]:
            # The term is about quadratic in the arm's move, so its slope is twice it over the move.
            term = p.weights[arm] * p.gradient[i]
            charge += 2.0 * term * min(_MEAN_ROUNDING * size / abs(p.point[i] - p.mu[arm]), 1.0)
            recomputed += term
    if model.dimension:
        # The value came through the inverse of the design matrix, and the arms' terms did not.
        charge += 2.0 * max(p.value - recomputed, 0.0)
    return max(p.value - charge, 0.0)


@inline
def _to_front(lane: Lane, place: int) -> None:
    order, piece = lane.order, lane.order[place]
    for i in range(place, 0, -1):
        order[i] = order[i - 1]
    order[0] = piece


@kernel
def _keep_witness(lane: Lane) -> None:
    p, e = lane.p, lane.estimate
    lane.gate = -math.inf
    if not lane.screening or e.refit_at > 0.0:
        return
    if p.model.dimension:
        list_arms(p)
    for arm in range(len(lane.witness)):
        lane.witness[arm], lane.terms[arm] = e.means[arm], 0.0
    for i in range(p.size):
        arm = p.arms[i]
        lane.witness[arm], lane.terms[arm] = p.point[i], p.weights[arm] * p.gradient[i]
    lane.ceiling = p.value
    lane.gate = (
        lane.level + lane.overhead - (1e-9 if lane.steady else 0.5 + 0.1 * abs(lane.overhead))
    )


@inline
def still_blocked(lane: Lane, arm: int) -> bool:
    """After a reward of one arm: whether the witness shows that the test must fail."""
    e, model = lane.estimate, lane.p.model
    if e.shrank or e.refit_at > 0.0:
        return False
    first, last = (0, len(lane.terms)) if model.dimension else (arm, arm + 1)
    for k in range(first, last):
        term = e.tally.counts[k] * divergence(model, k, e.means[k], lane.witness[k])
        lane.ceiling += term - lane.terms[k]
        lane.terms[k] = term
    return lane.ceiling < lane.gate


@inline
def _note_cleared(lane: Lane, value: float) -> None:
    if value < math.inf:
        lane.cleared = min(lane.cleared, value, lane.level + max(lane.overhead, 0.0))


@kernel
def _all_pass(lane: Lane) -> bool:
    place = 0
    lane.cleared = math.inf
    while place < lane.count:
        value = _measure(lane, lane.order[place], False)
        if value > 0.0 and value > lane.level + lane.overhead:
            _note_cleared(lane, value)
            place += 1
        elif value == 0.0 and rename(lane):
            place = 0
            lane.cleared = math.inf
        else:
            _to_front(lane, place)
            _keep_witness(lane)
            if value > lane.level + lane.overhead - _NEAR:
                hurry(lane.estimate)
            return False
    return True


@kernel
def _complete(lane: Lane, fitted: bool) -> bool:
    """Have the hardest piece generated. True if that added any."""
    listed = lane.count
    ask_at_counts(lane.estimate, fitted)
    call(lane.generate, int(not fitted and lane.estimate.misfit != 0.0))
    for piece in range(listed, lane.count):
        lane.order[piece], lane.priced = piece, False
    lane.epoch += lane.count > listed
    return lane.count > listed


@kernel
def passes(lane: Lane) -> bool:
    """Whether every piece of the leading answer passes."""
    if not (lane.estimate.usable and _all_pass(lane)):
        return False
    if lane.p.model.dimension:  # do not rest a verdict on a long chain of rank-one updates
        refresh(lane.estimate)
        if not (lane.estimate.usable and _all_pass(lane)):
            return False
    while lane.on_demand and _complete(lane, False):
        if not _all_pass(lane):
            return False
    return True


@kernel
def survey(lane: Lane, exact: bool) -> None:
    """Measure every piece. Unless `exact`, a cheaper value that is near enough will do."""
    e, p = lane.estimate, lane.p
    refresh(e)
    lane.statistic, lane.threshold, lane.progress, lane.gate = 0.0, lane.level, 0.0, -math.inf
    if not e.usable:
        return
    fitted = lane.subtracts_misfit and not exact
    if lane.loose or exact or lane.answer_id == 0:
        rename(lane)
    if lane.on_demand:
        _complete(lane, fitted)
    place, worst = 0, 0
    while place < lane.count or place == 0:
        if place == 0:
            lane.statistic = lane.progress = lane.cleared = math.inf
            for arm in range(len(lane.wanted)):
                lane.wanted[arm] = 0
            if lane.count == 0:
                return
        piece = lane.order[place]
        value = _measure(lane, piece, fitted)
        if value == 0.0 and rename(lane):
            place = worst = 0
            continue
        _note_cleared(lane, value)
        threshold = lane.level + lane.overhead
        price = lane.prices[piece] = max(threshold, lane.level)
        if value - threshold < lane.statistic - lane.threshold:
            lane.statistic, lane.threshold, worst = value, threshold, place
        lane.progress = min(lane.progress, value / price)
        if 0.0 < value < UNFINISHED * price:
            lane.wanted[_neediest(p)] = 1
        place += 1
    _to_front(lane, worst)
    lane.epoch, lane.priced = lane.epoch + 1, True


@kernel
def _neediest(p: Projection) -> int:
    """The arm with the largest gradient in the reply."""
    if p.model.dimension:
        list_arms(p)
    best = 0
    for i in range(p.size):
        if p.gradient[i] > p.gradient[best]:
            best = i
    return int(p.arms[best])
