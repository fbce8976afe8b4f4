"""The record of an experiment by period: its splits, its counts and the changes of its arms.

Each of those is an *entry*, which is plain data for a store to keep. `entries` works out the
entries for a call, and the book only applies them, so reopening never has to decide anything again.
"""

from __future__ import annotations

import copy
import dataclasses
import datetime
from dataclasses import dataclass
from typing import Any, NamedTuple

from purex import limits
from purex.errors import InputError
from purex.live.config import ExperimentConfig
from purex.live.periods.counts import Summaries
from purex.live.periods.lineup import Lineup
from purex.storage.period_labels import are_two_days, dates_meant, period_key

Entry = dict[str, Any]
#: The share of the traffic for each variant, by its name.
Shares = dict[str, float]


@dataclass(frozen=True)
class Period:
    """One period of an experiment, as `Experiment.periods` lists it.

    Attributes
    ----------
    number : int
        Its place in the order in which periods are tested, from 1.
    label : str or None
        What the caller named it.
    shares : dict or None
        The split that it ran under, by the names of the arms; None if that is not known.
    counts : dict or None
        For each arm's name, its count, mean and sum of squared deviations; None while it is open.
    """

    number: int
    label: str | None
    shares: Shares | None
    counts: Summaries | None
    #: How many changes of the arms came before it.
    changes: int = dataclasses.field(default=0, repr=False)

    @property
    def name(self) -> str:
        """What a message calls it."""
        return f"period {self.number}" if self.label is None else f"the period {self.label!r}"


class Offer(NamedTuple):
    """A split that was given with no label. It is in force until the next."""

    shares: Shares
    #: How many changes of the arms came before it.
    changes: int


class Change(NamedTuple):
    """An arm that was added or dropped, and the lineup that this left."""

    name: str
    is_added: bool
    after_periods: int
    lineup: Lineup
    #: Whether a period or a split came before it, so that rewards may have been seen.
    is_late: bool


class PeriodBook:
    """What the entries so far amount to."""

    def __init__(self, config: ExperimentConfig) -> None:
        self.n_entries = 0
        self.lineups = [Lineup(config)]
        self.changes: list[Change] = []
        self.periods: list[Period] = []
        self.offers: list[Offer] = []
        #: So many of the offers have been matched with a period, or passed over.
        self.offers_used = 0
        #: Whether a split has been given since counts were last told.
        self.has_fresh_split = False
        #: The numbers of the periods, and the changes, in the order in which they can be tested.
        self.steps: list[int | Change] = []
        #: So many periods come before the first that is open.
        self.n_ready = 0
        #: The number of the period that was told last; 0 if none has been.
        self.last_told = 0
        #: The numbers of the periods whose counts came again with no label, and were passed over.
        self.retried: list[int] = []
        self._number_by_key: dict[str, int] = {}
        self._numbers_by_date: dict[datetime.date, tuple[int, ...]] = {}

    @property
    def lineup(self) -> Lineup:
        """The present arms."""
        return self.lineups[-1]

    def labelled(self, label: str | None) -> Period | None:
        """The period with this label, if there is one. A spreadsheet may have respelt its date."""
        if label is None:
            return None
        if (number := self._number_by_key.get(period_key(label))) is not None:
            return self.periods[number - 1]
        numbers = {n for date in dates_meant(label) for n in self._numbers_by_date.get(date, ())}
        alike = [self.periods[number - 1] for number in sorted(numbers)]
        alike = [period for period in alike if not are_two_days(label, period.label or "")]
        if len(alike) > 1:
            raise InputError(
                f"The label {label!r} may mean {alike[0].name} or {alike[1].name}. Write it as "
                "it was written before."
            )
        return next(iter(alike), None)

    def open_periods(self) -> list[Period]:
        return [period for period in self.periods[self.n_ready :] if period.counts is None]

    def draft(self) -> PeriodBook:
        """A copy to apply entries to, which replaces this book only if all are accepted."""
        draft = copy.copy(self)
        vars(draft).update({name: copy.copy(value) for name, value in vars(self).items()})
        return draft

    def apply(self, entry: Entry) -> None:
        """Take in the next entry."""
        match entry["kind"]:
            case "split":
                self._take_split(entry["label"], entry["shares"])
            case "counts":
                self._take_counts(entry)
            case "retry":
                self.retried.append(entry["number"])
            case "add":
                self._change(entry["name"], True, self.lineup.adding(entry["name"]))
            case "drop":
                self._change(entry["name"], False, self.lineup.dropping(entry["name"]))
            case kind:
                raise InputError(f"an entry is of the unknown kind {kind!r}")
        self.n_entries += 1

    def _take_split(self, label: str | None, shares: Shares | None) -> None:
        if label is not None:
            self._open(label, shares)
        elif shares is not None:
            self.offers.append(Offer(shares, len(self.changes)))
        self.has_fresh_split = self.has_fresh_split or shares is not None

    def _open(self, label: str | None, shares: Shares | None) -> None:
        number = len(self.periods) + 1
        if number > limits.MAX_PERIODS:
            raise InputError(f"There may be at most {limits.MAX_PERIODS:,} periods.")
        self.periods.append(Period(number, label, shares, None, len(self.changes)))
        if label is not None:
            self._number_by_key[period_key(label)] = number
            for date in dates_meant(label):
                self._numbers_by_date[date] = (*self._numbers_by_date.get(date, ()), number)

    def _take_counts(self, entry: Entry) -> None:
        index = entry["number"] - 1
        if index == len(self.periods):
            self._open(entry["label"], None)
        if not 0 <= index < len(self.periods) or self.periods[index].counts is not None:
            raise InputError("an entry tells a period that is not open")
        counts = {name: tuple(summary) for name, summary in entry["counts"].items()}
        period = self.periods[index]
        self.periods[index] = dataclasses.replace(period, shares=entry["shares"], counts=counts)
        self.offers_used, self.has_fresh_split = entry["splits_used"], False
        self.last_told = period.number
        while self.n_ready < len(self.periods) and self.periods[self.n_ready].counts is not None:
            self.n_ready += 1
            self.steps.append(self.n_ready)

    def _change(self, name: str, is_added: bool, lineup: Lineup) -> None:
        change = Change(
            name, is_added, len(self.periods), lineup, bool(self.periods or self.offers)
        )
        self.lineups.append(lineup)
        self.changes.append(change)
        self.steps.append(change)
