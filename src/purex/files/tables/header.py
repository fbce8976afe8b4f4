"""Finding the header among the first rows, under any title."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from purex.files.tables.cells import Row, text_of, tidy

HEAD_ROWS = 100

Recogniser = Callable[[list[str]], bool]


class Header(NamedTuple):
    """Where the header is, and how well the rows fit it; a larger tuple is a better fit."""

    recognised: bool
    several_columns: bool
    rows_of_its_width: int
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
    sizes = [filled(cells) for _, cells in head]
    for position, (_, cells) in enumerate(head[:-1]):
        below = sorted(sizes[position + 1 :])
        usual = below[(3 * len(below)) // 4] if len(below) > 4 else below[-1]
        unnamed_index = not tidy(cells[0]) and sizes[position] > 1
        is_comment = cells[0].startswith("# ")
        if sizes[position] + unnamed_index >= usual and not is_comment:
            return position
    return 0
