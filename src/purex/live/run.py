"""A whole experiment in one call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from purex.engine.result import Result
from purex.live.experiment import Experiment
from purex.live.pulling import Pull, check_pulling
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
    batch_size: int = 1,
    executor: Any = None,
    store: FilePath | None = None,
    arms: Sequence[str] | None = None,
    projector: str = "auto",
    costs: Any = None,
    max_cost: float | None = None,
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
        action's arms, and None for one that was not seen.
    delta
        The largest acceptable probability of a wrong answer.
    budget
        The most pulls to make. Without a budget, an exact tie never ends.
    seed
        For sampling rules that draw at random. The default rule does not.
    sampling, stopping
        Each a registered name or a rule object. With neither, purex picks the pair that serves
        best, and the result names it.
    batch_size
        How many pulls are chosen at a time. A batch is always finished.
    executor
        A `concurrent.futures` executor or a Dask client, to pull each batch in parallel.
    store
        The path of a new file to keep the experiment in; see `Experiment.open`.
    arms
        A name for each arm; for duels, for each item.
    projector
        "auto"; "constraints", to ignore closed forms; or "cvxpy", to solve every piece with cvxpy.
    costs
        A positive cost for each action; or for each arm, if the structure defines no actions.
        Sampling then aims at the least cost. By default each pull costs one.
    max_cost
        The most to spend. The run ends before the first pull that would go past it.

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
    check_pulling(pull, batch_size, executor)
    experiment_class = _ForgetfulExperiment if store is None else _ExperimentOfRun
    experiment = experiment_class(
        structure,
        delta,
        budget,
        seed,
        store,
        sampling=sampling,
        stopping=stopping,
        arms=arms,
        projector=projector,
        costs=costs,
        max_cost=max_cost,
    )
    result = experiment.run(pull, batch_size=batch_size, executor=executor)
    experiment.close()
    return result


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
