"""The contenders, the smallest epsilon, and each arm's distance from the leader."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from purex.arrays import Floats, Ints, Matrix
from purex.engine.standings.events import Grounds
from purex.engine.standings.pairs import GivenBounds, PairBounds, mixture_bounds
from purex.evidence.podium import indices_in
from purex.families.distributions import distribution_of
from purex.families.mixed import members_of

if TYPE_CHECKING:
    from purex.engine.basis import Basis
    from purex.engine.result import Result

# Any arm may show that another is not among the best. Beyond the podium's size, this many with the
# highest means are tried, and as many with the highest lower ends.
_SPARE_WITNESSES = 4


def race_of(result: Result) -> Race | None:
    """The race behind a result; None unless its question is about the highest means."""
    basis = result.basis
    if basis is None or basis.grounds is None:
        return None
    leaders = indices_in(result.answer, len(result.means))
    if leaders is None or len(set(leaders)) != basis.grounds.podium.size:
        return None
    return Race(result, basis, basis.grounds, leaders)


class Race:
    """Claims that each hold at all times with probability 1 − δ. Each is made when first read.

    The bounds rest on one event: none on how far a truly best arm leads another ever falls short.
    """

    def __init__(self, result: Result, basis: Basis, grounds: Grounds, leaders: list[int]) -> None:
        self.podium = grounds.podium
        self.leaders = leaders
        # The result keeps its race, so the race keeps only parts of the result.
        self._basis, self._grounds = basis, grounds
        self._delta, self._is_decided = result.delta, result.decided
        self._scores = np.nan_to_num(self.podium.sign * result.means, nan=-math.inf)
        self._lower_ends = (self.podium.sign * result.intervals).min(axis=1)
        self._arms = np.arange(len(result.means))
        # An arm of unknown variance has no interval while its rewards are too alike to be evidence.
        has_no_interval = np.asarray(~np.isfinite(result.intervals).all(axis=1))
        self._silent = has_no_interval & basis.structure.family.estimates_variance
        leads = basis.leads
        self._given = None if leads is None else GivenBounds(leads, grounds.delta_of_pair)

        #: Whether there is evidence on the differences, apart from the verdict itself.
        self.has_bounds = basis.takes_totals or self._given is not None
        #: Whether the bounds can be wrong only if the verdict can. If not, their δ is their own.
        self.shares_delta = grounds.shares_delta or not self.has_bounds
        #: Whether the contenders rest on the verdict's δ, although the bounds may not.
        self.verdict_rules_out = self.shares_delta or grounds.rejected is not None

    @functools.cached_property
    def contenders(self) -> tuple[int, ...] | None:
        """The arms that may be among the best, in increasing order."""
        if self._is_decided and self.verdict_rules_out and not self.podium.epsilon:
            return tuple(sorted(self.leaders))
        if not self.has_bounds:
            return None
        arms: Ints = self._arms
        if self.verdict_rules_out:
            arms = np.setdiff1d(arms, np.array(self._grounds.rejected or (), dtype=np.int64))
            if not self.shares_delta:
                return tuple(np.union1d(arms, self.leaders).tolist())
        losses = np.zeros(len(arms), dtype=np.int64)
        with self._bounds() as bounds:
            for witness in self._witnesses():
                at = np.flatnonzero((losses < self.podium.size) & (arms != witness))
                at = at[self._scores[arms[at]] <= self._scores[witness]]
                losses[at] += self._trail(bounds, arms[at], np.full(len(at), witness), 0.0)
        return tuple(np.union1d(arms[losses < self.podium.size], self.leaders).tolist())

    @functools.cached_property
    def smallest_epsilon(self) -> float | None:
        """The most by which an arm outside the answer can beat one within it."""
        is_settled = self._is_decided and self.shares_delta
        ceiling = self.podium.epsilon if is_settled else math.inf
        if self.contenders is None:
            return ceiling if is_settled else None
        # The contenders may narrow the search only if they rest on the same event as the bounds.
        is_one_event = self.shares_delta == self.verdict_rules_out
        arms = self.contenders if is_one_event else self._arms
        outsiders = np.setdiff1d(arms, self.leaders)
        if not len(outsiders):
            return 0.0
        if distribution_of(self._basis.structure.family).in_rates:
            return None
        rivals = np.repeat(outsiders, len(self.leaders))
        members = np.tile(self.leaders, len(outsiders))
        # The pair that looks worst is bounded first. Most others then need only one test.
        with np.errstate(invalid="ignore"):
            order = np.argsort(self._scores[members] - self._scores[rivals], kind="stable")
        rivals, members = rivals[order], members[order]
        worst = 0.0
        with self._bounds() as bounds:
            batch = 1
            while len(rivals) and worst < ceiling:
                worst = max(worst, self._most(bounds, rivals[:batch], members[:batch]).max())
                rivals, members = rivals[batch:], members[batch:]
                if worst < math.inf:
                    is_open = ~self._trail(bounds, rivals, members, worst)
                    rivals, members = rivals[is_open], members[is_open]
                batch *= 2
        families = [each for each, _ in members_of(self._basis.structure.family, len(self._arms))]
        widest = max(each.high for each in families) - min(each.low for each in families)
        return float(min(worst, ceiling, widest))

    @property
    def benchmark(self) -> int:
        """The arm that the others are measured from: the leader, or the last on the podium."""
        return min(self.leaders, key=lambda arm: self._scores[arm])

    def differences(self, arms: Ints) -> Matrix:
        """A row (low, high) for each of these arms' means less the benchmark's.

        Each end is a bound of the kind that the claims rest on. They do not all hold together.
        """
        others = np.full(len(arms), self.benchmark)
        ends = np.zeros((len(arms), 2))
        at = np.flatnonzero(arms != others)
        with self._bounds() as bounds:
            ends[at, 0] = -bounds.most(others[at], arms[at])
            ends[at, 1] = bounds.most(arms[at], others[at])
        return ends

    def _witnesses(self) -> list[int]:
        count = self.podium.size + _SPARE_WITNESSES
        by_mean = np.argsort(-self._scores, kind="stable")[:count]
        by_end = np.argsort(-self._lower_ends, kind="stable")[:count]
        return list(dict.fromkeys([*self.leaders, *by_mean.tolist(), *by_end.tolist()]))

    def _trail(self, bounds: PairBounds, a: Ints, b: Ints, margin: float) -> NDArray[np.bool_]:
        """Whether each a is shown to beat its b by less than the margin, in the right direction."""
        return bounds.are_below(*((a, b) if self.podium.sign > 0 else (b, a)), margin)

    def _most(self, bounds: PairBounds, a: Ints, b: Ints) -> Floats:
        """The most by which each a can beat its b."""
        return bounds.most(*((a, b) if self.podium.sign > 0 else (b, a)))

    @contextlib.contextmanager
    def _bounds(self) -> Iterator[PairBounds]:
        if self._given is not None:
            yield self._given
            return
        with mixture_bounds(self._basis.structure, self._grounds.tests, self._delta) as bounds:
            bounds.load(self._basis.totals, self._silent)
            yield bounds
