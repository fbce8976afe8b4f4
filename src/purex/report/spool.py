"""A list that is kept on disk, for output that is too long to hold in memory."""

from __future__ import annotations

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")

# A spool stays in memory up to this size, so that short output needs no temporary folder.
_BYTES_IN_MEMORY = 1 << 16


class Spool(Generic[Item]):
    """Items that are appended one by one, and can be gone through any number of times."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._length = 0
        weakref.finalize(self, self._file.close)

    def append(self, item: Item) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(pickle.dumps(item))
        # A full disk must show now, and not once part of the output has been printed.
        self._file.flush()
        self._length += 1

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Item]:
        position = 0
        for _ in range(self._length):
            self._file.seek(position)
            item = pickle.load(self._file)
            position = self._file.tell()
            yield item
