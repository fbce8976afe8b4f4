"""A structure's constraints, posed in another unit, from another zero, or in another arm order."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from purex.arrays import Floats, Ints
from purex.families import Family
from purex.families.mixed import members_of
from purex.structure import Structure, link_of

# Multiplying the rewards by c multiplies each divergence by c to this power. A divergence on an
# interval is measured against the interval's length, so it does not change.
DEGREE_OF_DIVERGENCE = {"gaussian": 2, "poisson": 1, "bernoulli": 0, "exponential": 0}


class _ConvertedFamily(Family):
    """The family of factor·(reward + offset), with the arms in the given order."""

    def __init__(self, original: Family, factor: float, offset: float, order: Ints) -> None:
        self.divergence_name = original.divergence_name  # type: ignore[misc]
        self.low = factor * (original.low + offset)
        self.high = factor * (original.high + offset)
        degree = DEGREE_OF_DIVERGENCE[original.divergence_name]
        self._scales = original.scales(len(order))[order] / factor**degree

    def scales(self, n_arms: int) -> Floats:
        return self._scales.copy()


class Reposed(Structure):
    """The same pieces and domain, about factor·(mu + offset). Arm k is the original's order[k].

    Every value is the same as in the original. Counts and waiting times have a true zero, so their
    offset must be 0.
    """

    def __init__(self, original: Structure, factor: float, offset: float, order: Ints) -> None:
        features = None if original.features is None else original.features[order]
        converted = {
            id(member): _ConvertedFamily(member, factor, offset, order)
            for member, _ in members_of(original.family, original.n_arms)
        }
        family = [converted[id(original.family.of_arm(arm))] for arm in order]
        if features is not None and link_of(original):
            # The log odds must stay as they are, so the features take the change in the unit of θ.
            features, offset = features / factor, 0.0
        super().__init__(original.n_arms, family, features, link=link_of(original))
        self._original = original
        self._factor = factor
        self._offset = offset
        # With features, the coordinates are those of θ, which reordering the arms leaves alone.
        self._coordinates = order if features is None else np.arange(original.dimension)

    def convert(self, mu: Floats) -> Floats:
        """A model of the original, as a model of this structure."""
        return np.asarray(self._factor * (mu + self._offset))[self._coordinates]

    def constraints(self, answer: Any, piece: Hashable, lam: Any) -> list[Any]:
        return self._original.constraints(answer, piece, self._restore(lam))

    def domain(self, lam: Any) -> list[Any]:
        return self._original.domain(self._restore(lam))

    def _restore(self, lam: Any) -> Any:
        return lam[np.argsort(self._coordinates)] / self._factor - self._offset
