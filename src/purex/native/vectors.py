"""Arithmetic on vectors, for kernels, which may not allocate as NumPy's own would."""

from __future__ import annotations

import math

from purex.arrays import Floats
from purex.native.kernels import inline


@inline
def total(values: Floats) -> float:
    found = 0.0
    for value in values:
        found += value
    return found


@inline
def largest(values: Floats) -> float:
    found = -math.inf
    for value in values:
        found = max(found, value)
    return found


@inline
def dot(first: Floats, second: Floats) -> float:
    """The inner product, over the length of `first`."""
    found = 0.0
    for i in range(len(first)):
        found += first[i] * second[i]
    return found


@inline
def fill(values: Floats, value: float) -> None:
    for i in range(len(values)):
        values[i] = value


@inline
def assign(values: Floats, source: Floats) -> None:
    for i in range(len(values)):
        values[i] = source[i]


@inline
def add_multiple(values: Floats, factor: float, source: Floats) -> None:
    for i in range(len(values)):
        values[i] += factor * source[i]


@inline
def normalise(values: Floats) -> None:
    """Scale the values so that they sum to one."""
    unit = 1.0 / total(values)
    for i in range(len(values)):
        values[i] *= unit
