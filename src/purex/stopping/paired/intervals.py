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
from purex.native.kernels import kernel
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
from purex.stopping.paired.scores import Scores, cells_of, hold_table

_BISECTIONS = 14
_MOST_DOUBLINGS = 40


def intervals_over_items(family: Family, scores: Scores, items: Items, delta: float) -> Matrix:
    """A row (low, high) for each arm's mean over the items. All hold with probability 1 − δ."""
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
        scores = Scores(depth=np.zeros(self._n_arms, dtype=np.int64), end=self._end)
        hold_table(scores, *self.cells)
        book = AccountBook(self._family, scores, self.items)
        book.indices([((0, 0), (1.0, -1.0), 0.0)])
        return book.accounts

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_accounts"}


@kernel
def _lower_bound(accounts: Accounts, level: float) -> float:
    """The highest bound that the first account rejects. A lower one is rejected whenever it is."""
    _rejects(accounts, 0.0, level)
    state = accounts.state[0]
    floor = state[LOWEST] if state[KIND] == BOUNDED else -math.inf
    n = state[PLAYED]
    if n == 0.0:
        return float(floor)
    kept = (state[SUM] + state[LOST]) / n
    if n == accounts.n_items:
        # Means that differ only by rounding are level, as they are for the verdict.
        return 0.0 if is_level(accounts, 0) else float(kept)
    step = (math.sqrt(max(state[SQUARES] - n * kept * kept, 0.0)) + state[SPREAD]) * 4.0 / n
    rejected = floor
    for _ in range(_MOST_DOUBLINGS):
        if kept - step <= floor:
            break
        if _rejects(accounts, kept - step, level):
            rejected = kept - step
            break
        kept, step = kept - step, 2.0 * step
    for _ in range(_BISECTIONS if rejected > -math.inf else 0):
        middle = (rejected + kept) / 2.0
        if _rejects(accounts, middle, level):
            rejected = middle
        else:
            kept = middle
    return float(rejected)


@kernel
def _rejects(accounts: Accounts, bound: float, level: float) -> bool:
    accounts.state[0, BOUND] = bound
    open_accounts(accounts, 0, 1)
    play(accounts, 0)
    return bool(accounts.state[0, PEAK] > level)
