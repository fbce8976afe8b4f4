"""One period's bet against one face. Only `log_factor` reads that period's rewards.

The stakes are s·normal/weights, about a point on the face's edge, which gives (*) for any s ≥ 0.
Each gap from the face has its own s, and the factors are averaged by the gaps' posterior.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from purex.arrays import Floats, Matrix
from purex.stopping.betting.periods.faces import Face
from purex.stopping.betting.periods.factors import (
    COST_OF_TEST,
    Levels,
    first_levels,
    heavy_tailed_prior,
    later_levels,
    log_factors,
    log_sum,
)
from purex.stopping.betting.periods.table import PeriodTable
from purex.stopping.betting.spread import MOST_AT_RISK

#: Gaps are in standard errors of one pull of each arm. The least shows after 10¹² pulls or so.
GAPS = np.geomspace(3e-6, 30.0, 64)
#: The prior's typical gap. It is a rise from 10% to 11.3%, or from 1% to 1.4%.
TYPICAL_GAP = 0.03
_LOG_PRIOR = heavy_tailed_prior(GAPS, TYPICAL_GAP)


def log_mixture(gaps: Floats, information: Floats) -> Floats:
    """The log wealths to expect from these estimated gaps, in the unit of `GAPS`."""
    terms = _LOG_PRIOR + information[:, None] * GAPS * (gaps[:, None] - 0.5 * GAPS)
    return np.asarray(np.logaddexp.reduce(terms, axis=1))


class Wager(NamedTuple):
    """What the earlier periods say of a face."""

    face: Face
    levels: Levels
    #: How far the means are outside it, estimated within periods; and one over that's variance.
    gap: float
    information: float

    @property
    def distance(self) -> float:
        """The estimated gap in standard errors."""
        return self.gap * math.sqrt(self.information)

    def posterior(self) -> tuple[Matrix, Matrix]:
        """The gaps, with a row for each level; and their log weights, given that one is true."""
        gaps = np.sqrt(self.levels.variances @ self.face.normal**2)[:, None] * GAPS
        log_weights = _LOG_PRIOR + self.information * gaps * (self.gap - 0.5 * gaps)
        log_weights -= log_weights.max()
        return gaps, log_weights - log_sum(log_weights)

    def noise(self) -> Floats:
        """For each arm, what one reward of it adds to the variance of the gap."""
        return np.asarray(self.face.normal**2 * self.levels.variances.mean(axis=0))


def wager_on(table: PeriodTable, face: Face, period: int) -> Wager:
    """The wager for a period, from those before it. It reads only the face's own arms."""
    counts = table.counts[:period, face.arms]
    rows = np.flatnonzero(counts.all(axis=1))
    if not len(rows):
        return Wager(face, first_levels(table, face.arms), 0.0, 0.0)
    levels = later_levels(table, face.arms, rows)
    information = 1.0 / (face.normal**2 * levels.variances / counts[rows]).sum(axis=1)
    gaps = table.means[rows[:, None], face.arms] @ face.normal - face.bound
    total = float(information.sum())
    return Wager(face, levels, float(information @ gaps) / total, total)


def log_factor(table: PeriodTable, wager: Wager, period: int) -> float:
    """The logarithm of what the period multiplies the wealth by."""
    arms, normal, bound = wager.face
    weights = table.weights[period, arms]
    if not weights.all():
        return 0.0
    means, variances = wager.levels
    unit_stakes = normal / weights
    # The arrays below have a level on the first axis, and an arm on the last.
    spread = variances @ (normal * unit_stakes)
    moves = unit_stakes * variances / spread[:, None]  # Each arm's part of a unit of gap.
    points = means - (means @ normal - bound)[:, None] * moves

    gaps, log_weights = wager.posterior()
    # A bounded reward's second moment about the point also has the square of its part of the gap.
    is_bounded = table.is_bounded[arms]
    further = moves**2 @ (normal * unit_stakes * is_bounded)
    sizes = gaps / (spread[:, None] + further[:, None] * gaps**2)
    lows, highs = table.lows[arms], table.highs[arms]
    to_worst = np.where(is_bounded, np.where(normal > 0, points - lows, highs - points), 0.0)
    is_count = ~is_bounded & (lows > -math.inf)
    to_worst = np.where(is_count & (normal < 0), 1.0 / table.scales[arms], to_worst)
    losses = (np.abs(unit_stakes) * to_worst).max(axis=1)[:, None] * sizes
    sizes *= MOST_AT_RISK / np.maximum(losses, MOST_AT_RISK)

    terms = log_factors(table, period, arms, sizes[..., None] * unit_stakes, points[:, None])
    terms /= table.overlap(arms, table.by_split[period])
    total = log_sum(terms + log_weights) - COST_OF_TEST * table.is_tested[period]
    return total if total < math.inf else -math.inf  # That is also for a NaN.
