"""The labels of periods, and which of them mean the same period."""

from __future__ import annotations

import datetime
import numbers
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import brief
from purex.errors import InputError

_MIDNIGHT = re.compile(r"[ t](00?:00(:00(\.0+)?)?|12:00(:00)? ?am) ?(z|utc|\+00(:?00)?)?$")
# These are the ways to write a date, once its punctuation has become spaces.
_MONTH_NAMED = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_YEAR_FIRST = ("%Y %m %d",)
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")


def as_label(label: Any) -> str | None:
    """A period's label as text. It may be given as a whole number or a date."""
    if isinstance(label, np.datetime64):
        label = label.astype("datetime64[s]").item()
    if isinstance(label, datetime.date):
        return re.sub("T00:00:00$", "", label.isoformat())
    if isinstance(label, numbers.Integral) and not isinstance(label, bool):
        return str(label)
    if label is not None and not (isinstance(label, str) and label.strip()):
        raise InputError(f"A period's label is text, a whole number or a date; got {brief(label)}.")
    return None if label is None else label.strip()


def period_key(label: str) -> str:
    """A key that is the same for labels that surely mean one period."""
    text = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    if len(dates := dates_meant(text)) == 1:
        return min(dates).isoformat()
    return re.sub(r"^(\d+)\.0+$", r"\1", _MIDNIGHT.sub("", text))


def dates_meant(label: str) -> set[datetime.date]:
    """The dates that a label may be: none, one, or two as for 01/02/2024."""
    forms = (_YEAR_FIRST + _MONTH_NAMED, _DAY_FIRST, _MONTH_FIRST)
    return {date for form in forms if (date := _date(label, form))}


def are_two_days(one: str, other: str) -> bool:
    """Whether dates are written alike but for the order of two numbers, as 3/1/24 and 1/3/24."""
    first, second = (_date(label, _DAY_FIRST) for label in (one, other))
    marks = {re.sub(r"\d", "", label)[:2] for label in (one, other)}
    return None not in (first, second) and first != second and len(marks) == 1


def _date(label: str, forms: Sequence[str]) -> datetime.date | None:
    text = _MIDNIGHT.sub("", label.casefold())
    words = re.sub(r"^(20\d\d)(\d\d)(\d\d)$", r"\1 \2 \3", " ".join(re.split(r"[-/., ]+", text)))
    if words.count(" ") == 2:
        for form in forms:
            try:
                return datetime.datetime.strptime(words, form).date()
            except ValueError:
                continue
    return None
