"""A check of features and domains: the fitted means against the arms' own intervals."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np

from purex.arrays import Floats, Matrix
from purex.engine.intervals import intervals_of
from purex.evidence.estimate import Estimate, refresh
from purex.evidence.monitor import Monitor
from purex.structure import Structure, defines

_LEVEL = 1e-4  # the chance that the intervals ever miss a true mean, unless δ is smaller
# A fitted mean is off by this fraction of its size from rounding alone.
_ROUNDING = 1e-12


def misfit_warnings(monitor: Monitor, names: Sequence[str]) -> tuple[str, ...]:
    """A sentence if the fitted model contradicts an arm's own interval; otherwise nothing."""
    structure, tally, estimate = monitor.structure, monitor.tally, monitor.lanes[0].estimate
    if structure.features is None and not estimate.has_domain:
        return ()
    if tally.unseen:
        monitor.read()  # this also gives the unseen arms means to stand in
    else:
        monitor.run(refresh, estimate)
    if not estimate.usable:
        return ()

    intervals = intervals_of(monitor, min(_LEVEL, monitor.delta))
    low, high = intervals.T
    fitted, seen = estimate.fitted, tally.counts > 0
    beyond = np.maximum(low - fitted, fitted - high) - _ROUNDING * np.abs(fitted)
    outside = np.flatnonzero(seen & (beyond > 0))
    if not len(outside):
        return ()
    # A domain can drag one arm's fit far toward many noisy others while the truth is within every
    # interval. Least squares cannot: a residual varies less than the arm's own mean does.
    if defines(structure, "domain") and _some_model_fits(structure, estimate, intervals, seen):
        return ()

    arm = outside[np.argmax(beyond[outside] / (high - low)[outside])]
    digits = next((d for d in range(3, 17) if _differ(low[arm], high[arm], fitted[arm], d)), 17)
    return (
        f"The model that {type(structure).__name__} assumes does not fit the rewards. At best it "
        f"gives arm {names[arm]} the mean {fitted[arm]:.{digits}g}, but that arm's own rewards put "
        f"it between {low[arm]:.{digits}g} and {high[arm]:.{digits}g}. The guarantee holds only "
        "if the model is true. Ask the question with less assumed.",
    )


def _differ(low: float, high: float, fitted: float, digits: int) -> bool:
    return len({f"{number:.{digits}g}" for number in (low, high, fitted)}) == 3


def _some_model_fits(
    structure: Structure, estimate: Estimate, intervals: Matrix, seen: np.ndarray
) -> bool:
    """Whether a model of the domain is found whose means are within all the arms' intervals."""
    import cvxpy as cp

    arms = np.flatnonzero(seen & np.isfinite(intervals).all(axis=1))
    low, high = intervals[arms].T
    middle, radius = (low + high) / 2, (high - low) / 2
    # The solver moves from the fit in steps of a typical radius, so it never sees the unit.
    start: Floats = estimate.fitted if structure.features is None else estimate.fitted_theta
    step = cp.Variable(structure.dimension)
    lam = start + float(np.median(radius)) * step
    means = lam if structure.features is None else structure.features @ lam
    furthest = cp.norm_inf(cp.multiply(means[arms] - middle, 1 / radius))
    problem = cp.Problem(cp.Minimize(furthest), list(structure.domain(lam)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # an inaccurate solution will do for a warning
        try:
            problem.solve(solver="CLARABEL")
        except cp.SolverError:
            return False
    return bool(problem.value <= 1)
