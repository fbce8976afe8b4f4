"""What a period's rewards multiply a wealth by, and what earlier periods say of some arms."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from purex.arrays import Floats, Ints, Matrix
from purex.families.divergence import CompiledFamily, high_of, is_quadratic, low_of
from purex.native.kernels import kernel
from purex.stopping.betting.periods.table import FALSE_ALARM, PeriodTable
from purex.stopping.stakes import least_log_factor

# Before arms have run together, their level is one of these, with equal chances. For a range they
# are fractions of it, and most are low, as rates of conversion are. The others are for counts.
_PLACES = ((np.arange(32) + 0.5) / 32) ** 3.5
_RATES = np.geomspace(0.01, 100.0, len(_PLACES))
# Bounded rewards are taken to have had these squared deviations beforehand, in units of the range.
_PRIOR_SQUARES = 1 / 16
#: A mean is known to within this fraction of its size, at best.
ROUNDING = 4.5e-16
#: What a period's log factor is lowered by, if a test chose its weights.
COST_OF_TEST = math.log1p(FALSE_ALARM)


class Levels(NamedTuple):
    """Guesses at some arms' means and variances. Each row is one, and all are equally likely."""

    means: Matrix
    variances: Matrix


def first_levels(table: PeriodTable, arms: Ints) -> Levels:
    """The guesses for arms that have not yet run together."""
    lows, highs, scales = table.lows[arms], table.highs[arms], table.scales[arms]
    means = np.zeros((len(_PLACES), len(arms)))
    variances = np.tile(1.0 / scales, (len(_PLACES), 1))
    for i, (low, high) in enumerate(zip(lows, highs, strict=True)):
        if high < math.inf:
            means[:, i] = low + (high - low) * _PLACES
            variances[:, i] = (means[:, i] - low) * (high - means[:, i])
        elif low > -math.inf:
            means[:, i] = _RATES
            variances[:, i] *= _RATES
    n_distinct = len(_PLACES) if np.isfinite(lows).any() else 1
    return Levels(means[:n_distinct], variances[:n_distinct])


def later_levels(table: PeriodTable, arms: Ints, rows: Ints) -> Levels:
    """One guess, from these periods, in each of which all the arms had rewards."""
    cells = rows[:, None], arms
    counts, means = table.counts[cells], table.means[cells]
    lows, highs, is_bounded = table.lows[arms], table.highs[arms], table.is_bounded[arms]
    weights = counts.min(axis=1)
    # The level may have moved for good, so the last period counts for up to a half.
    recent = 0.5 * weights[-1] / (weights[-1] + 10.0)
    level = (1.0 - recent) * (weights @ means) / weights.sum() + recent * means[-1]
    total = counts.sum(axis=0)
    squares = (table.squares[cells] + counts * (means - level) ** 2).sum(axis=0)
    width = np.where(is_bounded, highs - lows, 0.0)
    by_law = np.where(lows > -math.inf, np.abs(level) + 0.5 / total, 1.0) / table.scales[arms]
    variances = np.where(is_bounded, (squares + _PRIOR_SQUARES * width**2) / total, by_law)
    return Levels(level[None], variances[None])


def log_factors(table: PeriodTable, rows: Any, arms: Ints, stakes: Any, points: Any) -> Floats:
    """The logarithm of a product over rewards X of arm k of factors f, summed over the arms.

    Each has E f ≤ 1 + stake·(μ − point) for bounded rewards, and E f ≤ exp(stake·(μ − point)) for
    any. The last axis of `stakes` and `points` is for the arms; `rows` says which periods.
    """
    cells = rows, arms
    totals = table.counts[cells], table.means[cells], table.squares[cells]
    shape = np.broadcast_shapes(stakes.shape, points.shape, totals[0].shape)
    terms = np.empty((5, *shape))
    for place, values in enumerate((stakes, points, *totals)):
        terms[place] = values
    sums = np.zeros(shape[:-1])
    _add_log_factors(table.family, arms, terms.reshape(5, -1), sums.reshape(-1))
    return sums


@kernel
def _add_log_factors(family: CompiledFamily, arms: Ints, terms: Matrix, sums: Floats) -> None:
    for i in range(terms.shape[1]):
        arm = arms[i % len(arms)]
        stake, point, count, mean = terms[0, i], terms[1, i], terms[2, i], terms[3, i]
        scale = family.scale[arm]
        worst = low_of(family, arm) if stake > 0.0 else high_of(family, arm)
        if is_quadratic(family, arm):
            term = count * stake * (mean - point - 0.5 * stake / scale)
        elif high_of(family, arm) == math.inf:
            term = -math.inf
            if stake > -scale:
                term = count * (scale * mean * math.log1p(stake / scale) - stake * point)
        elif stake * (worst - point) > -1.0:
            term = 0.0
            if count > 0.0:
                term = least_log_factor(stake, point, count, mean, terms[4, i], worst)
        else:
            term = -math.inf
        sums[i // len(arms)] += term - ROUNDING * count * abs(stake) * (abs(mean) + abs(point))


def log_sum(terms: Any) -> float:
    """The logarithm of the sum of the exponentials."""
    top = float(terms.max())
    return top + math.log(np.exp(terms - top).sum()) if math.isfinite(top) else top


def heavy_tailed_prior(nodes: Floats, typical: Any) -> Floats:
    """Log weights on a geometric grid, for the density c/(c + x)², where c is `typical`.

    Given a column of typical values, it returns a row of weights for each.
    """
    edges = np.sqrt(nodes[1:] * nodes[:-1])
    return np.asarray(np.log(np.diff(edges / (typical + edges), prepend=0.0, append=1.0)))
