"""The statistic and the threshold of one piece."""

from __future__ import annotations

import math

from purex.estimation.base import set_inputs_at_counts
from purex.estimation.domain_fit import DomainFit
from purex.native.callbacks import Callback, call
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.calls import BrokenPromiseError, project
from purex.projection.dependence import overlap_of_reply
from purex.projection.rounding import rounding_charge
from purex.projection.workspace import Projection, list_arms
from purex.stopping.base import Evidence, divide_by_overlap

# The distance to the domain is itself a lower bound, so it is raised a little to be subtracted.
_DISTANCE_MARGIN = 1.0 + 1e-7
# A piece passes only if its distance from the fit is at least _LEAST_FROM_FIT + _FIT_ERROR·misfit.
# The first is far above any solver's error and far below any threshold, so it refuses only ties.
_LEAST_FROM_FIT = 0.1
_FIT_ERROR = 1e-8


class PieceTest(Struct):
    evidence: Evidence
    fit: DomainFit
    project_in_domain: Callback  # It may assume that the point is in the domain.
    project_anywhere: Callback
    evaluate: Callback  # The stopping rule's.
    subtracts_misfit: bool  # As in `StoppingRule`.
    most_moved: int  # The arms that a piece may move under a promise of comparisons; else zero.
    # A rule with no proof of its own for dependent rewards has its statistic divided for it. With
    # pieces on demand one piece stands for all, so the divisor must be the widest overlap.
    divides: bool
    divides_by_widest: bool


@kernel
def evaluate_piece(test: PieceTest, piece: int, from_fit: bool) -> None:
    """Set the evidence's statistic and threshold for a piece, and leave its closest point in `p`.

    `from_fit` measures from the fitted model, which is cheaper, but may not count toward a verdict.
    """
    evidence = test.evidence
    p = evidence.p
    evidence.overlap = 1
    outside_by = 0.0 if from_fit else test.fit.distance
    set_inputs_at_counts(evidence.estimator, from_fit)
    project(p, test.project_anywhere if outside_by > 0.0 else test.project_in_domain, piece)
    if p.value == math.inf:  # The piece is empty.
        evidence.statistic = math.inf
        evidence.threshold = evidence.level
        return
    if test.most_moved and p.size > test.most_moved:
        raise BrokenPromiseError
    if p.value > evidence.level and not from_fit:
        p.value = _less_rounding(p)
    evidence.statistic = p.value
    if test.divides_by_widest:
        divide_by_overlap(evidence, evidence.dependence.widest)
    elif test.divides:
        divide_by_overlap(evidence, overlap_of_reply(evidence.dependence, p))
    call(test.evaluate, piece)
    # Screening, sampling and the audit compare the threshold with values at the whole counts.
    evidence.statistic *= evidence.overlap
    evidence.threshold *= evidence.overlap
    if math.isnan(evidence.statistic) or math.isnan(evidence.threshold):
        # Every comparison with NaN is false, so the piece would never be found to be the worst.
        evidence.statistic = 0.0
        evidence.threshold = evidence.level

    if test.subtracts_misfit:
        evidence.statistic = max(0.0, evidence.statistic - outside_by * _DISTANCE_MARGIN)
    elif outside_by > 0.0 and evidence.statistic > evidence.threshold:
        # Means far outside the domain are far from every piece, even from one that holds their fit.
        set_inputs_at_counts(evidence.estimator, True)
        if project(p, test.project_in_domain, piece) < _LEAST_FROM_FIT + _FIT_ERROR * outside_by:
            evidence.statistic = min(p.value, _LEAST_FROM_FIT)


@kernel
def _less_rounding(p: Projection) -> float:
    """The value, less all that rounding in the means and in the design matrix could have added."""
    list_arms(p)
    charge = rounding_charge(p)
    if p.model.dimension:
        # The value came through the inverse of the design matrix, and the arms' terms did not.
        recomputed = 0.0
        for i in range(p.size):
            if p.weights[p.arms[i]] > 0.0:
                recomputed += p.weights[p.arms[i]] * p.gradient[i]
        charge += 2.0 * max(p.value - recomputed, 0.0)
    return max(p.value - charge, 0.0)
