"""When the stopping tests run, and which of them the sampling aims at.

A structure has a *main* test and perhaps a *relaxed* one, for the same question with less assumed.
Either may accept an answer. The one that is *targeted* is tested after each observation, unless its
fit to the domain is out of date. Both are tested in full whenever the samples have grown by a
fraction. The numbers below affect how many samples a run takes, and not the guarantee.
"""

from __future__ import annotations

from purex.actions import Actions, Observation
from purex.arrays import Ints
from purex.estimation.domain_fit import update
from purex.estimation.tally import Tally, estimate_scales
from purex.evidence.answer_test import AnswerTest, evaluate_all_pieces, passes, some_answer_passes
from purex.evidence.screening import cannot_pass_yet
from purex.native.callbacks import Callback, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

#: The values of `Schedule.accepted_by`.
NEITHER = 0
MAIN = 1
RELAXED = 2

# Both tests run in full when the samples have grown by this fraction. The second fraction holds
# once the test that runs only then has made this much progress.
_FULL_TEST_GROWTH = 1 / 16
_FULL_TEST_GROWTH_NEAR_STOP = 1 / 128
_PROGRESS_NEAR_STOP = 0.85
# The two tests are compared only once one has this fraction of the evidence that it needs. Before
# that, a lead is mostly noise, or is due to having been targeted.
_MIN_PROGRESS_TO_COMPARE = 0.3
# With a domain, the main test must then lead by this factor. Its progress is inflated by the
# estimate's distance from the domain, and its threshold grows as more arms come into play.
_LEAD_WITH_DOMAIN = 2.5
# Without one the statistic has no such noise, so the main test may even trail.
_LEAD_WITHOUT_DOMAIN = 0.5


class Schedule(Struct):
    tally: Tally
    actions: Actions
    observation: Observation
    rules_observe: bool  # A stopping rule keeps state, and sees observations through `observe`.
    observe: Callback
    rules_see_failures: bool
    tests_every_round: bool  # If not, the tests run only when `observe` asks, and then in full.
    test_is_asked_for: bool
    # These two count failed tickets too, as the ends of blocks do.
    tickets_asked: int
    tickets_settled: int
    needs_every_arm: bool  # Nothing is tested while some arm has no reward.

    main: AnswerTest
    relaxed: AnswerTest  # It is the main test again if there is no relaxation.
    has_relaxed: bool
    may_target_relaxed: bool  # The sampling rule aims at whichever test is nearer to passing.
    targets_relaxed: bool

    full_test_at: float  # A number of samples.
    test_in_full: Callback  # A callback, so that it is not compiled again into each caller.
    accepted_by: int


@inline
def targeted_test(schedule: Schedule) -> AnswerTest:
    return schedule.relaxed if schedule.targets_relaxed else schedule.main


@inline
def waits_for_an_arm(schedule: Schedule) -> bool:
    return schedule.needs_every_arm and schedule.tally.unseen > 0


@inline
def test_if_due(schedule: Schedule, arms: Ints, means_changed: bool) -> bool:
    """After the tally has taken rewards of these arms, whether a test accepts an answer."""
    if waits_for_an_arm(schedule):
        return False
    if not schedule.tests_every_round:
        return test_if_asked_for(schedule)
    if schedule.tally.total >= schedule.full_test_at:
        return call(schedule.test_in_full, 0) != NEITHER
    test = targeted_test(schedule)
    if not update(test.fit, arms, schedule.observation.rewards, means_changed):
        return False
    if cannot_pass_yet(test.screen, test.fit, arms) or not passes(test):
        return False
    schedule.accepted_by = RELAXED if schedule.targets_relaxed else MAIN
    return True


@inline
def test_if_asked_for(schedule: Schedule) -> bool:
    """Whether the stopping rule has just asked for the tests, and one of them accepts an answer."""
    is_due = schedule.test_is_asked_for and not waits_for_an_arm(schedule)
    return bool(is_due and call(schedule.test_in_full, 0) != NEITHER)


@kernel
def run_full_test(schedule: Schedule, _: int) -> int:
    """Evaluate every piece of both tests, and choose the one to target. Returns `accepted_by`."""
    evaluate_both(schedule, False)
    growth = _FULL_TEST_GROWTH
    if schedule.has_relaxed:
        schedule.targets_relaxed = schedule.may_target_relaxed and _prefers_relaxed(schedule)
        other = schedule.main if schedule.targets_relaxed else schedule.relaxed
        if other.status.progress > _PROGRESS_NEAR_STOP:
            growth = _FULL_TEST_GROWTH_NEAR_STOP
    schedule.full_test_at = schedule.tally.total * (1.0 + growth)
    schedule.accepted_by = NEITHER
    if some_answer_passes(schedule.main):
        schedule.accepted_by = MAIN
    elif schedule.has_relaxed and some_answer_passes(schedule.relaxed):
        schedule.accepted_by = RELAXED
    return schedule.accepted_by


@kernel
def evaluate_both(schedule: Schedule, for_report: bool) -> None:
    """Renew the status of each test. With `for_report`, even far pieces get their true value."""
    for i in range(1 + schedule.has_relaxed):
        test = schedule.relaxed if i else schedule.main
        if schedule.tally.estimates_variance:
            estimate_scales(schedule.tally, test.evidence.p.model.scale)
        test.evidence.for_report = for_report
        evaluate_all_pieces(test)
        test.evidence.for_report = False


@inline
def _prefers_relaxed(schedule: Schedule) -> bool:
    main = schedule.main.status.progress
    relaxed = schedule.relaxed.status.progress
    if not (schedule.main.fit.projects or schedule.main.fit.widens):
        return relaxed > _MIN_PROGRESS_TO_COMPARE and main < _LEAD_WITHOUT_DOMAIN * relaxed
    if max(main, relaxed) > _MIN_PROGRESS_TO_COMPARE:
        return main < _LEAD_WITH_DOMAIN * relaxed
    return not schedule.targets_relaxed  # Until then the two take turns.
