"""Writing CSV and TSV files that are safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

from purex.errors import InputError
from purex.files.saving import save_bytes
from purex.files.tables.cells import guard
from purex.paths import FilePath, shown


def format_rows(
    header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str = ","
) -> str:
    """A table as CSV text. Strings stay text, numbers keep every digit, and None is a gap."""
    lines = []
    for row in itertools.chain([header], rows):
        cells = [guard(cell) if isinstance(cell, str) else cell for cell in row]
        # Spreadsheets in some countries also split at semicolons that are not within quotes.
        needs_quotes = any(
            isinstance(cell, str) and (";" in cell or "\t" in cell) for cell in cells
        )
        line = io.StringIO()
        writer = csv.writer(
            line, delimiter=delimiter, quoting=csv.QUOTE_ALL if needs_quotes else csv.QUOTE_MINIMAL
        )
        writer.writerow(cells)
        lines.append(line.getvalue().removesuffix("\r\n"))
    return "\n".join(lines) + "\n"


def write_rows(path: FilePath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file, or a TSV file if the name ends in .tsv. It appears whole or not at all.

    A string that a spreadsheet would run as a formula, or turn into a number or a date, is written
    behind an apostrophe, which the reader takes off again. Pass numbers as numbers.
    """
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{shown(path)}: workbooks cannot be written. End the name in .csv.")
    text = format_rows(header, rows, "\t" if suffix in (".tsv", ".tab") else ",")
    # Excel takes a file for UTF-8 only if it has the mark, which some other programs trip over.
    data = text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")
    save_bytes(path, data)
