"""The periods so far, and the weights at which each is bet on."""

from __future__ import annotations

import math

import numpy as np

from purex.actions import Actions
from purex.arrays import Floats, Ints, Matrix
from purex.estimation.periods import Period, means_within_periods
from purex.families.distributions import distribution_of
from purex.families.divergence import compile_family
from purex.families.mixed import members_of
from purex.structure import OBJECTIVES, Structure, count_items, layout_of

#: The chance that the counts of a truly random split are said not to match it, in one period.
FALSE_ALARM = 1e-4

_BY_ARM = ("counts", "means", "squares", "weights")


class PeriodTable:
    """A row for each period, and a column for each arm.

    A period's `weights` are the counts that its split leads one to expect, if it is `by_split`.
    Otherwise they are its counts. No reward has a say in which.
    """

    def __init__(self, structure: Structure, actions: Actions) -> None:
        n_arms = structure.n_arms
        self.family = compile_family(structure.family, n_arms, None)
        self.distribution = distribution_of(structure.family)
        self.lows, self.highs = self.distribution.ranges(n_arms)
        self.scales = np.array(self.family.scale)
        self.is_bounded = np.isfinite(self.highs)
        #: The arms of each action or item, where an arm is added or dropped.
        self.width = n_arms // count_items(structure) if layout_of(structure) == OBJECTIVES else 1
        members = members_of(structure.family, n_arms)
        self._is_binary = np.zeros(n_arms, dtype=bool)
        for member, arms in members:
            self._is_binary[arms] = member.integral and member.high - member.low == 1
        groups = [arms[arms % self.width == c] for _, arms in members for c in range(self.width)]
        self._groups = [arms for arms in groups if len(arms)]

        self.n_actions = actions.count
        #: For each reward that some action gives, that action and its arm.
        self.action_of = np.repeat(np.arange(actions.count), np.diff(actions.start))
        self.arm_of = np.array(actions.arms[: len(self.action_of)])
        #: Whether each arm is in one action, so that the counts show the pulls.
        self.shows_pulls = len(self.arm_of) == n_arms
        self._shares_pulls = actions.width > 1
        self._are_dependent = bool(actions.are_dependent)
        self.clear()

    def clear(self) -> None:
        n_arms = len(self.lows)
        self.counts: Matrix = np.zeros((0, n_arms))
        self.means: Matrix = np.zeros((0, n_arms))
        self.squares: Matrix = np.zeros((0, n_arms))
        self.weights: Matrix = np.zeros((0, n_arms))
        #: Each period's weights, summed over the arms that it had at the time.
        self.sizes: list[float] = []
        self.by_split: list[bool] = []
        #: Whether the split would have been used, had the counts matched it.
        self.is_tested: list[bool] = []

    def __len__(self) -> int:
        return len(self.sizes)

    def add(self, period: Period) -> None:
        counts = np.asarray(period.counts, dtype=np.float64)
        means = np.where(counts > 0, period.means, 0.0)
        squares = self.possible_squares(counts, means, np.where(counts > 0, period.squares, 0.0))
        weights = counts
        is_tested = period.split is not None and self.shows_pulls and bool(self.is_bounded.all())
        by_split = is_tested and self.matches(period)
        if by_split:
            assert period.split is not None
            weights = self.by_arm(self.pulls(counts).sum() * period.split)
        for name, row in zip(_BY_ARM, (counts, means, squares, weights), strict=True):
            setattr(self, name, np.vstack([getattr(self, name), row]))
        self.sizes.append(float(weights.sum()) / self.width)
        self.by_split.append(by_split)
        self.is_tested.append(is_tested)

    def take_over(self, other: PeriodTable, columns: Ints) -> None:
        """Hold these columns of another table, and then an empty one for each further arm."""
        for name in _BY_ARM:
            table = np.zeros((len(other), len(self.lows)))
            table[:, : len(columns)] = getattr(other, name)[:, columns]
            setattr(self, name, table)
        self.sizes, self.by_split = list(other.sizes), list(other.by_split)
        self.is_tested = list(other.is_tested)

    def possible_squares(self, counts: Floats, means: Floats, squares: Floats) -> Floats:
        """No more than the range allows; and just that, for rewards that have only two values."""
        most = np.full(len(counts), math.inf)
        own = self.is_bounded
        most[own] = counts[own] * np.maximum(
            (means[own] - self.lows[own]) * (self.highs[own] - means[own]), 0.0
        )
        return np.where(self._is_binary, most, np.minimum(squares, most))

    def by_arm(self, of_actions: Floats) -> Floats:
        """For each arm, the sum over the actions that reveal it."""
        sums = np.bincount(self.arm_of, of_actions[self.action_of], len(self.lows))
        return sums.astype(np.float64)

    def pulls(self, counts: Floats) -> Floats:
        """The pulls of each action, if `shows_pulls`."""
        pulls = np.zeros(self.n_actions)
        np.maximum.at(pulls, self.action_of, counts[self.arm_of])
        return pulls

    def matches(self, period: Period) -> bool:
        """Whether the counts could have come from the split, by exact binomial tests."""
        if period.split is None or not self.shows_pulls:
            return True
        # scipy is slow to import, and most runs have no periods.
        from scipy.special import betainc

        pulls, split = self.pulls(period.counts), period.split
        if (self.by_arm(pulls) != period.counts).any():
            return False
        rest = pulls.sum() - pulls
        as_many = np.where(pulls > 0, betainc(np.maximum(pulls, 1), rest + 1, split), 1.0)
        as_few = np.where(rest > 0, betainc(np.maximum(rest, 1), pulls + 1, 1 - split), 1.0)
        return bool(np.minimum(as_many, as_few).min() > FALSE_ALARM / (2 * len(pulls)))

    def overlap(self, arms: Ints, by_split: bool) -> int:
        """The most of these arms that one pull reveals, if that must be paid for.

        Under a split it must be even for independent rewards, which drift together.
        """
        if not (self._shares_pulls and (self._are_dependent or by_split)):
            return 1
        return int(np.bincount(self.action_of[np.isin(self.arm_of, arms)]).max())

    def estimate(self, end: int) -> Floats:
        """The means, estimated within the periods before this one."""
        means = means_within_periods(self.counts[:end], self.means[:end], self._groups)
        return np.clip(means, self.lows, self.highs)
