"""Numbers as people write them, with one decimal mark for each file."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from purex.errors import InputError
from purex.files.tables.cells import StoredNumber, quoted, text_of

if TYPE_CHECKING:
    from purex.files.tables.table import Table

LARGEST = 1e140  # sums of squares must stay finite
LARGEST_COUNT = 10**15  # doubles must hold it exactly

_YES = "true|yes|y|t|success|pass|passed|correct|wahr|ja|vrai|oui|verdadero|sí|si|vero|sim|waar"
_NO = "false|no|n|f|failure|fail|incorrect|falsch|nein|faux|non|falso|não|onwaar|nee"
_TRUTH = dict.fromkeys(_YES.split("|"), 1.0) | dict.fromkeys(_NO.split("|"), 0.0)
_MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "--", "–", "—"}
    | {".", "?", "missing"}
)
_DECORATED = re.compile(
    r"(?P<sign>[+-]?)\s*(?P<before>[$€£¥₹]?)\s*(?P<late_sign>[+-]?)"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?:e(?P<exponent>[+-]?[0-9]{1,4}))?"
    r"\s*(?P<after>[%$€£¥₹]?)"
)
_TYPOGRAPHY = str.maketrans("−–’\u00a0\u202f\u2009", "--'   ") | {
    full_width: full_width - 0xFEE0 for full_width in range(0xFF01, 0xFF5F)
}
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{other}' ])(?:\d{{3}}\2)*\d{{3}}|[1-9]\d?(?:{indian}\d\d)+,\d{{3}})"
        rf"(?:[{mark}](\d*))?"
    )
    for mark, other, indian in ((".", ",", ","), (",", ".", "(?!)"))
}
_MARK_NAMES = {".": "point", ",": "comma"}


class Reading(NamedTuple):
    """What a cell may mean: its value under each decimal mark that fits, and its unit."""

    values: dict[str, float]
    unit: str


def is_missing(cell: str) -> bool:
    """Whether a cell is empty or says that there is no value."""
    return text_of(cell).lower() in _MISSING


def is_number(cell: str) -> bool:
    """Whether a cell is a number in digits, under either decimal mark."""
    return bool(_read(text_of(cell).lower()).values)


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a yes or a no."""
    return is_number(cell) or text_of(cell).lower() in _TRUTH


def _read(text: str) -> Reading:
    text = text.translate(_TYPOGRAPHY).removeprefix("'")
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = f"-{text[1:-1]}"
    match = _DECORATED.fullmatch(text) if len(text) < 400 else None
    if not match or (match["sign"] and match["late_sign"]) or (match["before"] and match["after"]):
        return Reading({}, "")
    unit = match["before"] or match["after"]
    exponent = int(match["exponent"] or 0) - 2 * (unit == "%")
    values = {}
    for mark, pattern in _DIGITS.items():
        parts = pattern.fullmatch(match["digits"])
        if parts and (parts[1] or parts[3]):
            whole = parts[1] if parts[1].isdigit() else re.sub(r"\D", "", parts[1])
            sign = match["sign"] or match["late_sign"]
            values[mark] = float(f"{sign}{whole}.{parts[3] or 0}e{exponent}")
    return Reading(values, unit)


class Numbers:
    """Reads the numeric cells of a table.

    ``1,234`` alone could be either of two numbers. Unless `decimal` says which, the first cell in
    the given columns that can be read in one way only settles it for the whole file.

    Parameters
    ----------
    values, counts
        The indices of the columns that hold any number, and of those that hold whole numbers.
    """

    def __init__(
        self,
        table: Table,
        values: Sequence[int],
        counts: Sequence[int] = (),
        decimal: str | None = None,
    ) -> None:
        self._mark = {"point": ".", "dot": ".", "comma": ","}.get(decimal or "", decimal)
        if self._mark not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
        self._table = table
        self._values, self._counts = values, counts
        self._reason = "--decimal says so"
        self._units: dict[str, tuple[int, str]] = {}
        self._known: dict[str, float] = {}

    def value(self, cell: str, line: int, column: int) -> float:
        """The finite number in a cell. Yes is 1, no is 0, and 5% is 0.05."""
        known = self._known.get(cell)
        if known is not None:
            return known
        value, unit = self._parse(cell, line, column)
        if unit not in self._units and (unit or abs(value) > 1):
            self._check_unit(unit, cell, line, column)
        if len(self._known) < 4096 and self._table.delimiter:
            self._known[cell] = value
        return value

    def count(self, cell: str, line: int, column: int) -> int:
        """The whole number, zero or more, in a cell."""
        if cell.isascii() and cell.isdigit() and len(cell) < 16:
            return int(cell)
        value, unit = self._parse(cell, line, column)
        if unit or value < 0 or not value.is_integer():
            raise self._table.error(
                line, f"{quoted(cell)} is not a count: a whole number, zero or more.", column
            )
        if value > LARGEST_COUNT:
            raise self._table.error(line, f"{quoted(cell)} is too large for a count.", column)
        return int(value)

    def _parse(self, cell: str, line: int, column: int) -> tuple[float, str]:
        value = self._plain(cell)
        if value is not None:
            return value, ""
        text = text_of(cell).lower()
        if text in _TRUTH:
            return _TRUTH[text], ""
        values, unit = _read(text)
        if not values:
            problem = f"{quoted(cell)} is not a number." if text else "the value is missing."
            if text in _MISSING:
                problem += " Fill it in or delete the row."
            raise self._table.error(line, problem, column)
        if len(values) == 2 and values["."] == values[","]:
            value = values["."]
        else:
            self._mark = self._mark or self._find_mark(cell, line, column)
            if self._mark not in values:
                raise self._table.error(
                    line,
                    f"{quoted(cell)} does not fit a file whose decimal mark is a "
                    f"{_MARK_NAMES[self._mark]} ({self._reason}).",
                    column,
                )
            value = values[self._mark]
        if abs(value) > LARGEST:
            raise self._table.error(
                line, f"{quoted(cell)} is too large; the limit is {LARGEST:g}.", column
            )
        return value, unit

    def _plain(self, cell: str) -> float | None:
        """The quick way, for a number that has nothing but the file's decimal mark."""
        if not isinstance(cell, StoredNumber):
            if "_" in cell or (self._mark != "." and "." in cell):
                return None
            if self._mark == ",":
                cell = cell.replace(",", ".")
        try:
            value = float(cell)
        except ValueError:
            return None
        return value if abs(value) <= LARGEST else None

    def _find_mark(self, cell: str, line: int, column: int) -> str:
        columns = [(index, False) for index in self._values]
        columns += [(index, True) for index in self._counts]
        delimiter, is_count = self._table.delimiter, column in self._counts
        hundreds = False  # 950 beside 1.234 suggests that the point groups thousands
        for other_line, row in self._table.rows():
            for index, whole in columns:
                other = row[index]
                if ("." not in other and "," not in other) or isinstance(other, StoredNumber):
                    hundreds = hundreds or (not whole and len(other) > 1 and other.isdigit())
                    continue
                values = _read(text_of(other).lower()).values
                marks = list(values)
                if whole and (delimiter != "," or "," in other):
                    marks = [mark for mark in marks if values[mark].is_integer()]
                if len(marks) == 1:
                    self._reason = f"line {other_line} has {quoted(other)}"
                    return marks[0]

        values = _read(text_of(cell).lower()).values
        if len(values) == 1:
            self._reason = f"line {line} has {quoted(cell)}"
            return next(iter(values))
        # No cell settles it. Go by the separator only where the other reading would be freakish.
        self._reason = "judging by its separator"
        english = delimiter == "," or (delimiter in ("\t", "|") and not hundreds)
        if english and ("," if is_count else ".") in cell:
            return "."
        if delimiter == ";" and is_count and "." in cell:
            return ","
        raise self._table.error(
            line,
            f"{quoted(cell)} could be {values['.']:g} or {values[',']:g}. "
            "Set --decimal to '.' or ','.",
            column,
        )

    def _check_unit(self, unit: str, cell: str, line: int, column: int) -> None:
        """A bare 7 beside 5% may be 7% or 700%, and dollars do not compare with euros."""
        for other, (other_line, other_cell) in self._units.items():
            if "%" in (unit, other) or (unit and other):
                raise self._table.error(
                    line,
                    f"{quoted(cell)} and {quoted(other_cell)} on line {other_line} seem to be in "
                    "different units. Write them all in the same way.",
                    column,
                )
        self._units[unit] = (line, cell)
