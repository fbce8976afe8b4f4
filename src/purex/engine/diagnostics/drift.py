"""A check of the assumption that means do not change: early rewards against late ones.

The rewards are kept as totals over at most 32 equal spans of time. At each boundary between spans,
each arm has a likelihood ratio for a change of mean there. It is a warning, not a guarantee.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from purex.arrays import Floats, Matrix
from purex.engine.diagnostics.digits import digits_to_tell_apart
from purex.estimation.moments import added_squares
from purex.estimation.totals import Totals
from purex.families import Family
from purex.families.distributions import distribution_of
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

# The number of spans is even, so that they can be merged in pairs when all are full.
_SPANS = 32
# This is the level of each test at each boundary. Neighbouring boundaries mostly agree, so false
# alarms are far rarer than the union bound over the boundaries says.
_LEVEL = 1e-4
# One test adds up the evidence of at most this many arms. With more, the bias of adaptive sampling
# would add up too.
_MOST_POOLED_ARMS = 8
# The other test takes the arm with the most evidence. Its level is shared among the arms, and then
# divided by this, since the χ² law is only rough for an arm with few rewards.
_SINGLE_ARM_CAUTION = 4
# With unknown variances, an arm is tested only if it has this many rewards on each side.
_FEWEST_REWARDS_A_SIDE = 5
# With unknown variances, the ratio has n − 3 in place of n: one fewer for each mean and for the
# variance that it fits. That makes it cautious for small n.
_FITTED_PARAMETERS = 3


class Timeline(Struct):
    """The totals of each arm over consecutive spans of time. Time is counted in rewards."""

    counts: Matrix  # These three have a row for each span, and a column for each arm.
    means: Matrix
    squares: Matrix
    last_span: int  # New rewards go into this span.
    in_last_span: float  # It has this many rewards so far.
    span_length: float  # A span is full once it has this many.
    total: float  # All the spans together have this many.


class _Change(NamedTuple):
    """The arm whose mean seems most to change at a boundary, and the rewards on either side."""

    arm: int
    early: Totals
    late: Totals


def new_timeline(n_arms: int) -> Timeline:
    """A timeline with no rewards."""
    counts, means, squares = np.zeros((3, _SPANS, n_arms))
    return Timeline(counts=counts, means=means, squares=squares, span_length=1.0)


@kernel
def record(timeline: Timeline, arm: int, count: float, mean: float, squares: float) -> None:
    """Add the next rewards in order of time, given as one arm's count, mean and squares."""
    if timeline.in_last_span >= timeline.span_length:
        timeline.last_span += 1
        timeline.in_last_span = 0.0
    if timeline.last_span == _SPANS:
        _merge_spans_in_pairs(timeline)
    _add_to_span(timeline, timeline.last_span, arm, count, mean, squares)
    timeline.in_last_span += count
    timeline.total += count


@kernel
def record_rows(timeline: Timeline, rows: Matrix) -> None:
    """Add rows of (arm, count, mean, squares), oldest first."""
    for i in range(len(rows)):
        record(timeline, int(rows[i, 0]), rows[i, 1], rows[i, 2], rows[i, 3])


@inline
def _add_to_span(
    timeline: Timeline, span: int, arm: int, count: float, mean: float, squares: float
) -> None:
    before = timeline.counts[span, arm]
    gap = mean - timeline.means[span, arm]
    share = count / (before + count)
    timeline.counts[span, arm] += count
    timeline.means[span, arm] += share * gap
    timeline.squares[span, arm] += added_squares(before, count, gap, squares)


@inline
def _merge_spans_in_pairs(timeline: Timeline) -> None:
    """Free the later half of the spans, by making each span twice as long."""
    counts, means, squares = timeline.counts, timeline.means, timeline.squares
    for span in range(1, _SPANS):
        for arm in range(counts.shape[1]):
            count = counts[span, arm]
            if count > 0.0:
                _add_to_span(timeline, span // 2, arm, count, means[span, arm], squares[span, arm])
                counts[span, arm] = means[span, arm] = squares[span, arm] = 0.0
    timeline.last_span = _SPANS // 2
    timeline.span_length = timeline.total / (_SPANS // 2)


def drift_warnings(
    timeline: Timeline, family: Family, names: Sequence[str], are_dependent: bool = False
) -> tuple[str, ...]:
    """A sentence if the means seem to have changed; otherwise nothing.

    `are_dependent` says that the rewards of different arms may depend on each other.
    """
    change = _strongest_change(timeline, family, are_dependent)
    if change is None:
        return ()
    arm, early, late = change
    digits = digits_to_tell_apart(early.means[arm], late.means[arm])
    return (
        f"The means seem to drift over time: arm {names[arm]} averaged "
        f"{early.means[arm]:.{digits}g} in its first {early.counts[arm]:,.0f} rewards and "
        f"{late.means[arm]:.{digits}g} in the other {late.counts[arm]:,.0f}. The guarantee holds "
        "only for unchanging means.",
    )


def _strongest_change(timeline: Timeline, family: Family, are_dependent: bool) -> _Change | None:
    """The change whose test is furthest past its critical value; None if no test is past it."""
    # SciPy is slow to import, and only a result needs it. This is the upper quantile of χ².
    from scipy.special import chdtri

    strongest = None
    greatest_strength = 1.0
    for early, late in _splits(timeline):
        ratios = _log_likelihood_ratios(family, early, late)
        on_smaller_side = np.minimum(early.counts, late.counts)
        n_tested = np.count_nonzero(on_smaller_side)
        if not n_tested:
            continue
        # A slight drift of all the arms shows in the sum over those that are best sampled. A large
        # drift of one arm shows in the maximum.
        pooled = np.argsort(-on_smaller_side, kind="stable")[: min(n_tested, _MOST_POOLED_ARMS)]
        single = np.array([ratios.argmax()])
        for arms, level in ((pooled, _LEVEL), (single, _LEVEL / (_SINGLE_ARM_CAUTION * n_tested))):
            # With no drift, twice the sum of the ratios is about χ², with a degree for each arm.
            # But arms that move together may all repeat the evidence of one.
            critical = len(arms) * chdtri(1, level) if are_dependent else chdtri(len(arms), level)
            strength = 2 * ratios[arms].sum() / critical
            if strength > greatest_strength:
                greatest_strength = strength
                strongest = _Change(arms[ratios[arms].argmax()], early, late)
    return strongest


def _splits(timeline: Timeline) -> Iterator[tuple[Totals, Totals]]:
    """For each boundary between spans, the totals of all the rewards before it and after it."""
    spans = [
        Totals(timeline.counts[span], timeline.means[span], timeline.squares[span])
        for span in range(timeline.last_span + 1)
    ]
    # The totals after each boundary are built up from the last boundary back to the first.
    lates = [spans[-1]]
    for span in reversed(spans[1:-1]):
        lates.append(span.plus(lates[-1]))
    early = spans[0]
    for span in spans[1:]:
        yield early, lates.pop()
        early = early.plus(span)


def _log_likelihood_ratios(family: Family, early: Totals, late: Totals) -> Floats:
    """Each arm's log-likelihood ratio of two means against one; 0 if it cannot be tested."""
    whole = early.plus(late)
    testable = (early.counts > 0) & (late.counts > 0)
    with np.errstate(all="ignore"):
        if family.estimates_variance:
            within = early.squares + late.squares
            on_smaller_side = np.minimum(early.counts, late.counts)
            testable &= (within > 0) & (on_smaller_side >= _FEWEST_REWARDS_A_SIDE)
            ratios = (whole.counts - _FITTED_PARAMETERS) / 2 * np.log(whole.squares / within)
        else:
            # The divergence needs a mean in the family's range even for an arm with no rewards.
            stand_in = np.clip(1.0, *distribution_of(family).ranges(len(testable)))
            early_mean, late_mean, mean = (
                np.where(testable, totals.means, stand_in) for totals in (early, late, whole)
            )
            ratios = early.counts * family.divergence(early_mean, mean)
            ratios += late.counts * family.divergence(late_mean, mean)
    return np.where(testable & np.isfinite(ratios), ratios, 0.0)
