"""When a closest point counts as not having moved, or as having reached the end of the range."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.projection.inputs import closest_point
from purex.projection.workspace import Projection

# Means that were typed with a few decimals may miss the domain by this fraction of their spread.
_TYPED_DECIMALS = 1e-7
# Rounding may move their fit by this fraction of their size.
_ROUNDING = 1e-13
# A mean this close to the end of its range is taken to be there.
_AT_THE_END = 1e-9


def stays_in_place(p: Projection, model: Floats) -> bool:
    """Whether the reply in `p` is `model` itself, but for typed decimals and rounding."""
    fitted = closest_point(p)
    if fitted is None:
        return False
    family = p.model
    if not family.is_mixed:
        return _is_near(fitted, model, family.scale)
    # Arms of different distributions may be in different units, so each kind is judged alone.
    each_kind = (family.kinds == kind for kind in np.unique(family.kinds))
    return all(_is_near(fitted[own], model[own], family.scale[own]) for own in each_kind)


def _is_near(fitted: Floats, model: Floats, scale: Floats) -> bool:
    size = np.abs(model).max() or 1.0
    noise = scale.min() ** -0.5
    # The spread counts here, and not only the size, so that a large offset cannot hide a breach.
    slack = _TYPED_DECIMALS * min(size, max(np.ptp(model), noise)) + _ROUNDING * size
    return not np.abs(fitted - model).max() > slack


def stays_inside_range(p: Projection) -> bool:
    """Whether the reply in `p` moves no arm to an end of the family's range."""
    arms, moved = p.arms[: p.size], p.point[: p.size]
    to_an_end = np.minimum(moved - p.model.lows[arms], p.model.highs[arms] - moved)
    return bool(to_an_end.min(initial=math.inf) > _AT_THE_END)
