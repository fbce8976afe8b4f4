"""Bounds on the arms' means and their differences: whatever an account would not reject."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from purex.arrays import Matrix
from purex.estimation.repeats import is_repetitive
from purex.estimation.tally import equal_rewards, withholds
from purex.families import Family
from purex.native.kernels import inline, kernel
from purex.stopping.paired.accounts import (
    BOUND,
    KIND,
    LOST,
    LOWEST,
    PEAK,
    PLAYED,
    SPREAD,
    SQUARES,
    SUM,
    Accounts,
    is_level,
    open_accounts,
    play,
)
from purex.stopping.paired.book import AccountBook
from purex.stopping.paired.items import Items
from purex.stopping.paired.laws import BOUNDED
from purex.stopping.paired.scores import Scores, cells_of, expect_scores, hold_table

# A bound is found to within about this share of its distance from the mean.
_TOLERANCE = 1e-3
# A secant is trusted to show that only if its ends are within this share of each other.
_LONGEST_SECANT = 0.1
# After this many tries, the search only doubles and halves.
_MOST_AIMED_TRIES = 8
_MOST_TRIES = 60
# Spreading the wealth over the stakes costs about this much of its logarithm.
_COST_OF_MIXING = 4.0


def intervals_over_items(family: Family, scores: Scores, items: Items, delta: float) -> Matrix:
    """A row (low, high) for each arm's mean over the items. All hold with probability 1 − δ."""
    expect_scores(scores.walked.total)
    n_arms = len(scores.depth)
    book = AccountBook(family, scores, items)
    book.indices([((0,), (1.0,), 0.0)])
    accounts = book.accounts
    level = math.log(2 * n_arms) - math.log(delta)
    ends = np.zeros((n_arms, 2))
    for arm in range(n_arms):
        for side, sign in enumerate((1.0, -1.0)):
            accounts.arms[0], accounts.weights[0] = arm, sign
            ends[arm, side] = sign * _lower_bound(accounts, level) + 0.0
    is_whole = scores.walked.counts == items.count
    ends[is_whole] = scores.walked.means[is_whole, None]
    return ends


class ItemLeads:
    """A copy of the scores, which bounds the difference of any two arms. It can be pickled."""

    def __init__(self, family: Family, scores: Scores, items: Items, *, keeps_peaks: bool) -> None:
        self._family, self.items, self._keeps_peaks = family, items, keeps_peaks
        self._n_arms, self._end = len(scores.depth), scores.end
        #: The arm, position and score of each cell, sorted by arm and then by position.
        self.cells = cells_of(scores)
        walked = scores.walked
        arms = range(self._n_arms if walked.estimates_variance else 0)
        self._withheld = {arm for arm in arms if withholds(walked, arm)}
        self._repetitive = {
            arm for arm in arms if is_repetitive(walked.counts[arm], equal_rewards(walked, arm))
        }

    def most(self, a: int, b: int, delta: float) -> float:
        """An upper bound on mean[a] − mean[b], which holds with probability 1 − δ."""
        accounts = self._accounts
        kinds = accounts.laws.kinds
        if a == b or kinds[a] != kinds[b]:
            return 0.0 if a == b else math.inf
        accounts.arms[:2] = b, a
        # Arms that mostly repeat one score count as they do for the verdict.
        accounts.keeps_peaks = self._keeps_peaks and self._repetitive.isdisjoint((a, b))
        bound = -float(_lower_bound(accounts, -math.log(delta)))
        is_exact = accounts.state[0, PLAYED] == accounts.n_items
        return bound if is_exact or self._withheld.isdisjoint((a, b)) else math.inf

    def shared_means(self, a: int, b: int) -> tuple[float, float]:
        """The means of two arms over the items that both have; NaN if there are none."""
        arms, positions, values = self.cells
        of_a, of_b = (slice(*np.searchsorted(arms, [arm, arm + 1])) for arm in (a, b))
        shared, in_a, in_b = np.intersect1d(positions[of_a], positions[of_b], True, True)
        if not len(shared):
            return math.nan, math.nan
        return float(values[of_a][in_a].mean()), float(values[of_b][in_b].mean())

    @functools.cached_property
    def _accounts(self) -> Accounts:
        expect_scores(len(self.cells[0]))
        scores = Scores(depth=np.zeros(self._n_arms, dtype=np.int64), end=self._end)
        hold_table(scores, *self.cells)
        book = AccountBook(self._family, scores, self.items)
        book.indices([((0, 0), (1.0, -1.0), 0.0)])
        return book.accounts

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_accounts"}


@kernel
def _lower_bound(accounts: Accounts, level: float) -> float:
    """A bound that the first account rejects, just under the highest that it does."""
    state = accounts.state[0]
    state[BOUND] = 0.0
    open_accounts(accounts, 0, 1)
    floor = state[LOWEST] if state[KIND] == BOUNDED else -math.inf
    # This play is only for the sums. At the floor it is quick, since there is no room to bet.
    origin = floor if state[KIND] == BOUNDED else 0.0
    _peak_at(accounts, origin)
    n = state[PLAYED]
    if n == 0.0:
        return float(floor)
    if n == accounts.n_items:
        _peak_at(accounts, 0.0)
        # Means that differ only by rounding are level, as they are for the verdict.
        return 0.0 if is_level(accounts, 0) else float((state[SUM] + state[LOST]) / n)
    excess = (state[SUM] + state[LOST]) / n
    spread = math.sqrt(max(state[SQUARES] - n * excess * excess, 0.0)) + state[SPREAD]
    standard_error = spread / n * math.sqrt(1.0 - n / accounts.n_items)
    return _search(accounts, level, origin + excess, standard_error, floor)


@inline
def _search(
    accounts: Accounts, level: float, mean: float, standard_error: float, floor: float
) -> float:
    """Try bounds at various distances below the mean, and return the highest that was rejected.

    Each try plays every item, so they are aimed. The log wealth at a distance of z standard errors
    is about z² / 2 − `_COST_OF_MIXING`, so its `_height` is almost a line, which a secant follows.
    A poor aim can cost time, but not soundness. If no bound is rejected, the floor is returned.
    """
    goal = _height(level)
    rejected, near, far = floor, 0.0, mean - floor
    distance, last_distance, last_height = goal * standard_error, 0.0, 0.0
    for attempt in range(_MOST_TRIES if standard_error > 0.0 else 0):
        if far - near <= _TOLERANCE / 4.0 * max(near, standard_error):
            break
        if attempt >= _MOST_AIMED_TRIES or not near < distance < far:
            distance = min((near + far) / 2.0, 2.0 * near) if near > 0.0 else far / 2.0
        peak = _peak_at(accounts, mean - distance)
        height, crossing = _height(peak), 0.0
        if height != last_height and height + last_height < math.inf:
            run = (distance - last_distance) / (height - last_height)
            crossing = distance + (goal - height) * run
        if peak > level:
            rejected, far = mean - distance, distance
            is_local = abs(distance - last_distance) <= _LONGEST_SECANT * distance
            if is_local and abs(distance - crossing) <= _TOLERANCE * distance:
                break
        else:
            near = distance
        last_distance, last_height = distance, height
        # The next try aims a little beyond the crossing, so as to be rejected.
        distance = min(crossing * (1.0 + _TOLERANCE / 2.0), 4.0 * distance)
    return float(rejected)


@inline
def _height(log_wealth: float) -> float:
    return math.sqrt(2.0 * (max(log_wealth, 0.0) + _COST_OF_MIXING))


@kernel
def _peak_at(accounts: Accounts, bound: float) -> float:
    """The log wealth that counts against a bound, after the first account has played all over."""
    accounts.state[0, BOUND] = bound
    open_accounts(accounts, 0, 1)
    play(accounts, 0)
    return float(accounts.state[0, PEAK])
