"""Projections on the simplest polyhedra: nothing, a box, one half-space."""

from __future__ import annotations

import math

from purex.arrays import Floats, Ints
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.workspace import Projection, half_space, move, swap


class Shape(Struct):
    """A polyhedron, as the rows of `purex.projection.constraints.elimination.Rows`."""

    p: Projection
    start: Ints
    column: Ints
    coefficient: Floats
    bound: Floats


class Box(Struct):
    p: Projection
    arms: Ints
    low: Floats
    high: Floats


@kernel
def project_empty(p: Projection, piece: int) -> None:
    p.value = math.inf


@kernel
def project_box(box: Box, piece: int) -> None:
    p = box.p
    for i, arm in enumerate(box.arms):
        if p.mu[arm] < box.low[i]:
            move(p, arm, box.low[i])
        elif p.mu[arm] > box.high[i]:
            move(p, arm, box.high[i])
    p.separable = True


@kernel
def project_difference(shape: Shape, piece: int) -> None:
    """One row that bounds the difference of two arms."""
    upper = 0 if shape.coefficient[0] > 0.0 else 1
    margin = -shape.bound[0] / shape.coefficient[upper]
    swap(shape.p, shape.column[upper], shape.column[1 - upper], margin)


@kernel
def project_gaussian_half_space(shape: Shape, piece: int) -> None:
    p, column, coefficient = shape.p, shape.column, shape.coefficient
    excess, spread, free = -shape.bound[0], 0.0, -1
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
        else:  # an arm with no weight crosses at no cost
            share = 1.0 / coefficient[i] if i == free else 0.0
        move(p, arm, p.mu[arm] - excess * share)


@kernel
def project_linear_half_space(shape: Shape, piece: int) -> None:
    p = shape.p
    for i in range(len(p.normal)):
        p.normal[i] = 0.0
    for i, coordinate in enumerate(shape.column):
        p.normal[coordinate] = -shape.coefficient[i]
    half_space(p, -shape.bound[0])
