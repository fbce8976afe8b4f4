"""Driving an experiment with a function that gives rewards."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import inspect
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from purex import limits
from purex.arrays import as_count, as_number, brief
from purex.engine.result import Result
from purex.errors import InputError
from purex.live import workers
from purex.live.dispatch import Dispatcher, Policy
from purex.live.progress import Shown, Watcher, check_progress
from purex.live.workers import Pull
from purex.storage.tickets import Ticket

if TYPE_CHECKING:
    from purex.live.experiment import Experiment

# Tasks that were cancelled get this many seconds to clean up.
_CLEAN_UP_SECONDS = 1.0


@dataclasses.dataclass(frozen=True)
class Calls:
    """The function to call, and how. It is checked before an experiment or a store is made."""

    pull: Pull
    policy: Policy
    progress: Shown
    executor: Any = None
    #: How many calls the executor is known to make at once.
    n_workers: int = 1


def plain_calls(
    pull: Any,
    batch_size: Any,
    executor: Any,
    concurrency: Any,
    retries: Any,
    timeout: Any,
    progress: Any,
) -> Calls:
    """The arguments of `run`, if they are acceptable."""
    if inspect.iscoroutinefunction(pull):
        raise InputError("pull is an async function, so it needs `await purex.arun(...)`.")
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must have a submit method; got {brief(executor)}.")
    if batch_size is not None:
        batch_size = as_count("batch_size", batch_size, 1, limits.MAX_BATCH)
    size = None if executor is None else workers.count_workers(executor)
    if concurrency is None:
        concurrency = 1 if executor is None else batch_size or size or 1
    calls = async_calls(pull, concurrency, retries, timeout, progress)
    if executor is None and calls.policy.concurrency > limits.MAX_THREADS:
        raise InputError(
            f"concurrency must be at most {limits.MAX_THREADS:,} in threads; got {concurrency:,}. "
            "For more, use arun or an executor."
        )
    policy = dataclasses.replace(calls.policy, batch_size=batch_size)
    if timeout is not None and size is not None and policy.concurrency > size:
        # A call's time in the executor's queue must not count against it.
        policy = dataclasses.replace(policy, concurrency=size)
    return Calls(pull, policy, calls.progress, executor, size or 1)


def async_calls(pull: Any, concurrency: Any, retries: Any, timeout: Any, progress: Any) -> Calls:
    """The arguments of `arun`, if they are acceptable."""
    if not callable(pull):
        raise InputError(f"pull must be a function from an arm to a reward; got {brief(pull)}.")
    if timeout is not None and (timeout := as_number("timeout", timeout)) <= 0:
        raise InputError(f"timeout must be a positive number of seconds; got {timeout:g}.")
    concurrency = as_count("concurrency", concurrency, 1, limits.MAX_BATCH)
    policy = Policy(concurrency, None, as_count("retries", retries, 0), timeout)
    return Calls(pull, policy, check_progress(progress))


def pull_until_done(experiment: Experiment, calls: Calls) -> Result:
    """Pull the open tickets, and then new ones for as long as the experiment issues any."""
    pull, policy = calls.pull, calls.policy
    with _watched(experiment, calls, "error.experiment.run(pull)") as watcher:
        woken = threading.Event()
        if calls.executor is not None:
            where = workers.in_executor(pull, woken.set, calls.executor, calls.n_workers)
        elif policy.concurrency > 1 or policy.timeout is not None:
            where = workers.in_threads(pull, woken.set)
        elif policy.retries:
            where = workers.in_this_thread(pull, woken.set)
        else:
            _pull_one_by_one(experiment, pull, policy.batch_size or 1, watcher)
            return _result(experiment, watcher, 0)

        with contextlib.closing(Dispatcher(experiment, where, policy, watcher)) as dispatcher:
            dispatcher.take(_left_open(experiment))
            while True:
                try:
                    woken.clear()
                    if not dispatcher.step():
                        break
                    woken.wait(dispatcher.patience)
                except BaseException as error:
                    dispatcher.stop(error)
        dispatcher.finish()
        return _result(experiment, watcher, dispatcher.retried)


async def await_until_done(experiment: Experiment, calls: Calls) -> Result:
    """As `pull_until_done`, for an async function."""
    with _watched(experiment, calls, "await error.experiment.arun(pull)") as watcher:
        woken = asyncio.Event()
        tasks: set[asyncio.Task[None]] = set()
        where = workers.in_tasks(calls.pull, woken.set, tasks)
        with contextlib.closing(Dispatcher(experiment, where, calls.policy, watcher)) as dispatcher:
            dispatcher.take(_left_open(experiment))
            while True:
                try:
                    woken.clear()
                    if not dispatcher.step():
                        break
                    await _sleep(woken, dispatcher.patience)
                except GeneratorExit:
                    raise
                except BaseException as error:
                    dispatcher.stop(error)
        if tasks:
            await asyncio.wait(tasks, timeout=_CLEAN_UP_SECONDS)
        dispatcher.finish()
        return _result(experiment, watcher, dispatcher.retried)


async def _sleep(woken: asyncio.Event, seconds: float) -> None:
    alarm = asyncio.get_running_loop().call_later(seconds, woken.set)
    try:
        await woken.wait()
    finally:
        alarm.cancel()


def _pull_one_by_one(experiment: Experiment, pull: Pull, batch_size: int, watcher: Watcher) -> None:
    """With one call at a time and no second try, there is nothing to dispatch."""
    tickets = _left_open(experiment) or experiment.ask(batch_size)
    while tickets:
        for ticket in tickets:
            reward = pull(*workers.arguments_of(ticket))
            try:
                experiment.tell(ticket.id, reward)
            except KeyboardInterrupt:
                # The reward is paid for, and telling it twice does no harm.
                experiment.tell(ticket.id, reward)
                raise
            watcher.tick(0, 0)
        tickets = experiment.ask(batch_size)


def _left_open(experiment: Experiment) -> list[Ticket]:
    tickets = experiment.tickets("open")
    return tickets if tickets and not experiment.result().decided else []


@contextlib.contextmanager
def _watched(experiment: Experiment, calls: Calls, going_on: str) -> Iterator[Watcher]:
    """Any exception leaves with the experiment attached, so that the caller loses no rewards."""
    try:
        with contextlib.closing(Watcher(experiment, calls.progress)) as watcher:
            yield watcher
    except BaseException as error:
        # A frozen exception takes no attributes, and must leave as it is.
        with contextlib.suppress(AttributeError):
            error.experiment = experiment  # type: ignore[attr-defined]
            error.add_note(f"purex has kept every reward so far: {going_on} continues.")
        raise


def _result(experiment: Experiment, watcher: Watcher, retried: int) -> Result:
    result = experiment.result()
    if retried:
        assumption = (
            "Whether a call fails or times out has nothing to do with the reward that it would "
            f"have given ({retried:,} made again)."
        )
        result = dataclasses.replace(result, assumptions=(*result.assumptions, assumption))
    watcher.show_last(result, retried)
    return result
