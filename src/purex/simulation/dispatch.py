"""Sharing runs among workers. How they are shared never changes a result."""

from __future__ import annotations

import heapq
import math
import queue
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, Future

import cloudpickle

import purex
from purex.arrays import brief
from purex.errors import InputError, PluginError, SolverError
from purex.native.pacing import expect_a_large_job
from purex.simulation.jobs import Batch, Job, Runner

# A task returns after about this long, so that little work is lost or held back by one worker.
_TASK_SECONDS = 0.4
# A job's runs are first split into about this many tasks. Each is halved whenever it returns.
_INITIAL_TASKS_PER_JOB = 8
# The executor is given at most this many tasks at a time.
_MAX_SUBMITTED_TASKS = 1024
# Each thread of a worker keeps the runners of this many jobs, those that it used last.
_MAX_CACHED_RUNNERS = 8
# The wait for a task is broken this often, because on some systems an endless wait misses Ctrl-C.
_POLL_SECONDS = 0.5

# More runs than this are seldom over before the loop could have been compiled.
_MOST_RUNS_OF_A_SMALL_JOB = 5

_this_thread = threading.local()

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
    if sum(len(runs) for each in missing for runs in each) > _MOST_RUNS_OF_A_SMALL_JOB:
        expect_a_large_job()
    if executor is not None and runners:
        # The workers build their own runners. In a large job, one round here fills their cache.
        runners.popitem()[1].warm()
        runners.clear()
        _share(packed, missing, executor, deliver)
        return
    for index in list(runners):
        runner = runners.pop(index)
        for runs in missing[index]:
            while runs:
                batch = runner.play(runs, _TASK_SECONDS)
                deliver(index, batch)
                runs = range(batch.runs.stop, runs.stop)


def _share(
    packed: dict[int, bytes], missing: Sequence[list[range]], executor: Executor, deliver: Deliver
) -> None:
    """A task returns after a short time, and what it left is halved and sent again.

    So the number of tasks grows to suit any number of workers, and none holds back much work.
    """
    # Workers cache runners by key, and a key must not recur in a later call with other jobs.
    dispatch_id = uuid.uuid4().hex
    # This is a heap of (job, first run, end), so the earliest runs of the earliest job go first.
    waiting = [
        (index, part.start, part.stop)
        for index in packed
        for runs in missing[index]
        for part in _split(runs, max(1, _INITIAL_TASKS_PER_JOB // len(missing[index])))
    ]
    submitted: dict[Future[Batch], tuple[int, int]] = {}
    finished = queue.SimpleQueue[Future[Batch]]()
    try:
        while waiting or submitted:
            while waiting and len(submitted) < _MAX_SUBMITTED_TASKS:
                index, start, stop = heapq.heappop(waiting)
                future = executor.submit(work, f"{dispatch_id}-{index}", packed[index], start, stop)
                submitted[future] = index, stop
                future.add_done_callback(finished.put)
            try:
                future = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            index, stop = submitted.pop(future)
            batch = _result_of(future)
            deliver(index, batch)
            rest = range(batch.runs.stop, stop)
            for part in _split(rest, 2):
                heapq.heappush(waiting, (index, part.start, part.stop))
    finally:
        for future in submitted:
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
        module = error.name if isinstance(error, ModuleNotFoundError) else None
        if not wrapped and (module or "").partition(".")[0] != "purex":
            raise
        raise PluginError(
            "The scheduler or a worker cannot load purex. Install purex-bandits for the "
            "scheduler and for every worker."
        ) from error


def _split(runs: range, parts: int) -> list[range]:
    """The runs in at most this many parts, none of them empty."""
    size = max(1, math.ceil(len(runs) / parts))
    return [runs[start : start + size] for start in range(0, len(runs), size)]


def _pack(job: Job) -> bytes:
    """A job as bytes, in two layers, so that a worker can check the version before loading it."""
    try:
        return bytes(cloudpickle.dumps((purex.__version__, cloudpickle.dumps(job))))
    except Exception as error:
        raise InputError(
            f"{type(job.structure).__name__} or one of the rules cannot be sent to workers: "
            f"{error}. Keep open files, locks and solved cvxpy problems out of their attributes."
        ) from error


def _unpack(packed: bytes) -> Job:
    """The job that `_pack` made, if this worker has the same purex and all that the job needs."""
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
    """What a worker runs. Each thread has its own copy of the job.

    Workers find this function by its name, so one of another release needs the name unchanged to
    report that the versions differ.
    """
    runners: dict[str, Runner] = vars(_this_thread).setdefault("runners", {})
    # Taking the runner out and putting it back keeps the dictionary in order of last use.
    runner = runners.pop(key, None) or Runner(_unpack(packed))
    batch = runner.play(range(start, stop), _TASK_SECONDS)
    runners[key] = runner
    if len(runners) > _MAX_CACHED_RUNNERS:
        del runners[next(iter(runners))]
    return batch
