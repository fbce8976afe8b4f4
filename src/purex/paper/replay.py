"""Running the instances, and holding each figure against the published one."""

from __future__ import annotations

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass

from purex.bound import LowerBound, lower_bound
from purex.paper.experiments import Instance
from purex.paper.published import TABLES
from purex.report.comparison import job_name
from purex.simulation.checkpoint import Checkpoint
from purex.simulation.jobs import Job
from purex.simulation.simulate import Simulation, plan, simulations_of
from purex.simulation.sweep import Progress, sweep

BUDGET = 10**8
SHOWN_DELTA = 0.01  # of the allocations and the box plots


@dataclass(frozen=True, eq=False)
class Replay:
    instance: Instance
    bound: LowerBound
    simulations: dict[tuple[str, float], Simulation]
    first_job: Job

    def published(self, label: str, delta: float) -> float | None:
        column = TABLES[self.instance.tables[0]].get(label)
        return None if column is None else column[self.instance.deltas.index(delta)]

    def distance(self, label: str, delta: float) -> float | None:
        """Ours minus the published mean, in combined standard errors.

        The paper gives no errors, so its runs are taken to have the spread of ours.
        """
        published, ours = self.published(label, delta), self.simulations[label, delta]
        if published is None or not ours.stderr > 0:
            return None
        error = ours.stderr * math.sqrt(1 + ours.runs / self.instance.runs)
        return (ours.mean_samples - published) / error

    def shown(self) -> list[Simulation]:
        return [self.simulations[label, SHOWN_DELTA] for label in self.instance.columns]


def replay(
    runs: Mapping[Instance, int],
    seed: int,
    executor: Executor | None = None,
    checkpoint: Checkpoint | None = None,
    progress: Progress | None = None,
) -> list[Replay]:
    """Play each instance this many times under each of its rules."""
    planned = {
        f"{instance.name}: {job_name(label, job)}": (instance, label, job)
        for instance, count in runs.items()
        for label, column in instance.columns.items()
        for job in plan(
            column.structure,
            instance.truth,
            [column.sampling],
            column.stopping,
            instance.deltas,
            count,
            seed,
            BUDGET,
        )
    }
    # The Lipschitz runs can be very long, so they start first and the short ones fill in.
    jobs = {name: job for name, (_, _, job) in reversed(planned.items())}
    logbooks = sweep(jobs, {"kind": "paper", "seed": seed}, executor, checkpoint, progress)
    replays = []
    for instance in runs:
        own = [(name, label, job) for name, (of, label, job) in planned.items() if of is instance]
        simulations = {
            (label, each.delta): each
            for name, label, job in own
            for each in simulations_of(job, logbooks[name], label)
        }
        bound = lower_bound(instance.structure, instance.truth)
        replays.append(Replay(instance, bound, simulations, own[0][2]))
    return replays
