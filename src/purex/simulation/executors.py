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

# These variables of the environment set how many threads the numerical libraries start.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# Python refuses a larger pool than this on Windows.
_MAX_WORKERS_ON_WINDOWS = 61
#: Every message about lost workers ends with this.
KEPT_RUNS = "With --out, the finished runs are kept and the same command goes on from them."


class _Pool(ProcessPoolExecutor):
    """A pool whose tasks cannot be cancelled.

    They end with its workers, and Python 3.11 prints a traceback if one was also cancelled.
    """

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
        count = min(count, _MAX_WORKERS_ON_WINDOWS)
    others = set(multiprocessing.active_children())
    # Workers are spawned, since a fork is unsafe while the solvers and the command have threads.
    pool = _Pool(count, multiprocessing.get_context("spawn"), _start_worker)
    with _inherited_by_workers():
        # All the workers are started now, so that they load while this process prepares the jobs.
        for _ in range(count):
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
        for name in set(_THREAD_VARIABLES) - set(os.environ):
            os.environ[name] = "1"
            undo.callback(os.environ.pop, name)
        if threading.current_thread() is threading.main_thread():
            previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            undo.callback(signal.signal, signal.SIGINT, previous_handler)
        yield


def _start_worker() -> None:
    """Have this worker end when its parent does, and load purex before the first task."""

    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    importlib.import_module("purex.simulation.dispatch")
