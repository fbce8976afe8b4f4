"""The totals of one period, and means that are estimated within periods.

If both the base rate and the split move, an arm's pooled mean says mostly when it had its traffic.
So every arm's mean is averaged over the periods with the same weights.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from purex.arrays import Floats, Ints, Matrix

# The additive fit that fills in missing periods alternates this many times.
_FIT_STEPS = 20


class Period(NamedTuple):
    """What one period gave. The first three have an entry for each arm, as in `Totals`."""

    counts: Floats
    means: Floats
    squares: Floats
    #: The share of each action, if visitors were assigned at random by shares fixed beforehand.
    split: Floats | None = None
    #: What a warning calls the period.
    label: str = ""

    def with_arm_added(self, width: int = 1) -> Period:
        """The same period with one more action, of `width` arms, that had no traffic."""
        counts, means, squares = (np.append(each, np.zeros(width)) for each in self[:3])
        split = None if self.split is None else np.append(self.split, 0.0)
        return Period(counts, means, squares, split, self.label)

    def without_arm(self, index: int, width: int = 1) -> Period:
        """The same period without one action, of `width` arms. Its visitors are left out."""
        gone = slice(index * width, (index + 1) * width)
        counts, means, squares = (np.delete(each, gone) for each in self[:3])
        rest = None if self.split is None else np.delete(self.split, index)
        split = rest / rest.sum() if rest is not None and rest.any() else None
        return Period(counts, means, squares, split, self.label)


def means_within_periods(counts: Matrix, means: Matrix, groups: Sequence[Ints]) -> Floats:
    """Each arm's mean, had all arms run together. The tables have a row for each period.

    The arms of a group are in one unit. Where one of them has no rewards in a period, it is taken
    to have moved as the others did. An arm with no rewards at all gets zero.
    """
    is_seen = counts > 0
    if not is_seen.any():
        return np.zeros(counts.shape[1])
    filled = means.copy()
    for arms in groups:
        if not is_seen[:, arms].all():
            fit = _additive_fit(counts[:, arms], means[:, arms])
            filled[:, arms] = np.where(is_seen[:, arms], means[:, arms], fit)
    # These weights are the periods' sizes if the split is constant. A period counts for less if it
    # starved an arm that has had much of the traffic.
    shares = counts.sum(axis=0) / counts.sum()
    noise = (shares**2 / np.maximum(counts, 1.0) * is_seen).sum(axis=1)
    covered = is_seen @ shares
    weights = covered**2 / np.where(noise > 0, noise, 1.0)
    # Measuring from one row keeps the digits of means that are far from zero.
    origin = filled[weights.argmax()]
    return np.where(shares > 0, origin + weights @ (filled - origin) / weights.sum(), 0.0)


def _additive_fit(counts: Matrix, means: Matrix) -> Matrix:
    """The weighted least-squares fit of a term for each period plus a term for each arm."""
    by_arm, by_period = (np.maximum(counts.sum(axis=axis), 1.0) for axis in (0, 1))
    of_period = np.zeros(len(counts))
    for _ in range(_FIT_STEPS):
        of_arm = (counts * (means - of_period[:, None])).sum(axis=0) / by_arm
        of_period = (counts * (means - of_arm)).sum(axis=1) / by_period
    return np.asarray(of_period[:, None] + of_arm)
