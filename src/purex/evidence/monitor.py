"""The Python side of the evidence: it builds the lanes, names answers, and reads the verdict."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from purex.arrays import Floats, as_delta, brief, ints
from purex.errors import InputError, StructureError, blaming
from purex.estimation.tally import Tally, new_tally, record_summaries
from purex.evidence.answer_test import Lane
from purex.evidence.audit import Claim, audit
from purex.evidence.estimate import new_estimate
from purex.evidence.objective import View, new_view
from purex.evidence.schedule import Watch, restart, review, review_in_full, survey_lanes
from purex.native.callbacks import bind, bind_python
from purex.projection.projector import Projector, run_projecting
from purex.structure import Structure, defines, shortcut_applies

if TYPE_CHECKING:
    from purex.stopping.base import StoppingRule

Value = TypeVar("Value")

# The audit of a result tries this many points, or fewer if together they would have more entries.
_AUDIT_POINTS, _AUDIT_ENTRIES = 256, 2_000_000
# A simulated run can be quicker than that, so it gets a few points, and one for so many rounds.
_QUICK_AUDIT_POINTS, _ROUNDS_PER_POINT = 6, 1024


@dataclass(frozen=True)
class Reading:
    """How far the evidence for the leading answer has come."""

    answer: Hashable
    passed: bool
    statistic: float  # of the piece furthest from passing
    threshold: float
    smallest_delta: float


class Candidate:
    """A lane, and the answer that it is testing."""

    def __init__(self, projector: Projector, tally: Tally, stopping: StoppingRule) -> None:
        structure, n_arms = projector.structure, projector.structure.n_arms
        self.projector, self.views = projector, list[View]()
        self.lane = lane = Lane(
            p=projector.p,
            estimate=new_estimate(tally, projector),
            name=bind_python(self._name),
            subtracts_misfit=stopping.subtracts_misfit,
            screening=True,
            witness=np.zeros(n_arms),
            terms=np.zeros(n_arms),
            wanted=ints(n_arms),
        )
        self.criterion = stopping.compile(projector, lane)
        lane.price, lane.steady = self.criterion.price, self.criterion.steady
        form = projector.closed_form
        # A promised comparison holds its piece wherever the estimate is. The constraints would also
        # move arms that the data choose, for which the promised threshold does not pay.
        promise = None if stopping.subtracts_misfit else projector.comparisons
        anywhere = form is not None and form.valid_outside_domain and not stopping.subtracts_misfit
        anywhere = anywhere or promise is not None
        lane.most_moved = 0 if promise is None else promise.arms
        lane.inside, lane.outside = projector.hook, projector.hook if anywhere else projector.exact
        restricted = defines(structure, "domain") or defines(structure, "is_model")
        lane.loose = restricted or structure.is_tolerant()
        if projector.on_demand:
            lane.on_demand, lane.generate = True, bind_python(self._generate)
        estimate = lane.estimate
        self.model = estimate.fitted if structure.features is None else estimate.fitted_theta
        self._fills = defines(structure, "domain") and len(projector.p.model.hidden) > 0
        self._capacity = 0
        self.reserve(n_arms)

    def reserve(self, count: int) -> None:
        """Make room for this many pieces."""
        self._capacity = max(count, self._capacity)
        extra = self._capacity - len(self.lane.order)
        if extra:
            self.lane.order = np.append(self.lane.order, ints(extra))
            self.lane.prices = np.append(self.lane.prices, np.zeros(extra))
        for view in self.views:
            view.floors, view.supports, view.epoch = (
                np.zeros(self._capacity),
                ints(self._capacity),
                -1,
            )

    def _name(self, _: int) -> None:
        projector, lane = self.projector, self.lane
        model = self.model.copy()
        answer = projector.answer_at(projector.fill_unseen(model) if self._fills else model)
        if lane.answer_id == 0 or answer != projector.answer:
            self._resize(projector.load(answer))
            lane.answer_id += 1

    def _generate(self, outside: int) -> None:
        self._resize(self.projector.generate(self.lane.outside if outside else self.lane.inside))

    def _resize(self, count: int) -> None:
        if count > self._capacity:
            self.reserve(2 * count if self.projector.on_demand else count)
        self.lane.count = count

    def audit(self, n_points: int) -> None:
        """Raise if a simple point refutes the test that has just passed."""
        estimate, structure = self.lane.estimate, self.projector.structure
        claim = Claim(
            structure=structure,
            answer=self.projector.answer,
            distance=self.lane.cleared,
            counts=estimate.tally.counts,
            scales=self.lane.p.model.scale,
            means=estimate.means,
            centre=self.model,
            covariance=estimate.design.inverse,
        )
        audit(claim, min(n_points, _AUDIT_POINTS, _AUDIT_ENTRIES // structure.n_arms))

    def smallest_delta(self, share: float) -> float:
        """The least δ at which the last survey would have passed."""
        lane, criterion = self.lane, self.criterion
        overhead = lane.threshold - lane.level

        def passes(log_delta: float) -> bool:
            delta = share * math.exp(log_delta)
            if criterion.threshold is not None:
                return lane.statistic > criterion.threshold(delta)
            return lane.statistic > criterion.level(delta) + overhead

        failing, passing = -690.0, 0.0
        if lane.statistic == 0 or not passes(-1e-9):
            return 1.0
        for _ in range(45):
            middle = (failing + passing) / 2
            failing, passing = (failing, middle) if passes(middle) else (middle, passing)
        return math.exp(passing)


class Monitor:
    """The evidence about one structure under one stopping rule."""

    def __init__(
        self,
        structure: Structure,
        stopping: StoppingRule,
        delta: float,
        *,
        projector: str = "auto",
        follows: bool = False,
    ) -> None:
        self.structure, self.stopping = structure, stopping
        self.projector = Projector(structure, projector)
        self.tally = new_tally(self.projector.p.model, structure.family.estimates_variance)
        self._candidates = [Candidate(self.projector, self.tally, stopping)]
        relaxed = relaxation_of(self.projector) if stopping.uses_relaxation else None
        if relaxed is not None:
            self._candidates.append(Candidate(Projector(relaxed, projector), self.tally, stopping))
        self.lanes = [candidate.lane for candidate in self._candidates]
        self.projectors = [candidate.projector for candidate in self._candidates]
        self.watch = Watch(
            tally=self.tally,
            main=self.lanes[0],
            relaxed=self.lanes[-1],
            has_relaxed=relaxed is not None,
            follows=follows,
            estimates_scale=structure.family.estimates_variance,
        )
        self.watch.review = bind(review_in_full, self.watch)
        self._shares = (1.0,) if relaxed is None else (1 / 3, 2 / 3)  # of δ
        self._levels: dict[float, list[float]] = {}
        self.set_delta(delta)
        self.restart()

    def set_delta(self, delta: float) -> None:
        if delta not in self._levels:
            self._levels[delta] = [
                each.criterion.level(share * as_delta(delta))
                for each, share in zip(self._candidates, self._shares, strict=True)
            ]
        self.delta = delta
        for lane, level in zip(self.lanes, self._levels[delta], strict=True):
            lane.level, lane.gate = level, -math.inf

    def restart(self) -> None:
        """Forget all rewards."""
        restart(self.watch)
        for projector in self.projectors:
            projector.forget()

    def view(self, weights: Floats, discounted: bool = False, lane: Lane | None = None) -> View:
        """A view of a lane (by default the main one) at weights that the caller owns."""
        candidate = self._candidates[0 if lane is None else self.lanes.index(lane)]
        candidate.views.append(new_view(candidate.lane, weights, discounted))
        candidate.reserve(0)
        return candidate.views[-1]

    def run(self, function: Callable[..., Value], *arguments: Any) -> Value:
        """Enter a kernel that may project, or call back to Python."""
        return run_projecting(self.projectors, function, *arguments)

    def add(self, counts: Floats, means: Floats, squares: Floats) -> bool:
        """Take in summaries of rewards. True if the stopping rule now accepts an answer."""
        record_summaries(self.tally, counts, np.where(counts > 0, means, 0.0), squares)
        return self.tally.unseen == 0 and self.run(review, self.watch)

    def accepted(self) -> Hashable:
        """The answer that the last test accepted, once it has been audited."""
        winner = self._candidates[self.watch.winner - 1]
        winner.audit(_QUICK_AUDIT_POINTS + int(self.tally.total) // _ROUNDS_PER_POINT)
        return winner.projector.answer  # type: ignore[no-any-return]

    def read(self) -> Reading:
        """Measure every piece afresh. This may change later choices of a rule that shares it."""
        tally = self.tally
        if tally.unseen:
            tally.means[tally.counts == 0] = self._neutral_mean()
        self.run(survey_lanes, self.watch, True)
        main = self._candidates[0]
        if not main.lane.estimate.usable and tally.unseen == 0:
            raise InputError("The features are too near collinear to fit. Centre and rescale them.")
        readings = map(self._reading, self._candidates, self._shares)
        return min(readings, key=lambda reading: (not reading.passed, reading.smallest_delta))

    def _neutral_mean(self) -> float:
        tally, low, high = self.tally, self.tally.model.low, self.tally.model.high
        if self.structure.neutral_mean is not None:
            return self.structure.neutral_mean
        if tally.total:
            return min(max(float(tally.counts @ tally.means) / tally.total, low), high)
        return (low + high) / 2 if high < math.inf else max(0.0, low + 1)

    def _reading(self, candidate: Candidate, share: float) -> Reading:
        lane, structure = candidate.lane, candidate.projector.structure
        answer = candidate.projector.answer
        if not lane.estimate.usable and structure.features is not None:
            root = np.sqrt(self.tally.counts * lane.p.model.scale)
            theta = np.linalg.lstsq(structure.features * root[:, None], self.tally.means * root)[0]
            answer = candidate.projector.answer_at(theta.astype(np.float64))
        passed = lane.statistic > max(lane.threshold, 0.0)
        if passed:
            candidate.audit(_AUDIT_POINTS)
        smallest = candidate.smallest_delta(share)
        return Reading(answer, passed, lane.statistic, lane.threshold, smallest)


def relaxation_of(projector: Projector) -> Structure | None:
    """The structure's own relaxation; failing that, a copy with no domain, if it has one."""
    structure = projector.structure
    where = f"{type(structure).__name__}.relaxation"
    with blaming(where):
        own = structure.relaxation() if shortcut_applies(structure, "relaxation") else None
    if own is not None and not (
        isinstance(own, Structure) and getattr(own, "n_arms", None) == structure.n_arms
    ):
        raise StructureError(
            f"{where} must return a structure with the same arms, or None; got {brief(own)}."
        )
    if own is not None or projector.fit is None:
        return own
    relaxed = copy.copy(structure)
    relaxed.domain = lambda lam: []  # type: ignore[method-assign]
    return relaxed
