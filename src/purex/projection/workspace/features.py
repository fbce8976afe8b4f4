"""Replies that move θ: the projection on a half-space, and the arms that a shift of θ moves."""

from __future__ import annotations

import math

from purex.families.link import chances, divergence_at
from purex.native.kernels import inline, kernel
from purex.projection.workspace.reply import Projection, has_features, has_link


@inline
def half_space(p: Projection, level: float) -> None:
    """With features, project on {θ: p.normal·θ ≥ level}.

    Parameters
    ----------
    p
        The projection. Fill `p.normal` first.
    level
        The least value of `p.normal`·θ in the half-space.

    Returns
    -------
    None
        The reply in `p` has the shift of θ and its value. The value is zero if θ is in the
        half-space, or can reach it unseen by any arm, and infinite if the half-space is empty.

    Examples
    --------
    >>> import purex
    >>> from purex.compiled import ClosedForm, half_space, kernel
    >>> @kernel
    ... def overtake(p, piece):
    ...     best, rival = p.rows[piece, 0], p.rows[piece, 1]
    ...     for i in range(len(p.normal)):
    ...         p.normal[i] = p.data[rival, i] - p.data[best, i]
    ...     half_space(p, 0.0)
    >>> class BetterOfTwo(purex.LinearBestArm):
    ...     def closed_form(self):
    ...         return ClosedForm(project=overtake, rows=lambda a: [(a, 1 - a)], data=self.features)
    >>> BetterOfTwo([[1, 0], [0, 1]]).project(0, 1, weights=[1, 1], mu=[1, 0]).tolist()
    [0.5, 0.5]
    """
    normal = p.normal
    shift = p.shift
    inverse = p.inverse
    hidden = p.model.hidden
    d = len(normal)
    gap = level
    is_zero = True
    for i in range(d):
        gap -= normal[i] * p.theta[i]
        is_zero = is_zero and normal[i] == 0.0
    if gap <= 0.0:
        return
    for h in range(len(hidden)):
        along = 0.0
        error = 0.0
        for i in range(d):
            along += hidden[h, i] * normal[i]
            error += p.model.hidden_error[h, i] * abs(normal[i])
        if abs(along) > error:  # θ can cross unseen by any arm, and so at no cost.
            for i in range(d):
                shift[i] = hidden[h, i] * gap / along
            return
    if is_zero:
        p.value = math.inf
        return
    # With V the design matrix and n the normal, θ moves along V⁻¹n, at a cost of gap²/(2·nᵀV⁻¹n).
    root = p.inverse_root
    for j in range(len(root)):
        whitened = 0.0
        for i in range(d):
            whitened += root[i, j] * normal[i]
        for i in range(d):
            shift[i] += root[i, j] * whitened
    for i in range(0 if len(root) else d):
        if normal[i] != 0.0:
            for j in range(d):
                shift[j] += inverse[i, j] * normal[i]
    spread = 0.0
    for i in range(d):
        spread += shift[i] * normal[i]
    step = gap / spread
    for i in range(d):
        shift[i] *= step
    p.value = 0.5 * gap * step


@inline
def list_arms(p: Projection) -> None:
    """See that the reply lists the arms that it moves. With features it has only moved θ so far."""
    if has_link(p):
        _list_arms_through_link(p)
    elif has_features(p):
        _list_arms_from_shift(p)


@kernel
def _list_arms_through_link(p: Projection) -> None:
    """List every arm, with the mean that the shift of θ gives it."""
    family = p.model
    for arm in range(len(family.features)):
        before = change = 0.0
        for i, feature in enumerate(family.features[arm]):
            if feature != 0.0:
                before += feature * p.theta[i]
                change += feature * p.shift[i]
        x, rest = chances(before)
        chance, complement = chances(before + change)
        p.arms[arm] = arm
        p.point[arm] = min(family.low + (family.high - family.low) * chance, family.high)
        p.gradient[arm] = divergence_at(x, rest, before + change, chance, complement)
    p.size = len(family.features)


@kernel
def _list_arms_from_shift(p: Projection) -> None:
    """List every arm, with the change in its mean that the shift of θ brings."""
    features = p.model.features
    scale = p.model.scale
    shift = p.shift
    mu = p.mu
    arms = p.arms
    point = p.point
    gradient = p.gradient
    for arm in range(len(features)):
        change = 0.0
        for i in range(len(shift)):
            change += features[arm, i] * shift[i]
        arms[arm] = arm
        point[arm] = mu[arm] + change
        gradient[arm] = 0.5 * change * change * scale[arm]
    p.size = len(features)
