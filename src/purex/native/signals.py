"""Holding signals back while a kernel is interpreted.

Python acts on Ctrl-C only between its own instructions. So a compiled kernel can be stopped only
where it calls back to Python, and an experiment relies on that to keep its tally whole. An
interpreted kernel must be no easier to stop.
"""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

# These are the signals whose handlers commonly raise, or look at an experiment. No system has all.
_NAMES = ("SIGINT", "SIGTERM", "SIGALRM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


class SignalIsWaiting(BaseException):
    """Ends some long work that can be left undone. As a BaseException, it passes through numba."""


class _Gate:
    """Stands in front of the main thread's handlers, and keeps what comes while it is shut."""

    def __init__(self) -> None:
        self.is_shut = False
        self.handlers: dict[int, Any] = {}
        self.kept: list[tuple[int, FrameType | None]] = []

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.is_shut:
            self.kept.append((number, frame))
        else:
            self.handlers[number](number, frame)

    def open(self) -> None:
        """Let signals through, beginning with those that were kept."""
        self.is_shut = False
        while self.kept:
            self(*self.kept.pop(0))


_gate = _Gate()


@contextlib.contextmanager
def held() -> Iterator[None]:
    """A block that no signal interrupts. Any that came are handled when it ends."""
    if not _is_main_thread():
        yield
        return
    replaced = []
    try:
        _gate.is_shut = True
        for number in _SIGNALS:
            handler = signal.getsignal(number)
            if callable(handler) and not isinstance(handler, _Gate):
                _gate.handlers[number] = handler
                replaced.append(number)
                signal.signal(number, _gate)
        yield
    finally:
        try:
            for number in replaced:
                # A debugger, or a callback, may have set a handler of its own since.
                if isinstance(signal.getsignal(number), _Gate):
                    signal.signal(number, _gate.handlers[number])
        finally:
            _gate.open()


@contextlib.contextmanager
def let_through() -> Iterator[None]:
    """Within `held`, a block in which signals are handled as usual."""
    if not _is_main_thread():
        yield
        return
    try:
        _gate.open()
        yield
    finally:
        _gate.is_shut = True


def give_way() -> None:
    """Raise `SignalIsWaiting` if a signal is being held back from this thread."""
    if _gate.is_shut and _gate.kept and _is_main_thread():
        raise SignalIsWaiting


def _is_main_thread() -> bool:
    """Python handles signals in the main thread alone."""
    return threading.current_thread() is threading.main_thread()
