"""When kernels are compiled.

Compiling takes longer than a small job does. So a kernel that is not in the cache is interpreted,
until interpreting has taken long enough to show that the job is not small. Both ways give the same
results, so this decides only how long a job takes.
"""

from __future__ import annotations

import contextlib
import os

import numba

from purex.errors import InputError
from purex.native.cache import folder

_MODES = ("auto", "always", "never")

# A process interprets for this many seconds of processor time, and then compiles.
_SECONDS_IN_A_PROCESS = 5.0

# Jobs that are each too small to compile for can add up. So every whole second of interpreting is
# also tallied in the cache's folder, and the process that brings the tally to this number compiles.
_SECONDS_IN_ALL = 30
_TALLY = "seconds-interpreted"


def _read_mode() -> str:
    mode = os.environ.get("PUREX_COMPILE", "").strip().lower() or "auto"
    if mode not in _MODES:
        raise InputError(f"PUREX_COMPILE must be auto, always or never; got {mode!r}.")
    return "never" if numba.config.DISABLE_JIT else mode


#: One of `auto`, `always` and `never`.
MODE = _read_mode()


class Allowance:
    """The time that this process may still spend interpreting."""

    def __init__(self) -> None:
        #: Once this is true it stays so, and whatever is missing from the cache is compiled.
        self.is_spent = MODE == "always"
        self._seconds = 0.0

    def charge(self, seconds: float) -> None:
        """Count some time spent in the interpreter."""
        whole_before = int(self._seconds)
        self._seconds += seconds
        if self.is_spent or MODE == "never" or int(self._seconds) == whole_before:
            return
        tally = _add_to_tally(int(self._seconds) - whole_before)
        if self._seconds >= _SECONDS_IN_A_PROCESS or tally >= _SECONDS_IN_ALL:
            self.end()
            with contextlib.suppress(OSError):
                (folder() / _TALLY).unlink()

    def end(self) -> None:
        """Compile from now on, unless the user has forbidden it."""
        self.is_spent = MODE != "never"


allowance = Allowance()


def expect_a_large_job() -> None:
    """Say that the work ahead is worth compiling for, so that no time is spent finding out.

    The interpreter can hand over only between kernels. So call this before any kernel whose own
    loops could run for millions of steps.
    """
    allowance.end()


def _add_to_tally(seconds: int) -> int:
    """The tally is a file's length, so processes can add to it at once without a lock."""
    try:
        folder().mkdir(parents=True, exist_ok=True)
        with (folder() / _TALLY).open("ab") as tally:
            tally.write(b"." * seconds)
            return tally.tell()
    except OSError:
        return 0
