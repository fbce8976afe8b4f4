"""What every reader gives: a header, and the columns under it in blocks of rows."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from purex.errors import InputError
from purex.files.tables.cells import Row, folded, hint, keyword, quoted, text_of

#: A block has up to this many rows, so few that they are freed before the garbage collector looks.
BLOCK_ROWS = 400
#: It has fewer if they would hold more than about this many cells.
BLOCK_CELLS = 1 << 16
# The columns are judged by about this many cells, but by no fewer rows than this.
_SAMPLE_CELLS = 20_000
_MIN_SAMPLE_ROWS = 100

#: Options of `read_data`, by name.
Options = dict[str, Any]


class Block(NamedTuple):
    """Some consecutive rows: the line of each, and the cells of each column by its index."""

    lines: Sequence[int]
    columns: Mapping[int, Sequence[str]]


class TableError(InputError):
    """An error with its place in a table, and the options that may get past it."""

    line = 0
    column: int | None = None
    proposals: Iterable[Options] = ()


class Table:
    """A table that can be gone through any number of times. A reader defines `blocks`.

    Attributes
    ----------
    header, header_line
        The column names, tidied, and the line that holds them, which is 0 if none does.
    delimiter
        The character between cells; empty unless the file is delimited text.
    notes
        Sentences on whatever was passed over or assumed so far, for the user to see.
    """

    delimiter = ""
    header_line = 0

    def __init__(self, name: str, header: list[str], word_for_line: str) -> None:
        self.name = name
        self.header = header
        self.notes: dict[str, str] = {}
        self._word_for_line = word_for_line

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        """The cells of these columns, in the rows that are not empty."""
        raise NotImplementedError

    def rows(self) -> Iterator[Row]:
        """Each row that is not empty. Read its cells with `text` or with `Numbers`."""
        for lines, columns in self.blocks(range(len(self.header))):
            yield from zip(lines, map(list, zip(*columns.values(), strict=True)), strict=True)

    @functools.cached_property
    def sample(self) -> Block:
        """The first rows, as far as they can be read."""
        size = max(_MIN_SAMPLE_ROWS, _SAMPLE_CELLS // len(self.header))
        first: list[Row] = []
        try:
            first.extend(itertools.islice(self.rows(), size))
        except InputError:
            if not first:
                raise
        if not first:
            raise self.error(self.header_line, "there are no rows under the header.")
        return next(in_blocks(iter(first), range(len(self.header)), size))

    @staticmethod
    def text(cell: str) -> str:
        """The text of a cell, such as an arm's name, as it was before `write_rows` guarded it."""
        return text_of(cell)

    def find(self, name: str) -> int | None:
        """The index of the column with this name, ignoring case and punctuation if need be."""
        for form in (str.strip, folded, keyword):
            wanted = form(name)
            found = [i for i, other in enumerate(self.header) if wanted and form(other) == wanted]
            if len(found) > 1:
                raise self.error(
                    self.header_line,
                    f"columns {found[0] + 1} and {found[1] + 1} are both called {quoted(name)}.",
                )
            if found:
                return found[0]
        return None

    def column(self, name: str) -> int:
        """As `find`, but "#3" is the third column, and a missing column is an error."""
        if name not in self.header and name in (f"#{i + 1}" for i in range(len(self.header))):
            return int(name[1:]) - 1
        index = self.find(name)
        if index is None:
            raise self.error(
                self.header_line, f"there is no column {quoted(name)}. {hint(name, self.header)}"
            )
        return index

    def option(self, column: int) -> str:
        """What an option must call a column: its name, or its position if that would not do."""
        name = self.header[column]
        is_plain = name.isprintable() and "=" not in name and not name.startswith("-")
        return name if name and is_plain and self.header.count(name) == 1 else f"#{column + 1}"

    def called(self, column: int) -> str:
        """What a message calls a column."""
        return quoted(self.header[column] or f"column {column + 1}")

    def error(
        self, line: int, cause: str, column: int | None = None, proposals: Iterable[Options] = ()
    ) -> TableError:
        """An error that says where in the file its cause is."""
        place = f"{self.name}, {self._word_for_line} {line}" if line else self.name
        if column is not None:
            name = self.header[column]
            place += f", column {quoted(name) if name else column + 1}"
        error = TableError(f"{place}: {cause}")
        error.line, error.column, error.proposals = line, column, proposals
        return error


def in_blocks(
    rows: Iterator[Row], columns: Sequence[int], size: int = BLOCK_ROWS
) -> Generator[Block, None, None]:
    """Rows that have a cell for each of these columns, as blocks."""
    while some := list(itertools.islice(rows, size)):
        lines, cells = zip(*some, strict=True)
        yield Block(lines, dict(zip(columns, zip(*cells, strict=True), strict=True)))
