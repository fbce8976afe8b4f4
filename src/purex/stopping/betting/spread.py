"""Bets on bounded rewards that pay for their observed spread, and not for their range.

The factor 1 + a·(X − y) is valid for any rewards within the range, so its stake a can follow the
variance that has been seen. The projection is then a least-squares one, at weights n/variance.
Gaussian arms may be among the bounded ones, and keep their stated variances.
"""

from __future__ import annotations

import copy

from purex.arrays import Floats
from purex.estimation.moments import added_squares
from purex.estimation.tally import Tally
from purex.families import Family
from purex.families.distributions import distribution_of
from purex.families.divergence import CompiledFamily, high_of, is_quadratic, low_of
from purex.families.mixed import members_of
from purex.native.kernels import kernel
from purex.projection.catalogue import Catalogue
from purex.projection.pieces import is_on_demand
from purex.projection.shortcuts import (
    closed_form_of,
    has_compiled_projection,
    has_python_projection,
)
from purex.structure import Structure

#: A bet is scaled down until no single reward can take more than this fraction of the wealth.
MOST_AT_RISK = 0.9
# The rewards are taken to lie at the ends of the range until their squared deviations, in units of
# the range, sum to about this.
_PRIOR_SQUARES = 1 / 16
# The least part of a reward that is added at the two ends together.
_LEAST_ADDED = 0.1
# A low variance is also raised toward that of all the arms, as if by this many more rewards.
_POOLED_REWARDS = 30.0


class _LeastSquares(Family):
    """Stands in for a bounded family. It keeps the ranges, which a structure's hooks may read."""

    divergence_name = "gaussian"

    def __init__(self, bounded: Family) -> None:
        self._bounded = bounded
        self.low = bounded.low
        self.high = bounded.high

    def of_arm(self, arm: int) -> Family:
        own = self._bounded.of_arm(arm)
        return self if own is self._bounded else _LeastSquares(own)


def follows_spread(projector: Catalogue) -> bool:
    """Whether the rewards may vary much less than their range allows, and bets can follow that."""
    structure = projector.structure
    families = [family for family, _ in members_of(structure.family, structure.n_arms)]
    bounded = [family for family in families if not distribution_of(family).is_quadratic]
    if not all(distribution_of(family).limits_variance for family in bounded):
        return False
    if all(family.integral for family in bounded):
        return False
    twin = by_least_squares(structure)
    # The twin's arms are all of one kind, so it may use a search that the structure may not.
    if is_on_demand(twin) != projector.on_demand:
        return False
    return projector.method != "auto" or _gives_least_squares(twin)


def _gives_least_squares(twin: Structure) -> bool:
    """A plugin's own projection may be written for its family alone, unless it is a comparison."""
    if has_compiled_projection(twin) and (form := closed_form_of(twin)) is not None:
        return form.comparisons is not None or form.project.__module__.startswith("purex.")
    return not has_python_projection(twin)


def by_least_squares(structure: Structure) -> Structure:
    """The same question, with its pieces projected on by least squares."""
    twin = copy.copy(structure)
    twin.family = _LeastSquares(structure.family)
    return twin


@kernel
def weigh_by_spread(
    past: Tally, squares: Floats, rewards: CompiledFamily, precision: Floats
) -> None:
    """Estimate each arm's precision, and multiply its count by that.

    An arm that has varied little may yet hold rare rewards at an end of the range. So it is given
    part of a reward at each end. That is a half if all the rewards so far lie at the ends, as
    Bernoulli rewards do, and is less if they vary less than such rewards would.
    """
    seen = most = _PRIOR_SQUARES
    n_rewards = 0.0
    for arm in range(len(squares)):
        if not is_quadratic(rewards, arm):
            width = high_of(rewards, arm) - low_of(rewards, arm)
            place = (past.means[arm] - low_of(rewards, arm)) / width
            n_rewards += past.counts[arm]
            seen += squares[arm] / width**2
            most += past.counts[arm] * place * (1.0 - place)
    added = min(max(seen / most, _LEAST_ADDED), 1.0)
    pooled = seen / n_rewards
    for arm in range(len(squares)):
        precision[arm] = rewards.scale[arm]
        if not is_quadratic(rewards, arm):
            count, half = past.counts[arm], 0.5 * (high_of(rewards, arm) - low_of(rewards, arm))
            to_middle = low_of(rewards, arm) + half - past.means[arm]
            more = added_squares(count, added, to_middle, added * half**2)
            own = (squares[arm] + more) / (count + added)
            shared = (count * own + _POOLED_REWARDS * pooled * 4 * half**2) / (
                count + _POOLED_REWARDS
            )
            precision[arm] = 1.0 / max(own, shared)
            past.means[arm] += to_middle * added / (count + added)
        past.counts[arm] *= precision[arm]
