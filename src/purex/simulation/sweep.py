"""Several jobs at once, resumed from whatever runs are kept."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Executor

from purex.simulation.checkpoint import Checkpoint
from purex.simulation.dispatch import dispatch
from purex.simulation.fingerprint import describe
from purex.simulation.jobs import Batch, Job, Logbook

#: Called with the number of runs finished, and the number wanted.
Progress = Callable[[int, int], object]


def sweep(
    jobs: Mapping[str, Job],
    identity: Mapping[str, object],
    executor: Executor | None,
    checkpoint: Checkpoint | None,
    progress: Progress | None,
) -> dict[str, Logbook]:
    """Finish every job, and return the runs of each under its name.

    `identity` is what all the jobs share. A checkpoint is refused unless it is empty or has it too.
    """
    names = list(jobs)
    logbooks = {name: Logbook(job) for name, job in jobs.items()}
    described = {name: describe(job) for name, job in jobs.items() if checkpoint is not None}
    if checkpoint is not None and checkpoint.check(identity, described):
        for name, job in jobs.items():
            for batch in checkpoint.load(name, job):
                logbooks[name].record(batch)
    done = sum(int(logbook.done.sum()) for logbook in logbooks.values())
    wanted = sum(job.runs for job in jobs.values())

    def begin() -> None:
        """Claim the checkpoint only now, so that a sweep that cannot start leaves it free."""
        if checkpoint is not None and done < wanted:
            checkpoint.claim(identity, described, any(job.keeps_spending for job in jobs.values()))
        if progress is not None:
            progress(done, wanted)

    def deliver(index: int, batch: Batch) -> None:
        """Save a finished batch first, so that progress never counts runs that could be lost."""
        nonlocal done
        if checkpoint is not None:
            checkpoint.save(names[index], batch)
        logbooks[names[index]].record(batch)
        done += len(batch.runs)
        if progress is not None:
            progress(done, wanted)

    missing = [logbook.missing() for logbook in logbooks.values()]
    dispatch(list(jobs.values()), missing, executor, deliver, begin)
    return logbooks
