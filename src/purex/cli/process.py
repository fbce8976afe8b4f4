"""What the command does to its own process: Ctrl-C, the standard streams, the collector."""

from __future__ import annotations

import atexit
import contextlib
import gc
import io
import os
import signal
import socket
import sys
import threading
import time
from typing import Any, TextIO

INTERRUPTED = "purex: interrupted."
_GRACE = 0.7  # seconds that a command has to wind up after Ctrl-C


def prepare() -> None:
    """Let any name be printed in any locale, and make Ctrl-C final."""
    # Importing and compiling make many objects and little garbage. Searching them at Python's
    # usual rate, and again at exit, would take a quarter of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.unraisablehook = _hush_interrupts
    if threading.current_thread() is threading.main_thread():
        ends = socket.socketpair()
        ends[1].setblocking(False)
        signal.set_wakeup_fd(ends[1].fileno())
        threading.Thread(target=_exit_after_interrupt, args=ends, daemon=True).start()


def _hush_interrupts(unraisable: Any) -> None:
    """Ctrl-C that strikes a callback from compiled code would otherwise print a traceback."""
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)


def _exit_after_interrupt(heard: socket.socket, _kept_open: socket.socket) -> None:
    # Python raises KeyboardInterrupt only between its own instructions: the compiler and the
    # solvers can run for seconds without one, and their callbacks swallow the exception.
    while signal.SIGINT not in heard.recv(64):
        pass
    time.sleep(_GRACE)
    os.write(2, f"\n{INTERRUPTED}\n".encode())
    os._exit(130)


def reserve_stdout() -> TextIO:
    """A private standard output. What libraries and child processes print goes to stderr."""
    sys.stdout.flush()
    private = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)
    return private


def drop_stdout() -> None:
    """After a broken pipe, keep Python from complaining again as it exits."""
    with contextlib.suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
