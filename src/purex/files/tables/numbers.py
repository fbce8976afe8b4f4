"""The numbers of a table, read with one decimal mark and one unit for the whole file."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Sequence

import numpy as np

from purex.arrays import Floats
from purex.errors import InputError
from purex.files.tables.cells import StoredNumber, quoted, text_of
from purex.files.tables.notation import GRADES, TRUTH_VALUES, are_grades, parse_cell
from purex.files.tables.table import Block, Table

#: No value may be larger than this, so that sums of squares stay finite.
LARGEST = 1e140
#: No count may be larger than this, so that a double holds it exactly.
LARGEST_COUNT = 10**15
# A count of at most this many digits is within that limit.
_SAFE_COUNT_DIGITS = 15
# The values of this many different cells are remembered, since rewards such as 0 and 1 recur.
_MAX_REMEMBERED_CELLS = 4096

# People and programs write these for a value that is not there.
_MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "--", "–", "—"}
    | {".", "?", "missing"}
)
_MARK_NAMES = {".": "point", ",": "comma"}


def is_missing(cell: str) -> bool:
    """Whether a cell is empty or says that there is no value."""
    return text_of(cell).lower() in _MISSING


def last_place(cell: str, value: float) -> float:
    """What one in the last written digit of a cell is worth, given the cell's value."""
    mantissa, *exponent = re.split(r"(?<=[\d.,])[eE]([-+]?\d+)", cell)
    digits = re.sub(r"\D", "", mantissa) or "1"
    if value and float(digits):
        return abs(value) / float(digits)
    # A zero shows no scale but its own digits, of which the first is taken for the units.
    return min(0.1 ** (len(digits) - 1) * float(f"1e{exponent[0]}" if exponent else 1), LARGEST)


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
        self._value_columns = values
        self._count_columns = counts
        self._is_mark_given = self._mark is not None
        self._reason_for_mark = "--decimal says so"
        self._first_use_of_unit: dict[str, tuple[int, str]] = {}
        self._value_by_cell: dict[str, float] = {}

    def matrix(self, block: Block, columns: Sequence[int], gap: float | None = None) -> Floats:
        """The numbers in some columns of a block. A missing one is `gap`, or else an error."""
        own = [block.columns[column] for column in columns]
        cells = [*itertools.chain(*zip(*own, strict=True))] if own[1:] else own[0]
        text = "".join(cells)
        # Most blocks hold only what `float` reads as the file means it, and need no other check.
        is_plain = self._mark == "." or "." not in text or {*map(type, cells)} == {StoredNumber}
        if is_plain and "_" not in text:
            with contextlib.suppress(ValueError):
                values = np.fromiter(map(float, cells), np.float64, len(cells))
                if np.abs(values).max() <= (LARGEST if "" in self._first_use_of_unit else 1):
                    return values.reshape(-1, len(columns))
        places = itertools.product(block.lines, columns)
        numbers = [
            self.value(cell, *place)
            if gap is None or cell[-1:].isdigit() or not is_missing(cell)
            else gap
            for cell, place in zip(cells, places, strict=True)
        ]
        return np.array(numbers).reshape(-1, len(columns))

    def value(self, cell: str, line: int, column: int) -> float:
        """The finite number in a cell. Yes is 1, no is 0, and 5% is 0.05."""
        known = self._value_by_cell.get(cell)
        if known is not None:
            return known
        value, unit = self._parse(cell, line, column)
        # A bare number up to 1 may be a fraction, which goes with any unit.
        if unit not in self._first_use_of_unit and (unit or abs(value) > 1):
            self._check_unit(unit, cell, line, column)
        # A workbook's cells are not remembered: the number 1.234 and the text "1.234" are equal as
        # keys, but may differ in value.
        if len(self._value_by_cell) < _MAX_REMEMBERED_CELLS and self._table.delimiter:
            self._value_by_cell[cell] = value
        return value

    def count(self, cell: str, line: int, column: int) -> int:
        """The whole number, zero or more, in a cell."""
        if cell.isascii() and cell.isdigit() and len(cell) <= _SAFE_COUNT_DIGITS:
            return int(cell)
        value, unit = self._parse(cell, line, column)
        if unit or value < 0 or not value.is_integer():
            raise self._table.error(
                line, f"{quoted(cell)} is not a count: a whole number, zero or more.", column
            )
        if value > LARGEST_COUNT:
            raise self._table.error(line, f"{quoted(cell)} is too large for a count.", column)
        if cell.rstrip()[-4:] in (".000", ",000") and not self._is_mark_given:
            self._question_zeros(cell, value, line, column)
        return int(value)

    def _question_zeros(self, cell: str, value: float, line: int, column: int) -> None:
        """A count of 9.000 is plainly 9 only if the other counts are written with decimals too."""
        other = max(parse_cell(cell).values.values(), default=value)
        if other == value or isinstance(cell, StoredNumber):
            return
        if self._has_bare_counts:
            cause = f"{quoted(cell)} could be {value:.0f} or {other:.0f}. Write it in digits alone."
            raise self._table.error(line, cause, column)
        self._table.notes.setdefault(
            "zeros",
            f"The count {quoted(cell)} on line {line} was read as {value:.0f}. If it is "
            f"{other:.0f}, write the counts in digits alone.",
        )

    @functools.cached_property
    def _has_bare_counts(self) -> bool:
        columns = (self._table.sample.columns[column] for column in self._count_columns)
        return any(cell.strip().isdigit() for cell in itertools.chain(*columns))

    def _parse(self, cell: str, line: int, column: int) -> tuple[float, str]:
        """The value and the unit of a cell, under the file's decimal mark."""
        value = self._plain(cell)
        if value is not None:
            return value, ""
        text = text_of(cell).lower()
        if text in TRUTH_VALUES:
            return TRUTH_VALUES[text], ""
        values, unit = parse_cell(cell)
        if not values:
            if text in GRADES and are_grades(self._table.sample.columns[column]):
                self._table.notes["grades"] = "The grades C, P and I were read as 1, 0.5 and 0."
                return GRADES[text], ""
            problem = f"{quoted(cell)} is not a number." if text else "the value is missing."
            if text in _MISSING:
                problem += " Fill it in or delete the row."
            gaps = [{"gaps": "skip"}, {"gaps": "zero"}] * (text in _MISSING)
            raise self._table.error(line, problem, column, gaps)
        if len(values) == 2 and values["."] == values[","]:
            value = values["."]
        else:
            self._mark = self._mark or self._find_mark(cell, line, column)
            if self._mark not in values:
                raise self._table.error(
                    line,
                    f"{quoted(cell)} does not fit a file whose decimal mark is a "
                    f"{_MARK_NAMES[self._mark]} ({self._reason_for_mark}).",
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
        """The file's decimal mark, which is needed to read this cell. If in doubt, raise."""
        delimiter, counts = self._table.delimiter, self._count_columns
        # A plain 950 beside 1.234 suggests that the point groups thousands.
        has_plain_integers = False
        for other_line, row in self._table.rows():
            for index in (*self._value_columns, *counts):
                other = row[index]
                if ("." not in other and "," not in other) or isinstance(other, StoredNumber):
                    has_plain_integers |= len(other) > 1 and other.isdigit() and index not in counts
                    continue
                is_whole = index in counts and (delimiter != "," or "," in other)
                found = parse_cell(other).values.items()
                if len(marks := [m for m, x in found if x.is_integer() or not is_whole]) == 1:
                    self._reason_for_mark = f"line {other_line} has {quoted(other)}"
                    return marks[0]

        values = parse_cell(cell).values
        if len(values) == 1:
            self._reason_for_mark = f"line {line} has {quoted(cell)}"
            return next(iter(values))
        # No cell settles it. Go by the separator only where the other reading would be freakish.
        self._reason_for_mark = "judging by its separator"
        english = delimiter == "," or (delimiter in ("\t", "|") and not has_plain_integers)
        if english and ("," if column in counts else ".") in cell:
            return "."
        if delimiter == ";" and column in counts and "." in cell:
            return ","
        raise self._table.error(
            line,
            f"{quoted(cell)} could be {values['.']:g} or {values[',']:g}. "
            "Set --decimal to '.' or ','.",
            column,
            [{"decimal": "."}, {"decimal": ","}],
        )

    def _check_unit(self, unit: str, cell: str, line: int, column: int) -> None:
        """Note the first use of a unit, and refuse it if it clashes with an earlier one.

        A bare 7 beside 5% may be 7% or 700%, and dollars do not compare with euros.
        """
        for other, (other_line, other_cell) in self._first_use_of_unit.items():
            if "%" in (unit, other) or (unit and other):
                raise self._table.error(
                    line,
                    f"{quoted(cell)} and {quoted(other_cell)} on line {other_line} seem to be in "
                    "different units. Write them all in the same way.",
                    column,
                )
        self._first_use_of_unit[unit] = (line, cell)
