"""Running the instances, and holding each figure against the published one."""

from __future__ import annotations

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

from purex.bound import LowerBound, lower_bound
from purex.paper.experiments import Instance
from purex.paper.published import TABLES
from purex.report.comparison import job_name
from purex.simulation.checkpoint import Checkpoint
from purex.simulation.jobs import Job
from purex.simulation.simulate import Simulation, plan, simulations_of
from purex.simulation.sweep import Progress, sweep

#: A run ends undecided after this many samples. Some Lipschitz runs take millions.
BUDGET = 10**8

#: The paper shows its allocations and its box plots at this δ.
SHOWN_DELTA = 0.01


@dataclass(frozen=True, eq=False)
class Replay:
    """Our runs of one instance."""

    instance: Instance
    bound: LowerBound
    #: The simulations, by the method's label and δ.
    simulations: dict[tuple[str, float], Simulation]
    #: The job of the first method, FWS, whose runs are played again for the figures of rounds.
    fws_job: Job

    def published(self, label: str, delta: float) -> float | None:
        """The mean number of samples in the paper, if it gives one."""
        column = TABLES[self.instance.samples_table.number].get(label)
        return None if column is None else column[self.instance.deltas.index(delta)]

    def distance(self, label: str, delta: float) -> float | None:
        """Ours minus the published mean, in combined standard errors.

        The paper gives no errors, so its runs are taken to have the spread of ours.
        """
        published = self.published(label, delta)
        ours = self.simulations[label, delta]
        if published is None or not ours.stderr > 0:
            return None
        error = ours.stderr * math.sqrt(1 + ours.runs / self.instance.runs)
        return (ours.mean_samples - published) / error

    def shown(self) -> list[Simulation]:
        """Each method's simulation at `SHOWN_DELTA`."""
        return [self.simulations[label, SHOWN_DELTA] for label in self.instance.methods]


def replay(
    runs: Mapping[Instance, int],
    seed: int,
    executor: Executor | None = None,
    checkpoint: Checkpoint | None = None,
    progress: Progress | None = None,
) -> list[Replay]:
    """Play each instance this many times under each of its methods."""
    planned = {instance: _plan_jobs(instance, n_runs, seed) for instance, n_runs in runs.items()}
    every_job = [each for own_jobs in planned.values() for each in own_jobs]
    # The Lipschitz runs can be very long, so they start first and the short ones fill in.
    jobs = {each.name: each.job for each in reversed(every_job)}
    logbooks = sweep(jobs, {"kind": "paper", "seed": seed}, executor, checkpoint, progress)

    replays = []
    for instance, own_jobs in planned.items():
        simulations = {
            (label, simulation.delta): simulation
            for name, label, job in own_jobs
            for simulation in simulations_of(job, logbooks[name], label)
        }
        bound = lower_bound(instance.structure, instance.truth)
        replays.append(Replay(instance, bound, simulations, own_jobs[0].job))
    return replays


class _NamedJob(NamedTuple):
    """A job, with its name in the checkpoint and the label of its method."""

    name: str
    label: str
    job: Job


def _plan_jobs(instance: Instance, n_runs: int, seed: int) -> list[_NamedJob]:
    """The jobs of one instance, method by method."""
    return [
        _NamedJob(f"{instance.name}: {job_name(label, job)}", label, job)
        for label, method in instance.methods.items()
        for job in plan(
            method.structure,
            instance.truth,
            [method.sampling],
            method.stopping,
            instance.deltas,
            n_runs,
            seed,
            BUDGET,
        )
    ]
