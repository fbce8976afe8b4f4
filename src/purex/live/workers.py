"""The places where calls are made: this thread, new threads, a user's executor, or asyncio."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from purex.arrays import brief
from purex.errors import InputError
from purex.live.dispatch import Workers
from purex.storage.tickets import Ticket

#: A function from the index of an action, and the item if there are items, to the outcome.
Pull = Callable[..., Any]


def arguments_of(ticket: Ticket) -> tuple[Any, ...]:
    """What the user's function is called with."""
    return (ticket.action,) if ticket.item_index is None else (ticket.action, ticket.item)


def count_workers(executor: Any) -> int | None:
    """How many calls an executor makes at once, if it shows that. There is no standard way."""
    client = getattr(executor, "_client", executor)
    if hasattr(client, "nthreads"):
        return sum(client.nthreads().values()) or None
    count = getattr(executor, "num_workers", None) or getattr(executor, "_max_workers", None)
    return count if isinstance(count, int) else None


def in_this_thread(pull: Pull, wake: Callable[[], None]) -> Workers:
    """Each call is over by the time that it has been started."""

    def start(ticket: Ticket) -> Future[Any]:
        future: Future[Any] = Future()
        _call_into(future, pull, ticket)
        wake()
        return future

    return Workers(start, time.monotonic)


def in_threads(pull: Pull, wake: Callable[[], None]) -> Workers:
    """A thread for each call. So one that hangs holds up neither the others nor Python's exit."""

    def start(ticket: Ticket) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        future.add_done_callback(lambda _: wake())
        arguments = (_call_into, future, pull, ticket)
        threading.Thread(target=contextvars.copy_context().run, args=arguments, daemon=True).start()
        return future

    return Workers(start, time.monotonic)


def in_executor(pull: Pull, wake: Callable[[], None], executor: Any, size: int) -> Workers:
    """A `concurrent.futures` executor or a Dask client, which makes `size` calls at once."""
    if hasattr(executor, "get_executor"):
        # Dask's client would give every pull of one arm the same reward; this form of it does not.
        executor = executor.get_executor(pure=False)

    def start(ticket: Ticket) -> Any:
        future = executor.submit(pull, *arguments_of(ticket))
        future.add_done_callback(lambda _: wake())
        return future

    return Workers(start, time.monotonic, size)


def in_tasks(pull: Pull, wake: Callable[[], None], tasks: set[asyncio.Task[None]]) -> Workers:
    """A task of the running loop for each call. `tasks` holds each until it has ended."""
    loop = asyncio.get_running_loop()

    def start(ticket: Ticket) -> Future[Any]:
        # The outcome goes to a future of its own, since a task that raises KeyboardInterrupt would
        # stop the loop, and the other calls with it.
        future: Future[Any] = Future()
        task = loop.create_task(_await_into(future, pull, ticket))
        tasks.add(task)
        task.add_done_callback(tasks.discard)
        task.add_done_callback(lambda _: future.cancel())
        future.add_done_callback(lambda _: task.cancel() if future.cancelled() else None)
        future.add_done_callback(lambda _: wake())
        return future

    return Workers(start, loop.time)


def _call_into(future: Future[Any], pull: Pull, ticket: Ticket) -> None:
    try:
        reward = pull(*arguments_of(ticket))
    except BaseException as error:
        future.set_exception(error)
    else:
        future.set_result(reward)


async def _await_into(future: Future[Any], pull: Pull, ticket: Ticket) -> None:
    try:
        pending = pull(*arguments_of(ticket))
        if not inspect.isawaitable(pending):
            raise InputError(
                f"arun needs an async function, but this one returned {brief(pending)}. "
                "For an ordinary function, use run(..., concurrency=16)."
            )
        reward = await pending
    except GeneratorExit:
        raise
    except BaseException as error:
        if not future.cancelled():
            future.set_exception(error)
    else:
        if not future.cancelled():
            future.set_result(reward)
