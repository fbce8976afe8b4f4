"""The Python side of one `AnswerTest`: it builds the test, owns its arrays and reads it."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from purex.actions import Actions, Observation
from purex.arrays import Floats, ints
from purex.estimation.domain_fit import new_domain_fit
from purex.estimation.linear import shortest_theta
from purex.estimation.tally import Tally
from purex.evidence.answer_test import AnswerTest, PieceStatus, passes
from purex.evidence.audit import Claim, audit
from purex.evidence.candidates import has_candidates
from purex.evidence.leading_answer import LeadingAnswer, select_answer
from purex.evidence.objective import Objective, make_room, new_objective
from purex.evidence.piece_test import PieceTest
from purex.evidence.pursuit import Pursuit
from purex.evidence.screening import drop_witness, new_screen
from purex.native.callbacks import bind_python
from purex.projection.dependence import new_dependence
from purex.projection.projector import Projector
from purex.stopping.base import Evidence, StoppingRule
from purex.structure import defines

# An audit tries at most this many points, and fewer if together they would have too many entries.
_MOST_AUDIT_POINTS = 256
_MOST_AUDIT_ENTRIES = 2_000_000
# A verdict waits while it would have to test more than this many new pieces on demand.
_MOST_NEAR_PIECES = 3000
# The smallest δ is found by bisection on its logarithm, from about that of the smallest float.
_LEAST_LOG_DELTA = -690.0
_LOG_DELTA_BELOW_ONE = -1e-9
_BISECTIONS = 45


@dataclass(frozen=True)
class Reading:
    """How far the evidence for the leading answer has come."""

    answer: Hashable
    passed: bool
    #: These two are of the piece that is furthest from passing.
    statistic: float
    threshold: float
    smallest_delta: float
    #: With shared items: there is no verdict, and no score is left that could give one.
    exhausted: bool = False
    #: It is exhausted because the means over all the items are exactly level.
    tied: bool = False


class AnswerTestOwner:
    """A test of the projector's structure, which may use `share` of δ."""

    def __init__(
        self,
        projector: Projector,
        tally: Tally,
        observation: Observation,
        actions: Actions,
        stopping: StoppingRule,
        share: float,
    ) -> None:
        self.projector = projector
        self.share = share
        self._objectives: list[Objective] = []
        self._capacity = 0
        self._followed: AnswerTestOwner | None = None
        structure = projector.structure
        self._fills_unseen = defines(structure, "domain") and len(projector.p.model.hidden) > 0

        fit = new_domain_fit(tally, projector)
        self.estimator = fit.estimator
        dependence = new_dependence(actions, structure.n_arms)
        evidence = Evidence(
            tally=tally,
            estimator=fit.estimator,
            observation=observation,
            p=projector.p,
            actions=actions,
            dependence=dependence,
            overlap=1,
        )
        self.rule = stopping.compile(projector, evidence)
        piece_test = PieceTest(
            evidence=evidence,
            fit=fit,
            evaluate=self.rule.evaluate,
            subtracts_misfit=stopping.subtracts_misfit,
        )
        has_own_proof = stopping.guarantee == "proven" and self.rule.threshold is None
        piece_test.divides = dependence.widest > 1 and not has_own_proof
        piece_test.divides_by_widest = piece_test.divides and projector.on_demand
        self._choose_projections(piece_test)
        self.test = AnswerTest(
            fit=fit,
            leader=self._new_leader(),
            piece_test=piece_test,
            evidence=evidence,
            screen=new_screen(
                structure.n_arms, self.rule.screenable, self.rule.overhead_is_monotone
            ),
            status=PieceStatus(overlap=1, needed_arms=ints(structure.n_arms)),
        )
        # `_select` runs many times in each run, and a struct's fields are slow to read from Python.
        self._leader = self.test.leader
        self._evidence = evidence
        self._fitted_model = self.estimator.fitted_model
        self._reserve(structure.n_arms)
        #: It is None unless the structure lists several right answers.
        self.pursuit: Pursuit | None = None
        if has_candidates(structure) and self.rule.own_answer is None:
            self.pursuit = Pursuit(self.test, projector, self._lead, self._model)
            self._leader.review = bind_python(self.pursuit.review)
            self._leader.can_be_overtaken = True

    def _choose_projections(self, piece_test: PieceTest) -> None:
        projector = self.projector
        piece_test.project_in_domain = projector.in_domain
        piece_test.project_anywhere = projector.anywhere
        if piece_test.subtracts_misfit or projector.closed_form is None:
            return  # Subtracting the misfit needs the distance to the piece cut with the domain.
        # A promised comparison holds its piece wherever the estimate is. The constraints would also
        # move arms that the data choose, for which the promised threshold does not pay.
        if projector.comparisons is not None:
            piece_test.most_moved = projector.comparisons.arms
        if projector.comparisons is not None or projector.closed_form.valid_outside_domain:
            piece_test.project_anywhere = projector.in_domain

    def _new_leader(self) -> LeadingAnswer:
        structure = self.projector.structure
        restricted = defines(structure, "domain") or defines(structure, "is_model")
        leader = LeadingAnswer(
            estimator=self.estimator,
            select=bind_python(self._select),
            can_be_overtaken=restricted or structure.is_tolerant(),
            review_at=math.inf,
        )
        if self.projector.on_demand:
            leader.on_demand = True
            leader.generate = bind_python(self._generate)
            leader.needs_near_pieces = self.rule.passing_value is not None
            leader.list_near_pieces = bind_python(self._list_near_pieces)
        return leader

    def follow(self, other: AnswerTestOwner) -> None:
        """Test the other's leading answer. Raw means are a poor guide if many arms have none."""
        self._followed = other
        self._leader.can_be_overtaken = True

    def _select(self, _: int) -> None:
        projector, pursuit = self.projector, self.pursuit
        model = self._model() if self._fills_unseen else self._fitted_model
        if self.rule.own_answer is not None:
            answer = self.rule.own_answer()
        elif self._followed is not None and pursuit is None:
            answer = self._followed.projector.answer
        elif pursuit is not None and (pursuit.pursued or pursuit.is_trying):
            answer = pursuit.select(model)
        else:
            answer = select_answer(projector.structure, model)
        if self._leader.id == 0 or answer != projector.answer:
            self._lead(answer)

    def _lead(self, answer: Hashable) -> None:
        self._set_n_pieces(self.projector.load(answer))
        self._leader.id += 1
        self._evidence.selections += 1

    def _model(self) -> Floats:
        """The fit, as the structure's hooks take it."""
        model = self._fitted_model
        return self.projector.fill_unseen(model.copy()) if self._fills_unseen else model

    def _generate(self, anywhere: int) -> None:
        piece_test = self.test.piece_test
        projection = piece_test.project_anywhere if anywhere else piece_test.project_in_domain
        self._set_n_pieces(self.projector.generate(projection))

    def _list_near_pieces(self, _: int) -> int:
        assert self.rule.passing_value is not None
        is_whole = self.projector.list_within(self.rule.passing_value(), _MOST_NEAR_PIECES)
        self._set_n_pieces(len(self.projector.labels()))
        return int(is_whole)

    def _set_n_pieces(self, count: int) -> None:
        if count > self._capacity:  # Pieces on demand keep coming, so they get room to spare.
            self._reserve(2 * count if self.projector.on_demand else count)
        self._leader.n_pieces = count

    def _reserve(self, capacity: int) -> None:
        """Make room for this many pieces, in the test and in every objective."""
        test, extra = self.test, capacity - self._capacity
        self._capacity = capacity
        test.order = np.append(test.order, ints(extra))
        test.status.thresholds = np.append(test.status.thresholds, np.zeros(extra))
        for objective in self._objectives:
            make_room(objective, capacity)

    def add_objective(self, weights: Floats, per_threshold: bool) -> Objective:
        objective = new_objective(self.test, weights, per_threshold)
        self._objectives.append(objective)
        self._reserve(self._capacity)
        return objective

    def set_level(self, level: float) -> None:
        self.test.evidence.level = level
        drop_witness(self.test.screen)

    def restart(self) -> None:
        """Forget all that was worked out from the tally."""
        leader = self.test.leader
        leader.id = leader.n_pieces = 0
        leader.selected_at = -1
        self.estimator.ready = False
        drop_witness(self.test.screen)
        self.projector.forget()
        if self.pursuit is not None:
            self.pursuit.restart()

    def audit(self, n_points: int = _MOST_AUDIT_POINTS) -> None:
        """Raise if a simple point refutes the test that has just passed."""
        if self.rule.own_answer is not None:
            return
        structure, estimator = self.projector.structure, self.estimator
        claim = Claim(
            structure=structure,
            answer=self.projector.answer,
            distance=self.test.cleared,
            counts=estimator.tally.counts,
            scales=self.projector.p.model.scale,
            means=estimator.means,
            centre=estimator.fitted_model,
            covariance=estimator.inverse,
            has_candidates=self.pursuit is not None,
        )
        audit(claim, min(n_points, _MOST_AUDIT_POINTS, _MOST_AUDIT_ENTRIES // structure.n_arms))

    def reading(self) -> Reading:
        """The status of the pieces, which must have just been evaluated exactly."""
        status = self.test.status
        if self.pursuit is not None and self.estimator.ready:
            self._evidence.for_report = True
            try:
                self.pursuit.lead_for_reading()
            finally:
                self._evidence.for_report = False
        answer = self.projector.answer
        if not self.estimator.ready:
            answer = select_answer(self.projector.structure, shortest_theta(self.estimator.tally))
        passed = status.statistic > max(status.threshold, 0.0)
        if self._leader.needs_near_pieces:
            return self._reading_of_near_pieces(answer, passed)
        if passed:
            self.audit()
        return Reading(answer, passed, status.statistic, status.threshold, self._smallest_delta())

    def _reading_of_near_pieces(self, answer: Hashable, listed_pass: bool) -> Reading:
        """Only the pieces that matter at this δ are listed, so it says nothing of another δ."""
        status, evidence = self.test.status, self.test.evidence
        statistic = min(status.statistic, status.threshold)
        if not (listed_pass and self.projector.run(passes, self.test)):
            return Reading(answer, False, statistic, status.threshold, 1.0)
        self.audit()
        delta = math.exp(-evidence.level) / self.share
        return Reading(self.projector.answer, True, status.statistic, status.threshold, delta)

    def _smallest_delta(self) -> float:
        """The least δ at which the status would have passed."""
        rule, status = self.rule, self.test.status
        statistic = status.statistic / status.overlap
        overhead = status.threshold / status.overlap - self.test.evidence.level

        def would_pass(log_delta: float) -> bool:
            delta = self.share * math.exp(log_delta)
            if rule.threshold is not None:
                return statistic > rule.threshold(delta)
            return statistic > rule.level(delta) + overhead

        if statistic == 0 or not would_pass(_LOG_DELTA_BELOW_ONE):
            return 1.0
        failing, passing = _LEAST_LOG_DELTA, 0.0
        for _ in range(_BISECTIONS):
            middle = (failing + passing) / 2
            if would_pass(middle):
                passing = middle
            else:
                failing = middle
        return math.exp(passing)
