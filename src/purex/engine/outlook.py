"""How many more samples an undecided experiment is likely to need."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from purex import registry
from purex.arrays import Floats
from purex.engine.result import Result
from purex.errors import PurexError
from purex.estimation.repeats import has_no_spread
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.families import Gaussian
from purex.forecasting import forecast
from purex.structure import Structure

# With more arms than this, the forecast would take longer than a glance at the status should.
_MOST_ARMS = 300
# Every arm needs this many rewards, which is the fewest that give a sample variance.
_FEWEST_REWARDS = 2
# A wealth is tested only at the end of a block, and so passes its threshold by about so many nats.
_OVERSHOOT = 0.1
# This is about the logarithm of the smallest float.
_LEAST_LOG_DELTA = -690.0


def remaining_samples(
    structure: Structure, result: Result, stopping: Any = None, costs: Any = None
) -> Floats | None:
    """The rewards that each arm still needs if the estimates are the truth; infinite on a tie.

    It is None if the estimates are too thin to go on, or are no model of the structure.
    """
    counts = result.counts.astype(np.float64)
    if result.decided:
        return np.zeros(len(counts))
    if counts.min() < _FEWEST_REWARDS or result.withheld_arms or len(counts) > _MOST_ARMS:
        return None
    squares = (counts - 1) * result.variances
    try:
        if structure.family.estimates_variance:
            if any(map(has_no_spread, counts, result.means, squares)):
                return None
            # The sample variances are taken for the truth too.
            structure = copy.copy(structure)
            structure.family = Gaussian("unknown", true_variances=result.variances)
        rule = registry.stopping_rule(stopping)
        monitor = Monitor(structure, rule.for_forecasts(), result.delta, for_reading=True)
        monitor.load(Totals(counts, result.means, squares))
        # The sample means need not obey the features or the domain, so the truth is their fit.
        estimator = monitor.fitted()
        if estimator is None:
            return None
        model = estimator.fitted_model.copy()
        delta = _after_luck(monitor, result) if rule.needs_blocks else result.delta
        expected = forecast(structure, model, delta, stopping=rule, counts=counts, costs=costs)
    except PurexError:
        return None
    return expected.counts - counts


def _after_luck(monitor: Monitor, result: Result) -> float:
    """Bets may have done better or worse than their totals suggest. This δ makes up for that."""
    expected = monitor.read()
    luck = (result.statistic - result.threshold) - (expected.statistic - expected.threshold)
    if not expected.statistic > 0.0 or not math.isfinite(luck):
        return result.delta
    log_delta = math.log(result.delta) + luck - _OVERSHOOT
    return math.exp(min(max(log_delta, _LEAST_LOG_DELTA), math.log(0.5)))
