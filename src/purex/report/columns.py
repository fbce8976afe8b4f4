"""Aligned columns for a terminal."""

from __future__ import annotations

import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from purex.printing import printable

#: A table of arms is cut to this many rows in a terminal.
MOST_ROWS_IN_TERMINAL = 60

# A terminal gives two places to the characters that Unicode classes as wide or full-width.
_DOUBLE_WIDTH = ("W", "F")


def columns(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> str:
    """A table whose first `left` columns are aligned left, and the others right."""
    return "\n".join(aligned_lines(header, list(rows), left))


def aligned_lines(header: Sequence[str], rows: Iterable[Sequence[str]], left: int) -> Iterator[str]:
    """The lines of `columns`. The rows are gone through twice, first to measure them."""
    widths = [0] * len(header)
    for row in itertools.chain([header], rows):
        widths = [
            max(width, _width(printable(cell))) for width, cell in zip(widths, row, strict=True)
        ]
    for row in itertools.chain([header], rows):
        cells = []
        for place, cell in enumerate(map(printable, row)):
            gap = " " * (widths[place] - _width(cell))
            cells.append(cell + gap if place < left else gap + cell)
        yield "  ".join(cells).rstrip()


def largest_rows(sizes: NDArray[Any], limit: int) -> list[int]:
    """The rows to show if there is room for only so many: the largest, in their own order."""
    return sorted(np.argsort(-sizes, kind="stable")[:limit].tolist())


def _width(text: str) -> int:
    """The number of places that the text takes in a terminal."""
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(character) in _DOUBLE_WIDTH else 1
        for character in text
        if not unicodedata.combining(character)
    )
