"""A whole experiment in one call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from purex.engine.result import Result
from purex.files.text import FilePath
from purex.live.experiment import Experiment
from purex.live.pulling import Pull, check_pulling
from purex.storage.tickets import Ticket
from purex.structure import Structure

_KEPT = 4096  # settled tickets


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
) -> Result:
    """Call `pull(arm)` for rewards until there is a verdict, or `budget` rewards.

    Arms are planned `batch_size` at a time, and an `executor`, such as a thread pool, pulls each
    batch in parallel. An exception comes out with every reward so far in its `experiment`
    attribute, whose `run` method continues. The other arguments are those of `Experiment`.
    """
    check_pulling(pull, batch_size, executor)
    kind = _Forgetful if store is None else _Attached
    experiment = kind(
        structure,
        delta,
        budget,
        seed,
        store,
        sampling=sampling,
        stopping=stopping,
        arms=arms,
        projector=projector,
    )
    result = experiment.run(pull, batch_size=batch_size, executor=executor)
    experiment.close()
    return result


class _Attached(Experiment):
    def __reduce__(self) -> Any:
        """Become None, so that the exception that holds this can still leave a worker process."""
        return type(None), ()


class _Forgetful(_Attached):
    """Keeps only totals of old tickets, so that memory does not grow with the run."""

    def ask(self, n: int = 1) -> list[Ticket]:
        with self._lock:
            ledger, judged = self._state.ledger, self._state.judge.tickets
            if judged - ledger.dropped > _KEPT:
                ledger.drop(judged)
            return super().ask(n)
