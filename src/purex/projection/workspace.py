"""The inputs of a projection, and the elementary moves from which a projector builds its reply."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, IntTable, Matrix, ints
from purex.errors import InputError
from purex.families.divergence import (
    CompiledFamily,
    are_alike,
    derivatives,
    divergence,
    high_of,
    in_rates,
    is_quadratic,
    low_of,
)
from purex.families.link import chances, divergence_at
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

# A search for a common level ends when a Newton step is under this fraction of the room around it.
# The value is at a minimum there, so its own error is of the order of the square of that.
SETTLED_STEP = 1e-9
# It also ends when the bracket has shrunk to this fraction of its first length, which is rounding.
SETTLED_BRACKET = 1e-15
# Bisection alone would get there in 50 steps, so this limit is only a safeguard.
MOST_STEPS = 200

_RATES_APART = (
    "Exponential rewards cannot be compared with those of another family: the projection is not "
    "convex. Use Bounded(0, limit) for times that have a limit."
)


class Projection(Struct):
    """One projection: its inputs, and a reply that lists the arms that the closest point moves.

    A closed form receives one as `p`. It reads the inputs, and builds the reply with `move`, `swap`
    or `half_space`. The reply starts at `mu` itself, with the value zero.

    Parameters
    ----------
    **values
        A first value for any of the attributes. purex supplies them.

    Attributes
    ----------
    model
        The family, for `divergence` and `variance`.
    mu, weights
        The mean and the weight of each arm.
    theta, inverse
        With features a_k: the parameter θ, and the inverse of Σ w_k a_k a_kᵀ/σ_k².
    cutoff
        A projector may stop at any relaxation of the piece whose value reaches this.
    rows, data, constants
        What the `ClosedForm` gave: a row for each piece, a table, and a few numbers.
    normal
        With features: room for the normal of a `half_space`, as long as θ.
    piece
        The index of the piece that is being projected on.
    value
        The weighted divergence to the piece. It is never above the true minimum, but for rounding.
        Set it to infinity if the piece is empty.
    size
        How many arms the value depends on.
    arms, point, gradient
        In their first `size` entries: those arms, their means at the closest point, and their
        divergences, which are the gradient of the value in the weights.
    shift
        With features: the closest θ, minus `theta`.
    separable
        Set it if the piece is a box, so that any of its arms alone gives a valid bound.

    Examples
    --------
    >>> import purex
    >>> from purex.compiled import ClosedForm, Projection, kernel, move
    >>> @kernel
    ... def to_level(p: Projection, piece: int) -> None:
    ...     move(p, p.rows[piece, 0], p.constants[0])
    ...     p.separable = True
    >>> class AboveOne(purex.Threshold):
    ...     def closed_form(self):
    ...         return ClosedForm(project=to_level, rows=lambda _: [0, 1], constants=[1.0])
    >>> round(purex.lower_bound(AboveOne(2, 1.0), [0, 2]).characteristic_time, 3)
    4.0
    """

    # These are the inputs.
    model: CompiledFamily
    mu: Floats
    weights: Floats
    theta: Floats
    inverse: Matrix
    cutoff: float

    # These belong to a closed form.
    rows: IntTable
    data: Matrix
    constants: Floats
    normal: Floats

    # These are the reply.
    piece: int
    value: float
    size: int
    arms: Ints
    point: Floats
    gradient: Floats
    shift: Floats
    separable: bool


def new_projection(family: CompiledFamily) -> Projection:
    """A workspace with room for any reply."""
    n_arms = len(family.scale)
    return Projection(
        model=family,
        cutoff=math.inf,
        arms=ints(n_arms),
        point=np.zeros(n_arms),
        gradient=np.zeros(n_arms),
        normal=np.zeros(family.dimension),
        shift=np.zeros(family.dimension),
    )


@inline
def has_features(p: Projection) -> bool:
    """Whether the projection moves a parameter θ, and not each arm's mean by itself."""
    return p.model.dimension > 0


@inline
def has_link(p: Projection) -> bool:
    """Whether features·θ are the arms' log odds, and not their means."""
    return p.model.dimension > 0 and not p.model.is_quadratic


def has_unseen_directions(p: Projection) -> bool:
    """Whether θ can move in some direction without changing the mean of any arm."""
    return len(p.model.hidden) > 0


@inline
def clear(p: Projection) -> None:
    """Discard the reply so far, and start again from the point `p.mu` itself.

    The reply is already clear when a closed form is called.

    Parameters
    ----------
    p
        The projection.

    Returns
    -------
    None
        The reply in `p` has the value zero, and moves no arm.

    Examples
    --------
    Move whichever of two arms is the cheaper to bring to zero.

    >>> import purex
    >>> from purex.compiled import clear, kernel, move
    >>> @kernel
    ... def cheaper_to_zero(p, piece):
    ...     move(p, 0, 0.0)
    ...     first_value = p.value
    ...     clear(p)
    ...     move(p, 1, 0.0)
    ...     if first_value < p.value:
    ...         clear(p)
    ...         move(p, 0, 0.0)
    """
    p.value = 0.0
    p.size = 0
    p.separable = False
    for i in range(p.model.dimension):
        p.shift[i] = 0.0


@inline
def move(p: Projection, arm: int, mean: float) -> None:
    """Put an arm at `mean` in the closest point.

    Parameters
    ----------
    p
        The projection.
    arm
        The arm's index. Move each arm at most once.
    mean
        The arm's mean at the closest point.

    Returns
    -------
    None
        The reply in `p` lists the arm, and its value grows by the arm's weighted divergence.

    Examples
    --------
    >>> import purex
    >>> from purex.compiled import ClosedForm, kernel, move
    >>> @kernel
    ... def to_zero(p, piece):
    ...     move(p, p.rows[piece, 0], 0.0)
    >>> class Signs(purex.Threshold):
    ...     def closed_form(self):
    ...         return ClosedForm(project=to_zero, rows=lambda _: [0, 1])
    >>> purex.lower_bound(Signs(2, 0.0), [1, -2]).allocation.round(3).tolist()
    [0.8, 0.2]
    """
    place = p.size
    if place >= len(p.arms) or not 0 <= arm < len(p.arms):
        raise IndexError("a closed form moved an arm twice, or one that does not exist")
    cost = divergence(p.model, arm, p.mu[arm], mean)
    p.arms[place] = arm
    p.point[place] = mean
    p.gradient[place] = cost
    p.size = place + 1
    # An arm with no weight costs nothing, even if its divergence is infinite.
    if p.weights[arm] > 0.0:
        p.value += p.weights[arm] * cost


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
    """A swap of arms that do not meet at their weighted average.

    The value is convex in the level to which `upper` comes down. Newton's method finds the root of
    its slope, and bisects whenever a step would leave the bracket [left, right].
    """
    family = p.model
    top = p.mu[upper]
    bottom = p.mu[lower]
    low = low_of(family, upper)
    high = high_of(family, lower)
    are_unlike = not are_alike(family, upper, lower)
    if are_unlike and (in_rates(family, upper) or in_rates(family, lower)):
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
        step = slope / (p.weights[upper] * upper_curvature + p.weights[lower] * lower_curvature)
        if slope > 0.0:
            right = level
        else:
            left = level
        room = min(span, level - low, high - margin - level)
        if abs(step) <= SETTLED_STEP * room or right - left <= SETTLED_BRACKET * span:
            # One arm may be far more precise than the other, and then even this step matters.
            if are_unlike and left <= level - step <= right:
                level -= step
            break
        level = level - step if left < level - step < right else 0.5 * (left + right)
    move(p, upper, level)
    move(p, lower, min(level + margin, high))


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
    for i in range(d):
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
