"""The rows of a CSV or TSV file, and which character separates its cells."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from purex.errors import InputError
from purex.files.tables.cells import Row, tidy
from purex.files.tables.notation import is_value
from purex.files.tables.readers.grid import HEAD_LINES, HEAD_ROWS, Chunk, Recogniser, find_header
from purex.files.tables.table import BLOCK_CELLS, BLOCK_ROWS
from purex.files.text import detect_encoding, open_text
from purex.paths import FilePath, shown

#: A file with a line this long among its first is refused, so that it cannot fill the memory.
MAX_LINE_CHARACTERS = 1 << 24
# The delimiter is judged from about this many characters, but from at least this many lines.
_SAMPLE_CHARACTERS = 1 << 20
_MIN_SAMPLE_LINES = 10
# On equal evidence the earlier wins: a comma is the likeliest to be part of a cell.
_DELIMITERS = ("\t", ";", ",", "|")
# Excel lets a file name its delimiter on the first line, as in sep=; for a semicolon.
_DECLARED_DELIMITER = re.compile(r'"?sep=([,;\t|:])"?\s*', re.IGNORECASE)
# People pad quoted cells to align the columns, and Python's strict reader refuses that.
_SPACE_AFTER_QUOTE = re.compile(r'(?<!")" +(?=[,;\t|\r\n]|$)')
_LINE_END = re.compile(r"\r\n?|\n")


class DelimitedFile:
    """A text table, read afresh on each pass so that it is never held in memory."""

    def __init__(self, path: FilePath, recognise: Recogniser | None) -> None:
        self.name = shown(path)
        self._path = path
        self._encoding = detect_encoding(path)
        self._padded_quotes = False
        self._first_line = 1
        lines = self._first_lines()
        if declared := _DECLARED_DELIMITER.fullmatch(lines[0] if lines else ""):
            self.delimiter = declared[1]
            self._first_line = 2
        else:
            self._padded_quotes = any(map(_SPACE_AFTER_QUOTE.search, lines))
            self.delimiter = max(_DELIMITERS, key=lambda mark: _fit(lines, mark, recognise))

    def _first_lines(self) -> list[str]:
        """The lines from which the delimiter is judged."""
        lines: list[str] = []
        size = 0
        with open_text(self._path, self._encoding, newline="") as file:
            while len(lines) < HEAD_LINES and (
                size < _SAMPLE_CHARACTERS or len(lines) < _MIN_SAMPLE_LINES
            ):
                line = file.readline(MAX_LINE_CHARACTERS)
                if not line:
                    break
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{self.name}, line {len(lines) + 1}: a line may have up to "
                        f"{MAX_LINE_CHARACTERS:,} characters."
                    )
                lines.append(line)
                size += len(line)
        return lines

    def __iter__(self) -> Iterator[Chunk]:
        line, size = self._first_line, 1
        with open_text(self._path, self._encoding, newline="") as file:
            lines: Iterable[str] = itertools.islice(file, line - 1, None)
            if self._padded_quotes:
                lines = (_SPACE_AFTER_QUOTE.sub('"', text) for text in lines)
            # Without strict, a stray quote would swallow the rows after it.
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            while True:
                rows: list[list[str]] = []
                cause = ""
                try:
                    rows.extend(itertools.islice(reader, size))
                except csv.Error as error:
                    cause = "a quotation mark opens a cell and does not close it at the cell's end"
                    if "field limit" in str(error):
                        cause += f", or a cell has over {csv.field_size_limit():,} characters"
                starts: Sequence[int] = range(line, self._first_line + reader.line_num + 1)
                if cause or len(starts) > len(rows) + 1:
                    starts = self._starts(line, rows)
                # The rows before an unreadable one come first, as they may have an error too.
                if rows:
                    yield starts[:-1], rows
                line = starts[-1]
                if cause:
                    raise InputError(f"{self.name}, line {line}: {cause}.")
                if not rows:
                    return
                size = min(BLOCK_ROWS, 2 * size, BLOCK_CELLS // (len(rows[-1]) + 1) + 1)

    def _starts(self, line: int, rows: list[list[str]]) -> list[int]:
        """The line of each row and of the next, where a cell may have several lines."""
        starts = [line]
        for cells in rows:
            last = line + len(_LINE_END.findall(self.delimiter.join(cells)))
            if last > line and _holds_rows(cells, self.delimiter):
                raise InputError(
                    f"{self.name}, line {line}: quotation marks join lines {line} to {last} into "
                    "one row, but each looks like a row of its own. Delete the stray marks."
                )
            starts.append(line := last + 1)
        return starts


def _holds_rows(cells: list[str], delimiter: str) -> bool:
    """Whether the lines of a row are really rows, joined by a pair of ditto or inch marks."""
    rows = [text.split(delimiter) for text in delimiter.join(cells).splitlines() if text]
    if len(rows) < 2 or any(len(row) != len(cells) for row in rows):
        return False
    return any(all(map(is_value, column)) for column in zip(*rows, strict=True))


def _fit(lines: list[str], delimiter: str, recognise: Recogniser | None) -> tuple[int, ...]:
    """How well a delimiter splits these lines into a table. A larger tuple is a better fit."""
    head: list[Row] = []
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if any(map(tidy, cells)):
                head.append((0, cells))
            if len(head) == HEAD_ROWS:
                break
    except csv.Error:
        # The full pass reports the error with its line, if this delimiter is the right one.
        pass
    if not head:
        return ()
    header = find_header(head, recognise)
    # Text that fits no delimiter is taken as one column of an ordinary CSV file.
    plain = delimiter == "," and not header.several_columns
    return (
        header.recognised,
        header.several_columns,
        header.rows_of_its_width,
        -header.position,
        plain,
    )
