"""The design matrix V = Σ w_k a_k a_kᵀ/σ_k² of a linear model, and its inverse."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Matrix
from purex.families.divergence import CompiledFamily
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.workspace import Projection

# A pivot under this fraction of its diagonal entry has lost all but three digits to cancellation.
_LEAST_PIVOT = 1e-13
# Rounding in V's inverse grows as the square of the features' condition number. Beyond this number
# it may be felt in the ninth digit of a value.
_ILL_CONDITIONED = 1e3


class DesignMatrix(Struct):
    """The inverse of V, kept up to date as the weights grow."""

    model: CompiledFamily
    inverse: Matrix
    factor: Matrix  # This is scratch space for the Cholesky factor of V.
    column: Floats  # After `add`, this is the new inverse times the arm's features.
    valid: bool  # This is false if the weighted arms do not span what all the arms span.


def new_design_matrix(family: CompiledFamily) -> DesignMatrix:
    """A design matrix that is not valid until `invert` is called."""
    d = family.dimension
    return DesignMatrix(
        model=family, inverse=np.zeros((d, d)), factor=np.zeros((d, d)), column=np.zeros(d)
    )


@kernel
def assemble(family: CompiledFamily, weights: Floats, extra: float, out: Matrix) -> None:
    """The lower triangle of V at `weights + extra`, made definite where no arm sees."""
    features = family.features
    hidden = family.hidden
    d = family.dimension
    for i in range(d):
        for j in range(d):
            out[i, j] = 0.0
    for arm in range(len(features)):
        weight = (weights[arm] + extra) * family.scale[arm]
        for i in range(d):
            factor = weight * features[arm, i]
            if factor != 0.0:
                for j in range(i + 1):
                    out[i, j] += factor * features[arm, j]
    # The unseen directions get the average curvature, measured at features of unit size.
    sizes = family.feature_sizes
    average = 0.0
    for i in range(d):
        average += out[i, i] / sizes[i] ** 2 / d
    for h in range(len(hidden)):
        for i in range(d):
            for j in range(i + 1):
                out[i, j] += (
                    average * (hidden[h, i] * sizes[i] ** 2) * (hidden[h, j] * sizes[j] ** 2)
                )


@kernel
def cholesky(matrix: Matrix) -> bool:
    """Factor the lower triangle in place. False if it is too near singular to trust."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = rest / matrix[j, j]
            elif rest > _LEAST_PIVOT * matrix[i, i]:
                matrix[i, i] = math.sqrt(rest)
            else:
                return False
    return True


@kernel
def factor_inverse(p: Projection, root: Matrix) -> bool:
    """Write the Cholesky factor of `p.inverse` to `root`. False if it cannot be trusted."""
    is_known = len(p.inverse_root) > 0
    for i in range(len(p.inverse)):
        for j in range(i + 1):
            root[i, j] = p.inverse_root[i, j] if is_known else p.inverse[i, j]
    return is_known or cholesky(root)


def is_ill_conditioned(family: CompiledFamily) -> bool:
    """Whether the features are so near collinear that V's inverse loses digits that matter."""
    rows = _square_root(family, np.ones(len(family.scale)))
    return bool(np.linalg.cond(rows / np.linalg.norm(rows, axis=0)) > _ILL_CONDITIONED)


def root_of_inverse(family: CompiledFamily, weights: Floats) -> Matrix:
    """The Cholesky factor of V's inverse at positive weights, with half the loss of digits.

    V is never formed. With the columns in reverse, a QR factorisation gives the factor's inverse.
    """
    upper = np.asarray(np.linalg.qr(_square_root(family, weights)[:, ::-1], mode="r"))
    root = np.linalg.inv(upper) * np.sign(upper.diagonal())
    return np.array(root[::-1, ::-1], dtype=np.float64, order="C")


def _square_root(family: CompiledFamily, weights: Floats) -> Matrix:
    """A matrix M for which MᵀM is what `assemble` gives."""
    rows = np.sqrt(weights * family.scale)[:, None] * family.features
    if not len(family.hidden):
        return np.asarray(rows)
    average = ((rows / family.feature_sizes) ** 2).sum() / family.dimension
    return np.vstack([rows, math.sqrt(average) * family.hidden * family.feature_sizes**2])


@kernel
def invert(design: DesignMatrix, weights: Floats) -> None:
    """Compute the inverse afresh, and note whether it is `valid`."""
    factor = design.factor
    inverse = design.inverse
    d = design.model.dimension
    assemble(design.model, weights, 0.0, factor)
    design.valid = cholesky(factor)
    if not design.valid:
        return
    # With V = LLᵀ, row c of the inverse solves L·y = e_c and then Lᵀ·x = y.
    for c in range(d):
        x = inverse[c]
        for i in range(d):
            rest = 1.0 if i == c else 0.0
            for k in range(i):
                rest -= factor[i, k] * x[k]
            x[i] = rest / factor[i, i]
        for i in range(d - 1, -1, -1):
            rest = x[i]
            for k in range(i + 1, d):
                rest -= factor[k, i] * x[k]
            x[i] = rest / factor[i, i]


@inline
def add(design: DesignMatrix, arm: int, weight: float) -> None:
    """Update the inverse for more weight on one arm (Sherman-Morrison)."""
    inverse = design.inverse
    column = design.column
    features = design.model.features
    d = len(column)
    weight *= design.model.scale[arm]
    # With u = V⁻¹a, the inverse of V + w·aaᵀ is V⁻¹ − w·uuᵀ/(1 + w·aᵀu).
    for j in range(d):
        column[j] = 0.0
    for i in range(d):
        if features[arm, i] != 0.0:
            for j in range(d):
                column[j] += inverse[i, j] * features[arm, i]
    leverage = 0.0
    for i in range(d):
        leverage += column[i] * features[arm, i]
    shrink = 1.0 / (1.0 + weight * leverage)
    for i in range(d):
        factor = weight * shrink * column[i]
        if factor != 0.0:
            for j in range(d):
                inverse[i, j] -= factor * column[j]
    for i in range(d):
        column[i] *= shrink


@inline
def predict(family: CompiledFamily, theta: Floats, means: Floats) -> None:
    """Write the arm means under θ to `means`."""
    features = family.features
    for arm in range(len(features)):
        mean = 0.0
        for i in range(len(theta)):
            mean += features[arm, i] * theta[i]
        means[arm] = mean
