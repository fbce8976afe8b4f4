"""What is sent to a worker, and what comes back."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.arrays import Floats, ints
from purex.engine.engine import Engine
from purex.sampling.base import SamplingRule
from purex.simulation.replication import Replicator
from purex.stopping.base import StoppingRule
from purex.structure import Structure

UNDECIDED, CORRECT, WRONG = range(3)


@dataclass(frozen=True, eq=False)
class Job:
    """Numbered runs of one rule on one problem. Each trajectory serves all the `deltas`."""

    structure: Structure
    truth: Floats
    sampling: SamplingRule
    stopping: StoppingRule
    deltas: tuple[float, ...]  # decreasing
    runs: int
    seed: int
    budget: int
    projector: str

    def seed_of(self, run: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(run,))

    def engine(self) -> Engine:
        rules = self.sampling, self.stopping
        return Engine(
            self.structure, self.deltas[0], *rules, projector=self.projector, truth=self.truth
        )


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive runs of a job."""

    first: int
    verdicts: Any  # by run and δ
    counts: Any  # by run, δ and arm

    @property
    def runs(self) -> range:
        return range(self.first, self.first + len(self.verdicts))


class Runner:
    """A job made ready. Building one can cost far more than a run."""

    def __init__(self, job: Job) -> None:
        self.job, self._replicator = job, Replicator(job.engine())

    def play(self, runs: range, seconds: float) -> Batch:
        """The first of these runs, and as many more as can be started in this time."""
        job, deadline = self.job, time.monotonic() + seconds
        verdicts, counts = [], []
        for run in runs:
            outcomes = self._replicator.run(job.seed_of(run), job.deltas, job.budget)
            verdicts.append([self._judge(o.answer) if o.decided else UNDECIDED for o in outcomes])
            counts.append([outcome.counts for outcome in outcomes])
            if time.monotonic() > deadline:
                break
        return Batch(runs.start, np.array(verdicts, dtype=np.int8), np.array(counts))

    def warm(self) -> None:
        """Compile the loop here, so that workers find it in the cache."""
        self._replicator.run(0, self.job.deltas, 1)

    def _judge(self, answer: Any) -> int:
        return CORRECT if self.job.structure.is_correct(answer, self.job.truth.copy()) else WRONG


class Logbook:
    """The runs of a job that are finished."""

    def __init__(self, job: Job) -> None:
        self.done = np.zeros(job.runs, dtype=bool)
        self.verdicts = np.zeros((job.runs, len(job.deltas)), dtype=np.int8)
        self.counts = ints(job.runs, len(job.deltas), job.structure.n_arms)

    def record(self, batch: Batch) -> None:
        """Take in a batch, leaving out any runs past those wanted."""
        place = slice(batch.first, batch.runs.stop)
        size = len(self.done[place])
        self.verdicts[place], self.counts[place] = batch.verdicts[:size], batch.counts[:size]
        self.done[place] = True

    def missing(self) -> list[range]:
        edges = np.flatnonzero(np.diff(np.concatenate([[True], self.done, [True]]))).tolist()
        return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
