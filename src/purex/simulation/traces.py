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

# A trace has at most this many points, which is enough for a smooth plot.
_POINTS = 200
# Rounds are counted by their number of active pieces, up to two for each arm and this many more.
# That is as many as an `Objective` has room for.
_SPARE_PIECES = 256


@dataclass(frozen=True, eq=False)
class EvidenceTrace:
    """The test of the piece that is furthest from passing, as one run goes on."""

    samples: Ints
    statistic: Floats
    threshold: Floats


@dataclass(frozen=True, eq=False)
class Steps:
    """How many of FWS's rounds are forced, and how many pieces are active in the others."""

    #: A grid of rounds, up to the median stopping time.
    rounds: Ints
    #: The forced rounds up to each of those, as a median over the runs that are still going.
    forced: Floats
    #: The same for rounds with a single active piece.
    single: Floats
    #: Entry n is the share of all rounds that had n active pieces. A forced round has none.
    shares: Floats


def _grid(first: int, last: int) -> Ints:
    """Distinct whole numbers, evenly spread from `first` to `last`."""
    return np.unique(np.linspace(min(first, last), last, _POINTS).astype(np.int64))


def trace_evidence(job: Job, run: int = 0) -> EvidenceTrace:
    """One run of a job, at its largest δ."""
    replicator = job.replicator()
    delta = job.deltas[0]
    # The run is played once to learn its length, and again to be read along the way.
    (outcome,) = replicator.run(job.seed_of(run), [delta], job.budget)
    grid = _grid(len(replicator.engine.monitor.actions.cover), outcome.samples)
    readings = []
    replicator.restart(job.seed_of(run))
    for samples in grid.tolist():
        replicator.advance(samples)
        reading = replicator.engine.monitor.read()
        readings.append((reading.statistic, reading.threshold))
    statistic, threshold = np.array(readings).T
    return EvidenceTrace(grid, statistic, threshold)


class _StepCounter(Struct):
    """The state of FWS, with a count of its rounds."""

    state: fws.FWSState
    choose: Callback  # This is FWS's own.
    histogram: Ints  # Entry n counts the rounds with n active pieces.


@kernel
def _choose_and_count(counter: _StepCounter, _: int) -> int:
    """One round of FWS, which is then counted by its number of active pieces."""
    objective = counter.state.F
    objective.active.count = 0  # It stays so if the round is forced.
    action = call(counter.choose, 0)
    # On a tie FWS steps toward the uniform allocation, just as in a forced round.
    n_active = objective.active.count if objective.least > 0.0 else 0
    counter.histogram[min(n_active, len(counter.histogram) - 1)] += 1
    return action


class _CountedFWS(fws.FWS):
    """FWS that counts its rounds in an array of the caller's."""

    def __init__(self, histogram: Ints) -> None:
        super().__init__()
        self.histogram = histogram

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        state = self._state(monitor)
        counter = _StepCounter(
            state=state, choose=bind(fws.choose_action, state), histogram=self.histogram
        )
        return CompiledSamplingRule(
            start=bind(fws.start, state), choose=bind(_choose_and_count, counter)
        )


def trace_steps(job: Job, runs: int) -> Steps:
    """What FWS does on the job's problem, at its largest δ."""
    delta = job.deltas[0]
    most_active = 2 * job.structure.n_arms + _SPARE_PIECES
    histogram = ints(most_active + 1)
    replicator = dataclasses.replace(job, sampling=_CountedFWS(histogram)).replicator()

    # A first pass finds the stopping times, and counts the rounds of all the runs together.
    stopping_times = [
        replicator.run(job.seed_of(run), [delta], job.budget)[0].samples for run in range(runs)
    ]
    most_seen = histogram.nonzero()[0].max(initial=1)
    shares = histogram[: most_seen + 1] / max(histogram.sum(), 1)

    # A second pass reads each run's first two counts at every point of the grid that it reaches.
    n_first = len(replicator.engine.monitor.actions.cover)
    grid = _grid(n_first, int(np.median(stopping_times)))
    forced_and_single = np.full((runs, len(grid), 2), np.nan)
    for run in range(runs):
        replicator.restart(job.seed_of(run))
        histogram[:] = 0
        for place, samples in enumerate(grid[grid <= stopping_times[run]].tolist()):
            replicator.advance(samples)
            forced_and_single[run, place] = histogram[:2]
    forced, single = np.nanmedian(forced_and_single, axis=0).T
    return Steps(grid, forced, single, shares)
