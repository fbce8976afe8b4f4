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

#: These are exit statuses. A shell reports death by a signal as 128 plus the signal's number.
STATUS_ERROR = 2
STATUS_INTERRUPTED = 130
STATUS_BROKEN_PIPE = 141

# After Ctrl-C, a command has this long to wind up before it is ended by force.
_GRACE_SECONDS = 0.7

# Importing and compiling make many objects and little garbage. Searching them at Python's usual
# rate, and again at exit, would take a quarter of a short command's time.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000

# These are the file descriptors of the standard streams.
_STDOUT = 1
_STDERR = 2

# Python writes one byte for each signal, and this many are read at a time.
_SIGNALS_READ = 64


def prepare() -> None:
    """Let any name be printed in any locale, and make Ctrl-C final."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.unraisablehook = _hush_interrupts
    if threading.current_thread() is threading.main_thread():
        reader, writer = socket.socketpair()
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())
        threading.Thread(target=_exit_after_interrupt, args=(reader, writer), daemon=True).start()


def _hush_interrupts(unraisable: Any) -> None:
    """Ctrl-C that strikes a callback from compiled code would otherwise print a traceback."""
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)


def _exit_after_interrupt(signals: socket.socket, _kept_open: socket.socket) -> None:
    """Wait for Ctrl-C, and end the process if it has not ended by itself soon after.

    Python raises KeyboardInterrupt only between its own instructions: the compiler and the solvers
    can run for seconds without one, and their callbacks swallow the exception.
    """
    while signal.SIGINT not in signals.recv(_SIGNALS_READ):
        pass
    time.sleep(_GRACE_SECONDS)
    os.write(_STDERR, f"\n{INTERRUPTED}\n".encode())
    os._exit(STATUS_INTERRUPTED)


def reserve_stdout() -> TextIO:
    """A private standard output. What libraries and child processes print goes to stderr."""
    sys.stdout.flush()
    private = os.fdopen(os.dup(_STDOUT), "w", encoding="ascii")
    os.dup2(_STDERR, _STDOUT)
    return private


def drop_stdout() -> None:
    """After a broken pipe, keep Python from complaining again as it exits."""
    with contextlib.suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
