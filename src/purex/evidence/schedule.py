"""What happens on each reward: update the estimate, and test when a test could pass."""

from __future__ import annotations

import math

from purex.estimation.tally import Tally, empty, estimate_scales, record
from purex.evidence.answer_test import Lane, passes, still_blocked, survey
from purex.evidence.estimate import update
from purex.native.callbacks import Callback, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

# Every piece is surveyed when the samples have grown by this fraction; more often when a lane that
# is tested only then is about to pass.
_SURVEY, _CLOSE_SURVEY = 1 / 16, 1 / 128
# Until a lane has come this far toward its threshold, its lead may be noise, or due only to having
# been sampled for. With a domain, the lanes take turns until then.
_TELLING = 0.3
# After that the domain's lane must lead by this factor. Its progress is inflated by the estimate's
# distance from the domain, and its threshold grows as more arms come into play.
_DOMAIN_LEAD = 2.5
# A linear model's statistic has no such noise, so that lane may even trail.
_LINEAR_LEAD = 0.5


class Watch(Struct):
    """A lane for the structure, and perhaps one for its relaxation. Either may decide."""

    tally: Tally
    main: Lane
    relaxed: Lane
    has_relaxed: bool
    follows: bool  # sample for whichever lane is nearer its threshold
    on_relaxed: bool  # the lane that is sampled for, and tested every round
    estimates_scale: bool
    survey_at: float
    review: Callback  # `review_in_full`, behind a hook so as not to be compiled into every caller
    winner: int  # 1 for the main lane, 2 for the relaxed


@inline
def aim(watch: Watch) -> Lane:
    return watch.relaxed if watch.on_relaxed else watch.main


@kernel
def restart(watch: Watch) -> None:
    empty(watch.tally)
    watch.on_relaxed, watch.survey_at, watch.winner = False, 0.0, 0
    for lane in (watch.main, watch.relaxed):
        lane.answer_id, lane.named_at, lane.count, lane.gate = 0, -1, 0, -math.inf
        lane.estimate.usable = False


@kernel
def survey_lanes(watch: Watch, exact: bool) -> None:
    for i, lane in enumerate((watch.main, watch.relaxed)):
        if i <= watch.has_relaxed:
            if watch.estimates_scale:
                estimate_scales(watch.tally, lane.p.model.scale)
            lane.exact = exact
            survey(lane, exact)
            lane.exact = False


@inline
def _prefers_relaxed(watch: Watch) -> bool:
    main, relaxed, estimate = watch.main.progress, watch.relaxed.progress, watch.main.estimate
    if not (estimate.has_domain or estimate.widens):
        return relaxed > _TELLING and main < _LINEAR_LEAD * relaxed
    return main < _DOMAIN_LEAD * relaxed if max(main, relaxed) > _TELLING else not watch.on_relaxed


@kernel
def review_in_full(watch: Watch, _: int) -> int:
    """Survey and test every lane, and choose the one to sample for. Returns `winner`."""
    survey_lanes(watch, False)
    stride = _SURVEY
    if watch.has_relaxed:
        watch.on_relaxed = watch.follows and _prefers_relaxed(watch)
        if (watch.main if watch.on_relaxed else watch.relaxed).progress > 0.85:
            stride = _CLOSE_SURVEY
    watch.survey_at = watch.tally.total * (1.0 + stride)
    watch.winner = 1 if passes(watch.main) else 0
    if not watch.winner and watch.has_relaxed and passes(watch.relaxed):
        watch.winner = 2
    return watch.winner


@kernel
def review(watch: Watch) -> bool:
    """Test now. True if the stopping rule accepts an answer."""
    return call(watch.review, 0) > 0


@kernel
def observe(watch: Watch, arm: int, reward: float) -> bool:
    """Take in one reward. True if the stopping rule now accepts an answer."""
    tally = watch.tally
    before = tally.means[arm]
    record(tally, arm, 1.0, reward, 0.0)
    if tally.unseen:
        return False
    if tally.total >= watch.survey_at:
        return review(watch)
    lane = aim(watch)
    if not update(lane.estimate, arm, reward, tally.means[arm] != before):
        return False
    if still_blocked(lane, arm) or not passes(lane):
        return False
    watch.winner = 1 + watch.on_relaxed
    return True
