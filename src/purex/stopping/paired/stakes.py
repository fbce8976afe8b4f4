"""The bets on one item. A wealth is spread over a fixed grid of stakes, and is never moved."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.native.kernels import inline, kernel

N_STAKES = 13
# A stake is the fraction of the wealth that the worst outcome would lose. These are its odds.
_HIGHEST_ODDS = 8.0
_RATIO_OF_ODDS = 2.3
# A part of a wealth that falls under this is dropped, since arithmetic on it would be slow.
_NEGLIGIBLE = 1e-200
# For Gaussian rewards, a stake stands for a gap of up to this many standard deviations.
_LARGEST_EFFECT = 2.0


def stake_odds() -> Floats:
    return np.asarray(_HIGHEST_ODDS / _RATIO_OF_ODDS ** np.arange(N_STAKES))


def first_parts(n_items: float) -> Floats:
    """The part of a new wealth that each stake gets. Stakes too small to pay in time get little."""
    odds = stake_odds()
    stakes = odds / (1.0 + odds)
    parts = stakes**0.5 * np.minimum(stakes**2 * n_items / 40.0, 1.0)
    return np.asarray(parts / parts.sum())


@kernel
def bet(parts: Floats, odds: Floats, boldness: float, outcome: float) -> float:
    """Play an outcome of at least −1, with all odds times `boldness`. Returns the log factor.

    `parts` sums to one before and after.
    """
    total = 0.0
    for i in range(N_STAKES):
        raised = odds[i] * boldness
        part = parts[i] * (1.0 + outcome * raised / (1.0 + raised))
        parts[i] = part if part > _NEGLIGIBLE else 0.0
        total += parts[i]
    for i in range(N_STAKES):
        parts[i] /= total
    return math.log(total)


@kernel
def log_wealth_if_known(parts: Floats, odds: Floats, gain: float, information: float) -> float:
    """For outcomes Z of variance at most one, with `gain` = Σ w·Z and `information` = Σ w²."""
    total = -math.inf
    for i in range(N_STAKES):
        effect = _effect(odds[i])
        total = _log_sum(total, math.log(parts[i]) + effect * (gain - effect * information / 2.0))
    return total


@kernel
def log_wealth_if_unknown(
    parts: Floats, odds: Floats, gain: float, information: float, squares: float, n: float
) -> float:
    """For n normal outcomes of any one variance, with `squares` = Σ Z². It is Student's t."""
    if not (gain > 0.0 and squares > 0.0):
        return -math.inf
    explained = min(gain / squares * gain / information, 1.0)
    total = -math.inf
    for i in range(N_STAKES):
        spread = _effect(odds[i]) ** 2 * information
        fit = -n * math.log1p(-explained * spread / (1.0 + spread))
        total = _log_sum(total, math.log(parts[i]) + (fit - math.log1p(spread)) / 2.0)
    return total


@inline
def _effect(odds: float) -> float:
    return _LARGEST_EFFECT * odds / (1.0 + odds)


@inline
def _log_sum(first: float, second: float) -> float:
    higher, lower = max(first, second), min(first, second)
    return higher + math.log1p(math.exp(lower - higher)) if lower > -math.inf else higher
