"""The characteristic time T*, with a certificate.

T* = min Σu subject to f_j(u) ≥ 1 for every piece. Each closest point gives a valid linear cut
g·u ≥ 1, so a linear program over the cuts found so far bounds T* from below, and any allocation
bounds it from above. Cuts are added until the two meet.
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
from purex.evidence.objective import ActivePieces, new_active_pieces
from purex.native.callbacks import Callback
from purex.native.kernels import kernel
from purex.projection.calls import project
from purex.projection.projector import Projector
from purex.projection.workspace import Projection, list_arms
from purex.structure import Structure

_AIM, _PROMISE = 1e-9, 1e-6  # relative gaps


@dataclass(frozen=True, kw_only=True, eq=False)
class LowerBound:
    """How hard a problem is."""

    answer: Any
    #: T*. It is infinite if the truth touches a piece, as on a tie.
    characteristic_time: float
    #: The optimal share of the samples for each arm.
    allocation: Floats
    #: The true T* lies between characteristic_time·(1 − gap) and characteristic_time.
    gap: float
    #: T*·kl(δ, 1 − δ): no δ-correct method takes fewer samples on average.
    samples: float
    delta: float
    #: How many pieces went to each kind of projector.
    projectors: dict[str, int]


def lower_bound(
    structure: Structure, mu: Any, delta: float = 0.01, *, projector: str = "auto"
) -> LowerBound:
    """T*, the optimal allocation, and the fewest samples that any method can average."""
    delta, engine = as_delta(delta), Projector(structure, projector)
    truth = engine.true_model(mu)
    time, allocation, gap = optimal_allocation(engine, truth)
    information = (1 - 2 * delta) * (math.log1p(-delta) - math.log(delta))
    return LowerBound(
        answer=engine.answer,
        characteristic_time=time,
        allocation=allocation,
        gap=gap,
        samples=time * information if delta < 0.5 else 0.0,
        delta=delta,
        projectors=engine.kinds(),
    )


def optimal_allocation(
    projector: Projector, mu: Floats, tolerance: float = _PROMISE, aim: float = _AIM
) -> tuple[float, Floats, float]:
    """T*, the allocation and the relative gap, for the answer at `mu`."""
    n_arms = projector.structure.n_arms
    projector.load(projector.answer_at(mu.copy()))
    best, cuts = np.full(n_arms, 1 / n_arms), _Cuts(projector, mu)
    value = cuts.measure(best)
    if value in (0, math.inf):
        return (math.inf if value == 0 else 0.0), best, 0.0
    program = _Program(n_arms, unit=value)
    program.add(cuts.below(best, math.inf))
    gap, step, idle = 1.0, 0.5, 0
    for _ in range(5000):
        vertex, ceiling = program.solve()
        previous, gap = gap, min(gap, max(0.0, 1 - value / ceiling))
        idle = idle + 1 if gap > 0.9 * previous else 0
        if gap < aim or (gap < tolerance and (idle > 5 or program.is_large)) or idle > 300:
            break
        # The vertex alone jumps about, and may leave arms with no weight. So cut at a point between
        # it and the best so far, nearer the vertex for as long as that pays.
        trial = np.maximum(best + step * (vertex - best), 1e-3 * max(gap, 1e-8) / n_arms)
        trial /= trial.sum()
        reached = cuts.measure(trial)
        program.add(cuts.below(vertex, ceiling))
        step = min(1.3 * step, 0.9) if reached > value else max(0.7 * step, 0.05)
        if reached > value:
            best, value = trial, reached
    if gap > tolerance:
        raise SolverError(
            f"T* of {type(projector.structure).__name__} could only be placed between "
            f"{(1 - gap) / value:.8g} and {1 / value:.8g}."
        )
    return 1 / value, best, gap


@kernel
def _measure(p: Projection, hook: Callback, first: int, count: int, found: ActivePieces) -> int:
    """Append pieces from `first` until there is no more room; return the next."""
    for piece in range(first, count):
        at = found.start[found.count]
        if found.count == len(found.pieces) or at + len(p.arms) > len(found.arms):
            return piece
        if project(p, hook, piece) < math.inf:
            if p.model.dimension:
                list_arms(p)
            for i in range(p.size):
                found.arms[at + i], found.entries[at + i] = p.arms[i], p.gradient[i]
            found.values[found.count] = p.value
            found.count += 1
            found.start[found.count] = at + p.size
    return count


class _Cuts:
    """The gradients of all the pieces at one allocation."""

    def __init__(self, projector: Projector, mu: Floats) -> None:
        self._projector, self._mu, self._n_arms = projector, mu, projector.structure.n_arms
        self._found = new_active_pieces(100_000, 1_000_000 + self._n_arms)
        self._gradients: Any = None

    def measure(self, weights: Floats) -> float:
        """The least value of a piece."""
        projector, found = self._projector, self._found
        projector.pose(weights, self._mu)
        count = projector.load(projector.answer)
        if projector.on_demand:
            count = projector.generate(projector.hook)
        least, piece, blocks = math.inf, 0, []
        while piece < count:
            found.count = 0
            piece = projector.run(_measure, projector.p, projector.hook, piece, count, found)
            start = found.start[: found.count + 1]
            rows = (found.entries[: start[-1]], found.arms[: start[-1]], start)
            blocks.append(sparse.csr_array(rows, shape=(found.count, self._n_arms), copy=True))
            least = min(least, float(found.values[: found.count].min(initial=math.inf)))
        self._gradients = (
            sparse.vstack(blocks, format="csr") if len(blocks) > 1 else next(iter(blocks), None)
        )
        return least

    def below(self, weights: Floats, limit: float) -> Any:
        """The cuts that are most violated at `weights`; not more than the program can bear."""
        values = self._gradients @ weights
        order = np.argsort(values, kind="stable")[: max(1, int((values < limit).sum()))]
        sizes = np.cumsum(np.diff(self._gradients.indptr)[order])
        return self._gradients[order[sizes <= 20_000 + 8 * self._n_arms]]


class _Program:
    """min Σu subject to the cuts, in units that keep the numbers near one."""

    def __init__(self, n_arms: int, unit: float) -> None:
        self._n_arms, self._unit = n_arms, unit * n_arms
        self._cuts = sparse.csr_array((0, n_arms))
        self._age = np.zeros(0, dtype=int)
        self._highs = highs = highspy.Highs()
        highs.silent()
        highs.setOptionValue("primal_feasibility_tolerance", 1e-10)
        highs.setOptionValue("dual_feasibility_tolerance", 1e-10)
        highs.setOptionValue("small_matrix_value", 1e-12)
        highs.addVars(n_arms, np.zeros(n_arms), np.full(n_arms, math.inf))
        highs.changeColsCost(n_arms, np.arange(n_arms, dtype=np.int32), np.ones(n_arms))

    @property
    def is_large(self) -> bool:
        """Whether more digits than were promised would take long."""
        return bool(self._cuts.nnz > 200_000)

    def add(self, cuts: Any) -> None:
        stale, n = np.flatnonzero(self._age > 12), cuts.shape[0]
        self._highs.deleteRows(len(stale), stale.astype(np.int32))
        self._cuts = sparse.vstack([self._cuts[self._age <= 12], cuts], format="csr")
        self._age = np.append(self._age[self._age <= 12], np.zeros(n, dtype=int))
        starts, columns = cuts.indptr[:-1].astype(np.int32), cuts.indices.astype(np.int32)
        entries = np.minimum(cuts.data / self._unit, 1e14)
        self._highs.addRows(n, np.ones(n), np.full(n, math.inf), cuts.nnz, starts, columns, entries)

    def solve(self) -> tuple[Floats, float]:
        """The best allocation for the cuts, and a bound on every allocation's value."""
        self._highs.run()
        solution = self._highs.getSolution()
        vertex, mixture = np.maximum(solution.col_value, 0), np.maximum(solution.row_dual, 0)
        if not (vertex.sum() > 0 and mixture.sum() > 0):
            raise SolverError(
                f"HiGHS ended with {self._highs.getModelStatus().name} in finding T*."
            )
        self._age = np.where(np.array(solution.row_value) < 1 + 1e-9, 0, self._age + 1)
        # Any mixture of alternatives gives a bound, so it is recomputed, not taken on trust.
        return vertex / vertex.sum(), float((mixture @ self._cuts).max() / mixture.sum())
