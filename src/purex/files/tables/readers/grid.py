"""A table within rows of cells, as text files and sheets hold it: under any title, and ragged."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from purex.errors import InputError
from purex.files.tables.cells import Row, text_of, tidy
from purex.files.tables.notation import is_number
from purex.files.tables.table import Block, Table

#: The header is looked for in this many rows.
HEAD_ROWS = 100
#: Those rows are looked for in this many lines, since some lines may be blank.
HEAD_LINES = 10 * HEAD_ROWS
# With more rows than this, their usual width is the upper quartile. With fewer, it is the largest.
_FEW_ROWS = 4

#: Some consecutive rows, at least one: the line of each, and its cells.
Chunk = tuple[Sequence[int], list[list[str]]]
#: Tells whether a row has the names of the columns that the caller expects.
Recogniser = Callable[[list[str]], bool]


class Header(NamedTuple):
    """Where the header is, and how well the rows fit it."""

    #: Whether it has the names that the caller expects.
    recognised: bool
    several_columns: bool
    #: How many of the first rows, from the header on, have as many cells as it has.
    rows_of_its_width: int
    #: Its index among the rows that are not empty.
    position: int


def filled(cells: Sequence[str]) -> int:
    """The number of cells that are not empty."""
    return sum(1 for cell in cells if tidy(cell))


def headings(cells: Sequence[str]) -> list[str]:
    """The names in a header row, up to the last."""
    names = [text_of(cell) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def find_header(head: Sequence[Row], recognise: Recogniser | None) -> Header:
    """The first row with known names, or else the first that is as full as the rows under it."""
    known = (i for i, (_, cells) in enumerate(head) if recognise and recognise(headings(cells)))
    position = next(known, None)
    recognised = position is not None
    if position is None:
        position = _first_full_row(head)
    cells = head[position][1]
    fitting = sum(len(other) == len(cells) for _, other in head[position:])
    return Header(recognised, len(cells) > 1, fitting, position)


def _first_full_row(head: Sequence[Row]) -> int:
    """The index of the first row with as many filled cells as is usual under it."""
    sizes = [filled(cells) for _, cells in head]
    for position, (_, cells) in enumerate(head[:-1]):
        below = sorted(sizes[position + 1 :])
        usual = below[(3 * len(below)) // 4] if len(below) > _FEW_ROWS else below[-1]
        # Tables from pandas and R leave the first heading empty, above the rows' labels.
        unnamed_index = not tidy(cells[0]) and sizes[position] > 1
        is_comment = cells[0].startswith("# ")
        if sizes[position] + unnamed_index >= usual and not is_comment:
            return position
    return 0


class Grid(Table):
    """The table in `source`, which gives every row afresh on each pass."""

    def __init__(
        self, name: str, source: Iterable[Chunk], recognise: Recogniser, delimiter: str = ""
    ) -> None:
        super().__init__(name, [], "line" if delimiter else "row")
        self.delimiter = delimiter
        self._source = source
        rows = (row for chunk in source for row in zip(*chunk, strict=True) if filled(row[1]))
        head = list(itertools.islice(rows, HEAD_ROWS))
        if not head:
            raise InputError(f"{self.name} is empty.")
        position = find_header(head, recognise).position
        self.header_line, cells = head[position]
        self.header = headings(cells)
        # Some programs end each row with a delimiter, so the first row may be longer too.
        self._usual_lengths = {len(cells) for _, cells in head[position : position + 2]}
        self._pass_over_title(head[:position])

    def _pass_over_title(self, title: Sequence[Row]) -> None:
        """Note that the rows above the header are ignored; raise if they look like data."""
        for line, cells in title:
            is_comment = cells[0].startswith("#")
            if filled(cells) == filled(self.header) and is_number(cells[-1]) and not is_comment:
                raise self.error(
                    line,
                    f"this looks like data, but the header is on line {self.header_line}. "
                    "Move it under the header or delete it.",
                )
        if title:
            self.notes["title"] = f"The text above line {self.header_line} was taken as a title."

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        width = len(self.header)
        for lines, rows in self._source:
            cells: list[str] = functools.reduce(operator.iadd, rows, [])
            if lines[0] > self.header_line and self._is_regular(rows, cells):
                yield Block(lines, {i: cells[i :: len(rows[0])] for i in columns})
                continue
            kept, cells = [], []
            try:
                for line, row in zip(lines, rows, strict=True):
                    if line > self.header_line and self._is_data(line, row):
                        cells += self._fitted(line, row)
                        kept.append(line)
            finally:
                # The rows before an unreadable one come first, as they may have an error too.
                if kept:
                    yield Block(kept, {i: cells[i::width] for i in columns})

    def _is_regular(self, rows: list[list[str]], cells: list[str]) -> bool:
        """Whether no row needs a closer look, which is quicker to see for all of them at once."""
        length, *others = set(map(len, rows))
        if others or not 0 < len(self.header) <= length or length not in self._usual_lengths:
            return False
        if any(any(cells[i::length]) for i in range(len(self.header), length)):
            return False
        # One column can show that no row is empty or a header. Short cells show it soonest.
        shortest = min(range(len(self.header)), key=lambda i: len(cells[i]) or math.inf)
        for column in (shortest, 0):
            texts = set(map(str.strip, set(cells[column::length])))
            if texts.isdisjoint(("", self.header[column])) and "".join(texts).isprintable():
                return True
        return False

    def _is_data(self, line: int, cells: list[str]) -> bool:
        if not any(map(tidy, cells)):
            return False
        # Files that were joined repeat their header. If it is all numbers, a row may equal it.
        is_header = tidy(cells[0]) == self.header[0] and headings(cells) == self.header
        if is_header and not all(is_number(name) for name in self.header if name):
            self.notes.setdefault("header", f"The header recurs, first on line {line}.")
            return False
        return True

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        """A row padded or cut to the header's width; raise if a cell would be lost."""
        width = len(self.header)
        if len(cells) < width:
            self.notes.setdefault(
                "short", f"Rows that end early, first on line {line}, were taken to end in gaps."
            )
            return cells + [""] * (width - len(cells))
        # In "A,0,5," under "arm,reward,note", a decimal comma pushes an empty cell off the end.
        split_number = (
            self.delimiter == ","
            and len(cells) > width
            and len(cells) not in self._usual_lengths
            and any(left.isdigit() and right.isdigit() for left, right in itertools.pairwise(cells))
        )
        if split_number or any(map(tidy, cells[width:])):
            cause = f"the row has {len(cells)} cells and the header names {width} columns."
            if self.delimiter:
                cause += f" A name or number that holds {self.delimiter!r} needs quotation marks."
            raise self.error(line, cause)
        return cells[:width]
