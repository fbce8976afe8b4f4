"""What has been compiled in this process, so that no set is compiled twice.

A key is a digest of everything that its value was made from, so a value is never out of date. Only
descriptions of sets are kept, in read-only arrays. Each solver, with its warm start, belongs to one
projector.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

_MOST_BYTES = 32_000_000
# The Python objects around one value's arrays take about this much.
_BYTES_OF_ENTRY = 2000

Value = TypeVar("Value")


class Memory(Generic[Value]):
    """The values that were used last, within a limit on their size. Threads may share it."""

    def __init__(
        self, arrays_of: Callable[[Value], Iterable[NDArray[Any]]], most_bytes: int = _MOST_BYTES
    ) -> None:
        self._arrays_of = arrays_of
        self._most_bytes = most_bytes
        self._entries: OrderedDict[bytes, tuple[Value, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def recall(self, key: bytes | None, make: Callable[[], Value]) -> Value:
        """The value for a key, which is made if it is not known. With no key it is not kept."""
        with self._lock:
            if key is not None and key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key][0]
        value = make()
        size = _BYTES_OF_ENTRY
        for array in self._arrays_of(value):
            array.setflags(write=False)
            size += array.nbytes
        with self._lock:
            if key is not None and key not in self._entries and size <= self._most_bytes:
                self._entries[key] = value, size
                self._bytes += size
                while self._bytes > self._most_bytes:
                    self._bytes -= self._entries.popitem(last=False)[1][1]
        return value
