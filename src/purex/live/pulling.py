"""Driving an experiment with a function that gives rewards."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, Protocol

from purex import limits
from purex.arrays import as_count, brief
from purex.engine.result import Result
from purex.errors import InputError
from purex.storage.tickets import Ticket

#: A function from the index of an action to its outcome. By default that is one arm's reward.
Pull = Callable[[int], Any]


class AskAndTell(Protocol):
    """The methods of `Experiment` that driving it needs."""

    def ask(self, n: int) -> list[Ticket]: ...

    def tell(self, ticket: int, reward: Any) -> None: ...

    def tickets(self, state: str) -> list[Ticket]: ...

    def result(self) -> Result: ...


def check_pulling(pull: Any, batch_size: Any, executor: Any) -> int:
    """The batch size, if all three are acceptable."""
    if not callable(pull):
        raise InputError(f"pull must be a function from an arm to a reward; got {brief(pull)}.")
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must have a submit method; got {brief(executor)}.")
    return as_count("batch_size", batch_size, 1, limits.MAX_BATCH)


def pull_until_done(experiment: AskAndTell, pull: Pull, batch_size: int, executor: Any) -> Result:
    """Pull the open tickets, and then new ones for as long as the experiment issues any.

    Any exception leaves with the experiment attached, so that the caller loses no rewards.
    """
    batch_size = check_pulling(pull, batch_size, executor)
    try:
        left_open = experiment.tickets("open")
        if left_open and not experiment.result().decided:
            _pull_batch(experiment, pull, left_open, executor)
        while tickets := experiment.ask(batch_size):
            _pull_batch(experiment, pull, tickets, executor)
        return experiment.result()
    except BaseException as error:
        # A frozen exception takes no attributes, and must leave as it is.
        with contextlib.suppress(AttributeError):
            error.experiment = experiment  # type: ignore[attr-defined]
            error.add_note(
                "purex has kept every reward so far: error.experiment.run(pull) continues."
            )
        raise


def _pull_batch(experiment: AskAndTell, pull: Pull, tickets: list[Ticket], executor: Any) -> None:
    if executor is None:
        for ticket in tickets:
            experiment.tell(ticket.id, pull(ticket.action))
    else:
        _pull_in_parallel(experiment, pull, tickets, executor)


def _pull_in_parallel(
    experiment: AskAndTell, pull: Pull, tickets: list[Ticket], executor: Any
) -> None:
    """Submit a pull for each ticket. After an exception, keep the rewards of those under way."""
    # Dask's client would give every pull of one arm the same reward; its executor form does not.
    submit = (executor.get_executor(pure=False) if _is_dask(executor) else executor).submit
    futures: list[Any] = []
    try:
        for ticket in tickets:
            futures.append(submit(pull, ticket.action))
        # Rewards are told in the order asked and not as they finish, so that a run can be repeated.
        for ticket, future in zip(tickets, futures, strict=True):
            experiment.tell(ticket.id, future.result())
    except BaseException as error:
        submitted = zip(tickets, futures, strict=False)
        started = [(ticket, future) for ticket, future in submitted if not future.cancel()]
        # Running pulls are worth waiting for after an ordinary error, but not after Ctrl-C.
        may_wait = isinstance(error, Exception)
        for ticket, future in started:
            if may_wait or future.done():
                # If this pull fails too, its ticket stays open.
                with contextlib.suppress(Exception):
                    experiment.tell(ticket.id, future.result())
        raise


def _is_dask(executor: Any) -> bool:
    return hasattr(executor, "get_executor")
