"""The characteristic time T*, with a certificate.

With f_j(u) the value of piece j at the weights u, T* = min Σu subject to f_j(u) ≥ 1 for every j.
The gradient g of f_j at any weights gives a valid linear *cut* g·u ≥ 1. So a linear program over
the cuts found so far bounds T* from below, and any allocation bounds it from above. Cuts are added
until the two meet.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from purex.arrays import Floats, as_delta
from purex.errors import SolverError
from purex.evidence.active_pieces import ActivePieces, new_active_pieces
from purex.evidence.leading_answer import select_answer
from purex.native.callbacks import Callback
from purex.native.kernels import kernel
from purex.projection.calls import project
from purex.projection.projector import Projector
from purex.projection.workspace import Projection, list_arms
from purex.structure import Structure

# The search aims at the first relative gap between the two bounds, and fails above the second.
_AIMED_GAP = 1e-9
_PROMISED_GAP = 1e-6
_MOST_ITERATIONS = 5000
# An iteration is idle if it leaves more than this fraction of the gap. The search ends after a few
# idle iterations in a row once it has kept its promise, and after many in any case.
_IDLE_FRACTION = 0.9
_FEW_IDLE = 5
_MANY_IDLE = 300

# A trial allocation lies a fraction of the way from the best so far to the program's solution. That
# fraction grows after a trial that was better and shrinks after one that was not, within limits.
_FIRST_STEP = 0.5
_STEP_GROWTH = 1.3
_STEP_SHRINKAGE = 0.7
_LONGEST_STEP = 0.9
_SHORTEST_STEP = 0.05
# An arm with no weight gives useless cuts. So a trial spreads this fraction of the gap over all the
# arms, which is too little to keep the gap open. A gap counts there as at least the second number.
_SPREAD_WEIGHT = 1e-3
_LEAST_SPREAD_GAP = 1e-8

# The gradients are gathered in blocks of at most this many pieces, and about this many entries.
_BLOCK_PIECES = 100_000
_BLOCK_ENTRIES = 1_000_000
# One iteration's cuts have at most this many entries, and this many more for each arm.
_MOST_NEW_ENTRIES = 20_000
_MOST_NEW_ENTRIES_PER_ARM = 8
# A program with more entries than this is slow to solve.
_LARGE_PROGRAM = 200_000
# A cut is tight if the solution exceeds it by less than this. It is dropped once it has not been
# tight for more than this many solves.
_TIGHT = 1e-9
_OLDEST_CUT = 12
# HiGHS refuses entries from 10¹⁵ up. The bound itself is computed from the cuts as they were given.
_LARGEST_ENTRY = 1e14
# The default tolerances of HiGHS, at 10⁻⁷, are too coarse for the aimed gap.
_HIGHS_OPTIONS = {
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "small_matrix_value": 1e-12,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class LowerBound:
    """How hard a problem is. `lower_bound` returns one.

    Attributes
    ----------
    answer
        The structure's answer for the given means.
    characteristic_time
        T*. It is infinite if the truth touches a piece, as on a tie.
    allocation
        The optimal share of the samples for each arm.
    gap
        The true T* lies between characteristic_time·(1 − gap) and characteristic_time.
    samples
        T*·kl(δ, 1 − δ): no δ-correct method takes fewer samples on average. It is zero if δ is a
        half or more.
    delta
        The error probability δ that `samples` is for.
    projectors
        How many pieces went to each kind of projector.

    Examples
    --------
    >>> import purex
    >>> bound = purex.lower_bound(purex.BestArm(3), [0, 1, 0])
    >>> bound.answer, bound.allocation.round(2).tolist()
    (1, [0.29, 0.41, 0.29])
    >>> bound.projectors
    {'compiled closed form': 2}
    """

    answer: Any
    characteristic_time: float
    allocation: Floats
    gap: float
    samples: float
    delta: float
    projectors: dict[str, int]


def lower_bound(
    structure: Structure, mu: Any, delta: float = 0.01, *, projector: str = "auto"
) -> LowerBound:
    """T*, the optimal allocation, and the fewest samples that any method can average.

    Parameters
    ----------
    structure
        The question, and what is assumed of the arms.
    mu
        The true mean of each arm, or θ if the structure has features.
    delta
        The probability of a wrong answer that a method is allowed.
    projector
        How to find each piece's closest point. "auto" uses the structure's closed form if it has
        one, "constraints" gives each piece to the simplest solver that fits it, and "cvxpy" gives
        every piece to the conic solver.

    Returns
    -------
    LowerBound
        T* to within a relative gap of 10⁻⁶, and what follows from it.

    Raises
    ------
    InputError
        If the means are outside the family's range or the structure's domain.
    SolverError
        If T* cannot be placed that closely.

    Examples
    --------
    >>> import purex
    >>> bound = purex.lower_bound(purex.BestArm(2), [0, 1], delta=0.05)
    >>> round(bound.characteristic_time, 3), round(bound.samples, 1)
    (8.0, 21.2)
    """
    delta = as_delta(delta)
    projections = Projector(structure, projector)
    truth = projections.true_model(mu)
    time, allocation, gap = optimal_allocation(projections, truth)
    return LowerBound(
        answer=projections.answer,
        characteristic_time=time,
        allocation=allocation,
        gap=gap,
        samples=fewest_samples(time, delta),
        delta=delta,
        projectors=projections.kinds(),
    )


def fewest_samples(characteristic_time: float, delta: float) -> float:
    """The lower bound T*·kl(δ, 1 − δ) on the mean number of samples. It is zero from δ = ½."""
    information = (1 - 2 * delta) * (math.log1p(-delta) - math.log(delta))
    return characteristic_time * information if delta < 0.5 else 0.0


def optimal_allocation(
    projector: Projector, mu: Floats, tolerance: float = _PROMISED_GAP, aim: float = _AIMED_GAP
) -> tuple[float, Floats, float]:
    """T*, the allocation and the relative gap, for the answer at `mu`.

    The search goes on toward a gap of `aim` while that is cheap. It raises SolverError if it cannot
    reach `tolerance`.
    """
    n_arms = projector.structure.n_arms
    projector.load(select_answer(projector.structure, mu))
    cuts = _Cuts(projector, mu)
    best = np.full(n_arms, 1 / n_arms)
    # Throughout, value ≤ 1/T* ≤ ceiling, where `value` is the least value of a piece at `best`.
    value = cuts.measure(best)
    if value in (0, math.inf):
        return (math.inf if value == 0 else 0.0), best, 0.0
    program = _Program(n_arms, unit=value)
    program.add(cuts.below(best, math.inf))
    gap = 1.0
    step = _FIRST_STEP
    n_idle = 0
    for _ in range(_MOST_ITERATIONS):
        vertex, ceiling = program.solve()
        previous_gap = gap
        gap = min(gap, max(0.0, 1 - value / ceiling))
        n_idle = n_idle + 1 if gap > _IDLE_FRACTION * previous_gap else 0
        is_enough = gap < tolerance and (n_idle > _FEW_IDLE or program.is_large)
        if gap < aim or is_enough or n_idle > _MANY_IDLE:
            break
        # The vertex alone jumps about, and may leave arms with no weight. So cut at a point between
        # it and the best so far, nearer the vertex for as long as that pays.
        least_weight = _SPREAD_WEIGHT * max(gap, _LEAST_SPREAD_GAP) / n_arms
        trial = np.maximum(best + step * (vertex - best), least_weight)
        trial /= trial.sum()
        reached = cuts.measure(trial)
        program.add(cuts.below(vertex, ceiling))
        if reached > value:
            best = trial
            value = reached
            step = min(_STEP_GROWTH * step, _LONGEST_STEP)
        else:
            step = max(_STEP_SHRINKAGE * step, _SHORTEST_STEP)
    if gap > tolerance:
        raise SolverError(
            f"T* of {type(projector.structure).__name__} could only be placed between "
            f"{(1 - gap) / value:.8g} and {1 / value:.8g}."
        )
    return 1 / value, best, gap


@kernel
def _gather(p: Projection, callback: Callback, first: int, count: int, found: ActivePieces) -> int:
    """Append the value and gradient of each nonempty piece from `first`, while there is room.

    Returns the index of the first piece that was not reached.
    """
    for piece in range(first, count):
        at = found.start[found.count]
        if found.count == len(found.pieces) or at + len(p.arms) > len(found.arms):
            return piece
        if project(p, callback, piece) < math.inf:
            list_arms(p)
            for i in range(p.size):
                found.arms[at + i] = p.arms[i]
                found.entries[at + i] = p.gradient[i]
            found.values[found.count] = p.value
            found.count += 1
            found.start[found.count] = at + p.size
    return count


class _Cuts:
    """The gradients of all the pieces at one allocation, as the rows of a sparse matrix."""

    def __init__(self, projector: Projector, mu: Floats) -> None:
        self._projector = projector
        self._mu = mu
        self._n_arms = projector.structure.n_arms
        self._found = new_active_pieces(_BLOCK_PIECES, _BLOCK_ENTRIES + self._n_arms)
        self._gradients: Any = None

    def measure(self, weights: Floats) -> float:
        """Take the gradients at these weights, and return the least value of a piece."""
        projector = self._projector
        found = self._found
        projector.set_inputs(weights, self._mu)
        count = projector.load(projector.answer)
        if projector.on_demand:
            count = projector.generate(projector.in_domain)
        least = math.inf
        piece = 0
        blocks = []
        while piece < count:
            found.count = 0
            piece = projector.run(_gather, projector.p, projector.in_domain, piece, count, found)
            start = found.start[: found.count + 1]
            rows = (found.entries[: start[-1]], found.arms[: start[-1]], start)
            blocks.append(sparse.csr_array(rows, shape=(found.count, self._n_arms), copy=True))
            least = min(least, float(found.values[: found.count].min(initial=math.inf)))
        self._gradients = (
            sparse.vstack(blocks, format="csr") if len(blocks) > 1 else next(iter(blocks), None)
        )
        return least

    def below(self, weights: Floats, limit: float) -> Any:
        """The cuts that are under the limit at `weights`, or else the lowest one.

        The lowest come first, and there are no more than the program can bear.
        """
        values = self._gradients @ weights
        order = np.argsort(values, kind="stable")[: max(1, int((values < limit).sum()))]
        entries_so_far = np.cumsum(np.diff(self._gradients.indptr)[order])
        most_entries = _MOST_NEW_ENTRIES + _MOST_NEW_ENTRIES_PER_ARM * self._n_arms
        return self._gradients[order[entries_so_far <= most_entries]]


class _Program:
    """min Σu subject to the cuts, in units that keep the numbers near one.

    `unit` is a first estimate of 1/T*.
    """

    def __init__(self, n_arms: int, unit: float) -> None:
        self._unit = unit * n_arms
        self._cuts = sparse.csr_array((0, n_arms))
        self._age = np.zeros(0, dtype=int)  # This counts the solves since each cut was last tight.
        self._highs = highs = highspy.Highs()
        highs.silent()
        for name, value in _HIGHS_OPTIONS.items():
            highs.setOptionValue(name, value)
        highs.addVars(n_arms, np.zeros(n_arms), np.full(n_arms, math.inf))
        highs.changeColsCost(n_arms, np.arange(n_arms, dtype=np.int32), np.ones(n_arms))

    @property
    def is_large(self) -> bool:
        """Whether more digits than were promised would take long."""
        return bool(self._cuts.nnz > _LARGE_PROGRAM)

    def add(self, cuts: Any) -> None:
        """Add these cuts, and drop those that have long been slack."""
        n = cuts.shape[0]
        kept = self._age <= _OLDEST_CUT
        stale = np.flatnonzero(~kept)
        self._highs.deleteRows(len(stale), stale.astype(np.int32))
        self._cuts = sparse.vstack([self._cuts[kept], cuts], format="csr")
        self._age = np.append(self._age[kept], np.zeros(n, dtype=int))
        starts = cuts.indptr[:-1].astype(np.int32)
        columns = cuts.indices.astype(np.int32)
        entries = np.minimum(cuts.data / self._unit, _LARGEST_ENTRY)
        self._highs.addRows(n, np.ones(n), np.full(n, math.inf), cuts.nnz, starts, columns, entries)

    def solve(self) -> tuple[Floats, float]:
        """The best allocation for the cuts, and a bound on every allocation's value."""
        self._highs.run()
        solution = self._highs.getSolution()
        vertex = np.maximum(solution.col_value, 0)
        mixture = np.maximum(solution.row_dual, 0)
        if not (vertex.sum() > 0 and mixture.sum() > 0):
            raise SolverError(
                f"HiGHS ended with {self._highs.getModelStatus().name} in finding T*."
            )
        self._age = np.where(np.array(solution.row_value) < 1 + _TIGHT, 0, self._age + 1)
        # No allocation's value exceeds the largest entry of any mixture of the cuts. So the bound
        # comes from the solver's mixture, and its own objective is not taken on trust.
        return vertex / vertex.sum(), float((mixture @ self._cuts).max() / mixture.sum())
