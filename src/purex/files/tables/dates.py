"""Dates: telling them from other text, and putting periods in order."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from purex.files.tables.cells import folded, text_of

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*\.?"
_DATE = re.compile(
    rf"\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|{_MONTH} \d\d?,? \d{{4}}|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}"
)
_TIME_OF_DAY = re.compile(r"(?<=\d)(,? |t)\d\d?:\d\d.*")
# A moment may be given in seconds since 1970, or in thousandths or less of them.
_UNIX_TIME = re.compile(r"(1\d{9})(?:\d{3})*(?:\.\d*)?")
_SECONDS_IN_DAY = 86_400
_REMEMBERED_MOMENTS = 1 << 16
_TWELVE_HOURS = re.compile(r"\d ?[ap]m\b")


def period_of(cell: str, is_daily: bool) -> str:
    """The name of the period in a cell. With `is_daily`, a moment stands for its day."""
    if is_daily and (moment := _UNIX_TIME.fullmatch(cell.strip())):
        return f"day {int(moment[1]) // _SECONDS_IN_DAY}"
    text = folded(text_of(cell))
    return _TIME_OF_DAY.sub("", text) if is_daily else text


def is_date(cell: str) -> bool:
    """Whether a cell is a date, perhaps with a time of day."""
    return bool(_DATE.fullmatch(period_of(cell, is_daily=True)))


class Days:
    """Numbers the periods in a log's cells as they come. A moment stands for its day."""

    def __init__(self) -> None:
        #: The number of each period, by its name.
        self.places: dict[str, int] = {}
        # A cache of a bound method would make a cycle, and every test of a file would leave one.
        look_up = functools.partial(_place_among, self.places)
        self._place = functools.lru_cache(_REMEMBERED_MOMENTS)(look_up)

    def numbers(self, cells: Sequence[str]) -> NDArray[np.int32]:
        """The number of each cell's period."""
        # Cut to its hour, or to hundreds of seconds, a moment is soon met again.
        hour = cells[0][: cells[0].find(":") + 1]
        if hour and is_date(cells[0]):
            # In a log that is in order of time, most blocks are within one hour.
            if "\0".join(cells).count(f"\0{hour}") == len(cells) - 1:
                return np.full(len(cells), self._place(hour), np.int32)
            hours = list(map(operator.itemgetter(slice(len(hour))), cells))
            are_aligned = "\0".join([*hours, ""]).count(":\0") == len(cells)
            cells = hours if are_aligned else [cell[: cell.find(":") + 1] or cell for cell in cells]
        elif _UNIX_TIME.fullmatch(min(cells, key=len)):
            cells = [f"{cell[:8]}00" for cell in cells]
        return np.fromiter(map(self._place, cells), np.int32, len(cells))


def _place_among(places: dict[str, int], cell: str) -> int:
    name = period_of(f"{cell}00" if cell.endswith(":") else cell, is_daily=True)
    return places.setdefault(name, len(places))


def in_order(periods: Sequence[str]) -> list[str] | None:
    """The periods in order of time; None if their names leave any doubt about it."""
    if all(map(is_date, periods)):
        days = {period_of(name, is_daily=True) for name in periods}
        if len(days) < len(periods) and any(map(_TWELVE_HOURS.search, periods)):
            return None
        orders = [_sorted(periods, is_day_first) for is_day_first in _readings(periods)]
        return orders[0] if orders and orders[0] == orders[-1] else None
    if len({re.sub(r"\d+", "0", name) for name in periods}) > 1:
        return None
    # Of several numbers that vary, the first need not matter most, unless it is a year.
    numbers = [_numbers(name) for name in periods]
    n_varying = sum(len(set(column)) > 1 for column in zip(*numbers, strict=False))
    is_clear = n_varying <= 1 or all(re.match(r"\D*\d{4}", name) for name in periods)
    return _sorted(periods, False) if is_clear else None


def in_fixed_order(periods: Sequence[str]) -> list[str]:
    """The periods in order of time, or else in an order that their names alone decide.

    The order of a table's rows will not do, since they may have been sorted by their rewards.
    """
    return in_order(periods) or _sorted(periods, False)


def _numbers(name: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,18}", name)]


def _readings(dates: Sequence[str]) -> list[bool]:
    """The possible answers to whether the day comes before the month, in all these dates."""
    unclear = [name for name in dates if re.match(r"\d\d?[-/.]\d", name)]
    has_points = any("." in name[:3] for name in unclear)
    readings = [
        is_day_first
        for is_day_first in (True, False)
        if all(_numbers(name)[is_day_first] <= len(_MONTHS) for name in unclear)
    ]
    return readings[:1] if has_points else readings


def _sorted(periods: Sequence[str], is_day_first: bool) -> list[str]:
    def key(name: str) -> tuple[list[int], str]:
        own = _numbers(name)
        month = re.search(rf"\b{_MONTH}", name)
        place = [_MONTHS.index(month[1]) + 1] if month else []
        if not is_date(name):
            return place + own, name
        if month:
            own[:2] = own[1], *place, own[0]
        elif not re.match(r"\d{4}", name):
            own[:3] = own[2::-1] if is_day_first else (own[2], own[0], own[1])
        own[0] += 2000 * (own[0] < 100)
        return own, name

    return sorted(periods, key=key)
