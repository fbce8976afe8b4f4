"""Dates: telling them from other text, and putting periods in order."""

from __future__ import annotations

import re
from collections.abc import Sequence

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


def period_of(cell: str, is_daily: bool) -> str:
    """The name of the period in a cell. With `is_daily`, a moment stands for its day."""
    if is_daily and (moment := _UNIX_TIME.fullmatch(cell.strip())):
        return f"day {int(moment[1]) // _SECONDS_IN_DAY}"
    text = folded(text_of(cell))
    return _TIME_OF_DAY.sub("", text) if is_daily else text


def is_date(cell: str) -> bool:
    """Whether a cell is a date, perhaps with a time of day."""
    return bool(_DATE.fullmatch(period_of(cell, is_daily=True)))


def in_order(periods: Sequence[str]) -> list[str] | None:
    """The periods in order of time; None if their names do not show it."""
    parts = {name: [int(part) for part in re.findall(r"\d{1,18}", name)] for name in periods}
    if all(map(is_date, periods)):
        # The month comes before the day unless a number rules that out, or there are points.
        first = [parts[name][0] for name in periods if not re.match(r"\d{4}", name)]
        is_day_first = max(first, default=0) > 12 or any("." in name[:3] for name in periods)
        for name, own in parts.items():
            if month := re.search(_MONTH, name):
                own[:2] = own[1], _MONTHS.index(month[1]) + 1, own[0]
            elif not re.match(r"\d{4}", name):
                own[:3] = own[2::-1] if is_day_first else (own[2], own[0], own[1])
    elif len({re.sub(r"\d+", "0", name) for name in periods}) > 1:
        return None
    return sorted(periods, key=lambda name: (parts[name], name))
