"""The thresholds of Kaufmann and Koolen, "Mixture Martingales Revisited" (JMLR 2021).

For a fixed set of r arms, with probability 1 − e⁻ˣ and at all times,
Σ N_k d(μ̂_k, μ_k) < Σ c·log(b + log N_k) + r·C(x/r).

The sum on the right is the overhead, and r·C(x/r) is the level. C is the calibration function.

If rewards are dependent, both sums are divided by the overlap of the set of arms
(docs/guarantee.md, section 7).
"""

from __future__ import annotations

import functools
import math

from purex.errors import InputError
from purex.native.callbacks import bind
from purex.native.kernels import inline, kernel
from purex.projection.dependence import overlap_of_reply
from purex.projection.projector import Projector
from purex.stopping.base import (
    CompiledStoppingRule,
    Evidence,
    StoppingRule,
    divide_by_overlap,
    set_overhead,
)
from purex.structure import link_of

# These are c and b: for Gaussian rewards, and for any one-parameter exponential family.
_GAUSSIAN_FACTOR = 2.0
_GAUSSIAN_OFFSET = 4.0
_GENERAL_FACTOR = 3.0
_GENERAL_OFFSET = 1.0
# The Gaussian g is infinite at both ends of (½, 1), so the search stays this far inside them.
_END_MARGIN = 1e-9
# The general C is built on the function h̃_z, at this z.
_Z = 1.5
# Each Gaussian C(x) takes a numerical search, so this many are remembered.
_CACHED_CALIBRATIONS = 1024


@functools.lru_cache(maxsize=_CACHED_CALIBRATIONS)
def gaussian_calibration(x: float) -> float:
    """C(x) for Gaussian rewards: the least (g(u) + x)/u over u in (½, 1)."""
    from scipy.optimize import minimize_scalar
    from scipy.special import zeta

    def bound(u: float) -> float:
        g = 2 * u - 2 * u * math.log(4 * u) + math.log(zeta(2 * u)) - math.log(1 - u) / 2
        return (g + x) / u

    ends = (0.5 + _END_MARGIN, 1 - _END_MARGIN)
    return float(minimize_scalar(bound, bounds=ends, method="bounded").fun)


def general_calibration(x: float) -> float:
    """C(x) for any one-parameter exponential family: 2·h̃_z((h⁻¹(1 + x) + log 2ζ(2))/2)."""
    y = (_h_inverse(1 + x) + math.log(math.pi**2 / 3)) / 2
    # The function h̃_z is a straight line below y = h(1/log z).
    knee = 1 / math.log(_Z)
    if y >= knee - math.log(knee):
        return 2 * _h_inverse(y) * math.exp(1 / _h_inverse(y))
    return 2 * _Z * (y + math.log(knee))


def _h_inverse(y: float) -> float:
    """The inverse of h(u) = u − log u, on u ≥ 1."""
    from scipy.optimize import brentq

    # The root is bracketed, because h(1) = 1 ≤ y and h(u) ≥ u/2.
    return float(brentq(lambda u: u - math.log(u) - y, 1, 2 * y + 2))


@inline
def _arm_overhead(evidence: Evidence, arm: int) -> float:
    """One arm's term, c·log(b + log N_k)."""
    family = evidence.p.model
    count = max(evidence.tally.counts[arm], 1.0)
    if family.is_quadratic:
        return _GAUSSIAN_FACTOR * math.log(_GAUSSIAN_OFFSET + math.log(count))
    return _GENERAL_FACTOR * math.log(_GENERAL_OFFSET + math.log(count))


@kernel
def _evaluate_compared(evidence: Evidence, piece: int) -> None:
    """Charge for the arms that the piece compares."""
    overhead = 0.0
    for i in range(evidence.p.size):
        overhead += _arm_overhead(evidence, evidence.p.arms[i])
    divide_by_overlap(evidence, overlap_of_reply(evidence.dependence, evidence.p))
    set_overhead(evidence, overhead / evidence.overlap)


@kernel
def _evaluate_all(evidence: Evidence, piece: int) -> None:
    """Charge for every arm, whatever the piece."""
    overhead = 0.0
    for arm in range(len(evidence.p.arms)):
        overhead += _arm_overhead(evidence, arm)
    divide_by_overlap(evidence, evidence.dependence.widest)
    set_overhead(evidence, overhead / evidence.overlap)


class KaufmannKoolen(StoppingRule):
    """The paper's proven threshold: on the compared arms where there are such, else on all."""

    name = "kaufmann-koolen"
    guarantee = "proven"
    subtracts_misfit = False

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        self.require_known_variance(projector)
        if link_of(projector.structure):
            raise InputError(
                "The stopping rule 'kaufmann-koolen' is not proven for the estimate of a logistic "
                "model. Use 'mixture'."
            )
        family = evidence.p.model
        calibration = gaussian_calibration if family.is_quadratic else general_calibration
        # δ is shared among the promised comparisons. With none, the one set holds every arm.
        comparisons = None if projector.on_demand else projector.comparisons
        n_sets, set_size = comparisons or (1, projector.structure.n_arms)

        def level(delta: float) -> float:
            return set_size * calibration((math.log(n_sets) - math.log(delta)) / set_size)

        return CompiledStoppingRule(
            bind(_evaluate_compared if comparisons else _evaluate_all, evidence),
            level,
            overhead_is_monotone=not comparisons,
        )
