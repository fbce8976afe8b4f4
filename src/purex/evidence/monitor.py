"""The monitor: a run's rewards, and the tests that say whether they are enough."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from purex.actions import Actions, actions_of, new_observation
from purex.arrays import Floats, Matrix, as_delta
from purex.errors import InputError
from purex.estimation.base import Estimator
from purex.estimation.domain_fit import refit
from purex.estimation.repeats import Repeats, copy_repeats
from purex.estimation.tally import clear_tally, new_tally, record_rows
from purex.estimation.totals import Totals
from purex.evidence.leading_answer import select_answer
from purex.evidence.objective import Objective, find_for_callback
from purex.evidence.owner import AnswerTestOwner, Reading
from purex.evidence.pulls import pulls_within
from purex.evidence.relaxation import relaxation_of
from purex.evidence.schedule import MAIN, NEITHER, Schedule, evaluate_both, run_full_test
from purex.families.mixed import members_of
from purex.native.callbacks import Callback, bind, call, call_from_python
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.projector import Projector, run_projecting
from purex.stopping.base import CompiledStoppingRule, Evidence, StoppingRule
from purex.stopping.paired.items import Items
from purex.structure import Structure, link_of

Value = TypeVar("Value")

# The shares of δ for the main test and the relaxed one (docs/guarantee.md, section 5).
_MAIN_SHARE = 1 / 3
_RELAXED_SHARE = 2 / 3
# A simulated run can take less time than a whole audit. So its audit has a few points, and one more
# for so many samples.
_QUICK_AUDIT_POINTS = 4
_SAMPLES_PER_AUDIT_POINT = 1024


class _Observers(Struct):
    main: Callback
    relaxed: Callback


@kernel
def _observe_in_both(observers: _Observers, _: int) -> None:
    call(observers.main, 0)
    call(observers.relaxed, 0)


class _SharedState(StoppingRule):
    """A rule for a monitor's copy, which reads the state that the original's rule keeps."""

    def __init__(self, original: StoppingRule, compiled: CompiledStoppingRule) -> None:
        self.subtracts_misfit = original.subtracts_misfit
        self.guarantee = original.guarantee
        self._compiled = compiled

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        assert self._compiled.evaluate_for is not None
        evaluate = self._compiled.evaluate_for(projector, evidence)
        return dataclasses.replace(self._compiled, evaluate=evaluate, observe=None, restart=None)


class Monitor:
    """The evidence about one structure under one stopping rule.

    Rewards come in one pull at a time through `engine.round.observe`, or as totals through `load`
    and `add_rows`. `read` and `fitted` change nothing, because they work on a copy. A monitor that
    is only ever loaded and read needs no copy, and says so with `for_reading`.
    """

    #: The shared items, which only an `ItemMonitor` has.
    items: Items | None = None

    def __init__(
        self,
        structure: Structure,
        stopping: StoppingRule,
        delta: float,
        *,
        projector: str = "auto",
        actions: Actions | None = None,
        may_target_relaxed: bool = False,
        for_reading: bool = False,
    ) -> None:
        self.structure = structure
        self.stopping = stopping
        self._for_reading = for_reading
        self.projector = Projector(structure, projector)
        self._method = projector
        self.actions = actions_of(structure) if actions is None else actions
        self._has_own_arms = self.actions.reveal_own_arm
        #: The pulls of each action that were asked for, whether or not their rewards have come.
        self.pulls = np.zeros(len(self.actions.cost))
        self._counts_from_totals = np.zeros(structure.n_arms)
        self.tally = new_tally(self.projector.p.model, structure.family.estimates_variance)

        observation = new_observation(self.actions)
        shared = (self.tally, observation, self.actions, stopping)
        main = AnswerTestOwner(self.projector, *shared, 1.0)
        self._owners = [main]
        if stopping.uses_relaxation and (relaxed := relaxation_of(self.projector)) is not None:
            main.share = _MAIN_SHARE
            second = Projector(relaxed, projector)
            self._owners.append(AnswerTestOwner(second, *shared, _RELAXED_SHARE))
            if link_of(structure):
                self._owners[-1].follow(main)
        #: The main test, and then the relaxed one if there is one.
        self.tests = [owner.test for owner in self._owners]
        self.projectors = [owner.projector for owner in self._owners]
        self.estimator = main.estimator
        self.rule = main.rule

        self.schedule = Schedule(
            tally=self.tally,
            actions=self.actions,
            observation=observation,
            main=self.tests[0],
            relaxed=self.tests[-1],
            has_relaxed=len(self.tests) > 1,
            may_target_relaxed=may_target_relaxed,
            needs_every_arm=not link_of(structure),
            rules_see_failures=self.rule.sees_failures,
            tests_every_round=self.rule.tests_every_round,
        )
        self.schedule.test_in_full = bind(run_full_test, self.schedule)
        self._connect_observers()
        self._levels: dict[float, list[float]] = {}
        self.set_delta(delta)
        self.restart()

    def _connect_observers(self) -> None:
        observers = [owner.rule.observe for owner in self._owners if owner.rule.observe is not None]
        self.schedule.rules_observe = bool(observers)
        if len(observers) == 1:
            self.schedule.observe = observers[0]
        elif observers:
            both = _Observers(main=observers[0], relaxed=observers[1])
            self.schedule.observe = bind(_observe_in_both, both)

    def set_delta(self, delta: float) -> None:
        if delta not in self._levels:
            self._levels[delta] = [
                owner.rule.level(owner.share * as_delta(delta)) for owner in self._owners
            ]
        self.delta = delta
        for owner, level in zip(self._owners, self._levels[delta], strict=True):
            owner.set_level(level)

    def restart(self) -> None:
        """Forget all pulls and rewards."""
        clear_tally(self.tally)
        if not self.schedule.needs_every_arm:
            self._stand_in_for_unseen_arms()
        self.pulls[:] = 0.0
        if not self._has_own_arms:
            self._counts_from_totals[:] = 0.0
        for array in self._rule_state():
            array[:] = 0
        if self.rule.restart is not None:
            self.rule.restart()
        self.schedule.tickets_asked = 0
        self.schedule.tickets_settled = 0
        self.restart_tests()

    def restart_tests(self) -> None:
        """Keep the rewards, and forget all that the tests worked out from them."""
        self.schedule.targets_relaxed = False
        self.schedule.full_test_at = 0.0
        self.schedule.accepted_by = NEITHER
        for owner in self._owners:
            owner.restart()

    def objective(self, weights: Floats, per_threshold: bool = False, test: int = 0) -> Objective:
        """F for one of `tests`, at weights on the arms that the caller owns."""
        return self._owners[test].add_objective(weights, per_threshold)

    def answer_to_pursue(self, model: Floats) -> Hashable:
        """The answer to sample for under this model, which need not be the present fit."""
        pursuit = self._owners[0].pursuit
        if pursuit is None or not pursuit.pursued:
            return select_answer(self.structure, model)
        return pursuit.answer_at(model)

    def free_objective(self) -> Objective:
        """F for the main test, with weights of its own, ready for `find_hardest` and the like."""
        objective = self.objective(np.zeros(self.structure.n_arms))
        objective.find = bind(find_for_callback, objective)
        return objective

    def run(self, function: Callable[..., Value], *arguments: Any) -> Value:
        """Run a kernel that may project, or call back to Python."""
        return run_projecting([*self.projectors, *self.rule.projectors], function, *arguments)

    def require_totals(self) -> None:
        """Refuse if rewards can be taken only one pull at a time."""
        if self.schedule.rules_observe:
            raise InputError(
                f"The stopping rule {self.stopping.name or type(self.stopping).__name__!r} must "
                "see each pull of this experiment, so it cannot take totals or earlier data."
            )

    def add_rows(self, rows: Matrix) -> None:
        """Take in rows of (arm, count, mean, squares), and count them as pulled."""
        if len(rows):
            self.require_totals()
            record_rows(self.tally, rows)
            counts = np.zeros(self.structure.n_arms)
            np.add.at(counts, rows[:, 0].astype(np.int64), rows[:, 1])
            self._count_as_pulled(counts)

    def load(self, totals: Totals, repeats: Repeats | None = None) -> None:
        """Hold these rewards and no others; and their repeats, if those are known."""
        self.require_totals()
        self._hold(totals, repeats)
        self._count_as_pulled(totals.counts)

    def _count_as_pulled(self, counts: Floats) -> None:
        """Add to `pulls` for rewards that came as totals, which do not say what was pulled."""
        for owner in self._owners:
            if owner.pursuit is not None:
                owner.pursuit.take_totals()
        if self._has_own_arms:
            self.pulls += counts
            return
        self.pulls -= pulls_within(self.actions, self._counts_from_totals)
        self._counts_from_totals += counts
        self.pulls += pulls_within(self.actions, self._counts_from_totals)

    def _hold(self, totals: Totals, repeats: Repeats | None) -> None:
        self.restart()
        record_rows(self.tally, totals.rows())
        if repeats is not None:
            copy_repeats(repeats, self.tally.repeats)

    def totals(self) -> Totals:
        """A copy of the rewards' totals."""
        tally = self.tally
        return Totals(tally.counts.copy(), tally.means.copy(), tally.squares.copy())

    def test_now(self) -> bool:
        """Run the tests in full. True if one accepts an answer."""
        if self.tally.unseen and self.schedule.needs_every_arm:
            return False
        return self.run(call_from_python, self.schedule.test_in_full, 0) != NEITHER

    def accepted(self) -> Hashable:
        """The answer that the last test accepted, once it has been audited."""
        assert self.schedule.accepted_by != NEITHER, "No test has accepted an answer."
        owner = self._owners[self.schedule.accepted_by - MAIN]
        owner.audit(_QUICK_AUDIT_POINTS + int(self.tally.total) // _SAMPLES_PER_AUDIT_POINT)
        return owner.projector.answer  # type: ignore[no-any-return]

    def conclude(self) -> Reading:
        """Evaluate every piece exactly, in this monitor's own tests. It is for the end of a run.

        Unlike a round, it does not wait for every arm to have a reward. Features may not need one.
        """
        self._stand_in_for_unseen_arms()
        self.run(evaluate_both, self.schedule, True)
        if not self.estimator.ready and self.tally.unseen == 0:
            raise InputError("The features are too near collinear to fit. Centre and rescale them.")
        readings = [self.run(owner.reading) for owner in self._owners]
        return min(readings, key=lambda reading: (not reading.passed, reading.smallest_delta))

    def read(self) -> Reading:
        """How far the evidence has come."""
        return self._reader().conclude()

    def fitted(self) -> Estimator | None:
        """The estimate of all the rewards, fitted to the domain; None if it is undetermined."""
        reader = self._reader()
        reader._stand_in_for_unseen_arms()
        reader.run(refit, reader.tests[0].fit)
        return reader.estimator if reader.estimator.ready else None

    def _reader(self) -> Monitor:
        """A monitor with the same rewards, whose tests no run depends on."""
        if self._for_reading:
            return self
        reader = self._copy
        reader.set_delta(self.delta)
        reader._hold(self.totals(), self.tally.repeats)
        for theirs, ours in zip(reader._rule_state(), self._rule_state(), strict=True):
            theirs[:] = ours
        return reader

    @functools.cached_property
    def _copy(self) -> Monitor:
        stopping = self.stopping
        if self.rule.evaluate_for is not None:
            stopping = _SharedState(stopping, self.rule)
        return Monitor(
            self.structure, stopping, self.delta, projector=self._method, actions=self.actions
        )

    def _rule_state(self) -> list[Any]:
        return [array for owner in self._owners for array in owner.rule.state]

    def _stand_in_for_unseen_arms(self) -> None:
        """Give each arm with no rewards a neutral mean, so that there is a leading answer."""
        tally = self.tally
        if not tally.unseen:
            return
        for _, arms in members_of(self.structure.family, self.structure.n_arms):
            # Arms of another family may be in another unit, so only the arm's own are averaged.
            low, high = tally.family.lows[arms[0]], tally.family.highs[arms[0]]
            counts = tally.counts[arms]
            if self.structure.neutral_mean is not None:
                neutral = min(max(self.structure.neutral_mean, low), high)
            elif counts.any():
                neutral = min(max(float(counts @ tally.means[arms]) / counts.sum(), low), high)
            else:
                neutral = (low + high) / 2 if high < math.inf else max(0.0, low + 1)
            tally.means[arms[counts == 0]] = neutral
