"""Gaussian rewards of unknown variance (docs/guarantee.md, section 4).

Each arm has a scale-invariant mixture martingale, a function of its t-statistic. A piece must
compare two arms, or an arm with a level. An arm whose rewards are mostly equal has no t-statistic
to trust, and holds back every piece that it is in.

Two arms whose rewards may be dependent have the average of their evidence, not the sum (section 7).
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.errors import InputError
from purex.estimation.repeats import are_equal, rests_on_a_handful
from purex.estimation.tally import Tally, equal_rewards, withholds
from purex.native.callbacks import bind
from purex.native.kernels import inline, kernel
from purex.projection.dependence import overlap_of_reply
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, divide_by_overlap, set_overhead

# The effect size has the prior N(0, 1/ρ). Each precision ρ = 8^(i − 1) is equally likely.
_PRECISION_RATIO = 8.0
_N_PRECISIONS = 6
# This bounds the relative error of a float that one subtraction has made, a few times over.
_ROUNDING = 1e-15

# `least_evidence` first tries the ends of this many equal stretches of the gap.
_N_STRETCHES = 8
# Its bound may fall this far below the least evidence. Above the size that follows, the slack grows
# in proportion to the evidence.
_SLACK = 0.02
_SLACK_GROWS_FROM = 4
# A stretch is halved until its bound is close enough, or it is this fraction of the gap. The next
# stretch starts longer by this factor.
_SHORTEST_STRETCH = 1e-4
_STRETCH_GROWTH = 1.5
# That search is made only if the evidence may be above the level, or this little below it.
_NEAR_LEVEL = 0.01

# Each step toward the level of two arms divides the error by 1 + x, so this many are ample.
_LEVEL_ITERATIONS = 60
# The evidence against a distant mean is bounded. If a mean this many times √Q away is not rejected,
# the interval is infinite. Otherwise, so many bisections find its radius to about rounding.
_FURTHEST_RADIUS = 1e6
_N_BISECTIONS = 70


@kernel
def log_martingale(count: float, squares: float, distance: float) -> float:
    """The evidence against a mean at this distance from the sample's. It grows with distance.

    For n rewards whose squared deviations sum to Q, and the distance D, it is the log of the
    average over ρ of √r·((Q + nD²)/(Q + r·nD²))^(n/2), where r = ρ/(n + ρ).
    """
    signal = count * distance * distance
    # The sum is kept relative to its largest term so far, so that it cannot overflow.
    largest = -math.inf
    relative_sum = 0.0
    for i in range(_N_PRECISIONS):
        rho = _PRECISION_RATIO ** (i - 1)
        r = rho / (count + rho)
        log_term = 0.5 * math.log(r)
        if signal > 0.0:
            log_term += 0.5 * count * math.log1p(signal * (1 - r) / (squares + signal * r))
        if log_term > largest:
            relative_sum = relative_sum * math.exp(largest - log_term) + 1.0
            largest = log_term
        else:
            relative_sum += math.exp(log_term - largest)
    return largest + math.log(relative_sum / _N_PRECISIONS)


@kernel
def least_evidence(
    count_a: float, squares_a: float, count_b: float, squares_b: float, gap: float, enough: float
) -> float:
    """A lower bound on the two arms' evidence, over all ways to share `gap` between them.

    The sum need not be convex. But one term rises and the other falls, so each stretch is bounded
    by its ends. Stretches are made as short as it takes to keep the bound within `_SLACK` of the
    least evidence, or of `enough` if that is less.
    """
    least_seen = enough
    for i in range(_N_STRETCHES + 1):
        share = gap * i / _N_STRETCHES
        rising = log_martingale(count_a, squares_a, share)
        falling = log_martingale(count_b, squares_b, gap - share)
        least_seen = min(least_seen, rising + falling)

    bound = math.inf
    start = 0.0
    length = gap / _N_STRETCHES
    while start < gap:
        rising = log_martingale(count_a, squares_a, start)
        while True:
            end = min(start + length, gap)
            falling = log_martingale(count_b, squares_b, gap - end)
            slack = _SLACK * max(1.0, least_seen / _SLACK_GROWS_FROM)
            if rising + falling >= least_seen - slack or length < _SHORTEST_STRETCH * gap:
                break
            least_seen = min(least_seen, log_martingale(count_a, squares_a, end) + falling)
            length *= 0.5
        bound = min(bound, rising + falling)
        start = end
        length *= _STRETCH_GROWTH
    return bound


@inline
def _seems_constant(tally: Tally, arm: int) -> bool:
    """Whether all but a handful of the arm's rewards are equal."""
    return rests_on_a_handful(tally.counts[arm], equal_rewards(tally, arm))


@kernel
def _has_no_evidence(tally: Tally, a: int, b: int, gap: float) -> bool:
    """Whether an arm is withheld, or the gap between constant arms is only rounding."""
    if withholds(tally, a) or withholds(tally, b):
        return True
    size = abs(tally.means[a])
    return (
        _seems_constant(tally, a)
        and _seems_constant(tally, b)
        and bool(are_equal(size + gap, size))
    )


@kernel
def _evaluate(evidence: Evidence, piece: int) -> None:
    """Set the overhead so that the piece passes just when its log martingale is above the level."""
    p = evidence.p
    tally = evidence.tally
    if p.value == 0.0:
        set_overhead(evidence, 0.0)
        return

    # The piece moves the arms a and b by these distances. If it moves only one, they are the same.
    compares_two = p.size == 2
    a = p.arms[0]
    b = p.arms[p.size - 1]
    distance_a = abs(p.point[0] - p.mu[a])
    distance_b = abs(p.point[p.size - 1] - p.mu[b])
    if _has_no_evidence(tally, a, b, distance_a + distance_b if compares_two else distance_a):
        set_overhead(evidence, math.inf)
        return
    # Whatever rounding may have added to a distance is no evidence.
    distance_a = max(distance_a - _ROUNDING * abs(p.mu[a]), 0.0)
    distance_b = max(distance_b - _ROUNDING * abs(p.mu[b]), 0.0)

    overlap = overlap_of_reply(evidence.dependence, p)
    divide_by_overlap(evidence, overlap)
    log_ratio = log_martingale(tally.counts[a], tally.squares[a], distance_a)
    if compares_two:
        log_ratio += log_martingale(tally.counts[b], tally.squares[b], distance_b)
        # That was one way to share the gap. It will do while it is far from passing anyway.
        if evidence.for_report or log_ratio / overlap > evidence.level - _NEAR_LEVEL:
            gap = distance_a + distance_b
            log_ratio = least_evidence(
                tally.counts[a], tally.squares[a], tally.counts[b], tally.squares[b], gap, log_ratio
            )

    log_ratio /= overlap
    overhead = evidence.statistic - log_ratio
    # The value cancels from the test. If it is vast, rounding must not settle the test instead.
    margin = log_ratio - evidence.level
    rounding = _ROUNDING * evidence.statistic
    if abs(margin) < rounding:
        overhead = evidence.statistic - evidence.level - math.copysign(rounding, margin)
    set_overhead(evidence, overhead)


def compile_rule(projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
    """The mixture rule for unknown variances. It refuses a piece that is not a comparison."""
    structure = projector.structure
    comparisons = None if projector.on_demand else projector.comparisons
    if not comparisons:
        has_joint_domain = projector.fit is not None or projector.widen is not None
        if has_joint_domain or projector.on_demand:
            raise InputError(
                f"{type(structure).__name__} cannot take unknown variances: it restricts the "
                "means jointly. State the variances, or use a bounded family."
            )
        projector.require_comparisons()
    # δ is shared among the promised comparisons, or else among all pairs of arms.
    n_pairs = max(1, math.comb(structure.n_arms, 2))
    n_sets, set_size = comparisons or (n_pairs, 2)

    def level(delta: float) -> float:
        """The x that a sum of `set_size` unit exponentials exceeds with probability δ/n_sets."""
        level_for_one = math.log(n_sets) - math.log(delta)
        x = level_for_one
        if set_size == 2:
            # The sum of two exceeds x with probability (1 + x)·e⁻ˣ.
            for _ in range(_LEVEL_ITERATIONS):
                x = level_for_one + math.log1p(x)
        # The average of two dependent ones has 2e⁻ˣ in place of that, which is no more from x = 1.
        return max(x, 1.0) if evidence.dependence.widest > 1 else x

    return CompiledStoppingRule(bind(_evaluate, evidence), level)


@kernel
def _find_radii(tally: Tally, level: float, out: Floats) -> None:
    """For each arm, a distance from its mean beyond which the evidence is above the level."""
    for arm in range(len(tally.counts)):
        count = tally.counts[arm]
        squares = tally.squares[arm]
        out[arm] = math.inf
        if _seems_constant(tally, arm):
            # A reward that has not come yet could be of any size.
            continue
        near = 0.0
        far = _FURTHEST_RADIUS * math.sqrt(squares)
        if far > 0.0 and log_martingale(count, squares, far) > level:
            for _ in range(_N_BISECTIONS):
                middle = 0.5 * (near + far)
                if log_martingale(count, squares, middle) > level:
                    far = middle
                else:
                    near = middle
            out[arm] = far


def intervals(tally: Tally, delta: float) -> Floats:
    """Intervals that hold all the means at all times, with probability 1 − δ."""
    n_arms = len(tally.counts)
    radii = np.zeros(n_arms)
    _find_radii(tally, math.log(n_arms) - math.log(delta), radii)
    return np.column_stack([tally.means - radii, tally.means + radii])
