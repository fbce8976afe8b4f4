"""A mixture over exponential tilts of the arms that a piece moves (docs/guarantee.md, section 1).

The piece's evidence is its value minus the overhead computed here. That is a lower bound on the
log of the mixture martingale at every model in the piece. A *cost* is a part of the overhead.

The bound is Donsker and Varadhan's, for a distribution q that draws each arm's tilt so that the
tilted mean is uniform on x ± h. The steps that the comments name are those of that section.

If rewards are dependent, every count is divided by the overlap of the tilted arms (section 7).
"""

from __future__ import annotations

import math

from purex.arrays import Ints, ints
from purex.families.divergence import (
    CompiledFamily,
    is_quadratic,
    low_of,
    standard_form,
    standard_tilt_of,
    standard_variance_of,
)
from purex.native.callbacks import bind
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.dependence import overlap_of, overlap_of_reply
from purex.projection.projector import Projector
from purex.projection.workspace import Projection
from purex.stopping.base import CompiledStoppingRule, Evidence, divide_by_overlap, set_overhead

# Under the prior, where the range has ends, a tilt is infinite or zero with these probabilities.
INFINITE_TILT_MASS = 0.05
ZERO_TILT_MASS = 0.01
# The total size T of the other tilts has the density m/(m + T)², whose median m is this.
MEDIAN_TILT_SIZE = 0.2
# If the structure promises no comparisons, the sets of arms share their weight in three parts: for
# single arms, for two arms that are pushed opposite ways, and for all other sets.
_SINGLE_ARMS_WEIGHT = 0.11
OPPOSED_PAIRS_WEIGHT = 0.78
_OTHER_SETS_WEIGHT = 0.11

# The half-width h goes at most this part of the way to the end of the range, where 1/V is infinite.
_MOST_OF_WAY_TO_END = 0.6
# In the standard form, a mean below this is at the end of the range, but for rounding.
_AT_END = 1e-12
# These stand for an infinite tilt and for no promise. Any real size or log count is not negative.
_INFINITE_TILT = -1.0
_NO_PROMISE = -1.0

# The search for a box's best arms ends at an arm that adds less than this to the value, since it
# would cost more than that. Past this many arms, it also ends when the overhead rises.
_LEAST_USEFUL_VALUE = 1.0
_ARMS_ALWAYS_TRIED = 3


class Tilts(Struct):
    """The rule's workspace."""

    evidence: Evidence
    log_comparisons: float  # It is the log of the promised number, or `_NO_PROMISE`.
    median_size: float  # Of the prior.
    chosen: Ints  # These are the arms that are tilted, as places in the projection's `arms`.
    chosen_arms: Ints  # This is scratch for the arms at those places.


@kernel
def arm_cost(
    family: CompiledFamily, arm: int, count: float, mean: float, other: float, signed: bool
) -> tuple[float, float]:
    """One arm's part of the overhead, and a bound on its tilt's expected size (−1 if infinite).

    `other` is the arm's mean at the closest point. If `signed`, the set of arms fixes the sign of
    the tilt. Otherwise the prior draws it at random.
    """
    n, x, y = standard_form(family, arm, count, mean, other)
    sign_cost = 0.0 if signed else math.log(2.0)
    range_has_end = not is_quadratic(family, arm)
    if range_has_end and x == 0.0:
        # An arm that stays at its end may be one that a promised comparison would push beyond it.
        mass = ZERO_TILT_MASS if signed and y < _AT_END else INFINITE_TILT_MASS
        return sign_cost - math.log(mass), _INFINITE_TILT

    # If V is constant, h = √(3V/n) minimises the cost.
    variance = standard_variance_of(family, arm, x)
    h = math.sqrt(3.0 * variance / n)
    if range_has_end:
        h = min(h, _MOST_OF_WAY_TO_END * x)
    if signed:
        h = min(h, abs(x - y))  # The tilt then keeps its sign.
    a = 1.0 / standard_variance_of(family, arm, x - h)
    b = 1.0 / standard_variance_of(family, arm, x + h)

    # Step 3 bounds what the tilt's spread loses, and step 4 bounds the log density of q.
    finite_mass = 1.0 - INFINITE_TILT_MASS - ZERO_TILT_MASS if range_has_end else 1.0
    spread_cost = n * h**2 * (a + b) / 12.0
    density_cost = math.log(variance / (2.0 * h * finite_mass))
    # Step 5 bounds the expected size of the tilt.
    keeps_sign = h <= abs(x - y)
    extra_size = 0.25 * h * (abs(b - a) if keeps_sign else b + a)
    size = standard_tilt_of(family, arm, x, y) + extra_size
    return sign_cost + (spread_cost + density_cost), size


@inline
def size_cost(n_finite: int, size: float) -> float:
    """`_size_cost` under the usual prior."""
    return _size_cost(n_finite, size, MEDIAN_TILT_SIZE)


@kernel
def _size_cost(n_finite: int, size: float, median: float) -> float:
    """Minus the log prior density of finite tilts in a given orthant, whose sizes sum to `size`.

    For s tilts of total size T, that density is p(T)·(s − 1)!/T^(s − 1), where p is that of T.
    """
    if n_finite == 0:
        return 0.0
    inverse_density = (median + size) ** 2 / median
    # One or two tilts are the usual case, and need only one logarithm.
    cost = math.log(inverse_density * (size if n_finite == 2 else 1.0))
    if n_finite <= 2:
        return cost
    return cost + (n_finite - 1) * math.log(size) - math.lgamma(n_finite)


@kernel
def _tilts_cost(rule: Tilts, chosen: Ints, overlap: int, signed: bool) -> float:
    """The overhead of the chosen arms, without the weight of their set."""
    p = rule.evidence.p
    cost = 0.0
    size = 0.0
    n_finite = 0
    for place in chosen:
        arm = p.arms[place]
        if p.weights[arm] == 0.0:
            return math.inf
        count = p.weights[arm] / overlap
        part, tilt = arm_cost(p.model, arm, count, p.mu[arm], p.point[place], signed)
        cost += part
        if tilt >= 0.0:
            size += tilt
            n_finite += 1
    cost += _size_cost(n_finite, size, rule.median_size)
    # A cost that is not a finite number proves nothing.
    return cost if abs(cost) < math.inf else math.inf


@inline
def _pushes_up(p: Projection, place: int) -> bool:
    """Whether the piece raises an arm's mean. At the bottom of the range, it can do no other."""
    mean = p.mu[p.arms[place]]
    return bool(p.point[place] > mean or mean == low_of(p.model, p.arms[place]))


@inline
def set_cost(n_arms: int, s: int, are_opposed: bool) -> float:
    """Minus the log weight of a set of s arms, if the structure promises no comparisons.

    The weight of a single arm, or of an opposed pair, includes the signs. That of others does not.
    """
    if s == 1:
        return math.log(2 * n_arms / _SINGLE_ARMS_WEIGHT)
    if are_opposed:
        return math.log(n_arms * (n_arms - 1) / OPPOSED_PAIRS_WEIGHT)
    # The sets of s arms have 1/(s(s − 1)) of the remaining weight, and share it equally.
    log_n_sets = math.lgamma(n_arms + 1) - math.lgamma(s + 1) - math.lgamma(n_arms - s + 1)
    return log_n_sets + math.log(s * (s - 1) / _OTHER_SETS_WEIGHT)


@kernel
def _unpromised_cost(rule: Tilts, chosen: Ints, overlap: int) -> float:
    """The overhead when nothing is known about which sets of arms can matter."""
    p = rule.evidence.p
    n_arms = len(p.mu)
    s = len(chosen)
    if s == 1:
        return _tilts_cost(rule, chosen, 1, True) + set_cost(n_arms, 1, False)
    if s == 2 and _pushes_up(p, chosen[0]) != _pushes_up(p, chosen[1]):
        cost = _tilts_cost(rule, chosen, overlap, True) + set_cost(n_arms, 2, True)
        if cost < math.inf:
            return cost
    return _tilts_cost(rule, chosen, overlap, False) + set_cost(n_arms, s, False)


@kernel
def _best_subset_cost(rule: Tilts, chosen: Ints) -> tuple[float, int]:
    """For a box, the overhead and the overlap of the best few arms. The others' value is lost.

    It reorders `chosen`, so that the arms that add most to the value come first.
    """
    p = rule.evidence.p
    best = best_cost = math.inf
    best_overlap = 1
    previous = math.inf
    for s in range(1, p.size + 1):
        # The arm that adds most, of those left, joins the first s − 1.
        top = s - 1
        for j in range(s, p.size):
            if _arm_value(p, chosen[j]) > _arm_value(p, chosen[top]):
                top = j
        chosen[s - 1], chosen[top] = chosen[top], chosen[s - 1]
        if s > 1 and _arm_value(p, chosen[s - 1]) < _LEAST_USEFUL_VALUE:
            break
        lost = 0.0
        for j in range(s, p.size):
            lost += _arm_value(p, chosen[j])
        rule.chosen_arms[s - 1] = p.arms[chosen[s - 1]]
        overlap = overlap_of(rule.evidence.dependence, rule.chosen_arms[:s])
        cost = _unpromised_cost(rule, chosen[:s], overlap) + lost / overlap
        shortfall = cost + (p.value - p.value / overlap)
        if s > _ARMS_ALWAYS_TRIED and shortfall > previous:
            break
        if shortfall < best:
            best, best_cost, best_overlap = shortfall, cost, overlap
        previous = shortfall
    return best_cost, best_overlap


@inline
def _arm_value(p: Projection, place: int) -> float:
    """One arm's term N_k·d(μ̂_k, λ_k) in the piece's value."""
    return float(p.weights[p.arms[place]] * p.gradient[place])


@kernel
def _evaluate(rule: Tilts, piece: int) -> None:
    """Set the overhead for the arms that the projection moved."""
    evidence = rule.evidence
    p = evidence.p
    chosen = rule.chosen[: p.size]
    for place in range(p.size):
        chosen[place] = place
    has_promise = rule.log_comparisons >= 0.0
    overlap = overlap_of_reply(evidence.dependence, p)
    if p.value == 0.0:
        # There is no evidence either way, so any threshold will do.
        cost = max(rule.log_comparisons, 0.0)
    elif p.size == 0:
        cost = math.inf
    elif has_promise:
        cost = rule.log_comparisons + _tilts_cost(rule, chosen, overlap, True)
    elif p.separable:
        cost, overlap = _best_subset_cost(rule, chosen)
    else:
        cost = _unpromised_cost(rule, chosen, overlap)
    divide_by_overlap(evidence, overlap)
    # With no finite bound there is no evidence, so the overhead is the whole value.
    set_overhead(evidence, cost if cost < math.inf else evidence.statistic)


def compile_rule(
    projector: Projector, evidence: Evidence, median_size: float = MEDIAN_TILT_SIZE
) -> CompiledStoppingRule:
    """The mixture rule for known variances, with listed pieces and no features."""
    comparisons = projector.comparisons
    rule = Tilts(
        evidence=evidence,
        log_comparisons=math.log(comparisons.count) if comparisons else _NO_PROMISE,
        median_size=median_size,
        chosen=ints(len(evidence.p.arms)),
        chosen_arms=ints(len(evidence.p.arms)),
    )
    return CompiledStoppingRule(bind(_evaluate, rule))
