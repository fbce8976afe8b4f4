"""The Dask cluster behind --scheduler, and what is said when it fails."""

from __future__ import annotations

import contextlib
import functools
import logging
import pickle
import pkgutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, InvalidStateError
from typing import Any

from purex.errors import InputError, PluginError, PurexError, SolverError
from purex.simulation.executors import KEPT_RUNS

# The first contact with a scheduler may take this long.
_CONNECT_SECONDS = 10
# A scheduler that gives no answer for this long is taken to have stopped.
_SILENCE_SECONDS = 60
# This is the time between two checks that the scheduler answers.
_PING_SECONDS = 1
# Taking leave of a scheduler, which may be gone, may take this long.
_CLOSE_SECONDS = 2


@contextlib.contextmanager
def dask_workers(address: str) -> Iterator[tuple[Executor, int]]:
    """The workers of a Dask scheduler, and how many threads they now have."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise PluginError("--scheduler needs Dask: pip install 'purex-bandits[dask]'") from None
    with _quiet_logs():
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
        executor = _DaskExecutor(client, address)
        try:
            yield executor, executor.prepare()
        except KilledWorker:
            raise SolverError(
                f"One task killed every worker that tried it. Each worker needs purex, and "
                f"enough memory. {KEPT_RUNS}"
            ) from None
        finally:
            executor.shutdown()


@contextlib.contextmanager
def _quiet_logs() -> Iterator[None]:
    """Dask logs a traceback for each thing that fails, where purex gives one message."""
    names = ("distributed", "distributed.client", "tornado.application", "asyncio")
    with contextlib.ExitStack() as undo:
        for logger in map(logging.getLogger, names):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


class _DaskExecutor(Executor):
    """Dask's executor, with tasks that fail if the scheduler stops. Its own can wait for ever."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._executor = client.get_executor(pure=False)
        self._pending: set[Future[Any]] = set()
        self._ended = threading.Event()

    def prepare(self) -> int:
        """See that the cluster has purex, begin to ping it, and count its threads."""
        self._require_purex(self._client.run_on_scheduler, "The Dask scheduler")
        self._require_purex(self._client.run, "A worker of the Dask scheduler")
        threading.Thread(target=self._ping_until_ended, daemon=True).start()
        return self._count_threads()

    def submit(self, function: Callable[..., Any], /, *given: Any, **named: Any) -> Future[Any]:
        # A worker dies of a task that it cannot load. So the task is a local function, which is
        # sent whole, and a worker that joins without purex raises an ordinary error inside it.
        def unpack_and_call(packed: bytes) -> Any:
            return pickle.loads(packed)()

        future: Future[Any] = Future()
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        if self._ended.is_set() or self._client.status != "running":
            raise self._stopped_error()
        packed = pickle.dumps(functools.partial(function, *given, **named))
        task = self._executor.submit(unpack_and_call, packed)
        task.add_done_callback(lambda done: self._pass_on(done, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Leave the scheduler, which then drops the tasks that are left."""
        self._ended.set()
        with contextlib.suppress(OSError, CancelledError):
            self._client.close(timeout=_CLOSE_SECONDS)

    def _require_purex(self, run: Callable[..., Any], who: str) -> None:
        """Raise unless purex can be imported wherever `run` runs a function."""
        try:
            # The function is of the standard library, so a machine without purex can load it.
            run(pkgutil.resolve_name, "purex:__version__")
        except (ImportError, AttributeError):
            raise PluginError(
                f"{who} at {self._address} lacks purex. Install purex-bandits for the scheduler "
                "and for every worker."
            ) from None
        except OSError:
            raise self._stopped_error() from None

    def _count_threads(self) -> int:
        """Ask the scheduler how many threads its workers have. It raises if there is no answer."""
        scheduler = self._client.scheduler
        if scheduler is None:
            raise self._stopped_error()
        try:
            return sum(
                self._client.sync(scheduler.ncores, callback_timeout=_SILENCE_SECONDS).values()
            )
        except (OSError, RuntimeError, CancelledError):
            raise self._stopped_error() from None

    def _ping_until_ended(self) -> None:
        """Keep asking the scheduler for an answer. If none comes, fail every pending task."""
        try:
            while not self._ended.wait(_PING_SECONDS):
                self._count_threads()
        except PurexError as error:
            self._ended.set()
            for future in self._pending.copy():
                with contextlib.suppress(InvalidStateError):
                    future.set_exception(error)

    def _pass_on(self, task: Future[Any], future: Future[Any]) -> None:
        """Give the outcome of Dask's task to the future that the caller holds."""
        # The future may be settled already: cancelled by the caller, or failed by a lost ping.
        with contextlib.suppress(InvalidStateError):
            if task.cancelled():
                future.set_exception(self._stopped_error())
            elif (error := task.exception()) is not None:
                future.set_exception(error)
            else:
                future.set_result(task.result())

    def _stopped_error(self) -> SolverError:
        return SolverError(
            f"The Dask scheduler at {self._address} has stopped, or no longer answers. {KEPT_RUNS}"
        )
