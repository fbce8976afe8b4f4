"""The course of a result over time: as it was recorded, or else read again from its totals."""

from __future__ import annotations

import math

import numpy as np

from purex.actions import actions_of
from purex.engine.history import Moment, progress_of
from purex.engine.result import Result
from purex.errors import PurexError
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor

# If this share of the arms have no reward in the first half, the rewards came arm by arm, as
# summaries do, and their order is not that of time.
_SHARE_OF_LATE_ARMS = 0.25


def moments_of(result: Result) -> tuple[list[Moment], bool]:
    """Moments up to the result itself, and whether their evidence is only an estimate.

    It is one under a rule that bets, whose wealth cannot be had from totals.
    """
    basis = result.basis
    moments, are_estimates = list(result.history), False
    if not moments and basis is not None and basis.spans is not None and basis.takes_totals:
        moments, are_estimates = _replayed(result), basis.stopping.needs_blocks
    earlier = [
        moment
        for moment in moments
        if 0 < moment.samples < result.samples_used and len(moment.counts) == len(result.counts)
    ]
    return [*earlier, Moment(result.samples_used, result.progress, result.counts)], are_estimates


def _replayed(result: Result) -> list[Moment]:
    basis = result.basis
    assert basis is not None and basis.spans is not None
    first_half = basis.spans.counts[: len(basis.spans.counts) // 2].sum(axis=0)
    has_rewards = basis.totals.counts > 0
    if (has_rewards & (first_half == 0)).sum() >= _SHARE_OF_LATE_ARMS * has_rewards.sum():
        return []
    structure, rule = basis.structure, basis.stopping.for_forecasts()
    actions = actions_of(structure)
    monitor = Monitor(structure, rule, result.delta, actions=actions, for_reading=True)
    # The spans count rewards, and a pull may give several.
    samples_per_reward = result.samples_used / max(basis.totals.counts.sum(), 1.0)
    totals = Totals(*np.zeros((3, structure.n_arms)))
    moments = []
    for span in zip(*basis.spans, strict=True):
        totals = totals.plus(Totals(*span))
        try:
            monitor.load(totals)
            reading = monitor.read()
            progress = progress_of(reading.statistic, reading.threshold)
        except PurexError:
            progress = math.nan
        samples = round(samples_per_reward * totals.counts.sum())
        moments.append(Moment(samples, progress, totals.counts.round().astype(np.int64)))
    return moments
