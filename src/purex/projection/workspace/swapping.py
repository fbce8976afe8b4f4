"""The projection in which one arm must pass another."""

from __future__ import annotations

import math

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
from purex.projection.workspace.reply import Projection, move

_RATES_APART = (
    "Exponential rewards cannot be compared with those of another family: the projection is not "
    "convex. Use Bounded(0, limit) for times that have a limit."
)


@inline
def swap(p: Projection, upper: int, lower: int, margin: float) -> None:
    """Project on {λ[lower] ≥ λ[upper] + margin}.

    Parameters
    ----------
    p
        The projection.
    upper
        The arm that must come down.
    lower
        The arm that must go up.
    margin
        How far `lower` must pass `upper`. It may be zero or negative.

    Returns
    -------
    None
        The reply in `p` moves both arms, or neither if `p.mu` is in the set already. Its value is
        infinite if the arms' ranges leave no room for the margin. The arms may differ in family,
        unless one is exponential.

    Examples
    --------
    >>> import purex
    >>> from purex.compiled import ClosedForm, kernel, swap
    >>> @kernel
    ... def pool(p, piece):
    ...     swap(p, p.rows[piece, 0], p.rows[piece, 1], 0.0)
    >>> class BetterOfTwo(purex.BestArm):
    ...     def closed_form(self):
    ...         return ClosedForm(project=pool, rows=lambda best: [(best, 1 - best)])
    >>> BetterOfTwo(2).project(0, 1, weights=[3, 1], mu=[1, 0]).tolist()
    [0.75, 0.75]
    """
    top = p.mu[upper]
    bottom = p.mu[lower]
    gap = (top - bottom) + margin
    if gap <= 0.0:
        return
    if (margin != 0.0 and not is_quadratic(p.model, upper)) or not are_alike(p.model, upper, lower):
        _swap_apart(p, upper, lower, margin)
        return
    # The two arms meet at their weighted average. It is measured from the arm that moves less, so
    # that rounding does not swamp that arm's small move.
    pull_up = p.weights[upper] * p.model.scale[upper]
    pull_down = p.weights[lower] * p.model.scale[lower]
    total = pull_up + pull_down
    if pull_up >= pull_down:
        level = top - gap * (pull_down / total if total > 0.0 else 0.5)
    else:
        level = bottom - margin + gap * (pull_up / total)
    move(p, upper, level)
    move(p, lower, level + margin)


@kernel
def _swap_apart(p: Projection, upper: int, lower: int, margin: float) -> None:
    """A swap of arms that do not meet at their weighted average. `upper` comes down to a level."""
    family = p.model
    top = p.mu[upper]
    bottom = p.mu[lower]
    low = low_of(family, upper)
    high = high_of(family, lower)
    if not are_alike(family, upper, lower) and (in_rates(family, upper) or in_rates(family, lower)):
        raise InputError(_RATES_APART)
    if margin > high - low:
        p.value = math.inf
        return
    left = max(bottom - margin, low)
    right = min(top, high - margin)
    if left > right:  # The means are outside the piece only by rounding.
        return
    span = right - left
    level = left + 0.5 * span
    for _ in range(MOST_STEPS):
        upper_slope, upper_curvature = derivatives(family, upper, top, level)
        lower_slope, lower_curvature = derivatives(family, lower, bottom, level + margin)
        slope = p.weights[upper] * upper_slope + p.weights[lower] * lower_slope
        curvature = p.weights[upper] * upper_curvature + p.weights[lower] * lower_curvature
        room = min(level - low, high - margin - level)
        left, level, right, is_over = narrowed(
            left, level, right, slope, curvature, span, room, math.inf
        )
        if is_over:
            break
    move(p, upper, level)
    move(p, lower, min(level + margin, high))
