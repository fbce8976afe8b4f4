"""The pages on which SQLite keeps the events.

Reading a million outcomes as rows takes seconds, and a checksum of their pages takes milliseconds.
Events are only appended, so a page that is full is never written again. If those pages are byte for
byte as they were when their rows were checked, then so are the rows, whatever program or accident
has been at the file. The layout is SQLite's own, which it documents and promises to keep.
"""

from __future__ import annotations

import itertools
import struct
import zlib
from collections.abc import Iterator

import numpy as np

from purex.arrays import Ints
from purex.storage.checkpoints import UnusableError
from purex.storage.database import ReadBytes

# The header of the file has the size of a page, and the first page of the list of free ones.
_FILE_HEADER = struct.Struct(">16xH14xI")
# A page begins with its type, its number of cells, and where their content starts. A branch then
# has its last child. After that come the offsets of the cells.
_PAGE_HEADER = struct.Struct(">BxxHHx")
_N_CELLS_AT = 3
_BRANCH, _LEAF = 5, 13
# A branch's cell has a page's number in this many bytes, and then the last position under it.
_NUMBER_BYTES = 4
# A position is written seven bits to a byte, with this bit set in all but the last.
_MORE = 0x80
# Reading this many pages at a time keeps them in the processor's cache.
_PAGES_PER_READ = 128


class EventPages:
    """The leaves of the table of events. A malformed page may make any method raise anything.

    Parameters
    ----------
    read
        Gives the bytes of the database.
    root
        The number of the table's first page.
    other_roots
        Those of the other tables.

    Attributes
    ----------
    ends
        The position of the last event on each leaf.
    """

    def __init__(self, read: ReadBytes, root: int, other_roots: list[int]) -> None:
        self._read = read
        size, first_free = _FILE_HEADER.unpack(read(0, _FILE_HEADER.size))
        self._size = 1 << 16 if size == 1 else size

        used = [np.array([1, *other_roots]), *self._free_pages(first_free)]
        # The tree is read level by level. Only the last page of a level has no stated end.
        level, ends = np.array([root]), np.zeros(1, dtype=np.int64)
        while self._page(level[0])[0] != _LEAF:
            used.append(level)
            _require_distinct(used)
            branches = map(self._children, level.tolist(), ends.tolist())
            level, ends = map(np.concatenate, zip(*branches, strict=True))
        # A page that is wrongly listed as free would be written over.
        _require_distinct([*used, level])
        self._leaves = level
        self.ends: Ints = ends
        ends[-1] = (ends[-2] if len(ends) > 1 else 0) + self._rows_on_last_leaf()

    def count_full(self, position: int) -> int:
        """How many leaves are full, and have no event beyond this position."""
        return int(np.searchsorted(self.ends[:-1], position, side="right"))

    def checksum(self, start: int, end: int, before: int = 0) -> int:
        """The CRC-32 of these leaves, going on from that of the leaves before them.

        Each must have as many rows as the branches say, if the events are numbered from 1.
        """
        numbers, n_rows = self._leaves[start:end], np.diff(self.ends, prepend=0)[start:end]
        gaps = (np.flatnonzero(np.diff(numbers) != 1) + 1).tolist()
        cuts = sorted({*range(0, len(numbers), _PAGES_PER_READ), *gaps, len(numbers)})
        kinds, n_cells = np.zeros((2, len(numbers)), dtype=np.int64)
        for first, stop in itertools.pairwise(cuts):
            pages = self._page(numbers[first], stop - first)
            before = zlib.crc32(pages, before)
            kinds[first:stop] = np.frombuffer(pages, np.uint8)[:: self._size]
            n_cells[first:stop] = np.ndarray(stop - first, ">u2", pages, _N_CELLS_AT, [self._size])
        if (kinds != _LEAF).any() or (n_cells != n_rows).any():
            raise UnusableError("the events are not numbered in order")
        return before

    def _page(self, number: int, count: int = 1) -> bytes | memoryview:
        pages = self._read((int(number) - 1) * self._size, count * self._size)
        if number < 1 or len(pages) != count * self._size:
            raise UnusableError("a page does not exist")
        return pages

    def _children(self, number: int, end: int) -> tuple[Ints, Ints]:
        """The pages under a branch that ends at a position, and the position at which each ends."""
        page = self._page(number)
        kind, n_cells, _ = _PAGE_HEADER.unpack_from(page)
        if kind != _BRANCH:
            raise UnusableError("a page is not a branch")
        last_child, *offsets = struct.unpack_from(f">I{n_cells}H", page, _PAGE_HEADER.size)
        octets, at = np.frombuffer(page, np.uint8), np.array(offsets, dtype=np.int64)
        children = octets[at[:, None] + np.arange(_NUMBER_BYTES)].view(">u4").ravel()

        at += _NUMBER_BYTES
        ends, unfinished = np.zeros(n_cells, dtype=np.int64), np.arange(n_cells)
        while len(unfinished):
            digits = octets[at[unfinished]]
            ends[unfinished] = ends[unfinished] * _MORE + digits % _MORE
            unfinished = unfinished[digits >= _MORE]
            at += 1
        return np.append(children.astype(np.int64), last_child), np.append(ends, end)

    def _rows_on_last_leaf(self) -> int:
        """No branch confirms their number. But each new row is put just below the one before it."""
        page = self._page(self._leaves[-1])
        _, n_cells, content = _PAGE_HEADER.unpack_from(page)
        if struct.unpack_from(f">{n_cells}H", page, _PAGE_HEADER.size)[-1:] != (content,):
            raise UnusableError("the last page has lost a row")
        return int(n_cells)

    def _free_pages(self, trunk: int) -> Iterator[Ints]:
        """A page of the list has the number of the next, a count, and so many free pages."""
        trunks = set()
        while trunk and trunk not in trunks:
            trunks.add(trunk)
            words = np.frombuffer(self._page(trunk), ">u4").astype(np.int64)
            yield np.append(words[2 : 2 + words[1]], trunk)
            trunk = int(words[0])


def _require_distinct(pages: list[Ints]) -> None:
    if not np.diff(np.sort(np.concatenate(pages))).all():
        raise UnusableError("a page is used twice")
