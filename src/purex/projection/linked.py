"""Projection under a logistic link, by Newton's method (docs/guarantee.md, "A logistic link").

Each step replaces the loss by its quadratic, which is that of a linear Gaussian model with the same
features. So any projector of such a model serves, whether a closed form or compiled constraints.
Its reply is a half-space that holds the piece, and that gives a lower bound at every step.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.errors import SolverError
from purex.families import Gaussian
from purex.families.divergence import compile_family
from purex.families.link import chances, excess
from purex.native.callbacks import Callback, bind, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import assign, dot, fill, largest
from purex.projection.likelihood import (
    LEAST_PIVOT,
    MOST_STEPS,
    TOO_COLLINEAR,
    Likelihood,
    add_features,
    along,
    assemble,
    find_step,
    invert,
    measure,
    new_likelihood,
    squared_norm,
    take_step,
)
from purex.projection.workspace import Projection, clear, new_projection

#: A bound holds for all models whose log odds have a root mean square of at most this.
LARGEST_LOG_ODDS = 100.0
# The steps end when they gain less than this fraction of the loss; or than the second fraction of
# the weights, which is rounding.
_SETTLED = 1e-10
_NO_GAIN = 1e-28
# If a pivot is under the first fraction, the weighted arms hardly determine θ. Every arm is then
# lent the second fraction of the largest curvature. That changes the steps, but not their goal.
_WEAK_PIVOT = 1e-10
_LENT_CURVATURE = 1e-9
# A residual of this fraction of the weights is rounding in the means.
_ROUNDING = 1e-14
# Where the loss is nearly flat, the quadratic's minimum is very far off and its value is huge. So a
# bound is lowered by this fraction of that value, for the digits that cancel.
_CANCELLED = 1e-13


class Linked(Struct):
    """The state of a callback that projects under the link."""

    p: Projection  # The inputs and the reply.
    quadratic: Projection  # Those of the linear Gaussian model.
    project_quadratic: Callback
    likelihood: Likelihood
    residual: Floats


def quadratic_workspace(p: Projection) -> Projection:
    """A workspace for the linear Gaussian model that has the same features."""
    n_arms, dimension = p.model.features.shape
    quadratic = new_projection(compile_family(Gaussian(), n_arms, p.model.features))
    quadratic.mu = np.zeros(n_arms)
    quadratic.theta = np.zeros(dimension)
    return quadratic


def new_linked(p: Projection, quadratic: Projection, project_quadratic: Callback) -> Linked:
    return Linked(
        p=p,
        quadratic=quadratic,
        project_quadratic=project_quadratic,
        likelihood=new_likelihood(p.model),
        residual=np.zeros(p.model.dimension),
    )


def through_link(p: Projection, quadratic: Projection, callback: Callback) -> Callback:
    """A callback that projects the inputs in `p`, from one that projects those in `quadratic`."""
    return bind(_project, new_linked(p, quadratic, callback))


@kernel
def _project(linked: Linked, piece: int) -> None:
    p, likelihood = linked.p, linked.likelihood
    for arm, weight in enumerate(p.weights):
        likelihood.weights[arm] = weight
        if weight > 0.0:
            x, rest = chances(along(likelihood, arm, p.theta))
            likelihood.x[arm] = x
            likelihood.rest[arm] = rest
    assign(likelihood.theta, p.theta)
    p.value = least_loss(linked, piece, 0.0)
    for i in range(len(p.shift)):
        p.shift[i] = likelihood.theta[i] - p.theta[i] if p.value < math.inf else 0.0


@kernel
def least_loss(linked: Linked, piece: int, tolerance: float) -> float:
    """A lower bound on the likelihood's loss over a piece. Its `theta` moves to the minimum.

    The bound is valid wherever the steps end, and is tight to about `tolerance` if they converge.
    """
    likelihood, quadratic = linked.likelihood, linked.quadratic
    total_weight = 0.0
    for weight in likelihood.weights:
        total_weight += weight
    best = 0.0
    for n_steps in range(MOST_STEPS):
        _pose_quadratic(linked)
        quadratic.piece = piece
        call(linked.project_quadratic, piece)
        if quadratic.value == math.inf and n_steps > 0:  # An overflow: the piece had a point.
            break
        if not 0.0 <= quadratic.value < math.inf:  # The piece is empty, or the projector failed.
            return quadratic.value
        for i in range(len(likelihood.step)):
            likelihood.step[i] += quadratic.shift[i]
        bound, gain = _dual_bound(linked, total_weight)
        best = bound if bound > best else best
        enough = tolerance + _SETTLED * likelihood.loss + _NO_GAIN * total_weight
        take_step(likelihood)
        if gain <= enough:
            break
    return best


@inline
def _pose_quadratic(linked: Linked) -> None:
    """Give the linear model the loss's quadratic at `theta`, and `step` the way to its minimum."""
    likelihood, quadratic = linked.likelihood, linked.quadratic
    measure(likelihood)
    assemble(likelihood, 0.0)
    if not invert(likelihood, _WEAK_PIVOT):
        lent = _LENT_CURVATURE * largest(likelihood.curvature)
        for arm in range(len(likelihood.curvature)):
            likelihood.curvature[arm] += lent if lent > 0.0 else 1.0
        assemble(likelihood, 0.0)
        if not invert(likelihood, LEAST_PIVOT):
            raise SolverError(TOO_COLLINEAR)
    find_step(likelihood)
    for i in range(len(likelihood.step)):
        quadratic.theta[i] = likelihood.theta[i] + likelihood.step[i]
    for arm in range(len(quadratic.mu)):
        quadratic.mu[arm] = along(likelihood, arm, quadratic.theta)
    quadratic.weights = likelihood.curvature
    quadratic.inverse = likelihood.inverse
    clear(quadratic)


@kernel
def _dual_bound(linked: Linked, total_weight: float) -> tuple[float, float]:
    """A lower bound on the loss over the piece; and twice what the step is expected to gain.

    For any chances y, the loss at λ is at least that at θ, less Σ w·d(y, p), plus g·(λ − θ), where
    g = Σ w·(y − x)·a. The step predicts chances for which g is the normal of the half-space. What
    is left of the difference is charged at its worst.
    """
    likelihood, quadratic, residual = linked.likelihood, linked.quadratic, linked.residual
    fill(residual, 0.0)
    bound = likelihood.loss - _CANCELLED * quadratic.value
    gain = recomputed = 0.0
    for arm, weight in enumerate(likelihood.weights):
        curvature = likelihood.curvature[arm]
        if weight == 0.0 and curvature == 0.0:
            continue
        change = along(likelihood, arm, likelihood.step)
        # The half-space has the normal Σ curvature·shift·a. A value of zero proves none.
        shift = along(likelihood, arm, quadratic.shift) if quadratic.value > 0.0 else 0.0
        bound += curvature * shift * change
        recomputed += 0.5 * curvature * shift * shift
        left = -curvature * shift
        if weight > 0.0:
            p, q = likelihood.p[arm], likelihood.q[arm]
            # Here y − p is p·q·tilt, so d(y, p) is at most p·q·tilt².
            tilt = min(change, 1.0 / p) if change > 0.0 else max(change, -1.0 / q)
            bound -= weight * p * q * tilt * tilt
            gain += weight * p * q * change * change
            left += weight * (p * q * tilt - excess(likelihood.x[arm], likelihood.rest[arm], p, q))
        add_features(likelihood, arm, left, residual)
    # A value under that of its own shift is a solver's caution, and one over it is an error.
    bound -= abs(quadratic.value - recomputed)
    size = math.sqrt(squared_norm(likelihood.unit_inverse, residual))
    if size > _ROUNDING * total_weight:
        bound -= size * LARGEST_LOG_ODDS + dot(residual, likelihood.theta)
    return bound, gain
