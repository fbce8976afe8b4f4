"""A whole experiment in one call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from purex.arrays import as_flag
from purex.engine.result import Result
from purex.live.experiment import Experiment
from purex.live.progress import Shown
from purex.live.pulling import async_calls, await_until_done, plain_calls, pull_until_done
from purex.live.resuming import has_content, resumed
from purex.live.workers import Pull
from purex.paths import FilePath
from purex.storage.tickets import Ticket
from purex.structure import Structure

# A run with no store drops its settled tickets once it holds more than this many. Dropping copies
# the others, so it is not done every round.
_MOST_SETTLED_TICKETS = 4096


def run(
    structure: Structure,
    pull: Pull,
    delta: float = 0.01,
    budget: int | None = None,
    seed: Any = None,
    *,
    sampling: Any = None,
    stopping: Any = None,
    batch_size: int | None = None,
    executor: Any = None,
    store: FilePath | None = None,
    arms: Sequence[str] | None = None,
    projector: str = "auto",
    costs: Any = None,
    max_cost: float | None = None,
    items: Any = None,
    about: str | None = None,
    concurrency: int | None = None,
    retries: int = 0,
    timeout: float | None = None,
    progress: Shown | None = None,
    resume: bool | None = None,
) -> Result:
    """Call `pull(arm)` for rewards until there is a verdict, or the budget is spent.

    An exception comes out with every reward so far in its `experiment` attribute, whose `run`
    method continues.

    Parameters
    ----------
    structure
        The question to answer, with the number of arms and the family of their rewards.
    pull
        A function from the index of an arm to one reward of that arm. If the structure defines
        actions, it takes the index of one, and returns a sequence with a reward for each of that
        action's arms, and None for one that was not seen. With `items`, it is called as
        `pull(arm, item)`.
    delta
        The largest acceptable probability of a wrong answer.
    budget
        The most pulls to make. Without a budget, an exact tie never ends.
    seed
        For the order of shared items, and for sampling rules that draw at random.
    sampling, stopping
        Each a registered name or a rule object. With neither, purex picks the pair that serves
        best, and the result names it.
    batch_size
        How many pulls to choose at a time, once the last batch is finished. Such a run can be
        repeated exactly. By default the next pull is chosen whenever a call ends.
    executor
        A `concurrent.futures` executor or a Dask client, to make the calls in parallel.
    store
        The path of a file to keep the experiment in; see `resume`, and `Experiment.open`.
    arms
        A name for each arm; for duels, for each item.
    projector
        "auto"; "constraints", to ignore closed forms; or "cvxpy", to solve every piece with cvxpy.
    costs
        A positive cost for each action; or for each arm, if the structure defines no actions.
        Sampling then aims at the least cost. By default each pull costs one.
    max_cost
        The most to spend. The run ends before the first pull that would go past it.
    items
        What every arm is scored on: a number of items, a sequence of them, or `math.inf` for seeds
        without end. No arm is scored on an item twice.
    about
        Whether the verdict is about the mean over these "items", which is the default if they have
        an end, or about the "population" that they came from.
    concurrency
        How many calls to keep in flight: in threads, if there is no executor. By default it is the
        executor's number of workers, or else one.
    retries
        How many more times to make a call that raises or times out. After that the exception comes
        out. A failed call is never given a reward.
    timeout
        The seconds after which a call counts as failed. Calls are then made in other threads.
    progress
        A function that is given a `Progress` now and then; or whether to show a line on standard
        error. By default the line shows on a terminal and in a notebook.
    resume
        What to do if `store` exists, with the same question and settings. By default its run goes
        on, and is refused if it is over. True also accepts one that is over; False accepts none.

    Returns
    -------
    Result
        The verdict; or, if the budget or `max_cost` ran out, how far the evidence had come.

    Examples
    --------
    >>> import purex
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> means = [0.0, 1.0, 0.2]
    >>> result = purex.run(purex.BestArm(3), lambda arm: rng.normal(means[arm]), delta=0.01)
    >>> result.decided, result.answer
    (True, 1)
    """
    calls = plain_calls(pull, batch_size, executor, concurrency, retries, timeout, progress)
    experiment = _experiment(
        structure,
        store,
        resume,
        quietly=progress is False,
        delta=delta,
        budget=budget,
        seed=seed,
        sampling=sampling,
        stopping=stopping,
        arms=arms,
        projector=projector,
        costs=costs,
        max_cost=max_cost,
        items=items,
        about=about,
    )
    result = pull_until_done(experiment, calls)
    experiment.close()
    return result


async def arun(
    structure: Structure,
    pull: Pull,
    delta: float = 0.01,
    budget: int | None = None,
    seed: Any = None,
    *,
    sampling: Any = None,
    stopping: Any = None,
    store: FilePath | None = None,
    arms: Sequence[str] | None = None,
    projector: str = "auto",
    costs: Any = None,
    max_cost: float | None = None,
    items: Any = None,
    about: str | None = None,
    concurrency: int = 16,
    retries: int = 0,
    timeout: float | None = None,
    progress: Shown | None = None,
    resume: bool | None = None,
) -> Result:
    """As `run`, for an async function: keep calls in flight until there is a verdict.

    At the verdict, or if it is cancelled, it waits a little for the calls under way and keeps their
    rewards. A second cancellation gives them up. An exception has the experiment in its
    `experiment` attribute, whose `arun` method continues.

    Parameters
    ----------
    structure
        The question to answer, with the number of arms and the family of their rewards.
    pull
        An async function from the index of an arm to one reward of that arm. With `items`, it is
        called as `pull(arm, item)`.
    delta, budget, seed, sampling, stopping, store, arms, projector, costs, max_cost
        As for `run`.
    items, about, retries, progress, resume
        As for `run`.
    concurrency
        How many calls to keep in flight. The next is started as soon as one ends.
    timeout
        The seconds after which a call is cancelled, and counts as failed.

    Returns
    -------
    Result
        The verdict; or, if the budget or `max_cost` ran out, how far the evidence had come.

    Examples
    --------
    >>> import asyncio
    >>> import purex
    >>> async def score(arm, item):
    ...     await asyncio.sleep(0)
    ...     return item % 10 < [3, 8, 5][arm]
    >>> question = purex.BestArm(3, purex.Bernoulli())
    >>> result = asyncio.run(purex.arun(question, score, items=1000, seed=0))
    >>> result.decided, result.answer
    (True, 1)
    """
    calls = async_calls(pull, concurrency, retries, timeout, progress)
    experiment = _experiment(
        structure,
        store,
        resume,
        quietly=progress is False,
        delta=delta,
        budget=budget,
        seed=seed,
        sampling=sampling,
        stopping=stopping,
        arms=arms,
        projector=projector,
        costs=costs,
        max_cost=max_cost,
        items=items,
        about=about,
    )
    result = await await_until_done(experiment, calls)
    experiment.close()
    return result


def _experiment(
    structure: Structure,
    store: FilePath | None,
    resume: bool | None,
    quietly: bool,
    **settings: Any,
) -> Experiment:
    """A new experiment, or the one in the store if it is to go on."""
    may_resume = resume is None or as_flag("resume", resume)
    if store is not None and may_resume and has_content(store):
        return resumed(
            _ExperimentOfRun(structure, **settings),
            store,
            items=settings["items"],
            has_seed=settings["seed"] is not None,
            even_if_over=bool(resume),
            quietly=quietly,
        )
    experiment_class = _ForgetfulExperiment if store is None else _ExperimentOfRun
    return experiment_class(structure, store=store, **settings)


class _ExperimentOfRun(Experiment):
    """An experiment that the caller meets only as an attribute of an exception."""

    def __reduce__(self) -> Any:
        """Become None, so that the exception that holds this can still leave a worker process."""
        return type(None), ()


class _ForgetfulExperiment(_ExperimentOfRun):
    """Keeps only totals of old tickets, so that memory does not grow with the run."""

    def ask(self, n: int = 1) -> list[Ticket]:
        with self._lock:
            tickets = self._state.tickets
            taken = self._state.tester.tickets_taken
            if taken - tickets.dropped > _MOST_SETTLED_TICKETS:
                tickets.drop(taken)
            return super().ask(n)
