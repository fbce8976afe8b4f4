"""How many more samples, or periods, an undecided experiment is likely to need."""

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
from purex.evidence.periods import PeriodMonitor
from purex.families import Gaussian
from purex.forecasting import forecast
from purex.sampling.split import Bounds, OpenPiece, goal_of, open_pieces, settle
from purex.stopping.betting.periods.wagers import GAPS, log_mixture
from purex.structure import Structure

# With more arms than this, the forecast would take longer than a glance at the status should.
_MOST_ARMS = 300
# Every arm needs this many rewards, which is the fewest that give a sample variance.
_FEWEST_REWARDS = 2
# A wealth is tested only at the end of a block, and so passes its threshold by about so many nats.
_OVERSHOOT = 0.1
# This is about the logarithm of the smallest float.
_LEAST_LOG_DELTA = -690.0
# The periods to come are taken to be as large as the average of this many before them.
_RECENT_PERIODS = 7
# A piece is taken to need one of these multiples of the information that it has.
_MULTIPLES = np.geomspace(1e-2, 1e10, 600)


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


def remaining_periods(monitor: PeriodMonitor) -> float | None:
    """The periods still needed, at the planned split, if the estimates are the truth.

    It is infinite on a tie, and None until the arms of every open piece have run together.
    """
    table, reading = monitor.table, monitor.read()
    if reading.passed:
        return 0.0
    pieces = open_pieces(monitor, reading.answer) if len(table) else []
    size = float(np.mean([table.pulls(row).sum() for row in table.counts[-_RECENT_PERIODS:]] or 0))
    if not (size and pieces and all(piece.wager.information for piece in pieces)):
        return None
    goal = goal_of(monitor, pieces, 1.0, _information_to_pass)
    if not np.isfinite(goal.work).all():
        return math.inf
    shares = settle(monitor, [goal], Bounds(table.n_actions, None, {}))
    return float(math.ceil((goal.work @ (1.0 / table.by_arm(shares))).max() / size))


def _information_to_pass(piece: OpenPiece) -> float:
    """The further information at which a wealth would pass, if its gap stayed as estimated."""
    wager = piece.wager
    variance = float(wager.noise().sum())
    gap = wager.gap / math.sqrt(variance)
    information = wager.information * variance * np.append(1.0, 1.0 + _MULTIPLES)
    wealths = log_mixture(np.full(len(information), gap), information)
    passes = wealths[1:] - wealths[0] > piece.lack + _OVERSHOOT
    if gap <= GAPS[0] or not passes.any():
        return math.inf
    return wager.information * float(_MULTIPLES[passes.argmax()])
