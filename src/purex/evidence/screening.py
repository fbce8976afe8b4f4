"""Skipping the stopping test in rounds when it would fail.

When a piece fails, its closest point is kept as the *witness*. The witness is still in the piece
after more rewards, so its distance from the new estimate bounds the piece's value from above, and a
reward changes only one term of that distance. The test is skipped while the bound is too low to
pass. That can postpone a verdict, and can never give one.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints
from purex.estimation.domain_fit import DomainFit, is_fitted_every_round
from purex.families.divergence import divergence
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.workspace import list_arms
from purex.stopping.base import Evidence

# The test resumes this far under the witness's threshold, in case the threshold has since fallen:
# by rounding if the overhead is monotone, and otherwise by half a nat and a tenth of the overhead.
_ROUNDING_MARGIN = 1e-9
_MARGIN = 0.5
_RELATIVE_MARGIN = 0.1


class WitnessScreen(Struct):
    enabled: bool
    overhead_is_monotone: bool  # As in `CompiledStoppingRule`.
    witness: Floats  # The arms' means at the witness.
    terms: Floats  # N_k·d(the estimate, the witness), for each arm.
    value_upper_bound: float  # The sum of those terms.
    skip_below: float


def new_screen(n_arms: int, enabled: bool, overhead_is_monotone: bool) -> WitnessScreen:
    return WitnessScreen(
        enabled=enabled,
        overhead_is_monotone=overhead_is_monotone,
        witness=np.zeros(n_arms),
        terms=np.zeros(n_arms),
    )


@inline
def drop_witness(screen: WitnessScreen) -> None:
    """Skip no test until a piece has failed again."""
    screen.skip_below = -math.inf


@kernel
def keep_witness(screen: WitnessScreen, evidence: Evidence, fit: DomainFit) -> None:
    """Keep the closest point of the piece that has just failed."""
    drop_witness(screen)
    if not (screen.enabled and is_fitted_every_round(fit)):
        return
    p = evidence.p
    list_arms(p)
    for arm in range(len(screen.witness)):
        screen.witness[arm] = evidence.estimator.means[arm]
        screen.terms[arm] = 0.0
    for i in range(p.size):
        arm = p.arms[i]
        screen.witness[arm] = p.point[i]
        screen.terms[arm] = p.weights[arm] * p.gradient[i]
    screen.value_upper_bound = p.value
    margin = _MARGIN + _RELATIVE_MARGIN * abs(evidence.threshold - evidence.level)
    screen.skip_below = evidence.threshold - (
        _ROUNDING_MARGIN if screen.overhead_is_monotone else margin
    )


@inline
def cannot_pass_yet(screen: WitnessScreen, fit: DomainFit, arms: Ints) -> bool:
    """After a reward of each of these arms, whether the witness shows that the test must fail."""
    if fit.has_shrunk or not is_fitted_every_round(fit):  # The witness may have left the piece.
        return False
    estimator, witness, terms = fit.estimator, screen.witness, screen.terms
    family, counts, means = estimator.p.model, estimator.tally.counts, estimator.means
    bound = screen.value_upper_bound
    for i in range(len(terms) if estimator.pools_arms else len(arms)):
        arm = i if estimator.pools_arms else arms[i]
        term = counts[arm] * divergence(family, arm, means[arm], witness[arm])
        bound += term - terms[arm]
        terms[arm] = term
    screen.value_upper_bound = bound
    return bound < screen.skip_below
