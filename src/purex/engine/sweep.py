"""Several jobs at once, resumed from whatever runs are kept."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Executor

from purex.engine.checkpoint import Checkpoint
from purex.engine.dispatch import dispatch
from purex.engine.fingerprint import describe
from purex.engine.jobs import Batch, Job, Ledger

#: Called with the number of runs finished, and the number wanted.
Progress = Callable[[int, int], object]


def sweep(
    jobs: Mapping[str, Job],
    identity: Mapping[str, object],
    executor: Executor | None,
    checkpoint: Checkpoint | None,
    progress: Progress | None,
) -> dict[str, Ledger]:
    """Finish every job. A checkpoint is refused unless it is empty or has this `identity`."""
    names, ledgers = list(jobs), {name: Ledger(job) for name, job in jobs.items()}
    described = {name: describe(job) for name, job in jobs.items() if checkpoint is not None}
    if checkpoint is not None and checkpoint.check(identity, described):
        for name, job in jobs.items():
            for batch in checkpoint.load(name, job):
                ledgers[name].record(batch)
    done = sum(int(ledger.done.sum()) for ledger in ledgers.values())
    wanted = sum(job.runs for job in jobs.values())

    def begin() -> None:
        if checkpoint is not None and done < wanted:
            checkpoint.claim(identity, described)
        if progress is not None:
            progress(done, wanted)

    def deliver(index: int, batch: Batch) -> None:
        nonlocal done
        if checkpoint is not None:
            checkpoint.save(names[index], batch)
        ledgers[names[index]].record(batch)
        done += len(batch.runs)
        if progress is not None:
            progress(done, wanted)

    missing = [ledger.missing() for ledger in ledgers.values()]
    dispatch(list(jobs.values()), missing, executor, deliver, begin)
    return ledgers
