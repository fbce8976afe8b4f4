"""Numbering the names in a column, and matching names with a problem's."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from purex import limits
from purex.errors import InputError
from purex.files.tables.cells import folded, hint, keyword, quoted, text_of
from purex.files.tables.table import Block, Table

#: A name of up to this many digits may be a whole number, since it fits in 64 bits.
MAX_NUMBER_DIGITS = 18

# The tests of one file tend to repeat the names of their arms.
_REMEMBERED_NAMES = 1024
# People call a row or a column that sums up the others by these words.
_TOTALS = re.compile(
    r"(grand|sub)?totals?|sum|overall|average|avg|mean|median|gesamt|summe|mittelwert|moyenne"
)
# Terminal colours and a stray mark at the end get into names by copying and pasting.
_DEBRIS = re.compile(r"\x1b\[[0-9;]*m|(?<=\w)[.,;]$")
# A program may write the whole number 3 as 3.0.
_WHOLE = re.compile(rf"(0|[1-9][0-9]{{0,{MAX_NUMBER_DIGITS - 1}}})(?:\.0+)?")


def is_total(name: str) -> bool:
    """Whether a name is what people call a row or column that sums up the others."""
    return bool(name[:1].isalpha() and _TOTALS.fullmatch(keyword(name)))


def numeric_order(names: Sequence[str]) -> list[int] | None:
    """The positions of the names by value, if all are whole numbers."""
    if not all(name.isdecimal() and len(name) <= MAX_NUMBER_DIGITS for name in names):
        return None
    return sorted(range(len(names)), key=lambda position: int(names[position]))


class Names:
    """The distinct names met so far, numbered in that order.

    Two names that differ only in case, spacing or a final full stop may be one arm or two, so they
    are an error unless both are in `distinct`.
    """

    def __init__(self, table: Table, distinct: Collection[str], limit: int | None = None) -> None:
        self.names: list[str] = []
        #: The line on which each name first appears.
        self.lines: list[int] = []
        self._table = table
        self._distinct = distinct
        self._limit = limits.MAX_ARMS if limit is None else limit
        self._by_cell: dict[str, int] = {}
        self._by_name: dict[str, int] = {}
        self._by_likeness: dict[str, int] = {}

    def checked(self, block: Block, column: int) -> Block:
        """The block, once each name in one of its columns has a number."""
        for cell, line in zip(block.columns[column], block.lines, strict=True):
            if cell not in self._by_cell:
                self.index(cell, line, column)
        return block

    def indices(self, block: Block, column: int) -> NDArray[np.int32]:
        """The number of each name in a column of a block."""
        cells = block.columns[column]
        try:
            return np.fromiter(map(self._by_cell.__getitem__, cells), np.int32, len(cells))
        except KeyError:
            return self.indices(self.checked(block, column), column)

    def index(self, cell: str, line: int, column: int) -> int:
        """The number of the name in a cell."""
        index = self._by_cell.get(cell)
        if index is None:
            name = text_of(cell)
            # Spellings that look exactly alike on a screen are the same name.
            canonical = unicodedata.normalize("NFC", name).replace("\u00a0", " ")
            if canonical not in self._by_name:
                self._by_name[canonical] = self._add(name, line, column)
            index = self._by_cell[cell] = self._by_name[canonical]
        return index

    def _add(self, name: str, line: int, column: int) -> int:
        """Number a new name, unless it is empty, one too many, or nearly the same as another."""
        if not name:
            raise self._table.error(
                line,
                "the name is missing. Fill it in, or delete the row if it is a note or a total.",
                column,
            )
        index = len(self.names)
        if index == self._limit:
            raise self._table.error(
                line, f"there are more than {self._limit:,} different names, the limit.", column
            )
        alike = self._by_likeness.setdefault(likeness_of(name), index)
        if alike != index and not (name in self._distinct and self.names[alike] in self._distinct):
            raise self._table.error(
                line,
                f"{quoted(name)} is nearly {quoted(self.names[alike])} on line "
                f"{self.lines[alike]}. Spell them alike if they are the same, "
                "or further apart if they are not.",
                column,
            )
        self.names.append(name)
        self.lines.append(line)
        return index


@functools.lru_cache(_REMEMBERED_NAMES)
def likeness_of(cell: str) -> str:
    """A key that is the same for cells that `Names` takes for one name, or for nearly one."""
    return _likeness(_DEBRIS.sub("", text_of(cell)))


def _likeness(name: str) -> str:
    """A key that is the same for names which a person would take for one."""
    whole = _WHOLE.fullmatch(name)
    return whole[1] if whole else folded(name)


def find_names(names: Sequence[str], known: Sequence[str], kind: str = "arm") -> list[int]:
    """The position in `known` of each name; case and spacing count only where they must.

    Raises
    ------
    InputError
        If a name is not known. The message suggests the nearest.
    """
    exact = {name: position for position, name in enumerate(known)}
    if len(exact) < len(known):
        repeated = Counter(known).most_common(1)[0][0]
        raise InputError(f"The {kind} {quoted(repeated)} is listed twice.")
    alike: dict[str, list[int]] = {}
    for position, name in enumerate(known):
        alike.setdefault(_likeness(name), []).append(position)
    positions = []
    for name in names:
        found = [exact[name]] if name in exact else alike.get(_likeness(name), [])
        if len(found) != 1:
            raise InputError(f"There is no {kind} {quoted(name)}. {hint(name, known)}")
        positions.append(found[0])
    return positions
