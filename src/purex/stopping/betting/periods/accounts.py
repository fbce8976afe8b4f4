"""A wealth for each piece, which is worked out from the periods when it is first needed."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from purex import limits
from purex.arrays import Floats
from purex.errors import InputError
from purex.projection.projector import Projector
from purex.stopping.betting.periods.faces import Face, FaceFinder
from purex.stopping.betting.periods.factors import log_sum
from purex.stopping.betting.periods.table import PeriodTable
from purex.stopping.betting.periods.wagers import Wager, log_factor, wager_on
from purex.stopping.betting.terms import required_terms


class Changes(NamedTuple):
    """How the arms have changed since the first period. With objectives, these count items."""

    added: int = 0
    dropped: int = 0
    #: The number of periods before the last addition.
    added_after: int = 0


@dataclass
class Account:
    """The wealth against one piece. A comparison has its `face`, and any other piece `probes`."""

    answer: Hashable
    piece: int
    n_played: int
    face: Face | None = None
    probes: list[Floats] = field(default_factory=list)
    log_wealth: float = 0.0
    peak: float = 0.0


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
        if terms.has_cells:
            terms = dataclasses.replace(terms, n_parts=max(len(terms.answers or ()) - 1, 1))
        self.terms = dataclasses.replace(terms, share=1.0)
        # A built-in comparison of given arms is the same set, whatever other arms there are.
        is_built_in = type(structure).__module__.startswith("purex.structures.")
        compares_alike = is_built_in and comparisons is not None
        #: Whether models with one answer share the pieces that keep the wrong answers out.
        self.follows_answer = terms.has_cells or (compares_alike and not structure.is_tolerant())

        #: The arms, or items, that there have ever been.
        self.n_ever = structure.n_arms // table.width + changes.dropped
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
        for account in self._accounts.values():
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
        if (answer, piece) not in self._accounts:
            self._accounts[answer, piece] = self._open(answer, piece)
        account, table = self._accounts[answer, piece], self.table
        while (period := account.n_played) < len(table):
            if wagers := self.wagers(account, period, table.weights[period]):
                factors = np.array([log_factor(table, wager, period) for wager in wagers])
                account.log_wealth += log_sum(factors) - math.log(len(wagers))
                account.peak = max(account.peak, account.log_wealth)
            account.n_played += 1
        return account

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
        self.count(answer)
        account = Account(answer, piece, self._first_period)
        if not self.faces.are_comparisons:
            account.probes = self.faces.probes_for(answer, piece)
        elif (face := self.faces.comparison(answer, piece)) is not None:
            account.face = face
            key = face.arms.tobytes(), face.normal.tobytes(), face.bound
            return self._by_face.setdefault(key, account)
        return account
