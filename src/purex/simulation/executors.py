"""The workers behind --jobs."""

from __future__ import annotations

import contextlib
import importlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from typing import Any

from purex.errors import SolverError

_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_MOST_ON_WINDOWS = 61  # Python refuses a larger pool there.
KEPT_RUNS = "With --out, the finished runs are kept and the same command goes on from them."


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Pool(ProcessPoolExecutor):
    """Its tasks end with its workers. Python 3.11 prints a traceback if one was also cancelled."""

    def submit(self, function: Callable[..., Any], /, *given: Any, **named: Any) -> Future[Any]:
        future = super().submit(function, *given, **named)
        future.cancel = lambda: False  # type: ignore[method-assign]
        return future


@contextlib.contextmanager
def local_workers(count: int) -> Iterator[Executor | None]:
    """Processes that end with this one, however it ends; None if one is enough."""
    if count == 1:
        yield None
        return
    if sys.platform == "win32":
        count = min(count, _MOST_ON_WINDOWS)
    others = set(multiprocessing.active_children())
    # Not fork: the solvers and the command have threads.
    pool = _Pool(count, multiprocessing.get_context("spawn"), _follow_parent)
    with _inherited_by_workers():
        for _ in range(count):  # start them all now, to load while this process prepares the jobs
            pool.submit(os.getpid)
    workers = set(multiprocessing.active_children()) - others
    try:
        yield pool
    except BrokenExecutor:
        raise SolverError(
            f"A worker process died; it may have run out of memory. {KEPT_RUNS}"
        ) from None
    finally:
        for worker in workers:
            worker.terminate()
        pool.shutdown()


@contextlib.contextmanager
def _inherited_by_workers() -> Iterator[None]:
    """Workers use one thread each, and leave Ctrl-C to the parent."""
    with contextlib.ExitStack() as undo:
        for name in set(_ONE_THREAD) - set(os.environ):
            os.environ[name] = "1"
            undo.callback(os.environ.pop, name)
        if threading.current_thread() is threading.main_thread():
            undo.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
        yield


def _follow_parent() -> None:
    def wait() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
    importlib.import_module("purex.simulation.dispatch")
