"""Sharing runs among workers. How they are shared never changes a result."""

from __future__ import annotations

import heapq
import queue
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, Future

import cloudpickle

import purex
from purex.arrays import brief
from purex.errors import InputError, PluginError, SolverError
from purex.simulation.jobs import Batch, Job, Runner

_SLICE = 0.4  # seconds of work in a task
_FIRST_TASKS, _MOST_TASKS = 8, 1024
_KEPT = 8  # runners, in each thread of a worker
_local = threading.local()

#: Called with a job's index and some of its runs.
Deliver = Callable[[int, Batch], None]


def dispatch(
    jobs: Sequence[Job],
    missing: Sequence[list[range]],
    executor: Executor | None,
    deliver: Deliver,
    begin: Callable[[], None] = lambda: None,
) -> None:
    """Play the missing runs of each job. `begin` is called once the jobs have proved sound."""
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise InputError(f"executor must be a concurrent.futures.Executor; got {brief(executor)}.")
    # Refuse a rule that does not suit its problem before any work, and compile only once.
    runners = {index: Runner(job) for index, job in enumerate(jobs) if missing[index]}
    packed = {index: _pack(jobs[index]) for index in runners if executor is not None}
    begin()
    if executor is not None and runners:
        runners.popitem()[1].warm()
        runners.clear()
        _share(packed, missing, executor, deliver)
        return
    for index in list(runners):
        runner = runners.pop(index)
        for runs in missing[index]:
            while runs:
                batch = runner.play(runs, _SLICE)
                deliver(index, batch)
                runs = range(batch.runs.stop, runs.stop)


def _share(
    packed: dict[int, bytes], missing: Sequence[list[range]], executor: Executor, deliver: Deliver
) -> None:
    """A task returns after a short time, and what it left is halved and sent again.

    So the number of tasks grows to suit any number of workers, and none holds back much work.
    """
    token = uuid.uuid4().hex
    waiting = [
        (index, part.start, part.stop)
        for index in packed
        for runs in missing[index]
        for part in _split(runs, max(1, _FIRST_TASKS // len(missing[index])))
    ]
    flying: dict[Future[Batch], tuple[int, int]] = {}
    landed = queue.SimpleQueue[Future[Batch]]()
    try:
        while waiting or flying:
            while waiting and len(flying) < _MOST_TASKS:
                index, start, stop = heapq.heappop(waiting)
                future = executor.submit(work, f"{token}-{index}", packed[index], start, stop)
                flying[future] = index, stop
                future.add_done_callback(landed.put)
            try:
                future = landed.get(timeout=0.5)  # on some systems an endless wait misses Ctrl-C
            except queue.Empty:
                continue
            index, stop = flying.pop(future)
            batch = _result_of(future)
            deliver(index, batch)
            rest = range(batch.runs.stop, stop)
            for part in _split(rest, 2):
                heapq.heappush(waiting, (index, part.start, part.stop))
    finally:
        for future in flying:
            future.cancel()


def _result_of(future: Future[Batch]) -> Batch:
    """A task's runs. The failures of a cluster are given their cause."""
    try:
        return future.result()
    except CancelledError:
        raise SolverError(
            "The executor cancelled a task: it was shut down, or its scheduler has stopped."
        ) from None
    except (ModuleNotFoundError, RuntimeError) as error:
        # Dask's scheduler wraps the error of a task that it cannot load.
        wrapped = "deserialization of the task graph" in str(error)
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if not wrapped and (missing or "").partition(".")[0] != "purex":
            raise
        raise PluginError(
            "The scheduler or a worker cannot load purex. Install purex-bandits for the "
            "scheduler and for every worker."
        ) from error


def _split(runs: range, parts: int) -> list[range]:
    size = max(1, -(-len(runs) // parts))
    return [runs[start : start + size] for start in range(0, len(runs), size)]


def _pack(job: Job) -> bytes:
    try:
        return bytes(cloudpickle.dumps((purex.__version__, cloudpickle.dumps(job))))
    except Exception as error:
        raise InputError(
            f"{type(job.structure).__name__} or one of the rules cannot be sent to workers: "
            f"{error}. Keep open files, locks and solved cvxpy problems out of their attributes."
        ) from error


def _unpack(packed: bytes) -> Job:
    version, job = cloudpickle.loads(packed)
    if version != purex.__version__:
        raise PluginError(f"A worker has purex {purex.__version__}. Install {version} on it.")
    try:
        return cloudpickle.loads(job)  # type: ignore[no-any-return]
    except ImportError as error:
        raise PluginError(
            f"A worker lacks what the job needs: {error}. Install it there."
        ) from None


def work(key: str, packed: bytes, start: int, stop: int) -> Batch:
    """What a worker runs. Each thread has its own copy of the job."""
    runners: dict[str, Runner] = vars(_local).setdefault("runners", {})
    runner = runners.pop(key, None) or Runner(_unpack(packed))
    batch = runner.play(range(start, stop), _SLICE)
    runners[key] = runner
    if len(runners) > _KEPT:
        del runners[next(iter(runners))]
    return batch
