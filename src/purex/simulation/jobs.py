"""What is sent to a worker, and what comes back."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.actions import count_listed_actions
from purex.arrays import Floats, Ints, ints
from purex.engine.engine import Engine
from purex.errors import blaming
from purex.sampling.base import SamplingRule
from purex.simulation.replication import Outcome, Replicator
from purex.stopping.base import StoppingRule
from purex.structure import Structure, defines_method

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
    costs: Floats | None = None
    max_cost: float | None = None

    @property
    def is_priced(self) -> bool:
        """Whether the job gives costs, or a limit on them."""
        return self.costs is not None or self.max_cost is not None

    @property
    def keeps_spending(self) -> bool:
        """Whether a run has more to tell than the rewards of each arm."""
        return self.is_priced or defines_method(self.structure, "actions")

    def spending_type(self) -> np.dtype[Any]:
        """The record of what one run pulled and paid. Checkpoints hold it, so it never changes."""
        n_listed = count_listed_actions(self.structure)
        return np.dtype([("samples", "<i8"), ("cost", "<f8"), ("pulls", "<i8", (n_listed,))])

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
            costs=self.costs,
        )

    def replicator(self) -> Replicator:
        """A new player of this job's runs."""
        return Replicator(self.engine(), max_cost=self.max_cost)


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive runs of a job."""

    #: The number of the first run.
    first: int
    #: `UNDECIDED`, `CORRECT` or `WRONG`, by run and δ.
    verdicts: Any
    #: The rewards taken, by run, δ and arm.
    counts: Any
    #: Records of `Job.spending_type` by run and δ, if the job keeps them.
    spending: Any = None

    @property
    def runs(self) -> range:
        """The numbers of the runs."""
        return range(self.first, self.first + len(self.verdicts))


class Runner:
    """Plays the runs of a job on one engine, since building that can cost far more than a run."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._replicator = job.replicator()
        self._spending_type = job.spending_type() if job.keeps_spending else None

    def play(self, runs: range, seconds: float) -> Batch:
        """The first of these runs, and as many more as can be started in this time."""
        job = self.job
        deadline = time.monotonic() + seconds
        verdicts = []
        counts = []
        spent = []
        for run in runs:
            outcomes = self._replicator.run(job.seed_of(run), job.deltas, job.budget)
            verdicts.append([self._verdict_on(outcome) for outcome in outcomes])
            counts.append([outcome.counts for outcome in outcomes])
            if self._spending_type is not None:
                spent.append([_spending_of(outcome) for outcome in outcomes])
            if time.monotonic() > deadline:
                break
        spending = np.array(spent, dtype=self._spending_type) if spent else None
        return Batch(runs.start, np.array(verdicts, dtype=np.int8), np.array(counts), spending)

    def warm(self) -> None:
        """Play one round. In a large job that compiles the loop, for workers to find cached."""
        self._replicator.run(0, self.job.deltas, 1)

    def _verdict_on(self, outcome: Outcome) -> int:
        if not outcome.decided:
            return UNDECIDED
        structure = self.job.structure
        with blaming(f"{type(structure).__name__}.is_correct"):
            # The truth is copied, because a plugin's method might write to its argument.
            is_correct = structure.is_correct(outcome.answer, self.job.truth.copy())
        return CORRECT if is_correct else WRONG


def _spending_of(outcome: Outcome) -> tuple[int, float, Ints]:
    return outcome.samples, outcome.cost, ints(0) if outcome.pulls is None else outcome.pulls


class Logbook:
    """The runs of a job that are finished."""

    def __init__(self, job: Job) -> None:
        self.done = np.zeros(job.runs, dtype=bool)
        self.verdicts = np.zeros((job.runs, len(job.deltas)), dtype=np.int8)
        self.counts = ints(job.runs, len(job.deltas), job.structure.n_arms)
        self.spending: Any = None
        if job.keeps_spending:
            self.spending = np.zeros(self.verdicts.shape, dtype=job.spending_type())

    def record(self, batch: Batch) -> None:
        """Take in a batch, leaving out any runs past those wanted."""
        rows = slice(batch.first, batch.runs.stop)
        size = len(self.done[rows])
        self.verdicts[rows] = batch.verdicts[:size]
        self.counts[rows] = batch.counts[:size]
        if self.spending is not None:
            self.spending[rows] = batch.spending[:size]
        self.done[rows] = True

    def missing(self) -> list[range]:
        """The runs that are not finished, as ranges of consecutive numbers."""
        # With a finished run added at each end, the changes alternate between starts and stops.
        edges = np.flatnonzero(np.diff(np.concatenate([[True], self.done, [True]]))).tolist()
        return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
