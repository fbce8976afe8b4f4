"""The model that best explains the rewards: least squares, then a fit to the domain."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.estimation.tally import Tally
from purex.native.callbacks import Callback, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.calls import EmptyDomainError, project
from purex.projection.design_matrix import DesignMatrix, add, invert, new_design_matrix, predict
from purex.projection.projector import Projector
from purex.projection.workspace import Projection

# While the estimate is outside the domain, or the domain is curved, it is refitted only when the
# samples have grown by this fraction; the second, near a verdict. The fit costs many rounds.
_REFIT, _HURRIED_REFIT = 1 / 128, 1 / 4096


class Estimate(Struct):
    tally: Tally
    p: Projection
    design: DesignMatrix  # at the counts
    means: Floats  # ignoring the domain; with features, from least squares
    theta: Floats
    fitted: Floats  # the closest in the domain; the same arrays if there is no domain
    fitted_theta: Floats
    moments: Floats

    has_domain: bool
    flat_domain: bool
    fit: Callback
    misfit: float  # the weighted divergence from `means` to `fitted`
    refit_at: float
    widens: bool
    widen: Callback

    usable: bool  # False while the counts leave θ undetermined
    version: int  # changes whenever `fitted` may have
    growth: int  # counts the times that a widened domain grew
    shrank: bool  # in the last update


def new_estimate(tally: Tally, projector: Projector) -> Estimate:
    model = projector.p.model
    e = Estimate(tally=tally, p=projector.p, design=new_design_matrix(model))
    e.means = e.fitted = np.zeros(len(model.scale)) if model.dimension else tally.means
    e.theta = e.fitted_theta = np.zeros(model.dimension)
    e.moments = np.zeros(model.dimension)
    if projector.fit is not None:
        e.has_domain, e.flat_domain, e.fit = True, projector.domain_kind != "cone", projector.fit
        e.fitted, e.fitted_theta = np.zeros(len(model.scale)), np.zeros(model.dimension)
    if projector.widen is not None:
        e.widens, e.widen = True, projector.widen
    return e


@inline
def ask_at_counts(e: Estimate, fitted: bool) -> None:
    """Pose the stopping test's question: the closest point to the estimate, weighted by counts."""
    p = e.p
    p.weights, p.inverse, p.cutoff = e.tally.counts, e.design.inverse, math.inf
    p.mu, p.theta = (e.fitted, e.fitted_theta) if fitted else (e.means, e.theta)


@kernel
def _constrain(e: Estimate) -> None:
    p = e.p
    ask_at_counts(e, False)
    if e.widens:
        change = call(e.widen, 0)
        e.growth, e.shrank = e.growth + (change > 0), change < 0
        return
    e.misfit = project(p, e.fit, 0)
    if e.misfit == math.inf:
        raise EmptyDomainError
    if p.model.dimension:
        for i in range(len(e.theta)):
            e.fitted_theta[i] = e.theta[i] + p.shift[i]
        predict(p.model, e.fitted_theta, e.fitted)
    else:
        for arm in range(len(e.means)):
            e.fitted[arm] = e.means[arm]
        for i in range(p.size):
            e.fitted[p.arms[i]] = p.point[i]
            if p.weights[p.arms[i]] == 0.0:  # `misfit` is then only a lower bound
                e.misfit = -math.inf
        if e.misfit < 0.0:
            e.misfit = 1e-300
            for i in range(p.size):
                e.misfit += p.weights[p.arms[i]] * p.gradient[i] if p.weights[p.arms[i]] else 0.0
    e.version += 1
    e.refit_at = 0.0 if e.flat_domain and e.misfit == 0.0 else e.tally.total * (1.0 + _REFIT)


@inline
def hurry(e: Estimate) -> None:
    """Refit sooner than planned."""
    e.refit_at = min(e.refit_at, e.tally.total * (1.0 + _HURRIED_REFIT))


@kernel
def refresh(e: Estimate) -> None:
    """Compute everything from the tally alone."""
    model, tally = e.p.model, e.tally
    e.version, e.usable = e.version + 1, True
    if model.dimension:
        invert(e.design, tally.counts)
        e.usable = e.design.valid
        if not e.usable:
            return
        for i in range(model.dimension):
            e.theta[i] = 0.0
        for _ in range(2):  # the second pass fits the residuals, which removes rounding
            predict(model, e.theta, e.means)
            for i in range(model.dimension):
                e.moments[i] = 0.0
            for arm in range(len(e.means)):
                pull = tally.counts[arm] * model.scale[arm] * (tally.means[arm] - e.means[arm])
                for i in range(model.dimension):
                    e.moments[i] += pull * model.features[arm, i]
            for i in range(model.dimension):
                for j in range(model.dimension):
                    e.theta[i] += e.design.inverse[i, j] * e.moments[j]
        predict(model, e.theta, e.means)
    if e.has_domain or e.widens:
        _constrain(e)


@inline
def update(e: Estimate, arm: int, reward: float, changed: bool) -> bool:
    """Take in one reward. False if the fit to the domain was left as it was."""
    model = e.p.model
    if model.dimension:
        if not e.usable:
            return False
        surprise = (reward - e.means[arm]) * model.scale[arm]
        add(e.design, arm, 1.0)
        for i in range(model.dimension):
            e.theta[i] += surprise * e.design.column[i]
        predict(model, e.theta, e.means)
    if not e.has_domain:
        e.version += changed or model.dimension > 0
    elif e.tally.total < e.refit_at:
        return False
    if e.has_domain or e.widens:
        _constrain(e)
    return True
