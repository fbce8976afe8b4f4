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
from purex.evidence.monitor import Monitor
from purex.evidence.owner import Reading
from purex.stopping.base import StoppingRule
from purex.stopping.betting import Betting
from purex.stopping.mixture import Mixture
from purex.stopping.paired import cells
from purex.stopping.paired.accounts import (
    BOUNDED,
    PEAK,
    PLAYED,
    UNKNOWN_SPREAD,
    AccountBook,
    is_level,
    is_too_alike,
    open_accounts,
    play,
    play_all,
    reopen_those_behind,
)
from purex.stopping.paired.front import GO_ON, Front
from purex.stopping.paired.intervals import Leads, intervals_over_items
from purex.stopping.paired.items import ITEMS, POPULATION, Items, as_items
from purex.stopping.paired.obstacles import neutral_model, require_suitable, terms_of, without_cells
from purex.stopping.paired.pieces import Pieces
from purex.stopping.paired.scores import (
    forget_scores,
    hold_table,
    keep_all,
    make_room,
    new_scores,
    tally_table,
    walk_of,
)
from purex.structure import Structure, defines, layout_of

# Endless items are kept in windows of this many cells, but of no fewer positions than the next.
_CELLS_IN_WINDOW = 2**22
_SHORTEST_WINDOW = 4096
# This part of δ is for the accounts that are opened after the first window.
_SHARE_OF_LATER_WINDOWS = 0.02
# A race leaves this part of δ to the bounds on how far one arm leads another.
_SHARE_OF_LEADS = 0.05
_OVERHEAD_OF_RACE = -math.log(1 - _SHARE_OF_LEADS)
# The leading answer is chosen again when the scores have grown by this much; or by the second
# fraction, if its pieces are many.
_REVIEW_GROWTH = 1 / 16
_SLOW_REVIEW_GROWTH = 1 / 6
# Certainty is reported as this many nats, which is about the logarithm of the largest float.
_CERTAIN = 700.0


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
        self._neutral = neutral_model(structure)
        self.front = Front(scores=self._scores)

        terms = terms_of(structure, self.projector)
        # A table that is a sample of the population can always be given more rows.
        n_items = math.inf if is_table and items.about == POPULATION else items.count
        self._answers = Answers(structure, book, self.actions, terms, n_items)
        self._race: cells.Race | None = None
        if terms.has_cells:
            assert terms.answers is not None
            can_race = not is_table and (self._accounts.laws.kinds == BOUNDED).all()
            if can_race and (rows := self._answers.rows_against_cells(0)) is not None:
                self.front.race = self._race = cells.new_race(self._accounts, len(terms.answers))
                cells.add_rows(self._race, 0, rows)
            else:
                self._answers.terms = without_cells(terms)
        # A run may give up its race, and the next begins with it again.
        self._first_race = self._race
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
        self._has_scores_in_hand = False
        self.front.is_over = False
        self._race = self._first_race
        if self._race is not None:
            self.front.has_race, self.front.wanted = True, self._race.wanted
            self.front.horizons = self._race.horizons
            cells.restart_race(self._race)
            self._race.level = self._level + _OVERHEAD_OF_RACE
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
        arms, positions, scores = self._checked(arms, positions, scores, self._scores.end)
        done = 0
        while (done := keep_all(self._scores, self.tally, arms, positions, scores, done)) < len(
            arms
        ):
            make_room(self._scores, int(positions[done:].max()), 1)
        self._has_scores_in_hand = self._has_scores_in_hand or len(arms) > 0
        return self.test_now()

    def hold(self, arms: Any, items: Any, scores: Any) -> None:
        """Hold the cells of a finished table, and no others."""
        self.restart()
        n_items = self._window
        arms, positions, scores = self._checked(arms, items, scores, n_items)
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

    def _checked(self, arms: Any, positions: Any, scores: Any, end: int) -> tuple[Any, Any, Any]:
        arms, positions = (np.ascontiguousarray(each, np.int64) for each in (arms, positions))
        scores = np.ascontiguousarray(scores, np.float64)
        if not (arms.ndim == 1 and arms.shape == positions.shape == scores.shape):
            raise InputError("Each score needs one arm and one item.")
        if (
            (arms < 0) | (arms >= self.structure.n_arms) | (positions < 0) | (positions >= end)
        ).any():
            raise InputError(
                f"Scores must be of the arms 0 to {self.structure.n_arms - 1}, on the items 0 to "
                f"{end - 1}."
            )
        family = self.tally.family
        is_fit = (
            np.isfinite(scores) & (family.lows[arms] <= scores) & (scores <= family.highs[arms])
        )
        if not is_fit.all():
            arm, score = int(arms[is_fit.argmin()]), scores[is_fit.argmin()]
            raise InputError(
                f"Arm {arm} has the score {score:g}, which "
                f"{self.structure.family.of_arm(arm)!r} does not allow."
            )
        return arms, positions, scores

    def _take_stock(self) -> None:
        """Choose what to test next; or else end the run, or move on to the next window."""
        while self._outcome is None:
            if self._race is not None:
                if self._run_race(self._race) == cells.WAITING:
                    return
                if self._is_refuted(self._race):
                    # A true cell was rejected, so δ is spent, and going on can only help.
                    self._race, self.front.has_race = None, False
                    continue
                reading = self._reading_of_race(self._race, is_finished=True)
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
                reading = self._reading_of_pieces(answer, pieces)
            if reading.passed or not self.items.is_endless:
                self._outcome, self.front.is_over = reading, True
            elif self._race is None and not pieces.wanted.any():
                raise StructureError(
                    f"{type(self.structure).__name__}: a piece of the answer {reading.answer!r} "
                    "has no constraints, so it can never be rejected."
                )
            else:
                self._next_window()

    def _run_race(self, race: cells.Race) -> int:
        while (state := cells.run(race)) >= 0:
            if (rows := self._answers.rows_against_cells(state)) is None:
                raise StructureError(
                    f"{type(self.structure).__name__}: its first answer has one inequality against "
                    "each other answer, but not every answer has. Label the pieces by something "
                    "other than the answers."
                )
            cells.add_rows(race, state, rows)
        return state

    def _is_refuted(self, race: cells.Race) -> bool:
        """Whether complete columns show that the leader does not beat an answer that is out."""
        accounts = self._accounts
        if self.items.about != ITEMS or self._scores.depth.max() < self._scores.end:
            return False
        if race.slot_of[race.leader] < 0:
            rows = self._answers.rows_against_cells(race.leader)
            if rows is None:
                return False
            cells.add_rows(race, race.leader, rows)
        for account in np.delete(race.rows[race.slot_of[race.leader]], race.live[: race.n_live]):
            if account >= 0:
                play(accounts, account)
                state = accounts.state[account]
                if state[PLAYED] == accounts.n_items and state[PEAK] < math.inf:
                    return True
        return False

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
        return self._answers.cheapest(
            self._estimates(), self._leader, self._level, on_copies=on_copies
        )

    def _estimates(self) -> list[Floats]:
        """The arms' means; and perhaps the same, allowing for how hard each arm's items were."""
        scores, walked = self._scores, self._scores.walked
        means = np.where(walked.counts > 0, walked.means, self._neutral)
        is_alike = layout_of(self.structure) is None and not self.tally.family.is_mixed
        if not is_alike or scores.first > 0 or walked.counts.min() == walked.counts.max():
            return [means]
        if scores.has_gaps:
            arms = np.repeat(np.arange(len(means)), np.diff(scores.starts))
            item = np.unique(scores.positions, return_inverse=True)[1]
            fair = means
            for _ in range(10):
                ease = np.bincount(item, scores.values - fair[arms]) / np.bincount(item)
                mean_ease = np.bincount(arms, ease[item], len(means)) / np.maximum(walked.counts, 1)
                fair = means - mean_ease
        else:
            sums = np.cumsum(walk_of(scores, int(scores.depth.argmax())))
            depth = np.where(scores.depth > 0, scores.depth, len(sums))
            fair = means + sums[-1] / len(sums) - sums[depth - 1] / depth
        return [means, np.clip(fair, self.tally.family.lows, self.tally.family.highs)]

    def _reading(self, answer: Hashable, peak: float, overhead: float, passed: bool) -> Reading:
        threshold = min(self._level + overhead, _CERTAIN - 1.0)
        statistic = max(min(peak, _CERTAIN if passed else threshold), 0.0)
        smallest_delta = 0.0 if peak == math.inf else math.exp(min(overhead - peak, 0.0))
        if passed:
            self._answers.audit(answer, self._estimates()[0])
        return Reading(answer, passed, statistic, threshold, smallest_delta)

    def _reading_of_pieces(self, answer: Hashable, pieces: Pieces) -> Reading:
        if not len(pieces.peaks):
            return self._reading(answer, math.inf, 0.0, True)
        is_open = pieces.peaks < math.inf
        margins = np.subtract(
            pieces.peaks, pieces.overheads, where=is_open, out=pieces.peaks.copy()
        )
        worst = margins.argmin()
        reading = self._reading(
            answer, float(pieces.peaks[worst]), float(pieces.overheads[worst]), pieces.n_open == 0
        )
        if reading.passed or pieces.n_stuck < pieces.n_open:
            return reading
        # Every open piece has played every item. The means are in it, and perhaps on its edge.
        is_on_edge = [
            any(is_level(self._accounts, row) for row in pieces.account_of[first:end])
            for first, end, margin in zip(pieces.start, pieces.start[1:], margins, strict=False)
            if margin <= self._level
        ]
        return dataclasses.replace(reading, exhausted=True, tied=all(is_on_edge))

    def _reading_of_race(self, race: cells.Race, *, is_finished: bool) -> Reading:
        assert self._answers.terms.answers is not None
        peak = float(np.delete(race.peak, race.leader).min(initial=math.inf))
        answer = self._answers.terms.answers[race.leader]
        reading = self._reading(answer, peak, _OVERHEAD_OF_RACE, race.n_live == 1)
        if reading.passed or not is_finished:
            return reading
        return dataclasses.replace(reading, exhausted=True, tied=self.items.about == ITEMS)

    def read(self) -> Reading:
        if self._outcome is not None:
            return self._outcome
        if self._race is not None:
            return self._reading_of_race(self._race, is_finished=False)
        return self._reading_of_pieces(*self._cheapest(on_copies=True))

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

    def leads(self) -> Leads | None:
        """Bounds on the differences of arms; None once endless items have been dropped."""
        if self._scores.first > 0:
            return None
        race, promise = self._race, self.projector.comparisons
        keeps_peaks = bool(self._accounts.keeps_peaks)
        leads = Leads(self.structure.family, self._scores, self.items, keeps_peaks=keeps_peaks)
        if race is not None and (answers := self._answers.terms.answers) is not None:
            dead = np.setdiff1d(np.arange(len(answers)), race.live[: race.n_live])
            leads.ruled_out = tuple(answers[index] for index in dead)
            leads.shares_delta, leads.share = True, _SHARE_OF_LEADS
        elif promise is not None and promise.arms == 2:
            # The verdict's account on a pair rejects a true claim only if the bound on it fails.
            leads.shares_delta, leads.share = True, math.exp(self._accounts.opens_with)
        return leads

    def contenders(self) -> list[int]:
        """The arms whose scores are still wanted."""
        wanted = self._race.wanted if self._race else self._cheapest(on_copies=True)[1].wanted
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
        if (race := self._race) is None:
            return np.ceil(self._cheapest(on_copies=True)[1].needs)
        needs = np.zeros(self.structure.n_arms)
        cells.forecast(race, self.items.count, needs)
        return np.ceil(needs)

    def assumptions(self) -> tuple[str, ...]:
        """What the guarantee rests on, in sentences. The first says what the verdict is about."""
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
        if defines(structure, "domain") or defines(structure, "is_model"):
            found.append(f"The true means obey the restrictions of {type(structure).__name__}.")
        if self._is_table and self.tally.total < structure.n_arms * self.items.count:
            found.append("Which cells are empty has nothing to do with any score.")
        if self._has_scores_in_hand:
            found.append("The scores already in hand are of items as good as chosen at random.")
        if not self._is_table:
            found.append("A cell's score does not depend on when it is asked for, or how often.")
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
