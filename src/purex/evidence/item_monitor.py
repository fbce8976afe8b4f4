"""The monitor of a run on shared items, or of a finished table of scores."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from purex.actions import Actions
from purex.arrays import Floats, Matrix
from purex.errors import InputError, StructureError
from purex.estimation.tally import new_tally
from purex.evidence.item_answers import MANY_ROWS, Answers
from purex.evidence.item_race import SHARE_OF_LEADS, AnswerRace
from purex.evidence.monitor import Monitor
from purex.evidence.owner import Reading
from purex.stopping.base import StoppingRule
from purex.stopping.betting import Betting
from purex.stopping.mixture import Mixture
from purex.stopping.paired import cells
from purex.stopping.paired.accounts import (
    is_too_alike,
    open_accounts,
    play_all,
    reopen_those_behind,
)
from purex.stopping.paired.book import AccountBook
from purex.stopping.paired.front import GO_ON, Front
from purex.stopping.paired.intervals import ItemLeads, intervals_over_items
from purex.stopping.paired.items import ITEMS, POPULATION, Items, as_items
from purex.stopping.paired.laws import UNKNOWN_SPREAD
from purex.stopping.paired.obstacles import require_suitable, terms_on_items
from purex.stopping.paired.pieces import Pieces
from purex.stopping.paired.scores import (
    checked_cells,
    forget_scores,
    hold_table,
    keep_all,
    make_room,
    new_scores,
    tally_table,
)
from purex.structure import Structure

# Endless items are kept in windows of this many cells, but of no fewer positions than the next.
_CELLS_IN_WINDOW = 2**22
_SHORTEST_WINDOW = 4096
# This part of δ is for the accounts that are opened after the first window.
_SHARE_OF_LATER_WINDOWS = 0.02
# The leading answer is chosen again when the scores have grown by this much; or by the second
# fraction, if its pieces are many.
_REVIEW_GROWTH = 1 / 16
_SLOW_REVIEW_GROWTH = 1 / 6


def window_of(n_arms: int) -> int:
    """How many positions of endless items are kept at once."""
    return max(_CELLS_IN_WINDOW // n_arms, _SHORTEST_WINDOW)


class ItemMonitor(Monitor):
    """The evidence from scores that are kept by arm and position.

    With `is_table`, the scores all come at once through `hold`, and may have gaps. The tests of the
    base class serve only to fit the totals.
    """

    items: Items

    def __init__(
        self,
        structure: Structure,
        stopping: StoppingRule,
        delta: float,
        items: Items,
        *,
        projector: str = "auto",
        actions: Actions | None = None,
        is_table: bool = False,
    ) -> None:
        require_suitable(structure)
        self._is_built = False
        super().__init__(structure, Mixture(), delta, projector=projector, actions=actions)
        self.stopping, self.items, self._is_table = stopping, items, is_table
        self._window = window_of(structure.n_arms) if items.is_endless else int(items.count)
        walked = new_tally(self.tally.family, structure.family.estimates_variance)
        self._scores = new_scores(walked, self._window)
        book = AccountBook(structure.family, self._scores, items)
        self._accounts = book.accounts
        self._accounts.keeps_peaks = not is_table or items.about == ITEMS
        self.front = Front(scores=self._scores)

        terms = terms_on_items(structure, self.projector)
        # A table that is a sample of the population can always be given more rows.
        n_items = math.inf if is_table and items.about == POPULATION else items.count
        self._answers = Answers(structure, book, self.actions, terms, n_items)
        # A run may give up its race, and the next begins with it again.
        self._first_race: AnswerRace | None = None
        if terms.has_cells:
            if not is_table and (race := AnswerRace(self._answers)).is_possible():
                self._first_race, self.front.race = race, race.race
            else:
                n_parts = max(len(terms.answers or ()) - 1, 1)
                self._answers.terms = dataclasses.replace(terms, n_parts=n_parts, has_cells=False)
        self._is_built = True
        self.restart()

    def restart(self) -> None:
        super().restart()
        if not self._is_built:
            return
        forget_scores(self._scores, 0, self._window)
        self._accounts.opens_with = self._log_share_of_window()
        open_accounts(self._accounts, 0, self._accounts.count)
        self._answers.restart()
        self._leader: list[Hashable] = []  # It is empty until there is one.
        self._outcome: Reading | None = None
        self._has_scores_put_first = False
        self.front.is_over = False
        self._race = self._first_race
        if self._race is not None:
            self.front.has_race, self.front.wanted = True, self._race.race.wanted
            self.front.horizons = self._race.race.horizons
            self._race.restart(self._level)
        if not self._is_table:
            self._take_stock()

    @property
    def is_over(self) -> bool:
        """Whether there is a verdict, or no score is left that could give one."""
        return self._outcome is not None

    @property
    def _level(self) -> float:
        return -math.log(self.delta)

    def attend_to(self, status: int) -> bool:
        """Act on what `front.take` returned. True if there is a verdict."""
        if status != GO_ON:
            self._take_stock()
        return self._outcome is not None and self._outcome.passed

    def add_scores(self, arms: Any, positions: Any, scores: Any) -> bool:
        """Take in scores that were not asked for. True if there is a verdict."""
        given = checked_cells(self._scores, self.structure.family, arms, positions, scores)
        positions, done = given[1], 0
        while (done := keep_all(self._scores, self.tally, *given, done)) < len(positions):
            make_room(self._scores, int(positions[done:].max()), 1)
        # Scores that are scattered over the order have had no say in it.
        if len(positions) and len(np.unique(positions)) > positions.max():
            self._has_scores_put_first = True
        return self.test_now()

    def hold(self, arms: Any, items: Any, scores: Any) -> None:
        """Hold the cells of a finished table, and no others."""
        self.restart()
        n_items = self._window
        arms, positions, scores = checked_cells(
            self._scores, self.structure.family, arms, items, scores
        )
        if self.items.about == ITEMS:
            # For the population the last wealth is used, and that does not depend on the order.
            positions = np.random.default_rng(n_items).permutation(n_items)[positions]
        keys = arms * n_items + positions
        order = np.argsort(keys)
        if not np.diff(keys[order]).all():
            raise InputError("An arm has two scores for one item. Average them first.")
        hold_table(self._scores, arms[order], positions[order], scores[order])
        tally_table(self._scores, self.tally)
        tally_table(self._scores, self._scores.walked)

    def _take_stock(self) -> None:
        """Choose what to test next; or else end the run, or move on to the next window."""
        while self._outcome is None:
            if self._race is not None:
                if self._race.is_waiting():
                    return
                if self._race.is_refuted():
                    # A true cell was rejected, so δ is spent, and going on can only help.
                    self._race, self.front.has_race = None, False
                    continue
                reading = self._race.reading(self._level, is_finished=True)
            else:
                answer, pieces = self._cheapest(on_copies=False)
                self._leader = [answer]
                self.front.pieces, self.front.wanted = pieces, pieces.wanted
                self.front.horizons = pieces.needs
                growth = (
                    _REVIEW_GROWTH if len(pieces.account_of) <= MANY_ROWS else _SLOW_REVIEW_GROWTH
                )
                n_wanted = int(np.count_nonzero(pieces.wanted))
                self.front.pulls_to_review = max(n_wanted, int(growth * self.tally.total))
                if (self._scores.depth[pieces.wanted > 0] < self._scores.end).any():
                    return
                reading = self._answers.reading_of_pieces(answer, pieces)
            if reading.passed or not self.items.is_endless:
                self._outcome, self.front.is_over = reading, True
            elif self._race is None and not pieces.wanted.any():
                raise StructureError(
                    f"{type(self.structure).__name__}: a piece of the answer {reading.answer!r} "
                    "has no constraints, so it can never be rejected."
                )
            else:
                self._next_window()

    def _next_window(self) -> None:
        """Drop the scores. An account that has played them all goes on; the rest start again."""
        play_all(self._accounts)
        forget_scores(self._scores, self._scores.end, self._scores.end + self._window)
        self._accounts.opens_with = self._log_share_of_window()
        reopen_those_behind(self._accounts)

    def _log_share_of_window(self) -> float:
        if not self.items.is_endless:
            return 0.0
        n = self._scores.first // self._window
        return math.log(
            _SHARE_OF_LATER_WINDOWS / (n * (n + 1)) if n else 1 - _SHARE_OF_LATER_WINDOWS
        )

    def _cheapest(self, *, on_copies: bool) -> tuple[Hashable, Pieces]:
        return self._answers.cheapest(self._leader, self._level, on_copies=on_copies)

    def read(self) -> Reading:
        if self._outcome is not None:
            return self._outcome
        if self._race is not None:
            return self._race.reading(self._level, is_finished=False)
        return self._answers.reading_of_pieces(*self._cheapest(on_copies=True))

    def conclude(self) -> Reading:
        return self.read()

    def test_now(self) -> bool:
        self._take_stock()
        return self.attend_to(GO_ON)

    def accepted(self) -> Hashable:
        assert self._outcome is not None, "No test has accepted an answer."
        assert self._outcome.passed, "No test has accepted an answer."
        return self._outcome.answer

    def require_totals(self) -> None:
        raise InputError(
            "Shared items need each score with its item, so they cannot take totals or earlier "
            "rewards. Give the scores as a table of items and arms."
        )

    @functools.cached_property
    def _copy(self) -> Monitor:
        return Monitor(
            self.structure, Mixture(), self.delta, projector=self._method, actions=self.actions
        )

    def intervals(self, delta: float) -> Matrix:
        """A row (low, high) for each arm. All hold at all times with probability 1 − δ."""
        if self.items.about == ITEMS:
            return intervals_over_items(self.structure.family, self._scores, self.items, delta)
        # A score that came ahead of its turn may be a biased one, so it is left out.
        walked = self._scores.walked
        if walked.estimates_variance:
            from purex.stopping.mixture import student

            return student.intervals(walked, delta)
        from purex.stopping.intervals import intervals

        return intervals(walked.family, walked.counts, walked.means, delta)

    def leads(self) -> ItemLeads | None:
        """Bounds on the differences of arms; None once endless items have been dropped."""
        if self._scores.first > 0:
            return None
        keeps_peaks = bool(self._accounts.keeps_peaks)
        return ItemLeads(self.structure.family, self._scores, self.items, keeps_peaks=keeps_peaks)

    def share_of_leads(self, n_comparisons: int) -> float | None:
        """The part of the verdict's δ that also covers so many true `leads`; None if none does."""
        if self._race is not None:
            return SHARE_OF_LEADS
        promise = self.projector.comparisons
        if promise is None or promise.arms != 2 or promise.count < n_comparisons:
            return None
        # The verdict's account on a pair rejects a true claim only if the bound on it fails.
        return math.exp(self._accounts.opens_with)

    def rejected_answers(self) -> tuple[Hashable, ...]:
        """The answers whose cells have been rejected; none unless the answers race."""
        return () if self._race is None else self._race.rejected_answers()

    def contenders(self) -> list[int]:
        """The arms whose scores are still wanted."""
        wanted = self._race.race.wanted if self._race else self._cheapest(on_copies=True)[1].wanted
        return [int(arm) for arm in np.flatnonzero(wanted)]

    def arms_too_alike(self) -> list[int]:
        """The arms of the open comparisons whose differences are too alike to be evidence."""
        if not self.tally.estimates_variance:
            return []
        accounts, pieces = self._accounts, self._cheapest(on_copies=True)[1]
        arms: set[int] = set()
        for account in pieces.account_of[pieces.chosen[pieces.chosen >= 0]]:
            first, end = accounts.start[account : account + 2]
            if end - first > 1 and is_too_alike(accounts, account):
                arms.update(accounts.arms[first:end].tolist())
        return sorted(arms)

    def remaining(self) -> Floats:
        """How many more scores each arm is expected to need, up to the end of the items."""
        if self.is_over:
            return np.zeros(self.structure.n_arms)
        if self._race is None:
            return np.ceil(self._cheapest(on_copies=True)[1].needs)
        needs = np.zeros(self.structure.n_arms)
        cells.forecast(self._race.race, self.items.count, needs)
        return np.ceil(needs)

    def assumptions(self) -> tuple[str, ...]:
        """What is assumed of the items and their scores. The first says what a verdict is about."""
        structure, kinds = self.structure, self._accounts.laws.kinds
        if self.items.about == ITEMS:
            found = [f"The verdict is about the means over these {self.items.count:,} items."]
        else:
            found = [
                "The verdict is about the population that the items came from, and they are "
                "independent draws from it."
            ]
        found.append("The scores of one item may depend on each other in any way.")
        found.append(structure.family.assumption())
        if (kinds == UNKNOWN_SPREAD).any() or (self.items.about == ITEMS and kinds.any()):
            found.append("The Gaussian scores of an item are jointly normal, and items are alike.")
        if self._is_table and self.tally.total < structure.n_arms * self.items.count:
            found.append("Which cells are empty has nothing to do with any score.")
        if self._has_scores_put_first:
            found.append("The scores already in hand are of items as good as chosen at random.")
        if not self._is_table:
            found.append("A score does not depend on when it is asked for, or how often.")
        return tuple(found)


def monitor_of_scores(
    structure: Structure,
    delta: float,
    chunks: Iterable[tuple[Any, Any, Any]],
    n_items: int,
    about: str = POPULATION,
) -> ItemMonitor:
    """The evidence in a table with gaps, in which arms are compared on the items that they share.

    Each chunk holds arrays of arms, items and scores. No cell may come twice.
    """
    items = as_items(n_items, about)
    assert items is not None
    monitor = ItemMonitor(structure, Betting(), delta, items, is_table=True)
    columns = list(zip(*chunks, strict=True)) or [([],)] * 3
    monitor.hold(*(np.concatenate(column) for column in columns))
    return monitor
