"""A check of features and domains: the fitted means against the arms' own intervals."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np

from purex.arrays import Floats, Matrix
from purex.engine.diagnostics.digits import digits_to_tell_apart
from purex.engine.intervals import intervals_of
from purex.estimation.base import Estimator
from purex.evidence.monitor import Monitor
from purex.structure import Structure, defines, link_of

# The intervals ever miss a true mean with at most this probability, or δ if that is smaller.
_LEVEL = 1e-4
# A fitted mean is off by this fraction of its size from rounding alone.
_ROUNDING = 1e-12


def misfit_warnings(monitor: Monitor, names: Sequence[str]) -> tuple[str, ...]:
    """A sentence if the fitted model contradicts an arm's own interval; otherwise nothing."""
    structure = monitor.structure
    # With no features and no domain, each fitted mean is just the arm's own.
    if not (monitor.estimator.pools_arms or monitor.tests[0].fit.projects):
        return ()
    estimator = monitor.fitted()
    if estimator is None:
        return ()

    intervals = intervals_of(monitor, min(_LEVEL, monitor.delta))
    low, high = intervals.T
    fitted = estimator.fitted_means
    seen = monitor.tally.counts > 0
    beyond = np.maximum(low - fitted, fitted - high) - _ROUNDING * np.abs(fitted)
    outside = np.flatnonzero(seen & (beyond > 0))
    if not len(outside):
        return ()
    # A domain can drag one arm's fit far toward many noisy others while the truth is within every
    # interval. Least squares cannot: a residual varies less than the arm's own mean does.
    if defines(structure, "domain") and _some_model_fits(structure, estimator, intervals, seen):
        return ()

    # The warning names the arm that is furthest out, in widths of its own interval.
    arm = outside[np.argmax(beyond[outside] / (high - low)[outside])]
    digits = digits_to_tell_apart(low[arm], high[arm], fitted[arm])
    return (
        f"The model that {type(structure).__name__} assumes does not fit the rewards. At best it "
        f"gives arm {names[arm]} the mean {fitted[arm]:.{digits}g}, but that arm's own rewards put "
        f"it between {low[arm]:.{digits}g} and {high[arm]:.{digits}g}. The guarantee holds only "
        "if the model is true. Ask the question with less assumed.",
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
