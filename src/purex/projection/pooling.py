"""The projection in which one arm must pass several others."""

from __future__ import annotations

import math
from typing import Any

from purex.errors import InputError
from purex.families.divergence import (
    are_alike,
    derivatives,
    high_of,
    in_rates,
    is_quadratic,
    low_of,
)
from purex.native.kernels import inline, kernel
from purex.projection.brackets import MOST_STEPS, narrowed
from purex.projection.workspace import Projection, move

_RATES_APART = (
    "An exponential arm can be compared only with another, and with no margin: otherwise the "
    "projection is not convex."
)


@kernel
def surpass(p: Projection, arm: int, rivals: Any, margin: float, sign: float) -> None:
    """Project on {sign·λ[arm] ≥ sign·λ[rival] + margin, for every rival}.

    Parameters
    ----------
    p
        The projection.
    arm
        The arm that must pass the others.
    rivals
        An array of distinct arms, such as part of a row of `p.rows` or `p.data`. If `arm` is among
        them, it is skipped.
    margin
        How far `arm` must pass each. It may be zero or negative. If any arm is exponential, all
        must be, and it must be zero.
    sign
        1.0 if `arm` must be above the rivals, and −1.0 if it must be below them.

    Returns
    -------
    None
        The reply in `p` moves `arm` and the rivals that stand in its way, if any do. Its value is
        infinite if the arms' ranges leave no room for the margin.

    Examples
    --------
    >>> import purex
    >>> from purex.compiled import ClosedForm, kernel, surpass
    >>> @kernel
    ... def take_the_lead(p, piece):
    ...     surpass(p, p.rows[piece, 0], p.data[0], 0.0, 1.0)
    >>> class Leader(purex.BestArm):
    ...     def closed_form(self):
    ...         return ClosedForm(project=take_the_lead, rows=self.pieces, data=range(self.n_arms))
    >>> Leader(4).project(0, 3, weights=[1, 1, 1, 1], mu=[5, 4, 1, 0]).tolist()
    [3.0, 3.0, 1.0, 3.0]
    """
    # Levels are signed, so that `arm` always rises. It meets the rivals whose marks are above it.
    start = sign * p.mu[arm]
    highest = start
    can_pool = margin == 0.0 or is_quadratic(p.model, arm)
    for i in range(len(rivals)):
        rival = int(rivals[i])
        mark = _mark(p, rival, margin, sign)
        if rival != arm and mark > start:
            highest = max(highest, mark)
            can_pool = can_pool and are_alike(p.model, arm, rival)
    if highest <= start:
        return
    if can_pool:
        level = min(_pooled_level(p, arm, rivals, margin, sign), highest)
    else:
        level = _searched_level(p, arm, rivals, margin, sign, highest)
    if level == math.inf:
        p.value = math.inf
        return
    move(p, arm, sign * level)
    for i in range(len(rivals)):
        rival = int(rivals[i])
        if rival != arm and _mark(p, rival, margin, sign) >= level:
            move(p, rival, _mean_behind(p, rival, level, margin, sign))


@inline
def _mark(p: Projection, rival: int, margin: float, sign: float) -> float:
    """The level at which an arm has passed a rival that does not move."""
    return float(sign * p.mu[rival] + margin)


@inline
def _mean_behind(p: Projection, rival: int, level: float, margin: float, sign: float) -> float:
    """The mean of a rival that is passed at this level. Rounding must not take it out of range."""
    return min(max(sign * (level - margin), low_of(p.model, rival)), high_of(p.model, rival))


@inline
def _pooled_level(p: Projection, arm: int, rivals: Any, margin: float, sign: float) -> float:
    """The weighted average of the arm and the marks above that average.

    Each pass drops the marks under the last average, which raises it.
    """
    start = float(sign * p.mu[arm])
    own_pull = p.weights[arm] * p.model.scale[arm]
    level = start
    while True:
        lowest = _next_mark(p, arm, rivals, margin, sign, level)
        total = own_pull
        rise = 0.0
        excess = 0.0
        for i in range(len(rivals)):
            rival = int(rivals[i])
            mark = _mark(p, rival, margin, sign)
            if rival != arm and mark > level:
                pull = p.weights[rival] * p.model.scale[rival]
                total += pull
                rise += pull * (mark - start)
                excess += pull * (mark - lowest)
        if total == own_pull and rise == 0.0:
            return level
        level = max(level, start + rise / total)
        # Whether the average is past the lowest mark is judged without that rival's own pull. If
        # that pull is huge, rounding could hold the average just under the mark.
        if not excess > own_pull * (lowest - start):
            return min(level, lowest)
        level = max(level, lowest)


@inline
def _next_mark(
    p: Projection, arm: int, rivals: Any, margin: float, sign: float, level: float
) -> float:
    """The lowest mark above a level; infinite if there is none."""
    lowest = math.inf
    for i in range(len(rivals)):
        mark = _mark(p, int(rivals[i]), margin, sign)
        if rivals[i] != arm and mark > level:
            lowest = min(lowest, mark)
    return lowest


@kernel
def _searched_level(
    p: Projection, arm: int, rivals: Any, margin: float, sign: float, highest: float
) -> float:
    """The best level where no formula gives it; infinite if the ranges leave none."""
    floor, ceiling = _signed_range(p, arm, sign)
    for i in range(len(rivals)):
        rival = int(rivals[i])
        if rival != arm and _mark(p, rival, margin, sign) > sign * p.mu[arm]:
            if in_rates(p.model, arm) or in_rates(p.model, rival):
                raise InputError(_RATES_APART)
            floor = max(floor, _signed_range(p, rival, sign)[0] + margin)
    if floor > ceiling:
        return math.inf
    left = max(float(sign * p.mu[arm]), floor)
    right = min(highest, ceiling)
    span = right - left
    level = left + 0.5 * span
    for _ in range(MOST_STEPS):
        slope, curvature = _slope_at(p, arm, sign * level, sign)
        for i in range(len(rivals)):
            rival = int(rivals[i])
            if rival != arm and _mark(p, rival, margin, sign) > level:
                mean = _mean_behind(p, rival, level, margin, sign)
                more_slope, more_curvature = _slope_at(p, rival, mean, sign)
                slope += more_slope
                curvature += more_curvature
        room = min(ceiling - level, level - floor)
        kink = _next_mark(p, arm, rivals, margin, sign, level)
        left, level, right, is_over = narrowed(
            left, level, right, slope, curvature, span, room, kink
        )
        if is_over:
            break
    return level


@inline
def _signed_range(p: Projection, arm: int, sign: float) -> tuple[float, float]:
    low, high = low_of(p.model, arm), high_of(p.model, arm)
    return (low, high) if sign > 0.0 else (-high, -low)


@inline
def _slope_at(p: Projection, arm: int, mean: float, sign: float) -> tuple[float, float]:
    """The slope and curvature, in the level, of an arm's weighted divergence at a mean."""
    weight = p.weights[arm]
    if weight <= 0.0:
        return 0.0, 0.0
    slope, curvature = derivatives(p.model, arm, p.mu[arm], mean)
    return sign * weight * slope, weight * curvature
