"""Bounds, at all times, on a weighted average over the periods of a mean or of a difference.

A bet with the same rate η in every period gives a supermartingale that falls linearly in that
average, however the means move. The bound is where the mixture over η reaches its level.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints
from purex.stopping.betting.periods.factors import (
    COST_OF_TEST,
    first_levels,
    heavy_tailed_prior,
    log_factors,
    log_sum,
)
from purex.stopping.betting.periods.table import PeriodTable

# Rates are in units of one over the range.
_RATES = np.geomspace(1e-6, 8.0, 48)
# The prior's typical rate is this over the guessed standard deviation, but at most the second over
# the range. It suits some 10⁴ to 10⁵ visitors.
_TYPICAL_RATE = 0.045
_MOST_TYPICAL = 0.5
# An arm's own mean is weighted by this part of each period's size, to suit the same rates.
_PART_OF_SIZE = 0.25
_NEWTON_STEPS = 30
_SETTLED = 1e-9


class Average:
    """The average of Σ signs·μ[arms] over the periods that ran all these arms.

    A pair weights a period by the harmonic mean of its two weights, which makes the difference most
    precise. A single arm weights it by its size.
    """

    def __init__(self, table: PeriodTable, arms: Ints) -> None:
        self._table, self._arms = table, arms
        self._rows = rows = np.flatnonzero(table.weights[:, arms].all(axis=1))
        cells = rows[:, None], arms
        self._counts, self._means = table.counts[cells], table.means[cells]
        self._expected = table.weights[cells]
        if len(arms) == 1:
            self._weights = _PART_OF_SIZE * np.array(table.sizes)[rows]
        else:
            # Only the visitors of these two arms count.
            self._expected *= (self._counts.sum(axis=1) / self._expected.sum(axis=1))[:, None]
            self._weights = self._expected.prod(axis=1) / np.maximum(self._counts.sum(axis=1), 1.0)

    def estimate(self, signs: Floats) -> float:
        """The estimate, within periods; NaN if the arms have never had rewards together."""
        weights = self._weights * self._counts.all(axis=1)
        return float(weights @ (self._means @ signs) / weights.sum()) if weights.any() else math.nan

    def interval(self, signs: Floats, level: float) -> tuple[float, float]:
        """Both bounds, each of which ever fails with probability at most exp(−level)."""
        return self.least(signs, level), -self.least(-signs, level)

    def least(self, signs: Floats, level: float) -> float:
        """A lower bound. It is at most the estimate, and is in the range."""
        table, arms, used = self._table, self._arms, signs != 0
        ends = np.where(signs > 0, table.lows[arms], table.highs[arms])
        lowest = float(signs[used] @ ends[used])
        if not self._weights.any():
            return lowest
        at_zero, slopes, origin = self._mixture(signs)
        # Each term alone gives a bound. The sum is convex, so Newton's steps never overshoot.
        bound = float(((at_zero - level) / slopes).max())
        for _ in range(_NEWTON_STEPS if math.isfinite(bound) else 0):
            terms = at_zero - slopes * bound
            total = log_sum(terms)
            if not total - level > _SETTLED:
                break
            bound += (total - level) / float((np.exp(terms - total) * slopes).sum())
        if not math.isfinite(bound):
            return lowest
        return max(float(np.fmin(origin + bound, self.estimate(signs))), lowest)

    def _mixture(self, signs: Floats) -> tuple[Floats, Floats, float]:
        """Terms whose logarithms are at_zero − slopes·(the average − origin)."""
        table, arms, rows = self._table, self._arms, self._rows
        spans = np.where(table.is_bounded, table.highs - table.lows, 2.0 / np.sqrt(table.scales))
        rates = _RATES / spans[arms].max()
        parts = signs * self._weights[:, None] / np.maximum(self._expected, 1e-300)
        stakes = rates[:, None, None] * parts  # The axes are rates, periods and arms.

        # A period's points are the means of the earlier ones. The first has each guess in turn.
        seen = np.cumsum(self._counts, axis=0) - self._counts
        sums = np.cumsum(self._counts * self._means, axis=0) - self._counts * self._means
        guesses, variances = first_levels(table, arms)
        typical = _TYPICAL_RATE * spans[arms].max() / np.sqrt(variances.max(axis=1, keepdims=True))
        log_prior = heavy_tailed_prior(_RATES, np.minimum(typical, _MOST_TYPICAL)).T
        points = np.where(seen > 0, sums / np.maximum(seen, 1.0), guesses[len(guesses) // 2])
        # The points of unbounded arms cancel out, so they are put where rounding is least.
        is_free = ~table.is_bounded[arms]
        points[:, is_free] = guesses[:, is_free] = self._means[:1, is_free]
        origin = float(np.nan_to_num(self.estimate(signs)))

        first = log_factors(table, rows[0], arms, stakes[:, None, 0], guesses)
        first += np.outer(rates, self._weights[0] * (guesses @ signs - origin))
        later = log_factors(table, rows[1:, None], arms, stakes[:, 1:], points[1:]).sum(axis=1)
        later += rates * (self._weights[1:] @ (points[1:] @ signs - origin))
        overlap = table.overlap(arms[signs != 0], any(table.by_split))
        at_zero = (first + later[:, None]) / overlap + log_prior - math.log(len(guesses))
        at_zero -= COST_OF_TEST * sum(table.is_tested)
        return at_zero, rates[:, None] * self._weights.sum() / overlap, origin
