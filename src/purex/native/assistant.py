"""A second process that compiles part of a long list of kernels, on another core.

It works from one end of the list and its parent from the other, and they share nothing but the
cache. The parent never waits for it. So if it fails, or cannot be started, only time is lost.
"""

from __future__ import annotations

import contextlib
import importlib
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

from purex.native.machine import cores
from purex.native.symbols import count_kernels

# With a shorter list than this, or with fewer kernels to compile once their callees are counted,
# the parent would be done before the assistant had begun.
_SHORTEST_LIST = 4
_FEWEST_KERNELS = 30

# The assistant takes its parent's search path before it imports purex, and then reads its work.
_PROGRAM = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
from purex.native.assistant import compile_all
compile_all(pickle.load(sys.stdin.buffer))
"""

#: A kernel, and the types of its arguments.
Work = tuple[Any, tuple[Any, ...]]


@contextlib.contextmanager
def assisted(work: Sequence[Work]) -> Iterator[None]:
    """A block during which another process compiles these kernels into the cache, in order."""
    process = None
    if len(work) >= _SHORTEST_LIST and _would_help():
        with contextlib.suppress(OSError, pickle.PicklingError):
            process = _start(work)
    try:
        yield
    finally:
        if process is not None:
            process.kill()
            process.wait()


def _would_help() -> bool:
    compiled, known = count_kernels()
    # A worker's siblings have the other cores. In a bundled or embedding program, `sys.executable`
    # may not be Python at all.
    is_worker = multiprocessing.parent_process() is not None
    is_python = os.path.basename(sys.executable or "").lower().startswith("python")
    return known - compiled >= _FEWEST_KERNELS and cores() > 1 and is_python and not is_worker


def _start(work: Sequence[Work]) -> subprocess.Popen[bytes]:
    named = [(kernel.__module__, kernel.__qualname__, takes) for kernel, takes in work]
    # A file, unlike a pipe, takes any amount without waiting for its reader.
    with tempfile.TemporaryFile() as orders:
        orders.write(pickle.dumps(sys.path) + pickle.dumps(named))
        orders.seek(0)
        return subprocess.Popen(
            # With -P, a file of the user's in the working folder cannot pass for `pickle`.
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=orders,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )


def compile_all(named: list[tuple[str, str, tuple[Any, ...]]]) -> None:
    """The assistant's whole job: compile each kernel that can be found by its module and name."""
    for module, name, takes in named:
        kernel = getattr(importlib.import_module(module), name, None)
        if kernel is not None:
            kernel.compile(takes)
