"""How many more samples an undecided experiment is likely to need."""

from __future__ import annotations

import copy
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


def remaining_samples(structure: Structure, result: Result, stopping: Any = None) -> Floats | None:
    """The samples that each arm still needs if the estimates are the truth; infinite on a tie.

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
        monitor = Monitor(
            structure, registry.stopping_rule(stopping), result.delta, for_reading=True
        )
        monitor.load(Totals(counts, result.means, squares))
        # The sample means need not obey the features or the domain, so the truth is their fit.
        estimator = monitor.fitted()
        if estimator is None:
            return None
        model = estimator.fitted_model
        expected = forecast(structure, model, result.delta, stopping=stopping, counts=counts)
    except PurexError:
        return None
    return expected.counts - counts
