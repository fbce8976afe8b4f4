"""What is sent to a worker, and what comes back."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.arrays import Floats, ints
from purex.engine.engine import Engine
from purex.errors import blaming
from purex.sampling.base import SamplingRule
from purex.simulation.replication import Outcome, Replicator
from purex.stopping.base import StoppingRule
from purex.structure import Structure

# These are the ways in which a run can end. Checkpoints hold the numbers, so they never change.
UNDECIDED = 0
CORRECT = 1
WRONG = 2


@dataclass(frozen=True, eq=False)
class Job:
    """Numbered runs of one rule on one problem. Each trajectory serves all the `deltas`."""

    structure: Structure
    #: The model from which rewards are drawn.
    truth: Floats
    sampling: SamplingRule
    stopping: StoppingRule
    #: These are in decreasing order, so a run stops for each in turn.
    deltas: tuple[float, ...]
    #: How many runs are wanted.
    runs: int
    seed: int
    budget: int
    projector: str

    def seed_of(self, run: int) -> np.random.SeedSequence:
        """The seed of one run. It does not depend on who plays the run, or on the other runs."""
        return np.random.SeedSequence(self.seed, spawn_key=(run,))

    def engine(self) -> Engine:
        """A new engine for this job, set to the first δ."""
        return Engine(
            self.structure,
            self.deltas[0],
            self.sampling,
            self.stopping,
            projector=self.projector,
            truth=self.truth,
        )


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive runs of a job."""

    #: The number of the first run.
    first: int
    #: `UNDECIDED`, `CORRECT` or `WRONG`, by run and δ.
    verdicts: Any
    #: The samples taken, by run, δ and arm.
    counts: Any

    @property
    def runs(self) -> range:
        """The numbers of the runs."""
        return range(self.first, self.first + len(self.verdicts))


class Runner:
    """Plays the runs of a job on one engine, since building that can cost far more than a run."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._replicator = Replicator(job.engine())

    def play(self, runs: range, seconds: float) -> Batch:
        """The first of these runs, and as many more as can be started in this time."""
        job = self.job
        deadline = time.monotonic() + seconds
        verdicts = []
        counts = []
        for run in runs:
            outcomes = self._replicator.run(job.seed_of(run), job.deltas, job.budget)
            verdicts.append([self._verdict_on(outcome) for outcome in outcomes])
            counts.append([outcome.counts for outcome in outcomes])
            if time.monotonic() > deadline:
                break
        return Batch(runs.start, np.array(verdicts, dtype=np.int8), np.array(counts))

    def warm(self) -> None:
        """Compile the loop here, so that workers find it in the cache."""
        self._replicator.run(0, self.job.deltas, 1)

    def _verdict_on(self, outcome: Outcome) -> int:
        if not outcome.decided:
            return UNDECIDED
        structure = self.job.structure
        with blaming(f"{type(structure).__name__}.is_correct"):
            # The truth is copied, because a plugin's method might write to its argument.
            is_correct = structure.is_correct(outcome.answer, self.job.truth.copy())
        return CORRECT if is_correct else WRONG


class Logbook:
    """The runs of a job that are finished."""

    def __init__(self, job: Job) -> None:
        self.done = np.zeros(job.runs, dtype=bool)
        self.verdicts = np.zeros((job.runs, len(job.deltas)), dtype=np.int8)
        self.counts = ints(job.runs, len(job.deltas), job.structure.n_arms)

    def record(self, batch: Batch) -> None:
        """Take in a batch, leaving out any runs past those wanted."""
        rows = slice(batch.first, batch.runs.stop)
        size = len(self.done[rows])
        self.verdicts[rows] = batch.verdicts[:size]
        self.counts[rows] = batch.counts[:size]
        self.done[rows] = True

    def missing(self) -> list[range]:
        """The runs that are not finished, as ranges of consecutive numbers."""
        # With a finished run added at each end, the changes alternate between starts and stops.
        edges = np.flatnonzero(np.diff(np.concatenate([[True], self.done, [True]]))).tolist()
        return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
