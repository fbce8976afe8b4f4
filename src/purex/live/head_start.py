"""The methods of an `Experiment` that start it from data which is already in hand."""

from __future__ import annotations

from typing import Any

from purex.errors import InputError
from purex.live.config import require_totals
from purex.live.earlier import Rows, rows_of_rewards, rows_of_summary
from purex.live.items.in_hand import scores_in_hand
from purex.live.items.state import ItemState
from purex.live.keeping import StateKeeper
from purex.storage.events import EARLIER


class WithHeadStart(StateKeeper):
    """Each of these calls must come before the first ticket."""

    def add(self, arms: Any, rewards: Any) -> None:
        """Start from earlier rewards. They must be added before the first ticket is asked for.

        Nobody can bet on rewards that are already known. So unless rules were named, an experiment
        with earlier data uses "fws-guarded" and "mixture".

        Parameters
        ----------
        arms
            One arm, or one for each reward, by index or by name.
        rewards
            One reward or many, oldest first. They must be all that were collected, and not a part
            chosen by their values.
        """
        self._add_rows(rows_of_rewards(self._config, arms, rewards))

    def add_summary(self, arm: int | str, n: int, mean: float, sd: float | None = None) -> None:
        """Start from a summary of an arm's earlier rewards, before the first ticket is asked for.

        Parameters
        ----------
        arm
            The arm, by index or by name.
        n
            The number of rewards.
        mean
            Their mean. For rewards of 0 or 1, it is the successes over the trials.
        sd
            Their sample standard deviation. It is needed if the variances are unknown.
        """
        self._add_rows(rows_of_summary(self._config, arm, n, mean, sd))

    def add_scores(self, table: Any, *, at_random: bool | None = None) -> None:
        """Start from a partly filled table of the shared items. Its cells are never asked for.

        They must not have been chosen by their scores. Call this once, before the first ticket.

        Parameters
        ----------
        table
            A row for each item and a column for each arm, with NaN or None for an empty cell. A
            data frame's columns go by name. Or else a mapping from (arm, item's index) to a score.
        at_random
            Whether the items that have scores are as good as a random sample. If so they come
            first, which saves the most. If not, each score is used when the shuffle reaches it. By
            default they are taken to be, unless they fill stretches of the list.
        """
        in_hand = scores_in_hand(self._config, table, at_random)
        with self._lock, self._changing() as state:
            assert isinstance(state, ItemState)
            if state.has_begun or state.engine.in_hand is not None:
                raise InputError(
                    "Scores in hand must be added all at once, before the first ticket."
                )
            if len(in_hand.scores):
                self._write(in_hand.events())
                state.engine.add_in_hand(in_hand)

    def _add_rows(self, rows: Rows) -> None:
        """Add earlier data as rows of (arm, count, mean, squares), which must have been checked."""
        if self._config.shared is not None:
            raise InputError(
                "Arms are compared item by item here, and these rewards name no items. Use "
                "add_scores, or start an experiment without items."
            )
        with self._lock, self._changing() as state:
            state.refuse_if_by_period("totals that name no period")
            if state.has_begun:
                raise InputError("Earlier data must be added before the first ticket is asked for.")
            require_totals(state.config.for_earlier_data().stopping)
            if state.config.with_earlier_data is None:  # The rule stays, and it may keep state.
                state.tester.monitor.require_totals()
            self._write(
                [
                    (EARLIER, int(arm), int(count), mean, squares)
                    for arm, count, mean, squares in rows
                ]
            )
            state.add_earlier(rows)
