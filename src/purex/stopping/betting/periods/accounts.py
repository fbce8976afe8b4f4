"""A wealth for each piece, which is worked out from the periods when it is first needed."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from purex import limits
from purex.arrays import Floats
from purex.errors import InputError, StructureError
from purex.projection.projector import Projector
from purex.stopping.betting.periods.faces import Face, FaceFinder
from purex.stopping.betting.periods.factors import log_sum
from purex.stopping.betting.periods.table import PeriodTable
from purex.stopping.betting.periods.wagers import Wager, log_factor, wager_on
from purex.stopping.betting.terms import is_labelled_by_the_others, required_terms

# Cells need the bets of every answer against every other, so only this many have a wealth each.
MOST_CELLS = 12
# A distance, in standard errors, counts as at most this when it is turned into odds.
_FURTHEST = 30.0


class Changes(NamedTuple):
    """How the arms have changed since the first period. With objectives, these count items."""

    added: int = 0
    dropped: int = 0
    #: The number of periods that began before the last addition.
    added_after: int = 0


@dataclass
class Account:
    """The wealth against one piece. A comparison has its `face`, and any other piece `probes`."""

    answer: Hashable
    piece: int
    n_played: int
    face: Face | None = None
    probes: list[Floats] = field(default_factory=list)
    #: With cells, the last two are of the cell that the piece holds.
    log_wealth: float = 0.0
    peak: float = 0.0
    #: For each period played: the piece's own log factor, and its distance beforehand.
    factors: dict[int, float] = field(default_factory=dict)
    distances: dict[int, float] = field(default_factory=dict)


class PeriodAccounts:
    """The accounts of one structure, and what each must reach."""

    def __init__(self, projector: Projector, table: PeriodTable, changes: Changes) -> None:
        self.table = table
        self.changes = changes
        self.faces = FaceFinder(projector, table)
        self._accounts: dict[tuple[Hashable, int], Account] = {}
        self._by_face: dict[Hashable, Account] = {}

        structure, comparisons = projector.structure, projector.comparisons
        terms = required_terms(projector)
        #: Whether each piece holds all the models whose answer is its label.
        self.has_cells = terms.has_cells
        n_answers = len(terms.answers or ())
        # A cell's bets depend on which other arms there are, so a change of arms ends them.
        self._by_cells = terms.has_cells and 2 < n_answers <= MOST_CELLS and changes == Changes()
        self._n_pooled = 0
        if terms.has_cells and not self._by_cells:
            terms = dataclasses.replace(terms, n_parts=max(n_answers - 1, 1))
        self.terms = dataclasses.replace(terms, share=1.0)
        # A built-in comparison of given arms is the same set, whatever other arms there are.
        is_built_in = type(structure).__module__.startswith("purex.structures.")
        compares_alike = is_built_in and comparisons is not None
        #: Whether models with one answer share the pieces that keep the wrong answers out.
        self.follows_answer = terms.has_cells or (compares_alike and not structure.is_tolerant())

        #: The arms, or items, that there have ever been.
        self.n_ever = structure.n_arms // table.width + changes.dropped
        #: Whether the periods that began before the last addition still count.
        self.keeps_all_periods = compares_alike
        self._first_period = 0 if compares_alike else changes.added_after
        self._for_sets = math.log(math.comb(self.n_ever, changes.dropped))
        self._for_all = math.inf
        if compares_alike and (changes.added or changes.dropped):
            assert comparisons is not None
            self._for_all = math.log(math.comb(self.n_ever, comparisons.arms))
            if changes.added:
                self._for_sets = math.inf

    def clear(self) -> None:
        """Forget the periods, and keep the faces and probes, which do not depend on them."""
        self.faces.estimate.cache_clear()
        self._n_pooled = 0
        for account in self._accounts.values():
            account.factors, account.distances = {}, {}
            account.n_played = self._first_period
            account.log_wealth = account.peak = 0.0

    def overhead(self, answer: Hashable) -> float:
        """By how much more than log(1/δ) the log wealths of an answer's pieces must rise."""
        return min(self.terms.overhead(answer) + self._for_sets, self._for_all)

    def count(self, answer: Hashable) -> int:
        """The number of an answer's pieces."""
        count = self.faces.projector.load(answer)
        if count > limits.MAX_PERIOD_PIECES:
            raise InputError(
                f"By periods, an answer may have at most {limits.MAX_PERIOD_PIECES:,} pieces; "
                f"this has {count:,}. Use fewer arms, or tickets."
            )
        return count

    def of(self, answer: Hashable, piece: int) -> Account:
        """The account of a piece, played on every period so far."""
        if self._by_cells:
            self._play_cells()
        return self._played(answer, piece)

    def _played(self, answer: Hashable, piece: int) -> Account:
        if (answer, piece) not in self._accounts:
            self._accounts[answer, piece] = self._open(answer, piece)
        account, table = self._accounts[answer, piece], self.table
        while (period := account.n_played) < len(table):
            factor = distance = 0.0
            if wagers := self.wagers(account, period, table.weights[period]):
                factors = np.array([log_factor(table, wager, period) for wager in wagers])
                factor, distance = log_sum(factors) - math.log(len(wagers)), wagers[0].distance
            if self._by_cells:
                account.factors[period], account.distances[period] = factor, distance
                factor = 0.0
            # One statement, so that a period that is interrupted is not credited twice.
            account.n_played, account.log_wealth = period + 1, account.log_wealth + factor
            account.peak = max(account.peak, account.log_wealth)
        return account

    def _play_cells(self) -> None:
        """A cell's factor averages those of the pieces that hold it, by their answers' odds."""
        if self._n_pooled == len(self.table):
            return
        answers, n_pieces = self.terms.answers or [], len(self._holders) - 1
        rows = [[self._played(answer, piece) for piece in range(n_pieces)] for answer in answers]
        for period in range(self._n_pooled, len(self.table)):
            odds = np.array([_log_odds(min(own.distances[period] for own in row)) for row in rows])
            credits = []
            for holders in self._holders:
                accounts = [rows[place][piece] for place, piece in holders]
                weights = odds[[place for place, _ in holders]]
                factors = np.array([account.factors[period] for account in accounts])
                wealth = accounts[0].log_wealth + log_sum(weights + factors) - log_sum(weights)
                credits += [(account, wealth) for account in accounts]
            self._n_pooled = period + 1
            for account, wealth in credits:
                account.log_wealth, account.peak = wealth, max(account.peak, wealth)

    @functools.cached_property
    def _holders(self) -> list[list[tuple[int, int]]]:
        """For each cell, the place of every other answer, and the index of its piece there."""
        projector, answers = self.faces.projector, self.terms.answers or []
        holders: dict[Hashable, list[tuple[int, int]]] = {answer: [] for answer in answers}
        for place, answer in enumerate(answers):
            if not is_labelled_by_the_others(projector.structure, answers, answer):
                raise StructureError(
                    f"{type(projector.structure).__name__}.pieces labels some answers' pieces by "
                    f"all the other answers, but not those of {answer!r}. Label them all so, or "
                    "none."
                )
            self.count(answer)
            for piece, label in enumerate(projector.labels()):
                holders[label].append((place, piece))
        return list(holders.values())

    def wagers(self, account: Account, period: int, weights: Floats) -> list[Wager]:
        """The wagers to average in a period that has these weights, from earlier periods alone."""
        table = self.table
        if self.faces.are_comparisons:
            return [] if account.face is None else [wager_on(table, account.face, period)]
        if not weights.any():
            return []

        def made_from(models: list[Floats]) -> list[Wager]:
            faces = (self.faces.face(account.answer, account.piece, weights, m) for m in models)
            return [wager_on(table, face, period) for face in faces if face is not None]

        def overlap(wager: Wager) -> int:
            return table.overlap(wager.face.arms, by_split=True)

        estimate = self.faces.estimate(period)
        wagers = [] if estimate is None else made_from([estimate])
        # A face with fewer arms of one pull may grow faster, although it is nearer.
        if not wagers or overlap(wagers[0]) > 1:
            wagers += made_from(account.probes)
        informed = [wager for wager in wagers if wager.information]
        if not informed:
            return wagers
        return [max(informed, key=lambda wager: wager.distance / math.sqrt(overlap(wager)))]

    def _open(self, answer: Hashable, piece: int) -> Account:
        if self.terms.answers is not None and answer not in self.terms.answers:
            name = type(self.faces.projector.structure).__name__
            raise StructureError(f"{name}.answers does not list the answer {answer!r}.")
        self.count(answer)
        account = Account(answer, piece, self._first_period)
        if not self.faces.are_comparisons:
            account.probes = self.faces.probes_for(answer, piece)
        elif (face := self.faces.comparison(answer, piece)) is not None:
            account.face = face
            key = face.arms.tobytes(), face.normal.tobytes(), face.bound
            return account if self._by_cells else self._by_face.setdefault(key, account)
        return account


def _log_odds(distance: float) -> float:
    """Of an answer against the leader, given the estimate's distance outside its nearest piece."""
    chance = 0.5 * math.erfc(min(max(-distance, 0.0), _FURTHEST) / math.sqrt(2.0))
    return math.log(chance / (1.0 - chance))
