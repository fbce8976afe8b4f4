"""The pages on which SQLite keeps the events, read from an image of the store.

Reading a million outcomes as rows takes seconds, and a checksum of their pages takes milliseconds.
Events are only appended, so a page that is full is never written again. If those pages are byte for
byte as they were when their rows were checked, then so are the rows, whatever program or accident
has been at the file. The layout is SQLite's own, which it documents and promises to keep.
"""

from __future__ import annotations

import bisect
import struct
import zlib
from collections.abc import Iterator

from purex.storage.checkpoints import UnusableError

# A page begins with its type, its number of cells, and where their content starts. A branch then
# has its last child. After that come the offsets of the cells.
_PAGE_HEADER = struct.Struct(">BxxHHx")
_BRANCH, _LEAF = 5, 13
# These are places in the header of the file. A size of 65,536 is written as 1.
_PAGE_SIZE_AT, _FREE_LIST_AT = 16, 32
_PAGE_NUMBER = struct.Struct(">I")
# An integer is written seven bits to a byte, with this bit set in all but the last.
_MORE = 0x80


class EventPages:
    """The leaves of the table of events, if its tree is sound and its rows are numbered from 1.

    Parameters
    ----------
    image
        The bytes of the database.
    root
        The number of the table's first page.
    other_roots
        Those of the other tables.

    Attributes
    ----------
    ends
        The position of the last event on each leaf.
    """

    def __init__(self, image: bytes, root: int, other_roots: list[int]) -> None:
        self._image = memoryview(image)
        size = int.from_bytes(image[_PAGE_SIZE_AT : _PAGE_SIZE_AT + 2])
        self._size = 1 << 16 if size == 1 else size
        self._used = {1, *other_roots}
        self._leaves: list[memoryview] = []
        self.ends: list[int] = []
        try:
            self._walk(root)
            # A page that is wrongly listed as free would be written over.
            for number in self._free_pages():
                self._take(number)
            self._check_last_leaf()
        except (IndexError, struct.error, RecursionError):
            raise UnusableError("a page is malformed") from None

    def count_full(self, position: int) -> int:
        """How many leaves are full, and have no event beyond this position."""
        return min(bisect.bisect_right(self.ends, position), len(self.ends) - 1)

    def checksum(self, start: int, end: int, before: int = 0) -> int:
        """The CRC-32 of these leaves, going on from that of the leaves before them."""
        for leaf in self._leaves[start:end]:
            before = zlib.crc32(leaf, before)
        return before

    def _take(self, number: int) -> memoryview:
        """A page, which must have had no other use."""
        page = self._image[(number - 1) * self._size : number * self._size]
        if number in self._used or len(page) != self._size:
            raise UnusableError("a page is used twice, or does not exist")
        self._used.add(number)
        return page

    def _walk(self, number: int) -> None:
        page = self._take(number)
        kind, n_cells, _ = _PAGE_HEADER.unpack_from(page)
        if kind == _LEAF:
            self._leaves.append(page)
            self.ends.append((self.ends[-1] if self.ends else 0) + n_cells)
            return
        if kind != _BRANCH:
            raise UnusableError("a page is not of a table")
        last_child, *cells = struct.unpack_from(f">I{n_cells}H", page, _PAGE_HEADER.size)
        for cell in cells:
            self._walk(*_PAGE_NUMBER.unpack_from(page, cell))
            if _integer_at(page, cell + _PAGE_NUMBER.size) != self.ends[-1]:
                raise UnusableError("the events are not numbered in order")
        self._walk(last_child)

    def _check_last_leaf(self) -> None:
        """No branch says where it ends. But each new row is put just below the one before it."""
        page = self._leaves[-1]
        _, n_cells, content = _PAGE_HEADER.unpack_from(page)
        cells = struct.unpack_from(f">{n_cells}H", page, _PAGE_HEADER.size)
        if cells[-1] != content:
            raise UnusableError("the last page has lost a row")

    def _free_pages(self) -> Iterator[int]:
        [trunk] = _PAGE_NUMBER.unpack_from(self._image, _FREE_LIST_AT)
        while trunk:
            yield trunk
            start = (trunk - 1) * self._size
            trunk, count = struct.unpack_from(">II", self._image, start)
            yield from struct.unpack_from(f">{count}I", self._image, start + 2 * _PAGE_NUMBER.size)


def _integer_at(page: memoryview, at: int) -> int:
    number = 0
    while (byte := page[at]) & _MORE:
        number = (number << 7) + byte - _MORE
        at += 1
    return (number << 7) + byte
