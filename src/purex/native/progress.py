"""The line that shows how far compiling has come."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator

from purex.native.symbols import count_kernels

# Where a line cannot be redrawn, as in a log, a new one is printed after this many seconds.
_SECONDS_BETWEEN_LINES = 5.0


class ProgressLine:
    """Writes to the standard error. numba's lock lets only one thread compile at a time."""

    def __init__(self) -> None:
        self._depth = 0
        self._last_printed: float | None = None
        self._drawn = ""

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        """Let the line stand until the outermost of these blocks ends, and then wipe it."""
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            if not self._depth and self._drawn:
                _write(f"\r{' ' * len(self._drawn)}\r")
                self._drawn = ""

    def update(self) -> None:
        """Show that one more kernel is being compiled."""
        now = time.monotonic()
        if self._last_printed is None:
            _write("purex: compiling for this machine; later runs reuse the result.\n")
            self._last_printed = now
        done, known = count_kernels()
        line = f"purex: {done} of {known} functions compiled"
        if sys.stderr is not None and sys.stderr.isatty():
            _write(f"\r{line}")
            self._drawn = line
        elif now - self._last_printed >= _SECONDS_BETWEEN_LINES:
            _write(f"{line}\n")
            self._last_printed = now


def _write(text: str) -> None:
    # A program may have no standard error, or a closed one, and that must not stop it.
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stderr.write(text)
        sys.stderr.flush()


progress_line = ProgressLine()
