"""A check of features, domains and ratings: the fitted means against the arms' own rewards."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np

from purex.arrays import Floats, Matrix
from purex.engine.diagnostics.digits import digits_to_tell_apart
from purex.engine.intervals import intervals_of
from purex.estimation.base import Estimator
from purex.evidence.monitor import Monitor
from purex.families.divergence import CompiledFamily
from purex.structure import Structure, defines, link_of

#: The failed assumption, where the verdict rests on the model.
MISFIT = "the model does not fit the rewards"
#: How the warning on ratings begins.
RATINGS_MISFIT = "The Bradley-Terry model behind the ratings does not fit the duels."

# The intervals ever miss a true mean with at most this probability, or δ if that is smaller. The
# same goes for the bound on the deviance.
_LEVEL = 1e-4
# A fitted mean is off by this fraction of its size from rounding alone.
_ROUNDING = 1e-12


def misfit_warnings(monitor: Monitor, names: Sequence[str]) -> tuple[str, ...]:
    """A sentence if the rewards contradict the structure's model; otherwise nothing."""
    structure, tally = monitor.structure, monitor.tally
    # With no features and no domain, each fitted mean is just the arm's own.
    if not (monitor.estimator.pools_arms or monitor.tests[0].fit.projects):
        return ()
    estimator = monitor.fitted()
    if estimator is None:
        return ()

    level = min(_LEVEL, monitor.delta)
    intervals = intervals_of(monitor, level)
    fitted, seen = estimator.fitted_means, tally.counts > 0
    found = _misfit_of_an_arm(fitted, intervals, seen, names)
    # A domain can drag one arm's fit far toward many noisy others while the truth is within every
    # interval. Least squares cannot: a residual varies less than the arm's own mean does.
    has_domain = defines(structure, "domain")
    if found and has_domain and _some_model_fits(structure, estimator, intervals, seen):
        found = ""
    if not found and link_of(structure) and not monitor.actions.are_dependent:
        found = _misfit_in_total(tally.family, tally.counts, tally.means, fitted, level)
    if not found:
        return ()
    return (
        f"The model that {type(structure).__name__} assumes does not fit the rewards. {found} The "
        "guarantee holds only if the model is true. Ask the question with less assumed.",
    )


def rating_misfit_warnings(
    family: CompiledFamily, counts: Floats, means: Floats, delta: float, names: Sequence[str]
) -> tuple[str, ...]:
    """A sentence if no ratings fit the duels. The family has the features of duels."""
    from purex.engine.diagnostics.deviance import closest_fit
    from purex.stopping.intervals import intervals

    if (closest := closest_fit(family, counts, means)) is None:
        return ()
    level = min(_LEVEL, delta)
    # Like the fit, these intervals count a draw as if it were as noisy as a win or a loss.
    own = intervals(family, counts, means, level)
    found = _misfit_of_an_arm(closest.means, own, counts > 0, names)
    found = found or _misfit_in_total(family, counts, means, closest.means, level)
    if not found:
        return ()
    return (f"{RATINGS_MISFIT} {found} So do not rely on the ratings or on their intervals.",)


def _misfit_of_an_arm(
    fitted: Floats, intervals: Matrix, seen: np.ndarray, names: Sequence[str]
) -> str:
    """A sentence if a fitted mean is outside its arm's own interval."""
    low, high = intervals.T
    beyond = np.maximum(low - fitted, fitted - high) - _ROUNDING * np.abs(fitted)
    outside = np.flatnonzero(seen & (beyond > 0))
    if not len(outside):
        return ""
    # The warning names the arm that is furthest out, in widths of its own interval.
    arm = outside[np.argmax(beyond[outside] / (high - low)[outside])]
    digits = digits_to_tell_apart(low[arm], high[arm], fitted[arm])
    return (
        f"At best it gives arm {names[arm]} the mean {fitted[arm]:.{digits}g}, but that arm's own "
        f"rewards put it between {low[arm]:.{digits}g} and {high[arm]:.{digits}g}."
    )


def _misfit_in_total(
    family: CompiledFamily, counts: Floats, means: Floats, fitted: Floats, level: float
) -> str:
    """A sentence if every logistic model has more deviance than chance allows."""
    # Only a logistic model needs these, and they are slow to import.
    from purex.engine.diagnostics.deviance import closest_fit, loss_at, most_loss

    most = most_loss(family, counts, means, level)
    # Nearly always the fit at hand is close enough, and no other is sought.
    if loss_at(family, counts, means, fitted) <= most:
        return ""
    closest = closest_fit(family, counts, means)
    if closest is None or closest.least_loss <= most:
        return ""
    return (
        f"Its deviance over the {np.count_nonzero(counts):,} arms that have rewards is at least "
        f"{2 * closest.least_loss:,.1f}, and chance explains at most {2 * most:,.1f}."
    )


def _some_model_fits(
    structure: Structure, estimator: Estimator, intervals: Matrix, seen: np.ndarray
) -> bool:
    """Whether a model of the domain is found whose means are within all the arms' intervals."""
    # cvxpy is slow to import, and few results come this far.
    import cvxpy as cp

    if link_of(structure):
        # The means are monotone in the log odds, which are linear in θ.
        family = estimator.p.model
        shares = np.clip(
            (intervals - family.low) / (family.high - family.low), _ROUNDING, 1 - _ROUNDING
        )
        intervals = np.log(shares / (1 - shares))
    arms = np.flatnonzero(seen & np.isfinite(intervals).all(axis=1))
    low, high = intervals[arms].T
    middle = (low + high) / 2
    radius = (high - low) / 2
    # The solver moves from the fit in steps of a typical radius, so it never sees the unit.
    start: Floats = estimator.fitted_model
    step = cp.Variable(structure.dimension)
    lam = start + float(np.median(radius)) * step
    means = lam if structure.features is None else structure.features @ lam
    # A mean is within its interval if it is at most one radius from the middle.
    furthest = cp.norm_inf(cp.multiply(means[arms] - middle, 1 / radius))
    problem = cp.Problem(cp.Minimize(furthest), list(structure.domain(lam)))
    with warnings.catch_warnings():
        # An inaccurate solution will do, since no verdict rests on it.
        warnings.simplefilter("ignore")
        try:
            problem.solve(solver="CLARABEL")
        except cp.SolverError:
            return False
    return bool(problem.value <= 1)
