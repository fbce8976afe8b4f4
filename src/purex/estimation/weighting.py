"""Weights on the arms that a sampling rule owns, with what a projection needs to know of them.

With features that is the inverse of the design matrix at those weights. It follows small changes by
rank-one updates, and is otherwise computed afresh when it is next needed.
"""

from __future__ import annotations

import math

from purex.arrays import Floats
from purex.estimation.base import Estimator
from purex.native.callbacks import Callback, bind, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.design_matrix import DesignMatrix, add, invert, new_design_matrix

# Rounding builds up in rank-one updates, so there are at most 4·K + 256 between inversions.
_UPDATES_PER_ARM = 4
_LEAST_UPDATES = 256


class Weighting(Struct):
    weights: Floats  # Of any total. Change them through `add_weight`, or then call `mark_stale`.
    has_design: bool
    design: DesignMatrix
    invert: Callback
    updates_left: int  # It is zero if the inverse must be computed afresh.


def new_weighting(estimator: Estimator, weights: Floats) -> Weighting:
    weighting = Weighting(weights=weights, design=new_design_matrix(estimator.p.model))
    if estimator.pools_arms:
        weighting.has_design = True
        weighting.invert = bind(_invert, weighting)
    return weighting


@kernel
def _invert(weighting: Weighting, _: int) -> None:
    invert(weighting.design, weighting.weights)
    if weighting.design.valid:
        weighting.updates_left = _UPDATES_PER_ARM * len(weighting.weights) + _LEAST_UPDATES + 1


@inline
def mark_stale(weighting: Weighting) -> None:
    weighting.updates_left = 0


@inline
def add_weight(weighting: Weighting, arm: int, amount: float) -> None:
    weighting.weights[arm] += amount
    if weighting.updates_left > 0:
        add(weighting.design, arm, amount)
        weighting.updates_left -= 1


@inline
def is_informative(weighting: Weighting) -> bool:
    """Whether the weights determine a closest point. The inverse is then up to date."""
    if weighting.has_design and weighting.updates_left == 0:
        call(weighting.invert, 0)
    return bool(weighting.design.valid or not weighting.has_design)


@inline
def set_inputs_at_weights(weighting: Weighting, estimator: Estimator) -> bool:
    """Ask for the closest point to the fitted model. False if the weights do not determine one."""
    p = estimator.p
    p.weights = weighting.weights
    p.mu = estimator.fitted_means
    p.cutoff = math.inf
    if weighting.has_design:
        p.theta = estimator.fitted_theta
        p.inverse = weighting.design.inverse
    return is_informative(weighting)
