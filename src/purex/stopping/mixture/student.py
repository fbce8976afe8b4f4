"""Gaussian rewards of unknown variance (docs/guarantee.md, section 4).

Each arm has a scale-invariant mixture martingale, a function of its t-statistic. A piece must
compare two arms, or an arm with a level. An arm whose rewards are mostly equal has no t-statistic
to trust, and holds back every piece that it is in.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.errors import InputError
from purex.estimation.repeats import are_equal, rests_on_a_handful
from purex.estimation.tally import Tally, equal_rewards, withholds
from purex.evidence.answer_test import Lane
from purex.native.callbacks import bind
from purex.native.kernels import inline, kernel
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule

_N_SCALES = 6  # the prior precision of the effect size is 8^(i − 1), each equally likely
_LAST_DIGITS = 1e-15  # of a float: a few times what one subtraction can lose


@kernel
def log_martingale(count: float, squares: float, distance: float) -> float:
    """The evidence against a mean at this distance from the sample's. It grows with distance."""
    total, top, signal = 0.0, -math.inf, count * distance * distance
    for i in range(_N_SCALES):
        shrink = 8.0 ** (i - 1) / (count + 8.0 ** (i - 1))
        term = 0.5 * math.log(shrink)
        if signal > 0.0:
            term += 0.5 * count * math.log1p(signal * (1 - shrink) / (squares + signal * shrink))
        if term > top:
            total, top = total * math.exp(top - term) + 1.0, term
        else:
            total += math.exp(term - top)
    return top + math.log(total / _N_SCALES)


@kernel
def least_evidence(
    n_a: float, ss_a: float, n_b: float, ss_b: float, gap: float, enough: float
) -> float:
    """A lower bound on the two arms' evidence, over all ways to share `gap` between them.

    The sum need not be convex. But one term rises and the other falls, so each stretch is bounded
    by its ends; stretches are made as short as it takes to keep the bound within 0.02 of the least.
    """
    least = enough
    for i in range(9):
        share = gap * i / 8
        least = min(
            least, log_martingale(n_a, ss_a, share) + log_martingale(n_b, ss_b, gap - share)
        )
    bound, at, step = math.inf, 0.0, gap / 8
    while at < gap:
        rising = log_martingale(n_a, ss_a, at)
        while True:
            end = min(at + step, gap)
            falling = log_martingale(n_b, ss_b, gap - end)
            if rising + falling >= least - 0.02 * max(1.0, least / 4) or step < 1e-4 * gap:
                break
            least = min(least, log_martingale(n_a, ss_a, end) + falling)
            step *= 0.5
        bound, at, step = min(bound, rising + falling), end, 1.5 * step
    return bound


@inline
def _seems_constant(tally: Tally, arm: int) -> bool:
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
def _price(lane: Lane, piece: int) -> None:
    p, tally = lane.p, lane.estimate.tally
    lane.overhead = 0.0
    if p.value == 0.0:
        return
    a, b = p.arms[0], p.arms[p.size - 1]
    n_a, ss_a, n_b, ss_b = tally.counts[a], tally.squares[a], tally.counts[b], tally.squares[b]
    to_a, to_b = abs(p.point[0] - p.mu[a]), abs(p.point[p.size - 1] - p.mu[b])
    if _has_no_evidence(tally, a, b, to_a + to_b if p.size == 2 else to_a):
        lane.overhead = math.inf
        return
    to_a = max(to_a - _LAST_DIGITS * abs(p.mu[a]), 0.0)
    to_b = max(to_b - _LAST_DIGITS * abs(p.mu[b]), 0.0)
    evidence = log_martingale(n_a, ss_a, to_a)
    if p.size == 2:
        evidence += log_martingale(n_b, ss_b, to_b)
        # That was one way to share the gap. It will do while it is far from passing anyway.
        if lane.exact or evidence > lane.level - 0.01:
            evidence = least_evidence(n_a, ss_a, n_b, ss_b, to_a + to_b, evidence)
    lane.overhead = p.value - evidence
    # The value cancels from the test. If it is vast, rounding must not settle the test instead.
    if abs(evidence - lane.level) < _LAST_DIGITS * p.value:
        lane.overhead = (
            p.value - lane.level - math.copysign(_LAST_DIGITS * p.value, evidence - lane.level)
        )


def criterion(projector: Projector, lane: Lane) -> CompiledStoppingRule:
    structure, n = projector.structure, projector.structure.n_arms
    promise = projector.comparisons
    if not promise:
        if projector.fit is not None or projector.widen is not None or projector.on_demand:
            raise InputError(
                f"{type(structure).__name__} cannot take unknown variances: it restricts the "
                "means jointly. State the variances, or use a bounded family."
            )
        projector.require_comparisons()
    n_sets, size = promise or (max(1, math.comb(n, 2)), 2)

    def level(delta: float) -> float:
        """The x at which `size` independent unit exponentials sum above x with chance δ/n_sets."""
        x = target = math.log(n_sets) - math.log(delta)
        for _ in range(60 if size == 2 else 0):
            x = target + math.log1p(x)
        return x

    return CompiledStoppingRule(bind(_price, lane), level)


@kernel
def _radii(tally: Tally, level: float, out: Floats) -> None:
    counts, squares = tally.counts, tally.squares
    for arm in range(len(counts)):
        n, near = counts[arm], 0.0
        far = 1e6 * math.sqrt(squares[arm])
        out[arm] = math.inf
        if _seems_constant(tally, arm):  # a reward that has not come yet could be of any size
            continue
        if far > 0.0 and log_martingale(n, squares[arm], far) > level:
            for _ in range(70):
                middle = 0.5 * (near + far)
                if log_martingale(n, squares[arm], middle) > level:
                    far = middle
                else:
                    near = middle
            out[arm] = far


def intervals(tally: Tally, delta: float) -> Floats:
    """Intervals that hold all the means at all times, with probability 1 − δ."""
    radii = np.zeros(len(tally.counts))
    _radii(tally, math.log(len(radii)) - math.log(delta), radii)
    return np.column_stack([tally.means - radii, tally.means + radii])
