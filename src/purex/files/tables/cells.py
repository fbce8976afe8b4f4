"""The text of one cell: tidying it, comparing it, and guarding it from spreadsheets."""

from __future__ import annotations

import decimal
import numbers
import re
import unicodedata
from collections.abc import Iterable

from purex.errors import suggestion
from purex.printing import printable, shortened

#: The line on which a row starts, and its cells.
Row = tuple[int, list[str]]

# A message quotes at most this many characters of a cell, and lists at most this many cells.
_MAX_QUOTED_CHARACTERS = 60
_MAX_LISTED = 8
# Only this many characters of each name are compared for a suggestion, which takes quadratic time.
_MAX_COMPARED_CHARACTERS = 200
# These are byte-order marks, zero-width characters, marks of direction, and DOS's end of file.
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060\x1a"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]{0,6})"
# This matches what a spreadsheet would run, or turn into a number, a date or a truth value. A plain
# whole number is saved again as it was, so it needs no guard.
_CONVERTED = re.compile(
    rf"""(?!(?:0|[1-9]\d{{0,10}})\Z)'*(?:
        [=+\-@＝＋－＠].* | true | false
        | [$€£(.,]*\d[\d.,:/\-+ ]*(?:e[+-]?\d+|[%)$€£]|[ap]m)?
        | {_MONTH}[-/ ]?\d+ | \d+[-/ ]?{_MONTH}
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


class StoredNumber(str):
    """A number that its file holds as a number, so its decimal mark is not in doubt."""


def as_cell(value: object) -> str:
    """A value from a workbook, from JSON or from a data frame, as the text of a cell."""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, numbers.Real | decimal.Decimal):
        return StoredNumber(str(value).removesuffix(".0")) if value == value else ""
    # JSON can hold half of a surrogate pair, which could be neither stored nor printed.
    return "" if value is None else str(value).encode(errors="replace").decode()


def tidy(cell: str) -> str:
    """The cell without the spaces and invisible marks around it."""
    return cell.strip().strip(_INVISIBLE).strip()


def guard(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would not keep it as text."""
    text = tidy(text)
    return f"'{text}" if _CONVERTED.fullmatch(text) else text


def text_of(cell: str) -> str:
    """The text that a cell stands for: tidied, and without the apostrophe that `guard` adds."""
    text = tidy(cell)
    if text.startswith("'") and _CONVERTED.fullmatch(text, 1):
        return text[1:]
    return text


def spells(cell: str, name: str) -> bool:
    """Whether a cell is this name as purex writes it, in a file or for a terminal."""
    return cell == name or text_of(cell) in (tidy(name), printable(name), text_of(guard(name)))


def folded(name: str) -> str:
    """A name without the differences that a person would overlook: case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def keyword(heading: str) -> str:
    """A heading as bare lower-case letters and digits, without a unit in brackets."""
    bare = re.sub(r"(?<=\S)\s*[(\[][^()\[\]]*[)\]]$", "", heading)
    return re.sub(r"[\W_]", "", folded(bare))


def quoted(text: str) -> str:
    """User's text for a message: in quotes, escaped, and cut if long."""
    return repr(shortened(text, _MAX_QUOTED_CHARACTERS))


def listed(texts: Iterable[str]) -> str:
    """The first few texts, quoted."""
    everything = list(texts)
    more = ", ..." if len(everything) > _MAX_LISTED else ""
    return ", ".join(map(quoted, everything[:_MAX_LISTED])) + more


def hint(word: str, known: Iterable[str]) -> str:
    """`suggestion` among names that users wrote."""
    names = [name[:_MAX_COMPARED_CHARACTERS] for name in known if name]
    return printable(suggestion(word[:_MAX_COMPARED_CHARACTERS], names))
