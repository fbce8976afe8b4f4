"""Many runs on known means."""

from __future__ import annotations

import math
import secrets
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from purex import limits, registry
from purex.arrays import Floats, Ints, IntTable, as_count, as_delta
from purex.errors import InputError
from purex.projection.inputs import as_model
from purex.simulation.dispatch import dispatch
from purex.simulation.jobs import CORRECT, UNDECIDED, Job, Logbook
from purex.structure import Structure, check_structure_type


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Simulation:
    """Independent runs of one rule at one δ. The arrays have an entry for each run."""

    #: An undecided run counts at the budget, so the mean is then too low.
    samples: Ints
    decided: NDArray[np.bool_]
    #: Decided, and right. An undecided run is neither correct nor an error.
    correct: NDArray[np.bool_]
    #: The samples of each arm.
    counts: IntTable
    sampling: str
    stopping: str
    #: "proven" or "heuristic".
    guarantee: str
    delta: float
    budget: int
    #: The seed that repeats these runs, even if none was given.
    seed: int

    @property
    def runs(self) -> int:
        return len(self.samples)

    @property
    def errors(self) -> int:
        """How many runs accepted a wrong answer."""
        return int((self.decided & ~self.correct).sum())

    @property
    def undecided(self) -> int:
        """How many runs spent the budget."""
        return int((~self.decided).sum())

    @property
    def mean_samples(self) -> float:
        return float(self.samples.mean())

    @property
    def stderr(self) -> float:
        """The standard error of `mean_samples`; NaN for a single run."""
        return float(self.samples.std(ddof=1)) / math.sqrt(self.runs) if self.runs > 1 else math.nan

    @property
    def median_samples(self) -> float:
        return float(np.median(self.samples))

    @property
    def max_samples(self) -> int:
        return int(self.samples.max())

    @property
    def allocation(self) -> Floats:
        """Each arm's share of the samples of all the runs: the ratio that ω* describes."""
        return np.asarray(self.counts.sum(axis=0) / self.samples.sum())

    def __repr__(self) -> str:
        # It is all printable ASCII, so it suits any terminal and any encoding.
        rules = f"{self.sampling}, {self.stopping}".encode("unicode_escape").decode("ascii")
        return (
            f"Simulation({rules}, delta={self.delta:g}: {self.runs} runs, "
            f"{self.mean_samples:.1f} +/- {self.stderr:.1f} samples, {self.errors} errors, "
            f"{self.undecided} undecided)"
        )


def simulate(
    structure: Structure,
    mu: Any,
    delta: float = 0.01,
    runs: int = 100,
    seed: int | None = None,
    budget: int = 10**7,
    executor: Executor | None = None,
    *,
    sampling: Any = None,
    stopping: Any = None,
    projector: str = "auto",
) -> Simulation:
    """Run the experiment `runs` times on rewards drawn at the true model `mu`.

    Run i depends only on `seed` and i, so any executor gives the same result as none.
    """
    settings = runs, seed, budget, projector
    (job,) = plan(structure, mu, [sampling], stopping, [delta], *settings)
    logbook = Logbook(job)
    dispatch([job], [logbook.missing()], executor, lambda _, batch: logbook.record(batch))
    return simulations_of(job, logbook)[0]


def plan(
    structure: Structure,
    mu: Any,
    samplings: Sequence[Any],
    stopping: Any,
    deltas: Sequence[float],
    runs: int,
    seed: int | None,
    budget: int,
    projector: str = "auto",
) -> list[Job]:
    """Check the arguments, and make a job for each trajectory that they need."""
    check_structure_type(structure)
    truth, runs = as_model(structure, mu), as_count("runs", runs)
    levels = tuple(sorted({as_delta(delta) for delta in deltas}, reverse=True))
    seed = secrets.randbits(32) if seed is None else as_count("seed", seed, 0)
    if budget is None:
        raise InputError("A simulation needs a budget, because a run on a tie never ends.")
    budget = as_count("budget", budget, 1, 2**53)
    if runs * structure.n_arms * len(levels) * len(samplings) > limits.MAX_COUNTS:
        raise InputError(
            f"{runs:,} runs of {structure.n_arms:,} arms are too many to keep: runs × arms × rules "
            f"× values of delta may be at most {limits.MAX_COUNTS:,}."
        )
    stop = registry.stopping_rule(stopping)
    return [
        Job(structure, truth, rule, stop, served, runs, seed, budget, projector)
        for rule in map(registry.sampling_rule, samplings)
        for served in ([(level,) for level in levels] if rule.follows_threshold else [levels])
    ]


def simulations_of(job: Job, logbook: Logbook, label: str = "") -> list[Simulation]:
    """One for each δ of a finished job."""
    return [
        Simulation(
            samples=logbook.counts[:, place].sum(axis=1),
            decided=logbook.verdicts[:, place] != UNDECIDED,
            correct=logbook.verdicts[:, place] == CORRECT,
            counts=logbook.counts[:, place],
            sampling=label or job.sampling.name or type(job.sampling).__name__,
            stopping=job.stopping.name or type(job.stopping).__name__,
            guarantee=job.stopping.guarantee,
            delta=delta,
            budget=job.budget,
            seed=job.seed,
        )
        for place, delta in enumerate(job.deltas)
    ]
