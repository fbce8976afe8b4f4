"""The stopping test of one structure: whether every piece of the leading answer passes.

This is the paper's condition t·F(ω(t), μ̂(t)) > β(t, δ), with a threshold for each piece. Every
value that counts toward a verdict is computed afresh.
"""

from __future__ import annotations

import math

from purex.arrays import Floats, Ints
from purex.estimation.base import set_inputs_at_counts
from purex.estimation.domain_fit import DomainFit, refit, refit_sooner
from purex.evidence.leading_answer import LeadingAnswer, reselect
from purex.evidence.piece_test import PieceTest, evaluate_piece
from purex.evidence.screening import WitnessScreen, drop_witness, keep_witness
from purex.native.callbacks import call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.workspace import Projection, list_arms
from purex.stopping.base import Evidence

# A piece is unfinished, and still needs samples, while it has under this fraction of its threshold.
_UNFINISHED = 0.75
# A statistic within this many nats of its threshold may cross it between two fits to the domain.
# This number and the one above affect only the number of samples.
_NEAR_THRESHOLD = 1.5
# Where projections are dear, a piece with less progress than this ends the renewal of the status.
_FAR_FROM_PASSING = 0.4


class PieceStatus(Struct):
    """What `evaluate_all_pieces` last found. Results report it, and samplers aim by it."""

    # These three are of the piece that is furthest from passing.
    statistic: float
    threshold: float
    overlap: int
    progress: float  # The least ratio of a piece's statistic to its threshold.
    has_thresholds: bool  # It is false if the pieces have changed since.
    thresholds: Floats  # For each piece, and never under the level.
    needed_arms: Ints  # For each arm, whether it is the steepest arm of some unfinished piece.


class AnswerTest(Struct):
    fit: DomainFit
    leader: LeadingAnswer
    piece_test: PieceTest
    evidence: Evidence  # Where `piece_test` replies.
    screen: WitnessScreen
    status: PieceStatus

    order: Ints  # The pieces, with those that failed lately first.
    epoch: int  # It changes whenever the pieces or their thresholds do.
    # The distance within which the last test to pass found no piece. The audit tries to refute it.
    cleared: float


@kernel
def passes(test: AnswerTest) -> bool:
    """Whether the stopping rule accepts the leading answer."""
    estimator = test.fit.estimator
    if not (estimator.ready and _listed_pieces_pass(test)):
        return False
    if estimator.pools_arms:  # A verdict must not rest on a long chain of rank-one updates.
        refit(test.fit)
        if not (estimator.ready and _listed_pieces_pass(test)):
            return False
    return not test.leader.on_demand or _unlisted_pieces_pass(test)


@inline
def some_answer_passes(test: AnswerTest) -> bool:
    """Whether the leading answer passes; or, if a review is due, another that is right."""
    if passes(test):
        return True
    is_due = test.fit.estimator.ready and test.evidence.tally.total >= test.leader.review_at
    return bool(is_due and call(test.leader.review, 0))


@kernel
def _unlisted_pieces_pass(test: AnswerTest) -> bool:
    """With pieces on demand, list more until those that are left are sure to pass."""
    leader = test.leader
    while True:
        if not _generate_hardest_piece(test, False):
            if not leader.needs_near_pieces:
                return True
            listed = leader.n_pieces
            set_inputs_at_counts(test.fit.estimator, False)
            if not call(leader.list_near_pieces, 0):
                return False
            if not _take_up_more_pieces(test, listed):
                return True
        if not _listed_pieces_pass(test):
            return False


@kernel
def _listed_pieces_pass(test: AnswerTest) -> bool:
    """Evaluate pieces until one fails. That one goes first next time, and gives the witness."""
    evidence = test.evidence
    place = 0
    test.cleared = math.inf
    while place < test.leader.n_pieces:
        evaluate_piece(test.piece_test, test.order[place], False)
        if evidence.statistic > max(evidence.threshold, 0.0):
            _note_cleared(test)
            place += 1
        elif evidence.statistic == 0.0 and update_leader(test):
            place = 0
            test.cleared = math.inf
        else:
            _move_to_front(test.order, place)
            keep_witness(test.screen, evidence, test.fit)
            if evidence.statistic > evidence.threshold - _NEAR_THRESHOLD:
                refit_sooner(test.fit)
            return False
    return True


@kernel
def evaluate_all_pieces(test: AnswerTest) -> None:
    """Fit the model afresh, and renew the status of the pieces."""
    evidence, leader, status = test.evidence, test.leader, test.status
    refit(test.fit)
    drop_witness(test.screen)
    if not test.fit.estimator.ready:
        status.statistic = status.progress = 0.0
        status.threshold = evidence.level
        status.overlap = 1
        return
    # The distance from the fit is close to the statistic less the misfit, and is cheaper.
    from_fit = test.piece_test.subtracts_misfit and not evidence.for_report
    may_end_early = test.fit.estimator.is_dear and not evidence.for_report
    if leader.can_be_overtaken or evidence.for_report or leader.id == 0 or may_end_early:
        update_leader(test)
    if leader.on_demand:
        _generate_hardest_piece(test, from_fit)

    _clear_status(test)
    place = worst_place = 0
    while place < leader.n_pieces:
        piece = test.order[place]
        evaluate_piece(test.piece_test, piece, from_fit)
        if evidence.statistic == 0.0 and update_leader(test):
            _clear_status(test)
            place = worst_place = 0
            continue
        _note_cleared(test)
        margin = evidence.statistic - evidence.threshold
        if margin * status.overlap < (status.statistic - status.threshold) * evidence.overlap:
            status.overlap = evidence.overlap
            status.statistic = evidence.statistic
            status.threshold = evidence.threshold
            worst_place = place
        threshold = status.thresholds[piece] = max(evidence.threshold, evidence.level)
        status.progress = min(status.progress, evidence.statistic / threshold)
        if 0.0 < evidence.statistic < _UNFINISHED * threshold:
            status.needed_arms[_steepest_arm(evidence.p)] = 1
        place += 1
        if may_end_early and status.progress < _FAR_FROM_PASSING:
            break
    _move_to_front(test.order, worst_place)
    status.has_thresholds = place == leader.n_pieces
    test.epoch += 1


@inline
def update_leader(test: AnswerTest) -> bool:
    """Select the leading answer again, and take up its pieces if it is new. True if it is."""
    if not reselect(test.leader):
        return False
    take_up_pieces(test)
    return True


@kernel
def take_up_pieces(test: AnswerTest) -> None:
    """Start afresh on the pieces of a new leading answer."""
    if test.leader.on_demand:
        set_inputs_at_counts(test.fit.estimator, True)
        call(test.leader.generate, 0)
    test.epoch += 1
    test.status.has_thresholds = False
    drop_witness(test.screen)
    for piece in range(test.leader.n_pieces):
        test.order[piece] = piece
    _forget_needed_arms(test.status)


@kernel
def _generate_hardest_piece(test: AnswerTest, from_fit: bool) -> bool:
    """For pieces on demand, see that the hardest is listed. True if that added any."""
    listed = test.leader.n_pieces
    set_inputs_at_counts(test.fit.estimator, from_fit)
    call(test.leader.generate, int(not from_fit and test.fit.distance != 0.0))
    return _take_up_more_pieces(test, listed)


@inline
def _take_up_more_pieces(test: AnswerTest, listed: int) -> bool:
    """Add the pieces past the first `listed` to the test. True if there are any."""
    if test.leader.n_pieces == listed:
        return False
    for piece in range(listed, test.leader.n_pieces):
        test.order[piece] = piece
    test.status.has_thresholds = False
    test.epoch += 1
    return True


@inline
def _clear_status(test: AnswerTest) -> None:
    """Set the status that an answer with no pieces would have."""
    test.status.statistic = test.status.progress = test.cleared = math.inf
    test.status.threshold = test.evidence.level
    test.status.overlap = 1
    _forget_needed_arms(test.status)


@inline
def _forget_needed_arms(status: PieceStatus) -> None:
    for arm in range(len(status.needed_arms)):
        status.needed_arms[arm] = 0


@inline
def _note_cleared(test: AnswerTest) -> None:
    evidence = test.evidence
    if evidence.p.value < math.inf:
        # The audit need look only as far as passing required.
        needed = max(evidence.threshold, evidence.level)
        test.cleared = min(test.cleared, evidence.statistic, evidence.p.value, needed)


@inline
def _move_to_front(order: Ints, place: int) -> None:
    piece = order[place]
    for i in range(place, 0, -1):
        order[i] = order[i - 1]
    order[0] = piece


@kernel
def _steepest_arm(p: Projection) -> int:
    """The arm with the largest gradient in the reply."""
    list_arms(p)
    best = 0
    for i in range(p.size):
        if p.gradient[i] > p.gradient[best]:
            best = i
    return int(p.arms[best])
