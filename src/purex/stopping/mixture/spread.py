"""The mixture over tilts, paying for the spread of bounded rewards (docs/guarantee.md, section 8).

On [0, 1], the factor exp(ηX) of tilts.py lies under its chord 1 + (e^η − 1)·X, whose mean is known
exactly. So the same prior over chords gives a martingale that is never smaller. That file's bound
holds for it too, and this file gives a second, from each arm's variance. The better one is used.

Each arm is measured in widths of its range, from the end at which its tilt loses. At the mean y, a
tilt's factor is 1 + a·(X − y) for some *stake* a.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.estimation.tally import Tally
from purex.families.distributions import distribution_of
from purex.families.divergence import derivatives
from purex.families.mixed import members_of
from purex.native.callbacks import Callback, bind, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.dependence import overlap_of
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, set_overhead
from purex.stopping.intervals import intervals as intervals_by_range
from purex.stopping.mixture import Mixture
from purex.stopping.mixture.tilts import (
    INFINITE_TILT_MASS,
    ZERO_TILT_MASS,
    set_cost,
    size_cost,
)
from purex.stopping.stakes import least_log_factor
from purex.structure import Structure

# A mean is known to within this fraction of its size, and a variance to within the second.
_MEAN_ROUNDING = 9e-16
_VARIANCE_ROUNDING = 1e-9
# A piece's half-space is moved toward the estimate by this fraction of the projection's value.
_PROJECTION_ERROR = 1e-7
# An arm that moves by less than this many widths may have been pushed either way.
_LEAST_MOVE = 1e-12
# A reward at the losing end leaves at least this fraction of the wealth, at the middle stake.
_LEAST_LEFT = 1e-9

# Any stakes give a valid bound. The best common factor on them is sought between these logarithms,
# by this many steps of a golden-section search.
_LEAST_LOG_FACTOR = -12.0
_MOST_LOG_FACTOR = 30.0
_SEARCH_STEPS = 24
_GOLDEN_RATIO = 0.6180339887498949

# Below this, `_shortfall` has too few digits in closed form, and is bounded by its series.
_SMALL_RATIO = 0.01
_NO_PROMISE = -1.0


class MixtureWithSpread(Mixture):
    """The rule "mixture", set to use the variances of bounded rewards as well as their range.

    Parameters
    ----------
    variances
        For a forecast, which has no rewards: the variances to take in place of the tally's.
    """

    follows_spread = True

    def __init__(self, variances: Floats | None = None) -> None:
        self.variances = variances

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        by_range = super().compile(projector, evidence)
        structure = projector.structure
        if projector.on_demand or not can_follow_spread(structure):
            return by_range
        comparisons = projector.comparisons
        rule = Chords(
            evidence=evidence,
            by_range=by_range.evaluate,
            log_comparisons=math.log(comparisons.count) if comparisons else _NO_PROMISE,
            ranges=_ranges(structure),
            supposed=np.zeros(0) if self.variances is None else np.array(self.variances),
            space=_new_half_space(structure.n_arms),
        )
        return dataclasses.replace(by_range, evaluate=bind(_evaluate, rule), screenable=False)


def can_follow_spread(structure: Structure) -> bool:
    """Whether some arm's rewards may vary much less than their range allows, with no features."""
    family = structure.family
    bounded = np.flatnonzero(np.isfinite(_ranges(structure)[:, 0])).tolist()
    return structure.features is None and not all(family.of_arm(arm).integral for arm in bounded)


def _ranges(structure: Structure) -> Matrix:
    """A row (low, high) for each arm. It is NaN unless the range is all that is assumed."""
    family, n_arms = structure.family, structure.n_arms
    ranges = np.full((n_arms, 2), math.nan)
    for member, arms in members_of(family, n_arms):
        if (distribution := distribution_of(member)).limits_variance:
            ranges[arms] = distribution.low, distribution.high
    ranges[family.scales(n_arms) != 1.0] = math.nan
    return ranges


class HalfSpace(Struct):
    """The models in which Σ normal·λ ≤ offset over some arms, and those arms' totals."""

    size: int
    offset: float
    # These have an entry for each of the arms. Every entry of the normal is positive.
    arms: Ints
    normal: Floats
    counts: Floats
    means: Floats
    variances: Floats
    signs: Ints  # It is 1 if the arm is measured up from the low end, and −1 if down from the high.


def _new_half_space(capacity: int) -> HalfSpace:
    arrays = {name: np.zeros(capacity) for name in ("normal", "counts", "means", "variances")}
    return HalfSpace(arms=ints(capacity), signs=ints(capacity), **arrays)


class Chords(Struct):
    """The rule's workspace."""

    evidence: Evidence
    by_range: Callback
    log_comparisons: float  # It is the log of the promised number, or `_NO_PROMISE`.
    ranges: Matrix
    supposed: Floats  # These are the variances of a forecast. It is empty if there are rewards.
    space: HalfSpace


@kernel
def _shortfall(ratio: float) -> float:
    """At least −E log(1 + ratio·U), for U uniform on ±1 and a ratio from 0 to 1."""
    square = ratio * ratio
    if ratio < _SMALL_RATIO:
        return square / 6.0 + square * square / 19.0
    below = (1.0 - ratio) * math.log1p(-ratio) if ratio < 1.0 else 0.0
    return 1.0 - ((1.0 + ratio) * math.log1p(ratio) - below) / (2.0 * ratio)


@kernel
def arm_line(count: float, mean: float, variance: float, a: float) -> tuple[float, float, float]:
    """One arm's part of the bound, for stakes that are uniform around a.

    At every true mean λ the part is at least height − count·a·λ − cost. Returns the height, the
    cost, and the expected size of the tilt. The mean must be positive.
    """
    # Of all rewards with these totals, those at 0 and `top` alone give the least product.
    top = min(mean + variance / mean, 1.0)
    share = mean / top
    # The line touches at the y for which a would be the best stake, given one more reward of 0.
    one_more = max(1.0 / (count + 1.0), _LEAST_LEFT)
    t = a * top
    root = math.sqrt((1.0 - t) ** 2 + 4.0 * t * (1.0 - share + share * one_more))
    y = 2.0 * mean * (1.0 - one_more) / (1.0 + t + root)
    height = least_log_factor(a, y, count, mean, count * mean * (top - mean), 0.0) + count * a * y

    # These are the slopes in the stake, in size, of the log factors for rewards of 0, `top` and 1.
    at_zero = y / (1.0 - a * y)
    at_top = (top - y) / (1.0 + a * (top - y))
    at_one = (1.0 - y) / (1.0 + a * (1.0 - y))
    curvature = count * (share * at_top**2 + (1.0 - share) * at_zero**2)
    # The half-width keeps the stakes from 0 to 1/y, which are those that a tilt can have.
    h = min(math.sqrt(3.0 / curvature), a, 1.0 / at_zero)
    spread_cost = share * _shortfall(h * at_top) + (1.0 - share) * _shortfall(h * at_zero)
    log_at_zero = math.log1p(-a * y) - _shortfall(h * at_zero)
    log_at_one = math.log1p(a * (1.0 - y)) - _shortfall(h * at_one)
    finite_mass = 1.0 - INFINITE_TILT_MASS - ZERO_TILT_MASS
    density_cost = log_at_one + log_at_zero - math.log(2.0 * h * finite_mass)
    return height, count * spread_cost + density_cost, log_at_one - log_at_zero


@kernel
def _bound(space: HalfSpace, factor: float) -> tuple[float, float]:
    """A value and a cost, whose difference is under the log of the mixture on the half-space."""
    value = -factor * space.offset
    cost = 0.0
    size = 0.0
    for i in range(space.size):
        stake = factor * space.normal[i] / space.counts[i]
        height, part, tilt = arm_line(space.counts[i], space.means[i], space.variances[i], stake)
        value += height
        cost += part
        size += tilt
    return value, cost + size_cost(space.size, size)


@inline
def _merit(space: HalfSpace, log_factor: float, level: float) -> float:
    """The bound; or, for a positive level, how far the offset could rise before it fell to that."""
    factor = math.exp(log_factor)
    value, cost = _bound(space, factor)
    merit = (value - cost - level) / factor if level > 0.0 else value - cost
    return merit if abs(merit) < math.inf else -math.inf


@kernel
def _best_factor(space: HalfSpace, level: float) -> float:
    """The factor with the greatest `_merit`, or one near it."""
    left = _LEAST_LOG_FACTOR
    right = _MOST_LOG_FACTOR
    best = left + _GOLDEN_RATIO * (right - left)
    most = _merit(space, best, level)
    for _ in range(_SEARCH_STEPS):
        trial = left + right - best
        merit = _merit(space, trial, level)
        if merit > most:
            best, trial, most = trial, best, merit
        if trial < best:
            left = trial
        else:
            right = trial
    return math.exp(best)


@kernel
def _append(
    space: HalfSpace, ends: Floats, sign: int, count: float, mean: float, variance: float
) -> bool:
    """Add an arm's totals, made worse by their rounding. False if its mean is at the losing end."""
    width = ends[1] - ends[0]
    distance = _from_losing_end(ends, sign, mean)
    error = _MEAN_ROUNDING * (distance + (abs(mean) + abs(mean - ends[0])) / width)
    i = space.size
    space.size += 1
    space.signs[i] = sign
    space.counts[i] = count
    space.means[i] = min(distance - error, 1.0)
    space.variances[i] = variance / width / width * (1.0 + _VARIANCE_ROUNDING) + error * error
    return bool(space.means[i] > 0.0)


@inline
def _from_losing_end(ends: Floats, sign: int, mean: float) -> float:
    return float((mean - ends[0] if sign > 0 else ends[1] - mean) / (ends[1] - ends[0]))


@kernel
def _enclose(rule: Chords, first: int, last: int) -> bool:
    """Set the half-space that supports the piece at its closest point. False if it is of no use.

    Only the arms at the places from `first` up to `last` count. Those are all, but for a box.
    """
    p, tally, space = rule.evidence.p, rule.evidence.tally, rule.space
    terms = 0.0
    for place in range(p.size):
        terms += p.weights[p.arms[place]] * p.gradient[place]
    # If the value is under the sum of its terms, the point is not quite the closest.
    error = max(terms - p.value, 0.0)
    space.offset = _PROJECTION_ERROR * terms + error + 2.0 * math.sqrt(terms * error)
    space.size = 0
    for place in range(first, last):
        arm = p.arms[place]
        ends = rule.ranges[arm]
        mean = p.mu[arm]
        point = p.point[place]
        count = p.weights[arm]
        width = ends[1] - ends[0]
        if not (count > 0.0 and width > 0.0):
            return False
        # A promise fixes the sign of each tilt, which only a move can show.
        if rule.log_comparisons >= 0.0 and not abs(point - mean) > _LEAST_MOVE * width:
            return False
        slope, curvature = derivatives(p.model, arm, mean, point)
        # Rounding in the point turns the half-space, by no more than this within the range.
        space.offset += count * curvature * _MEAN_ROUNDING * max(abs(mean), abs(point)) * width
        if slope != 0.0:
            sign = 1 if slope < 0.0 else -1
            space.arms[space.size] = arm
            normal = space.normal[space.size] = count * abs(slope) * width
            space.offset += normal * _from_losing_end(ends, sign, point)
            variance = tally.squares[arm] / tally.counts[arm]
            if len(rule.supposed):
                variance = rule.supposed[arm]
            if not _append(space, ends, sign, count, mean, variance):
                return False
    return space.size > 0


@inline
def _set_cost(rule: Chords) -> float:
    """Minus the log weight of the half-space's arms, with their signs."""
    if rule.log_comparisons >= 0.0:
        return rule.log_comparisons
    s = rule.space.size
    are_opposed = s == 2 and rule.space.signs[0] != rule.space.signs[1]
    of_signs = 0.0 if s == 1 or are_opposed else s * math.log(2.0)
    return of_signs + set_cost(len(rule.ranges), s, are_opposed)


@kernel
def _improve(rule: Chords, first: int, last: int) -> None:
    """Reply with the bound on the half-space of these places, if it is better than the reply."""
    if not _enclose(rule, first, last):
        return
    evidence, space = rule.evidence, rule.space
    # Where the rewards of one pull may be dependent, each counts as a fraction of one.
    overlap = overlap_of(evidence.dependence, space.arms[: space.size])
    for i in range(space.size):
        space.counts[i] /= overlap
    value, cost = _bound(space, _best_factor(space, 0.0))
    cost += _set_cost(rule)
    margin = evidence.statistic - evidence.threshold
    if value > 0.0 and margin < value - cost - evidence.level < math.inf:
        evidence.statistic = value
        evidence.overlap = overlap
        set_overhead(evidence, cost)


@kernel
def _evaluate(rule: Chords, piece: int) -> None:
    """Reply with the better of the two bounds."""
    evidence = rule.evidence
    p = evidence.p
    call(rule.by_range, piece)
    if p.value == 0.0 or (evidence.statistic > evidence.threshold and not evidence.for_report):
        return
    _improve(rule, 0, p.size)
    if p.separable and p.size > 1 and rule.log_comparisons < 0.0:
        for place in range(p.size):
            _improve(rule, place, place + 1)


@kernel
def _narrow(space: HalfSpace, tally: Tally, ranges: Matrix, level: float, out: Matrix) -> None:
    """Move each end of each arm's interval in, as far as its variance rejects a half-line."""
    for arm in range(len(ranges)):
        ends = ranges[arm]
        count = tally.counts[arm]
        for side in range(2):
            sign = 1 - 2 * side
            space.size = 0
            space.offset = 0.0
            space.normal[0] = count
            if (
                count > 0.0
                and ends[0] < ends[1]
                and _append(space, ends, sign, count, tally.means[arm], tally.squares[arm] / count)
            ):
                stake = _best_factor(space, level)
                value, cost = _bound(space, stake)
                distance = (value - cost - level) / (stake * count)
                end = ends[side] + sign * distance * (ends[1] - ends[0])
                if sign * out[arm, side] < sign * end < sign * tally.means[arm]:
                    out[arm, side] = end


def intervals(structure: Structure, tally: Tally, delta: float) -> Matrix:
    """Intervals that hold all the means at all times, with probability 1 − δ."""
    ends = intervals_by_range(tally.family, tally.counts, tally.means, delta)
    # Both bounds are on one martingale, so they need not share δ.
    level = math.log(2 * len(ends)) - math.log(delta)
    _narrow(_new_half_space(1), tally, _ranges(structure), level, ends)
    return ends
