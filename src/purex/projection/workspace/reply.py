"""The inputs of a projection and its reply, which is built by moving one arm at a time."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, IntTable, Matrix, ints
from purex.families.divergence import (
    CompiledFamily,
    divergence,
)
from purex.native.kernels import inline
from purex.native.structs import Struct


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
    # This is empty, unless `inverse` has too few digits. It is then the lower triangular L with
    # LLᵀ = inverse, found without it. It is purex's own, and no closed form may rely on it.
    inverse_root: Matrix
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
