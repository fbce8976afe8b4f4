"""Filling a projection's workspace from Python, and reading it back."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from purex.arrays import Floats, as_array, brief
from purex.errors import InputError, SolverError
from purex.families.divergence import compile_family
from purex.native.kernels import kernel
from purex.projection.design_matrix import invert, new_design_matrix
from purex.projection.workspace import Projection, list_arms, move, new_projection
from purex.structure import Structure


def workspace_for(structure: Structure) -> Projection:
    return new_projection(compile_family(structure.family, structure.n_arms, structure.features))


def as_model(structure: Structure, mu: Any) -> Floats:
    """Means, or θ, of the right length and in the family's range."""
    name = "The means" if structure.features is None else "theta"
    model = as_array(name, mu, 1)
    if len(model) != structure.dimension:
        raise InputError(f"{name} must have {structure.dimension} entries; got {len(model)}.")
    structure.family.check_means(structure.arm_means(model))
    return model


def pose(structure: Structure, weights: Any, mu: Any, p: Projection | None = None) -> Projection:
    """A workspace that asks for the closest point to `mu`."""
    p = p or workspace_for(structure)
    weights, mu = as_array("weights", weights, 1), as_model(structure, mu)
    if len(weights) != structure.n_arms or weights.min() < 0:
        raise InputError(f"weights must be {structure.n_arms} numbers, none negative.")
    p.weights, p.mu, p.cutoff = weights, structure.arm_means(mu), math.inf
    if structure.features is not None:
        design = new_design_matrix(p.model)
        invert(design, weights)
        if not design.valid:  # the closest point is not unique: take the limit of positive weights
            invert(design, weights + (1e-11 * weights.max() or 1.0))
        if not design.valid:
            raise SolverError("The features are too near collinear. Centre and rescale them.")
        p.theta, p.inverse = mu, design.inverse
    return p


def centre_of(p: Projection) -> Floats:
    """The model that is being projected."""
    return p.theta if p.model.dimension else p.mu


def closest_point(p: Projection) -> Floats | None:
    """The reply in `p`, as a whole model; None if the piece was empty."""
    if p.value == math.inf:
        return None
    if p.model.dimension:
        return p.theta + p.shift
    point = p.mu.copy()
    point[p.arms[: p.size]] = p.point[: p.size]
    return point


def gradient_of(p: Projection) -> Floats:
    """The reply in `p`, as every arm's divergence."""
    if p.model.dimension:
        list_arms(p)
    gradient = np.zeros(len(p.arms))
    gradient[p.arms[: p.size]] = p.gradient[: p.size]
    return gradient


def set_closest_point(p: Projection, point: Any, source: str) -> None:
    """Record a closest point that Python code computed."""
    if point is None:
        p.value = math.inf
        return
    try:
        lam = np.array(point, dtype=np.float64)
    except (TypeError, ValueError):
        lam = np.empty(0)
    if lam.shape != centre_of(p).shape or not _adopt(p, lam) < math.inf:
        raise SolverError(
            f"{source}: project() returned {brief(point)}. It must return the closest model, as "
            f"{len(centre_of(p))} finite numbers in the family's range, or None for an empty piece."
        )


@kernel
def _adopt(p: Projection, lam: Floats) -> float:
    model = p.model
    for x in lam:
        if not abs(x) < math.inf:
            return math.nan
    if model.dimension:
        for i in range(len(lam)):
            p.shift[i] = lam[i] - p.theta[i]
        list_arms(p)
        for arm in range(p.size):
            p.value += p.weights[arm] * p.gradient[arm]
        return p.value
    for arm in range(len(lam)):
        # An arm at the end of its range may be holding the others back without moving.
        if lam[arm] != p.mu[arm] or not model.low < lam[arm] < model.high:
            move(p, arm, lam[arm])
    return p.value
