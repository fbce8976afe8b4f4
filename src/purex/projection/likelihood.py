"""The loss Σ w_k·d(x_k, σ(a_k·θ)) of a logistic model, and what Newton's method needs of it.

The features are kept as sparse rows, since a duel has two among as many as there are items.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, Matrix
from purex.errors import InputError
from purex.families.divergence import CompiledFamily
from purex.families.link import chances, divergence_at, excess
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import add_multiple, assign, dot, fill

TOO_COLLINEAR = "The features are too near collinear to fit. Centre and rescale them."
#: A pivot under this fraction of its diagonal entry has lost all but three digits.
LEAST_PIVOT = 1e-13
#: Newton's method needs a few steps, or some dozens if the data are separated.
MOST_STEPS = 100
# A fit has settled when no log odds move by more than this. The next step would be its square.
_SETTLED = 1e-6


class Likelihood(Struct):
    family: CompiledFamily
    # Arm k has the features from start[k] up to start[k + 1].
    start: Ints
    column: Ints
    entry: Floats
    gauge: Matrix  # It is positive on the directions that no arm sees, and zero across them.
    unit: Matrix  # The mean of a·aᵀ over the arms, made definite by the gauge.
    unit_inverse: Matrix
    unit_log_det: float

    # The data: each arm's weight, and its mean's distances from the ends of the range, over 1.
    weights: Floats
    x: Floats
    rest: Floats

    # What `measure` finds at `theta`. The arms' entries are set only if they have weight.
    theta: Floats
    loss: float
    gradient: Floats
    p: Floats
    q: Floats
    curvature: Floats  # It is w·p·q.

    hessian: Matrix
    inverse: Matrix
    log_det: float  # Of `hessian`.
    step: Floats
    scratch: Floats


def new_likelihood(family: CompiledFamily) -> Likelihood:
    features, sizes = family.features, family.feature_sizes
    n_arms, d = features.shape
    arms, column = np.nonzero(features)
    scaled = family.hidden * sizes**2
    gauge = scaled.T @ scaled
    unit = features.T @ features / n_arms
    unit += np.mean(np.diag(unit) / sizes**2) * gauge
    likelihood = Likelihood(
        family=family,
        start=np.searchsorted(arms, np.arange(n_arms + 1)).astype(np.int64),
        column=np.array(column, dtype=np.int64),
        entry=features[arms, column],
        gauge=gauge,
        unit=unit,
        hessian=unit.copy(),
        inverse=np.zeros((d, d)),
        **{name: np.zeros(n_arms) for name in ("weights", "x", "rest", "p", "q", "curvature")},
        **{name: np.zeros(d) for name in ("theta", "gradient", "step", "scratch")},
    )
    if not invert(likelihood, LEAST_PIVOT):
        raise InputError(TOO_COLLINEAR)
    likelihood.unit_inverse = likelihood.inverse.copy()
    likelihood.unit_log_det = likelihood.log_det
    return likelihood


@inline
def along(likelihood: Likelihood, arm: int, vector: Floats) -> float:
    """The inner product of an arm's features with a vector."""
    found = 0.0
    for at in range(likelihood.start[arm], likelihood.start[arm + 1]):
        found += likelihood.entry[at] * vector[likelihood.column[at]]
    return found


@inline
def add_features(likelihood: Likelihood, arm: int, factor: float, vector: Floats) -> None:
    for at in range(likelihood.start[arm], likelihood.start[arm + 1]):
        vector[likelihood.column[at]] += factor * likelihood.entry[at]


@kernel
def squared_norm(matrix: Matrix, vector: Floats) -> float:
    found = 0.0
    for i in range(len(vector)):
        found += vector[i] * dot(matrix[i], vector)
    return max(found, 0.0)


@kernel
def take_rewards(likelihood: Likelihood, counts: Floats, means: Floats) -> None:
    """Let the data be these totals."""
    low, high = likelihood.family.low, likelihood.family.high
    for arm in range(len(counts)):
        likelihood.weights[arm] = counts[arm]
        likelihood.x[arm] = max(means[arm] - low, 0.0) / (high - low)
        likelihood.rest[arm] = max(high - means[arm], 0.0) / (high - low)


@kernel
def measure(likelihood: Likelihood) -> None:
    """Find the loss at `theta`, its gradient, and each arm's curvature."""
    fill(likelihood.gradient, 0.0)
    likelihood.loss = 0.0
    for arm, weight in enumerate(likelihood.weights):
        likelihood.curvature[arm] = 0.0
        if weight > 0.0:
            x, rest = likelihood.x[arm], likelihood.rest[arm]
            log_odds = along(likelihood, arm, likelihood.theta)
            p, q = chances(log_odds)
            likelihood.p[arm] = p
            likelihood.q[arm] = q
            likelihood.curvature[arm] = weight * p * q
            likelihood.loss += weight * divergence_at(x, rest, log_odds, p, q)
            add_features(likelihood, arm, -weight * excess(x, rest, p, q), likelihood.gradient)


@kernel
def assemble(likelihood: Likelihood, precision: float) -> None:
    """Set `hessian` from the curvatures, with `precision` times `unit`; or else with the gauge."""
    hessian, sizes = likelihood.hessian, likelihood.family.feature_sizes
    d = len(hessian)
    for i in range(d):
        fill(hessian[i], 0.0)
    for arm, curvature in enumerate(likelihood.curvature):
        if curvature > 0.0:
            for at in range(likelihood.start[arm], likelihood.start[arm + 1]):
                row = hessian[likelihood.column[at]]
                add_features(likelihood, arm, curvature * likelihood.entry[at], row)
    average = 0.0
    for i in range(d):
        average += hessian[i, i] / sizes[i] ** 2 / d
    for i in range(d):
        if precision > 0.0:
            add_multiple(hessian[i], precision, likelihood.unit[i])
        else:
            add_multiple(hessian[i], average, likelihood.gauge[i])


@kernel
def invert(likelihood: Likelihood, least_pivot: float) -> bool:
    """Set `inverse` and `log_det`, by Gauss-Jordan elimination. False if a pivot is too small."""
    inverse, row = likelihood.inverse, likelihood.scratch
    d = len(inverse)
    for i in range(d):
        assign(inverse[i], likelihood.hessian[i])
    likelihood.log_det = 0.0
    for k in range(d):
        pivot = inverse[k, k]
        if not pivot > least_pivot * likelihood.hessian[k, k]:
            return False
        likelihood.log_det += math.log(pivot)
        inverse[k, k] = 1.0
        for j in range(d):
            row[j] = inverse[k, j] / pivot
        for i in range(d):
            factor = inverse[i, k]
            if factor != 0.0:
                inverse[i, k] = 0.0
                add_multiple(inverse[i], -factor, row)
        assign(inverse[k], row)
    return True


@kernel
def find_step(likelihood: Likelihood) -> None:
    """Set `step` to Newton's. The second pass removes the rounding of the first."""
    step, residual = likelihood.step, likelihood.scratch
    fill(step, 0.0)
    for _ in range(2):
        for i in range(len(step)):
            residual[i] = likelihood.gradient[i] + dot(likelihood.hessian[i], step)
        for i in range(len(step)):
            step[i] -= dot(likelihood.inverse[i], residual)


@kernel
def take_step(likelihood: Likelihood) -> float:
    """Move `theta` along `step`, and return the largest change in log odds that it asked for.

    An arm's curvature changes by at most the factor e for each unit of log odds. So a step of up to
    one unit can be taken whole, and a longer one is cut to about its logarithm.
    """
    longest = 0.0
    for arm, weight in enumerate(likelihood.weights):
        if weight > 0.0:
            longest = max(longest, abs(along(likelihood, arm, likelihood.step)))
    share = (1.0 + math.log(longest)) / longest if longest > 1.0 else 1.0
    add_multiple(likelihood.theta, share, likelihood.step)
    return longest


@inline
def precision_for(likelihood: Likelihood, spread: float) -> float:
    """The multiple of `unit` that is the precision of a prior whose log odds are of this size."""
    return (len(likelihood.theta) - len(likelihood.family.hidden)) / spread**2


@kernel
def fit(likelihood: Likelihood, precision: float) -> bool:
    """Move `theta` to the mode under a normal prior, which is finite even for separated data.

    All else is left as it was before the last, tiny step. False if some Hessian has no inverse.
    """
    for _ in range(MOST_STEPS):
        measure(likelihood)
        for i in range(len(likelihood.theta)):
            likelihood.gradient[i] += precision * dot(likelihood.unit[i], likelihood.theta)
        assemble(likelihood, precision)
        if not invert(likelihood, LEAST_PIVOT):
            return False
        find_step(likelihood)
        if take_step(likelihood) < _SETTLED:
            break
    return True
