"""The methods of an `Experiment` that hands out shares of traffic, and takes in counts."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, as_number
from purex.errors import InputError
from purex.live.keeping import StateKeeper
from purex.live.periods.book import Entry, Period, PeriodBook, Shares
from purex.live.periods.counts import Told
from purex.live.periods.entries import are_same, checked_shares, entry_for, respelling_of
from purex.live.periods.tester import PeriodTester
from purex.sampling.split import next_split
from purex.storage.period_labels import as_label


class ByPeriod(StateKeeper):
    """The first of these calls makes it an experiment by period, which then issues no tickets."""

    def split(
        self,
        period: Any = None,
        *,
        floor: float | None = None,
        control_share: float | None = None,
        control: int | str | None = None,
        shares: Any = None,
    ) -> Floats:
        """Divide the coming traffic. Assign each visitor at random, with these probabilities.

        Parameters
        ----------
        period
            A label for the period, such as its date. The period is then open until it is told, and
            keeps later ones out of the verdict. Asking for it again gives the same shares. A split
            with no label is in force until the next.
        floor
            The least share of any arm. By default it is a fifth of an even share.
        control_share
            A fixed share for the control.
        control
            The control, by index or by name. By default it is the structure's, or the first arm.
        shares
            A split of your own to record, as fractions or percentages, by position or by name.

        Returns
        -------
        array
            A share for each of `arms`; for each item, if it has several outcomes. They sum to 1.

        Examples
        --------
        >>> import purex
        >>> experiment = purex.Experiment(purex.BestArm(2, purex.Bernoulli()))
        >>> experiment.split("Monday").tolist()
        [0.5, 0.5]
        >>> experiment.tell_period([1012, 988], [0.1, 0.2], period="Monday")
        True
        """
        label = as_label(period)
        if shares is not None and (floor is not None or control_share is not None):
            raise InputError("A split of your own leaves nothing for a floor or a control's share.")
        if control is not None and control_share is None:
            raise InputError("The control matters to a split only with a fixed share for it.")
        with self._entering() as (tester, book, enter):
            chosen = None if shares is None else checked_shares(shares, book.lineup)
            if (known := book.labelled(label)) is not None:
                chosen = _split_again(known, chosen, respelling_of(known, label))
            else:
                chosen = chosen or _planned(tester, floor, control_share, control)
                enter({"kind": "split", "label": label, "shares": chosen})
            return np.array([chosen.get(name, 0.0) for name in book.lineup.variants])

    def tell_period(
        self, n: Any, mean: Any, sd: Any = None, *, period: Any = None, shares: Any = None
    ) -> bool:
        """Record what came of a period, once its outcomes are final. Telling it again does nothing.

        Parameters
        ----------
        n
            The visitors of each arm, by position or in a mapping from names.
        mean
            Their mean reward, in the same way. For conversions, it is conversions over visitors.
            Where an item has several outcomes, give a row for each item.
        sd
            The rewards' sample standard deviations, if they are known.
        period
            The period's label. Without one, the counts are of the oldest open period, or of a new
            one; but they are a retry if they equal the last counts, and `split` has not been
            called since.
        shares
            The split that the period ran under, if it did not come from `split`.

        Returns
        -------
        bool
            True if the period is new, and False if it had been recorded before.

        Raises
        ------
        InputError
            If the counts are impossible, or the period already has others; or if they have no
            label, and repeat an earlier period's beyond chance. Nothing is recorded.
        """
        if n is None:
            raise InputError("n must have the number of visitors of each arm; got None.")
        return self._tell_periods([Told(as_label(period), n, mean, sd, shares)])[0]

    def periods(self) -> list[Period]:
        """List the periods, in the order in which they are tested.

        Returns
        -------
        list
            Each has a `number` from 1, a `label`, and by the arms' names its `shares` and its
            `counts` as (n, mean, sum of squared deviations). `counts` is None while it is open.
        """
        with self._lock:
            tester = self._current_state().by_period
            return [] if tester is None else copy.deepcopy(tester.book.periods)

    def add_arm(self, name: str) -> None:
        """Add an arm to an experiment by period. It comes last in `arms`, and in the next split.

        Parameters
        ----------
        name
            Its name. Adding an arm that was added before does nothing.
        """
        self._change_arms("add", name)

    def drop_arm(self, name: str) -> None:
        """Take an arm out of the question and of `arms`, so that those after it move up.

        Parameters
        ----------
        name
            Its name. Dropping it again does nothing, and it cannot be added again.
        """
        self._change_arms("drop", name)

    def _change_arms(self, kind: str, name: str) -> None:
        if not isinstance(name, str):
            raise InputError(f"Give the arm by its name, since indices change; got {name!r}.")
        with self._entering("have its arms changed") as (tester, book, enter):
            last = next((each for each in reversed(book.changes) if each.name == name), None)
            if last is not None and last.is_added == (kind == "add"):
                return
            if last is not None and kind == "add":
                raise InputError(f"{name!r} was dropped. To run it again, give it a new name.")
            if self._state.verdict is not None or tester.advance(testing=True) is not None:
                raise InputError(
                    "There is a verdict, and it stands. For other arms, start a new experiment."
                )
            enter({"kind": kind, "name": name})
            # The evidence must be able to follow the change before that is stored.
            PeriodTester(book).advance(testing=False)

    def _tell_periods(
        self,
        periods: Sequence[Told],
        blame: Callable[[int, InputError], InputError] | None = None,
    ) -> list[bool]:
        """Record all of these periods or none, and say which were new.

        They come from a file if there is `blame`, which adds the row to a period's error.
        """
        are_new = []
        with self._entering() as (_, book, enter):
            for position, told in enumerate(periods):
                try:
                    entry = entry_for(book, told, refuses_doubles=blame is not None)
                except InputError as error:
                    cause = error if blame is None else blame(position, error)
                    raise InputError(f"{cause} Nothing was recorded.") from None
                are_new.append(entry is not None and entry["kind"] != "retry")
                if entry is not None:
                    enter(entry)
        return are_new

    @contextlib.contextmanager
    def _entering(
        self, purpose: str = "go by period"
    ) -> Iterator[tuple[PeriodTester, PeriodBook, Callable[[Entry], None]]]:
        """A block with the tester, a draft of its book, and a function to add entries to that.

        The entries are kept only if the block ends without an exception.
        """
        with self._lock, self._reading():
            if self._current_state().by_period is not None:
                # A long replay must not keep other processes waiting for the store.
                self._advance_tester()
            with self._changing() as state:
                tester = state.by_period or state.new_period_tester(purpose)
                book = tester.book.draft()
                entries: dict[int, Entry] = {}

                def enter(entry: Entry) -> None:
                    book.apply(entry)
                    entries[book.n_entries] = entry

                yield tester, book, enter
                if entries and self._store is not None:
                    self._state_in_doubt = True
                    self._store.extend("periods", True)
                    for number, entry in entries.items():
                        self._store.append_entry(number, entry)
                if entries:
                    tester.book = book
                    state.go_by_period(tester)
            self._advance_tester()


def _split_again(period: Period, chosen: Shares | None, respelling: str) -> Shares:
    """The shares of a period that has begun."""
    if respelling and period.counts is not None:
        raise InputError(f"It is too late to split {period.name}, which is told.{respelling}")
    if period.shares is None:
        raise InputError(f"It is too late to split {period.name}, which has begun. Name the next.")
    if chosen is not None and not are_same(chosen, period.shares):
        raise InputError(f"The split of {period.name} is fixed already, and cannot be changed.")
    return period.shares


def _planned(tester: PeriodTester, floor: Any, control_share: Any, control: Any) -> Shares:
    """The split that the evidence so far calls for."""
    lineup = tester.book.lineup
    fixed = None
    if control_share is not None:
        default = getattr(lineup.config.structure, "control", 0)
        index = lineup.index(default if control is None else control)
        fixed = {index: as_number("control_share", control_share)}
    tester.advance(testing=True)
    shares = next_split(tester.monitor, floor, fixed)
    return dict(zip(lineup.variants, shares.tolist(), strict=True))
