"""Numbers and paragraphs as a person reads them."""

from __future__ import annotations

import decimal
import math
import textwrap

from purex.printing import printable

#: Paragraphs for a terminal are wrapped at this many characters.
LINE_WIDTH = 100

#: This stands in a table for a figure that is not known.
UNKNOWN = "–"

# A count below this, such as a mean or its standard error, is worth one decimal.
_SMALL_COUNT = 10


def paragraph(text: str, lead: str = "") -> str:
    """The text, made printable and wrapped, with its later lines indented to clear `lead`."""
    return textwrap.fill(
        printable(text),
        LINE_WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 arm" and "1,200 arms"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(cost: float) -> str:
    """A cost, with all the figures that a person would have typed."""
    return f"{cost:,.12g}"


def rounded_up(value: float | decimal.Decimal, figures: int) -> float:
    """A bound at so many significant figures. It is rounded up, so that it stays true."""
    context = decimal.Context(prec=figures, rounding=decimal.ROUND_CEILING)
    return float(context.plus(decimal.Decimal(str(value))))


def roughly(count: float) -> str:
    """A forecast, to two significant figures."""
    rounded = float(f"{count:.2g}")
    return f"{rounded:,.0f}"


def format_count(value: float | None) -> str:
    """A number of samples or runs, or a statistic of them. None and NaN are unknown."""
    if value is None or math.isnan(value):
        return UNKNOWN
    if abs(value) < _SMALL_COUNT and value != round(value, 0):
        return f"{value:,.1f}"
    return f"{value:,.0f}"
