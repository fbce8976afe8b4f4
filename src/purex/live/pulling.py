"""Driving an experiment with a function that gives rewards."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from purex import limits
from purex.arrays import as_count, brief
from purex.engine.result import Result
from purex.errors import InputError
from purex.storage.tickets import Ticket

if TYPE_CHECKING:
    from purex.live.experiment import Experiment

Pull = Callable[[int], float]


def check_pulling(pull: Any, batch_size: Any, executor: Any) -> int:
    """The batch size, if all three are acceptable."""
    if not callable(pull):
        raise InputError(f"pull must be a function from an arm to a reward; got {brief(pull)}.")
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must have a submit method; got {brief(executor)}.")
    return as_count("batch_size", batch_size, 1, limits.MAX_BATCH)


def pull_until_done(experiment: Experiment, pull: Pull, batch_size: int, executor: Any) -> Result:
    batch_size = check_pulling(pull, batch_size, executor)
    try:
        left_open = experiment.tickets("open")
        tickets = [] if left_open and experiment.result().decided else left_open
        while tickets := tickets or experiment.ask(batch_size):
            if executor is None:
                for ticket in tickets:
                    experiment.tell(ticket.id, pull(ticket.arm))
            else:
                _pull_together(experiment, pull, tickets, executor)
            tickets = []
        return experiment.result()
    except BaseException as error:
        with contextlib.suppress(AttributeError):  # a frozen exception
            error.experiment = experiment  # type: ignore[attr-defined]
            error.add_note(
                "purex has kept every reward so far: error.experiment.run(pull) continues."
            )
        raise


def _pull_together(
    experiment: Experiment, pull: Pull, tickets: list[Ticket], executor: Any
) -> None:
    # Dask's client would give every pull of one arm the same reward; its executor form does not.
    submit = (executor.get_executor(pure=False) if _is_dask(executor) else executor).submit
    futures: list[Any] = []
    try:
        for ticket in tickets:
            futures.append(submit(pull, ticket.arm))
        for ticket, future in zip(tickets, futures, strict=True):  # in order, so runs repeat
            experiment.tell(ticket.id, future.result())
    except BaseException as error:
        started = [(t, f) for t, f in zip(tickets, futures, strict=False) if not f.cancel()]
        for ticket, future in started:
            if isinstance(error, Exception) or future.done():
                with contextlib.suppress(Exception):  # its ticket stays open
                    experiment.tell(ticket.id, future.result())
        raise


def _is_dask(executor: Any) -> bool:
    return hasattr(executor, "get_executor")
