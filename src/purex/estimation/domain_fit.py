"""Keeping an estimator, and its fit to the structure's domain, up to date."""

from __future__ import annotations

import math

from purex.arrays import Floats, Ints
from purex.estimation.base import Estimator, set_inputs_at_counts
from purex.estimation.independent import new_independent_estimator
from purex.estimation.linear import new_linear_estimator
from purex.estimation.logistic import new_logistic_estimator
from purex.estimation.tally import Tally
from purex.native.callbacks import Callback, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.calls import EmptyDomainError, project
from purex.projection.projector import Projector
from purex.structure import link_of

# A fit costs as much as many rounds. So while the estimate is outside the domain, or the domain is
# curved, it is fitted again only when the samples have grown by this fraction.
_REFIT_GROWTH = 1 / 128
_REFIT_GROWTH_NEAR_STOP = 1 / 4096
# An estimator that is dear is itself refitted only when they have grown by this fraction.
_DEAR_REFIT_GROWTH = 1 / 32
# This stands for a distance that is known only not to be zero.
_BARELY_OUTSIDE = 1e-300


class DomainFit(Struct):
    """How the estimate is reconciled with the domain: by a projection, by widening, or not at all.

    Widening enlarges the domain until it holds the estimate, as by raising a Lipschitz constant. It
    is sound although it depends on the rewards, because larger pieces only lower the evidence.
    """

    estimator: Estimator

    projects: bool
    project_on_domain: Callback
    is_flat: bool  # The domain is a polyhedron, so it is cheap to see that the estimate is inside.
    distance: float  # From the estimate to its fit, in Σ N_k·d.
    refit_at: float  # The number of samples before which the fit is left as it is.

    widens: bool
    widen: Callback  # See `ClosedForm.widen`.
    times_grown: int
    has_shrunk: bool  # In the last update.


def new_domain_fit(tally: Tally, projector: Projector) -> DomainFit:
    """The estimator that suits a structure, with its fit to the domain."""
    has_features = projector.structure.features is not None
    new_estimator = new_linear_estimator if has_features else new_independent_estimator
    if link_of(projector.structure):
        new_estimator = new_logistic_estimator
    fit = DomainFit(estimator=new_estimator(tally, projector.p, projector.fit is not None))
    if projector.fit is not None:
        fit.projects = True
        fit.project_on_domain = projector.fit
        fit.is_flat = projector.domain_kind != "cone"
    if projector.widen is not None:
        fit.widens = True
        fit.widen = projector.widen
    return fit


@kernel
def refit(fit: DomainFit) -> None:
    """Compute the estimate and its fit from the tally alone."""
    estimator = fit.estimator
    estimator.version += 1
    call(estimator.refit, 0)
    if estimator.ready and (fit.projects or fit.widens):
        _reconcile(fit)
    if estimator.is_dear:
        fit.refit_at = max(estimator.tally.total, 1.0) * (1.0 + _DEAR_REFIT_GROWTH)


@inline
def update(fit: DomainFit, arms: Ints, rewards: Floats, means_changed: bool) -> bool:
    """Follow rewards that the tally has just taken. False if the fit was left out of date."""
    estimator = fit.estimator
    if estimator.is_dear:
        if estimator.tally.total < fit.refit_at:
            return False
        refit(fit)
        return estimator.ready
    for i, arm in enumerate(arms):
        estimator.reward = rewards[i]
        call(estimator.update, arm)
    if not estimator.ready:
        return False
    if not fit.projects:
        estimator.version += means_changed or estimator.pools_arms
    elif estimator.tally.total < fit.refit_at:
        return False
    if fit.projects or fit.widens:
        _reconcile(fit)
    return True


@inline
def refit_sooner(fit: DomainFit) -> None:
    """Bring the next fit forward, because a verdict may be near."""
    growth = _REFIT_GROWTH if fit.estimator.is_dear else _REFIT_GROWTH_NEAR_STOP
    soon = fit.estimator.tally.total * (1.0 + growth)
    fit.refit_at = min(fit.refit_at, soon)


@inline
def is_fitted_every_round(fit: DomainFit) -> bool:
    return fit.refit_at == 0.0


@kernel
def _reconcile(fit: DomainFit) -> None:
    """Widen the domain until it holds the estimate, or else project the estimate on it."""
    estimator = fit.estimator
    p = estimator.p
    set_inputs_at_counts(estimator, False)
    if fit.widens:
        change = call(fit.widen, 0)
        fit.times_grown += change > 0
        fit.has_shrunk = change < 0
        return
    fit.distance = project(p, fit.project_on_domain, 0)
    if fit.distance == math.inf:
        raise EmptyDomainError
    call(estimator.take_fit, 0)

    # If an arm with no rewards had to move, the projection's value may be far too low, and a misfit
    # must err high. So add up the other arms' terms. Zero would say that the estimate is inside.
    moved_freely = False
    distance_of_seen_arms = _BARELY_OUTSIDE
    for i in range(p.size):
        weight = p.weights[p.arms[i]]
        moved_freely = moved_freely or weight == 0.0
        distance_of_seen_arms += weight * p.gradient[i] if weight > 0.0 else 0.0
    if moved_freely:
        fit.distance = distance_of_seen_arms

    estimator.version += 1
    is_cheap = fit.is_flat and fit.distance == 0.0
    fit.refit_at = 0.0 if is_cheap else estimator.tally.total * (1.0 + _REFIT_GROWTH)
