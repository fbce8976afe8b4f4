"""Bets on bounded rewards that pay for their observed spread, and not for their range.

The factor 1 + a·(X − y) is valid for any rewards within the range, so its stake a can follow the
variance that has been seen. The projection is then a least-squares one, at weights n/variance.
"""

from __future__ import annotations

import copy

from purex.families import Family
from purex.families.distributions import distribution_of
from purex.native.kernels import inline
from purex.projection.projector import Projector
from purex.projection.shortcuts import has_compiled_projection, has_python_projection
from purex.structure import Structure

#: A bet is scaled down until no single reward can take more than this fraction of the wealth.
MOST_AT_RISK = 0.9
# An arm's variance is estimated as if it had one more reward, this fraction of the range away.
_PRIOR_DEVIATION = 0.25


class _LeastSquares(Family):
    """Stands in for a bounded family. It keeps the range, which a structure's hooks may read."""

    divergence_name = "gaussian"

    def __init__(self, bounded: Family) -> None:
        self.low = bounded.low
        self.high = bounded.high


def follows_spread(projector: Projector) -> bool:
    """Whether the rewards may vary much less than their range allows, and bets can follow that."""
    structure = projector.structure
    if structure.family.integral or not distribution_of(structure.family).limits_variance:
        return False
    # A structure's own projection may be written for its family alone, and not give least squares.
    has_own = has_compiled_projection(structure) or has_python_projection(structure)
    return projector.comparisons is not None or projector.method != "auto" or not has_own


def by_least_squares(structure: Structure) -> Structure:
    """The same question, with its pieces projected on by least squares."""
    twin = copy.copy(structure)
    twin.family = _LeastSquares(structure.family)
    return twin


@inline
def estimated_precision(count: float, squares: float, width: float) -> float:
    return count / (squares + (_PRIOR_DEVIATION * width) ** 2)
