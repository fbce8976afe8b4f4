"""What one cell may mean as a number, before the file's decimal mark is known."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from purex.files.tables.cells import text_of

_YES = "true|yes|y|t|success|pass|passed|correct|wahr|ja|vrai|oui|verdadero|sí|si|vero|sim|waar"
_NO = "false|no|n|f|failure|fail|incorrect|falsch|nein|faux|non|falso|não|onwaar|nee"
#: The number that each word for yes or no stands for, in the languages of common spreadsheets.
TRUTH_VALUES = dict.fromkeys(_YES.split("|"), 1.0) | dict.fromkeys(_NO.split("|"), 0.0)
#: Inspect grades an answer as correct, partly correct, incorrect or not given.
GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0}

# No number is this long: the largest double, written out in full, has 309 digits.
_TOO_MANY_CHARACTERS = 400
# A percentage is the number times ten to this power.
_PERCENT_EXPONENT = -2

# East Asian keyboards type full-width forms of ASCII, which Unicode keeps at a fixed offset.
_FULL_WIDTH_FORMS = range(0xFF01, 0xFF5F)
_FULL_WIDTH_OFFSET = 0xFEE0
# This table turns those forms, and typographic minus signs, apostrophes and spaces, into ASCII.
_TO_ASCII = str.maketrans("−–’\u00a0\u202f\u2009", "--'   ") | {
    code: code - _FULL_WIDTH_OFFSET for code in _FULL_WIDTH_FORMS
}

# A number may have a sign on either side of a currency, an exponent, and a unit after it.
_DECORATED = re.compile(
    r"(?P<sign>[+-]?)\s*(?P<before>[$€£¥₹]?)\s*(?P<late_sign>[+-]?)"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?:e(?P<exponent>[+-]?[0-9]{1,4}))?"
    r"\s*(?P<after>[%$€£¥₹]?)"
)


def _digits_pattern(mark: str, grouping_mark: str) -> re.Pattern[str]:
    """The digits of a number with this decimal mark, whose whole part may be in groups."""
    ungrouped = r"\d*"
    in_thousands = rf"[1-9]\d{{0,2}}(?P<gap>[{grouping_mark}' ])(?:\d{{3}}(?P=gap))*\d{{3}}"
    forms = [ungrouped, in_thousands]
    if grouping_mark == ",":
        # In India the digits before the last three are in pairs, as in 12,34,567.
        forms.append(r"[1-9]\d?(?:,\d\d)+,\d{3}")
    return re.compile(rf"(?P<whole>{'|'.join(forms)})(?:[{mark}](?P<fraction>\d*))?")


_DIGITS_BY_MARK = {
    ".": _digits_pattern(".", grouping_mark=","),
    ",": _digits_pattern(",", grouping_mark="."),
}


class ParsedCell(NamedTuple):
    """What a cell may mean as a number."""

    #: The value under each decimal mark that fits. It is empty if the cell is not a number.
    values: dict[str, float]
    #: "%", a currency's sign, or "".
    unit: str


def is_number(cell: str) -> bool:
    """Whether a cell is a number in digits, under either decimal mark."""
    return bool(parse_cell(cell).values)


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a yes or a no."""
    return is_number(cell) or text_of(cell).lower() in TRUTH_VALUES


def are_grades(cells: Iterable[str]) -> bool:
    """Whether a column has nothing but such grades. Beside other letters, C means otherwise."""
    return {text_of(cell).lower() for cell in set(cells)} <= {*GRADES, "", "0", "1"}


def parse_cell(cell: str) -> ParsedCell:
    """Read a cell under both decimal marks: ``1,234`` is 1234 or 1.234."""
    text = text_of(cell).lower().translate(_TO_ASCII).removeprefix("'")
    if text.startswith("(") and text.endswith(")"):
        # Accountants write a negative number in brackets.
        text = f"-{text[1:-1]}"
    match = _DECORATED.fullmatch(text) if len(text) < _TOO_MANY_CHARACTERS else None
    if not match or (match["sign"] and match["late_sign"]) or (match["before"] and match["after"]):
        return ParsedCell({}, "")
    sign = match["sign"] or match["late_sign"]
    unit = match["before"] or match["after"]
    exponent = int(match["exponent"] or 0)
    if unit == "%":
        # Shifting the exponent is exact, where dividing by 100 would round a second time.
        exponent += _PERCENT_EXPONENT
    values = {}
    for mark, pattern in _DIGITS_BY_MARK.items():
        parts = pattern.fullmatch(match["digits"])
        if parts and (parts["whole"] or parts["fraction"]):
            whole = parts["whole"]
            if not whole.isdigit():
                whole = re.sub(r"\D", "", whole)
            values[mark] = float(f"{sign}{whole}.{parts['fraction'] or 0}e{exponent}")
    return ParsedCell(values, unit)
