"""Looking inside runs: the evidence as it grows, and the kinds of step that FWS takes."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from purex.arrays import Floats, Ints, ints
from purex.evidence.monitor import Monitor
from purex.native.callbacks import Callback, bind, call
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.sampling import fws
from purex.sampling.base import CompiledSamplingRule
from purex.simulation.jobs import Job
from purex.simulation.replication import Replicator

_POINTS = 200


@dataclass(frozen=True, eq=False)
class Evidence:
    samples: Ints
    statistic: Floats  # of the piece furthest from passing
    threshold: Floats


@dataclass(frozen=True, eq=False)
class Steps:
    rounds: Ints  # up to the median stopping time
    forced: Floats  # so far: the median over the runs that are still going
    single: Floats  # the same for rounds with one active piece
    shares: Floats  # of all rounds, by the number of active pieces; 0 is a forced round


def _grid(first: int, last: int) -> Ints:
    return np.unique(np.linspace(min(first, last), last, _POINTS).astype(np.int64))


def trace_evidence(job: Job, run: int = 0) -> Evidence:
    """One run of a job, at its largest δ."""
    replicator, delta = Replicator(job.engine()), job.deltas[0]
    (outcome,) = replicator.run(job.seed_of(run), [delta], job.budget)
    # Reading the run's own monitor would change its later choices.
    reader = Monitor(job.structure, job.stopping, delta, projector=job.projector)
    tally, readings = replicator.engine.monitor.tally, []
    grid = _grid(job.structure.n_arms, outcome.samples)
    replicator.restart(job.seed_of(run))
    for samples in grid.tolist():
        replicator.advance(samples)
        reader.restart()
        reader.add(tally.counts, tally.means, tally.squares)
        reading = reader.read()
        readings.append((reading.statistic, reading.threshold))
    statistic, threshold = np.array(readings).T
    return Evidence(grid, statistic, threshold)


class _Census(Struct):
    state: fws.State
    choose: Callback
    rounds: Ints  # by the number of active pieces


@kernel
def _choose_and_count(census: _Census, _: int) -> int:
    arm = call(census.choose, 0)
    census.rounds[min(census.state.n_active, len(census.rounds) - 1)] += 1
    return arm


class _CountedFWS(fws.FWS):
    def __init__(self, rounds: Ints) -> None:
        super().__init__()
        self.rounds = rounds

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = self._state(monitor)
        census = _Census(state=state, choose=bind(fws.choose, state), rounds=self.rounds)
        return CompiledSamplingRule(
            start=bind(fws.start, state), choose=bind(_choose_and_count, census)
        )


def trace_steps(job: Job, runs: int) -> Steps:
    """What FWS does on the job's problem, at its largest δ."""
    rounds, delta = ints(2 * job.structure.n_arms + 257), job.deltas[0]
    replicator = Replicator(dataclasses.replace(job, sampling=_CountedFWS(rounds)).engine())
    ends = [replicator.run(job.seed_of(i), [delta], job.budget)[0].samples for i in range(runs)]
    shares = rounds[: rounds.nonzero()[0].max(initial=1) + 1] / max(rounds.sum(), 1)
    grid = _grid(job.structure.n_arms, int(np.median(ends)))
    seen = np.full((runs, len(grid), 2), np.nan)
    for run in range(runs):
        replicator.restart(job.seed_of(run))
        rounds[:] = 0
        for place, samples in enumerate(grid[grid <= ends[run]].tolist()):
            replicator.advance(samples)
            seen[run, place] = rounds[:2]
    forced, single = np.nanmedian(seen, axis=0).T
    return Steps(grid, forced, single, shares)
