"""How many more samples an undecided experiment is likely to need."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from purex import registry
from purex.arrays import Floats
from purex.engine.result import Result, fill
from purex.errors import PurexError
from purex.estimation.repeats import has_no_spread
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.families import Gaussian
from purex.structure import Structure

_MOST_ARMS = 300  # beyond this the forecast would take longer than a glance at the status should


def remaining_samples(structure: Structure, result: Result, stopping: Any = None) -> Floats | None:
    """For each arm, if the present estimates are the truth; infinite on a tie.

    None if the estimates are too thin to go on, or are no model of the structure.
    """
    from purex.forecasting import forecast

    counts = result.counts.astype(np.float64)
    if result.decided:
        return np.zeros(len(counts))
    if counts.min() < 2 or result.withheld_arms or len(counts) > _MOST_ARMS:
        return None
    try:
        if structure.family.estimates_variance:
            if any(map(has_no_spread, counts, result.means, (counts - 1) * result.variances)):
                return None
            structure = copy.copy(structure)
            structure.family = Gaussian("unknown", true_variances=result.variances)
        monitor = Monitor(structure, registry.stopping_rule(stopping), result.delta)
        fill(monitor, Totals(counts, result.means, (counts - 1) * result.variances)).read()
        estimate = monitor.lanes[0].estimate
        model = estimate.fitted if structure.features is None else estimate.fitted_theta
        expected = forecast(structure, model, result.delta, stopping=stopping, counts=counts)
    except PurexError:
        return None
    return expected.counts - counts
