"""Filling a projection's workspace from Python, and reading it back."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from purex.arrays import Floats, as_array, brief
from purex.errors import InputError, SolverError
from purex.families.divergence import compile_family
from purex.native.kernels import kernel
from purex.native.pacing import expect_a_large_job
from purex.projection.design_matrix import invert, new_design_matrix, root_of_inverse
from purex.projection.workspace import (
    Projection,
    has_features,
    has_link,
    list_arms,
    move,
    new_projection,
)
from purex.structure import Structure

# If the weighted arms do not determine θ, every arm is lent this fraction of the largest weight.
_LENT_WEIGHT = 1e-11
# If the inverse is found by its root, no weight is under this fraction of the largest.
_LEAST_WEIGHT_BY_ROOT = 1e-15
# With more arms times features than this, a single kernel may be too slow to interpret.
_LARGE_STRUCTURE = 5000


def workspace_for(structure: Structure) -> Projection:
    """A workspace for the structure's family and features, with no inputs yet."""
    n_features = 1 if structure.features is None else structure.dimension
    if structure.n_arms * n_features > _LARGE_STRUCTURE:
        expect_a_large_job()
    return new_projection(compile_family(structure.family, structure.n_arms, structure.features))


def as_model(structure: Structure, mu: Any) -> Floats:
    """Means, or θ, of the right length and in the family's range."""
    name = "The means" if structure.features is None else "theta"
    model = as_array(name, mu, 1)
    if len(model) != structure.dimension:
        raise InputError(f"{name} must have {structure.dimension} entries; got {len(model)}.")
    structure.family.check_means(structure.arm_means(model))
    return model


def set_inputs(
    structure: Structure,
    weights: Any,
    mu: Any,
    p: Projection | None = None,
    *,
    by_root: bool = False,
) -> Projection:
    """Check the weights and the means, or θ, and put them in `p` or in a new workspace.

    `by_root` keeps more digits in a linear model, by setting `p.inverse_root` too. Kernels change
    `p.inverse` alone, so call `drop_root` before `p` serves a run again.
    """
    p = p or workspace_for(structure)
    weights = as_array("weights", weights, 1)
    mu = as_model(structure, mu)
    if len(weights) != structure.n_arms or weights.min() < 0:
        raise InputError(f"weights must be {structure.n_arms} numbers, none negative.")
    p.weights = weights
    p.mu = structure.arm_means(mu)
    p.cutoff = math.inf
    if has_link(p):
        p.theta = mu
    elif by_root:
        least = _LEAST_WEIGHT_BY_ROOT * weights.max() or 1.0
        p.theta = mu
        p.inverse_root = root = root_of_inverse(p.model, np.maximum(weights, least))
        p.inverse = root @ root.T
    elif has_features(p):
        drop_root(p)
        design = new_design_matrix(p.model)
        invert(design, weights)
        if not design.valid:
            # The closest point is not unique, so take its limit under positive weights.
            invert(design, weights + (_LENT_WEIGHT * weights.max() or 1.0))
        if not design.valid:
            raise SolverError("The features are too near collinear. Centre and rescale them.")
        p.theta = mu
        p.inverse = design.inverse
    return p


def drop_root(p: Projection) -> None:
    """Have projections use `p.inverse` again."""
    if len(p.inverse_root):
        p.inverse_root = np.zeros((0, 0))


def centre_of(p: Projection) -> Floats:
    """The model that is being projected: θ with features, and otherwise the means."""
    return p.theta if has_features(p) else p.mu


def closest_point(p: Projection) -> Floats | None:
    """The reply in `p`, as a whole model; None if the piece was empty."""
    if p.value == math.inf:
        return None
    if has_features(p):
        return p.theta + p.shift
    point = p.mu.copy()
    point[p.arms[: p.size]] = p.point[: p.size]
    return point


def gradient_of(p: Projection) -> Floats:
    """The reply in `p`, as every arm's divergence."""
    list_arms(p)
    gradient = np.zeros(len(p.arms))
    gradient[p.arms[: p.size]] = p.gradient[: p.size]
    return gradient


def set_closest_point(p: Projection, point: Any, source: str) -> None:
    """Reply with a closest point that Python code computed. An error names it by `source`."""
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
    """Reply with the closest model `lam`. Returns its value, or NaN if `lam` is not finite."""
    family = p.model
    for x in lam:
        if not abs(x) < math.inf:
            return math.nan
    if has_features(p):
        for i in range(len(lam)):
            p.shift[i] = lam[i] - p.theta[i]
        list_arms(p)
        for arm in range(p.size):
            p.value += p.weights[arm] * p.gradient[arm]
        return p.value
    for arm in range(len(lam)):
        # An arm at the end of its range may be holding the others back without moving.
        if lam[arm] != p.mu[arm] or not family.lows[arm] < lam[arm] < family.highs[arm]:
            move(p, arm, lam[arm])
    return p.value
