"""Finding the header among the first rows, under any title."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from purex.files.tables.cells import Row, text_of, tidy

#: The header is looked for in this many rows, and guesses about the columns rest on as many.
HEAD_ROWS = 100
#: Those rows are looked for in this many lines, since some lines may be blank.
HEAD_LINES = 10 * HEAD_ROWS
# With more rows than this, their usual width is the upper quartile. With fewer, it is the largest.
_FEW_ROWS = 4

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
