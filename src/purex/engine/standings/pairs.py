"""Upper bounds on the difference of two arms' means, by the mixtures' own test of a piece."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from purex.actions import actions_of
from purex.arrays import Floats, Ints
from purex.engine.standings.events import PairTest
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.evidence.piece_test import PieceTest, evaluate_piece
from purex.evidence.schedule import evaluate_both
from purex.families.distributions import distribution_of
from purex.native.kernels import kernel
from purex.projection.closed_form import ClosedForm, Comparisons
from purex.projection.workspace import Projection, half_space, swap
from purex.structure import Structure

# The search for a bound steps out from the estimate by this factor each time, at most so often.
_STEP_GROWTH = 4.0
_MOST_STEPS_OUT = 40
# Bisection stops once the bracket is this fraction of the distance from the estimate, or after so
# many halvings.
_RELATIVE_TOLERANCE = 1e-6
_MOST_BISECTIONS = 100


class PairBounds(Protocol):
    """Claims about mean[a] − mean[b], for each a of one array and the b beside it in another."""

    def are_below(self, a: Ints, b: Ints, margin: float) -> NDArray[np.bool_]:
        """Whether each difference is shown to be less than the margin."""

    def most(self, a: Ints, b: Ints) -> Floats:
        """An upper bound on each difference; infinite if there is none."""


class Leads(Protocol):
    """A snapshot of evidence for which totals will not do: periods, or shared items."""

    def most(self, a: int, b: int, delta: float) -> float:
        """An upper bound on mean[a] − mean[b], which holds with probability 1 − δ."""


class GivenBounds:
    """The bounds of some leads, each at the same δ."""

    def __init__(self, leads: Leads, delta: float) -> None:
        self._leads = leads
        self._delta = delta
        self._known: dict[tuple[int, int], float] = {}

    def are_below(self, a: Ints, b: Ints, margin: float) -> NDArray[np.bool_]:
        return self.most(a, b) < margin

    def most(self, a: Ints, b: Ints) -> Floats:
        pairs = list(zip(a.tolist(), b.tolist(), strict=True))
        for pair in pairs:
            if pair not in self._known:
                bound = float(self._leads.most(*pair, self._delta))
                self._known[pair] = math.inf if math.isnan(bound) else bound
        return np.array([self._known[pair] for pair in pairs], dtype=np.float64)


@kernel
def _project_means(p: Projection, _: int) -> None:
    """The constants are a, b and the margin of the piece λ[a] ≥ λ[b] + margin."""
    swap(p, int(p.constants[1]), int(p.constants[0]), p.constants[2])


@kernel
def _project_features(p: Projection, _: int) -> None:
    """The same piece in θ. Row k of the data holds the features of arm k."""
    a, b = int(p.constants[0]), int(p.constants[1])
    for i in range(len(p.normal)):
        p.normal[i] = p.data[a, i] - p.data[b, i]
    half_space(p, p.constants[2])


@kernel
def _reject(test: PieceTest, a: Ints, b: Ints, margins: Floats, rejected: Ints) -> None:
    """Set `rejected` to 1 for each comparison whose piece passes."""
    evidence = test.evidence
    for i in range(len(a)):
        if not rejected[i]:
            evidence.p.constants[0] = a[i]
            evidence.p.constants[1] = b[i]
            evidence.p.constants[2] = margins[i]
            evaluate_piece(test, 0, False)
            if evidence.statistic > max(evidence.threshold, 0.0):
                rejected[i] = 1


class _Comparison(Structure):
    """A structure's arms with one piece, which `_reject` turns into any comparison."""

    mixes_families = True

    def __init__(self, structure: Structure, test: PairTest) -> None:
        features = structure.features if test.uses_features else None
        super().__init__(structure.n_arms, structure.family, features)
        self._n_comparisons = test.n_comparisons

    def answer(self, mu: Floats) -> int:
        return 0

    def pieces(self, answer: int) -> list[int]:
        return [0]

    def constraints(self, answer: int, piece: int, lam: Any) -> list[Any]:
        means = self.arm_means(lam)
        return [means[0] >= means[1]]

    def closed_form(self) -> ClosedForm:
        parts: dict[str, Any] = {"rows": lambda _: [(0,)], "constants": [0.0, 1.0, 0.0]}
        if self.features is not None:
            return ClosedForm(project=_project_features, data=self.features, **parts)
        promise = Comparisons(count=self._n_comparisons, arms=2)
        return ClosedForm(project=_project_means, comparisons=promise, **parts)


class MixtureBounds:
    """Bounds from totals. A piece is rejected if any of the tests rejects it."""

    def __init__(self, structure: Structure, tests: Sequence[PairTest], delta: float) -> None:
        self.built_for = (structure, tuple(tests), delta)
        #: Exponential rewards can be ordered, but a piece with a margin is not convex in the rates.
        self.takes_margins = not distribution_of(structure.family).in_rates
        self._monitors = []
        for test in tests:
            pair, actions = _Comparison(structure, test), actions_of(structure)
            monitor = Monitor(pair, test.rule(), delta, actions=actions, for_reading=True)
            if test.level is not None:
                monitor.tests[0].evidence.level = test.level
            self._monitors.append(monitor)

    def load(self, totals: Totals, silent: NDArray[np.bool_]) -> None:
        """Hold these rewards. Those of the `silent` arms are no evidence."""
        self._silent = silent
        self._ready = []
        for monitor in self._monitors:
            monitor.load(totals)
            if monitor.fitted() is not None:
                monitor.run(evaluate_both, monitor.schedule, False)
                self._ready.append(monitor)
        self._means = self._ready[0].estimator.means.copy() if self._ready else totals.means
        # An arm's standard error sets the first step of a search, and has no bearing on soundness.
        spreads = np.sqrt(totals.squares) / np.maximum(totals.counts, 1.0)
        self._steps = np.where(spreads > 0.0, spreads, np.ptp(self._means) or 1.0)

    def are_below(self, a: Ints, b: Ints, margin: float | Floats) -> NDArray[np.bool_]:
        rejected = np.zeros(len(a), dtype=np.int64)
        margins = np.zeros(len(a)) + margin
        if self.takes_margins or not margins.any():
            a, b = np.array(a, dtype=np.int64), np.array(b, dtype=np.int64)
            for monitor in self._ready:
                monitor.run(_reject, monitor.tests[0].piece_test, a, b, margins, rejected)
        return (rejected > 0) & ~self._silent[a] & ~self._silent[b]

    def most(self, a: Ints, b: Ints) -> Floats:
        # Each bound lies between these two, and `far` is only ever a margin that was rejected.
        near = self._means[a] - self._means[b]
        far = np.full(len(a), math.inf)
        if not self.takes_margins:
            return far
        steps = self._steps[a] + self._steps[b]
        for _ in range(_MOST_STEPS_OUT):
            if not len(at := np.flatnonzero(far == math.inf)):
                break
            steps *= _STEP_GROWTH
            trial = near[at] + steps[at]
            far[at] = np.where(self.are_below(a[at], b[at], trial), trial, math.inf)
        estimates = near.copy()
        for _ in range(_MOST_BISECTIONS):
            if not len(at := np.flatnonzero(far - near > _RELATIVE_TOLERANCE * (far - estimates))):
                break
            middle = 0.5 * (near[at] + far[at])
            is_below = self.are_below(a[at], b[at], middle)
            far[at[is_below]] = middle[is_below]
            near[at[~is_below]] = middle[~is_below]
        return far


# Results mostly come in series about one structure, so the last bounds that were built are kept.
_kept: list[MixtureBounds] = []
_kept_lock = threading.Lock()


@contextlib.contextmanager
def mixture_bounds(
    structure: Structure, tests: tuple[PairTest, ...], delta: float
) -> Iterator[MixtureBounds]:
    """Bounds that are the caller's alone until the block ends. They must be loaded first."""
    with _kept_lock:
        bounds = _kept.pop() if _kept else None
    if not (bounds and bounds.built_for[0] is structure and bounds.built_for[1:] == (tests, delta)):
        bounds = MixtureBounds(structure, tests, delta)
    yield bounds
    with _kept_lock:
        _kept[:] = [bounds]
