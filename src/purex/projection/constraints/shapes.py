"""Projections on the simplest polyhedra: nothing, a box, one half-space."""

from __future__ import annotations

import math

from purex.arrays import Floats, Ints
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.workspace import Projection, half_space, move, swap


class Shape(Struct):
    """A polyhedron, as the arrays of a `Rows`, with the workspace that it is projected in."""

    p: Projection
    start: Ints
    column: Ints
    coefficient: Floats
    bound: Floats


class Box(Struct):
    """The set in which the mean of arms[i] is between low[i] and high[i], for each i."""

    p: Projection
    arms: Ints
    low: Floats
    high: Floats


@kernel
def project_empty(p: Projection, piece: int) -> None:
    """Reply that the piece has no point."""
    p.value = math.inf


@kernel
def project_box(box: Box, piece: int) -> None:
    """Move each arm that is outside its interval to the nearer end, in any family."""
    p = box.p
    for i, arm in enumerate(box.arms):
        if p.mu[arm] < box.low[i]:
            move(p, arm, box.low[i])
        elif p.mu[arm] > box.high[i]:
            move(p, arm, box.high[i])
    p.separable = True


@kernel
def project_difference(shape: Shape, piece: int) -> None:
    """Project on one row that bounds the difference of two arms."""
    upper = 0 if shape.coefficient[0] > 0.0 else 1
    margin = -shape.bound[0] / shape.coefficient[upper]
    swap(shape.p, shape.column[upper], shape.column[1 - upper], margin)


@kernel
def project_gaussian_half_space(shape: Shape, piece: int) -> None:
    """Project on one row c·λ ≤ b. Each arm moves in proportion to c_k·σ_k²/w_k."""
    p = shape.p
    column = shape.column
    coefficient = shape.coefficient
    excess = -shape.bound[0]
    spread = 0.0
    free = -1  # This is the place in the row of an arm with no weight, if there is one.
    for i, arm in enumerate(column):
        excess += coefficient[i] * p.mu[arm]
        spread += coefficient[i] ** 2 / (p.weights[arm] * p.model.scale[arm])
        if p.weights[arm] == 0.0:
            free = i
    if excess <= 0.0:
        return
    for i, arm in enumerate(column):
        if free < 0:
            share = coefficient[i] / (p.weights[arm] * p.model.scale[arm] * spread)
        else:  # An arm with no weight crosses alone, at no cost.
            share = 1.0 / coefficient[i] if i == free else 0.0
        move(p, arm, p.mu[arm] - excess * share)


@kernel
def project_linear_half_space(shape: Shape, piece: int) -> None:
    """Project on one row in θ."""
    p = shape.p
    for i in range(len(p.normal)):
        p.normal[i] = 0.0
    for i, coordinate in enumerate(shape.column):
        p.normal[coordinate] = -shape.coefficient[i]
    half_space(p, -shape.bound[0])
