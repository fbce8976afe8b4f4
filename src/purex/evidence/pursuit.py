"""The choice among several right answers: which to sample for, and whether another has passed.

One answer is *pursued*: it leads the test, and so the sampling, until it is no longer right for the
fit or another is clearly cheaper. Sampling for two in turn could be good for neither. Now and then
a *review* tests a few of the others, and prices them. A reading tests them all, up to a limit.

A stopping rule may accept any answer whose pieces all pass. So the numbers here affect how many
samples a run takes, and not the guarantee.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from purex import limits
from purex.arrays import Floats
from purex.evidence.answer_test import AnswerTest, evaluate_all_pieces, passes, take_up_pieces
from purex.evidence.candidates import first_candidates, is_candidate
from purex.evidence.leading_answer import select_answer
from purex.evidence.prices import Pricer, least_value, new_pricer, price
from purex.native.callbacks import run_kernel
from purex.projection.projector import Projector


class _Pace(NamedTuple):
    """How much a run spends on reviews."""

    #: The first comes after this many rewards, and this many for each piece.
    first: float
    first_per_piece: float
    #: The next comes when the rewards have grown by this factor.
    growth: float
    #: Each looks at this many of the first candidates, and at as many of the later ones, in turn.
    width: int


_OFTEN = _Pace(first=0, first_per_piece=0, growth=1.125, width=6)
# This is for when the structure's own answer is nearly the cheapest, and a round is very fast.
_SELDOM = _Pace(first=8192, first_per_piece=512, growth=3.0, width=2)
# The candidates are priced only when the rewards have grown by this factor.
_GROWTH_PER_PRICING = 1.25
# Another answer is pursued only if what it still needs is under this fraction of the present one's.
_CLEARLY_CHEAPER = 0.75
# An answer is taken to need at least this fraction of its whole price, however far it has come.
# Otherwise one that hovers near its threshold could keep out another that is far cheaper.
_LEAST_LEFT = 0.25
# A reading tries no more answers once those tried have had this many pieces.
_MOST_PIECES_READ = 1_000_000


class Pursuit:
    """Chooses the leading answer of a test whose structure has `candidates`.

    `lead` makes an answer the test's leading one, and `fit` gives the fitted model. The kernels
    here are entered from within `Monitor.run`, which explains their failures.
    """

    def __init__(
        self,
        test: AnswerTest,
        projector: Projector,
        lead: Callable[[Hashable], None],
        fit: Callable[[], Floats],
    ) -> None:
        self._test = test
        self._leader = test.leader
        self._projector = projector
        self._structure = projector.structure
        self._lead = lead
        self._fit = fit
        is_marked = hasattr(self._structure.candidates, "first_is_nearly_cheapest")
        self._pace = _SELDOM if is_marked and test.evidence.actions.are_the_arms else _OFTEN
        self.restart()

    def restart(self) -> None:
        #: The pursued answer, in a tuple since it may be None. If this is empty, the structure's
        #: own answer leads.
        self.pursued: tuple[Hashable, ...] = ()
        #: While this is true, the leading answer is on trial and must not be replaced.
        self.is_trying = False
        self._has_new_totals = False
        self._next_in_turn = 0
        self._price_at = 0.0
        self._leader.review_at = self._pace.first

    def take_totals(self) -> None:
        """Rewards have come all at once, so the next test must try every answer."""
        self._has_new_totals = True
        self._leader.review_at = 0.0

    def answer_at(self, model: Floats) -> Hashable:
        """The pursued answer if it is right under the model, or else the structure's own."""
        if self.pursued and self._is_right(self.pursued[0], model):
            return self.pursued[0]
        return select_answer(self._structure, model)

    def select(self, model: Floats) -> Hashable:
        """The same for the fit. An answer that is no longer right is given up."""
        if self.is_trying:
            return self._projector.answer  # type: ignore[no-any-return]
        answer = self.answer_at(model)
        if self.pursued and answer != self.pursued[0]:
            self.pursued = ()
            if self._pace is _OFTEN:
                self._price_at = self._leader.review_at = 0.0
        return answer

    def review(self, _: int) -> int:
        """After the leading answer has failed its test, 1 if another passes, which then leads."""
        total, pace = self._test.evidence.tally.total, self._pace
        first = max(pace.first, pace.first_per_piece * self._leader.n_pieces)
        self._leader.review_at = max(first, total * pace.growth) if total >= first else first
        if self._has_new_totals:
            self._has_new_totals = False
            if self._lead_with_best(self._all_rivals(), ranks=False):
                return 1
        return int(total >= first and self._weigh_some(total))

    def lead_for_reading(self) -> None:
        """Once the leader's pieces are evaluated, let an answer that passes lead, if any does.

        Failing that, the nearest to passing leads, unless the structure's own answer is nearly the
        cheapest. The status is left as that of the new leader.
        """
        status = self._test.status
        if not (status.statistic > max(status.threshold, 0.0) and run_kernel(passes, self._test)):
            self._lead_with_best(self._all_rivals(), ranks=self._pace is _OFTEN)

    def _weigh_some(self, total: float) -> bool:
        """Test a few rivals, and pursue the cheapest. True if one passes."""
        test, present = self._test, self._projector.answer
        own, rivals = self._some_rivals(present)
        if not rivals:
            self._pursue(present, own)
            return False
        level = test.evidence.level
        needed = max(test.status.threshold / test.status.overlap, level)
        is_pricing = total >= self._price_at
        if is_pricing:
            self._price_at = total * _GROWTH_PER_PRICING
        values, left = {}, {}
        self.is_trying = True
        try:
            for answer in (present, *rivals):
                self._lead(answer)
                whole = run_kernel(price, self._pricer) if is_pricing else math.inf
                run_kernel(take_up_pieces, test)
                value = values[answer] = run_kernel(least_value, test)
                left[answer] = whole * max(1 - value / needed, _LEAST_LEFT)
                # A test can cost far more than a value, as when a rule must replay its bets.
                is_promising = answer != present and value > min(level, values[present])
                if is_promising and run_kernel(passes, test):
                    self.pursued = (answer,)
                    return True
            left[present] *= _CLEARLY_CHEAPER
            chosen = min(left, key=left.__getitem__)
            self._pursue(chosen, own)
            self._turn_to(chosen)
            run_kernel(evaluate_all_pieces, test)
        finally:
            self.is_trying = False
        return False

    def _lead_with_best(self, rivals: Iterator[Hashable], ranks: bool) -> bool:
        """Let the first rival that passes lead, and return True; or else, if `ranks`, the best."""
        test, evidence = self._test, self._test.evidence
        best, best_margin = self._projector.answer, self._margin()
        has_turned = has_passed = False
        self.is_trying = True
        try:
            for answer in rivals:
                has_turned = True
                self._turn_to(answer)
                if has_passed := run_kernel(passes, test):
                    best = answer
                    self.pursued = (answer,)
                    break
                # The piece that failed has at least the margin of the worst.
                margin = (evidence.statistic - evidence.threshold) / evidence.overlap
                if ranks and margin > best_margin:
                    run_kernel(evaluate_all_pieces, test)
                    if self._margin() > best_margin:
                        best, best_margin = answer, self._margin()
            if has_turned:
                self._turn_to(best)
                run_kernel(evaluate_all_pieces, test)
            # A verdict's audit needs the distance that the test cleared.
            return has_passed and run_kernel(passes, test)
        finally:
            self.is_trying = False

    def _some_rivals(self, present: Hashable) -> tuple[Hashable, list[Hashable]]:
        """The first candidate; and, but for `present`, the first few and the next few in turn."""
        width = self._pace.width
        start = width + self._next_in_turn
        end = min(start + width, limits.MAX_CANDIDATES)
        answers = first_candidates(self._structure, self._fit(), end)
        has_more = len(answers) == end < limits.MAX_CANDIDATES
        self._next_in_turn = self._next_in_turn + width if has_more else 0
        return answers[0], [each for each in answers[:width] + answers[start:] if each != present]

    def _all_rivals(self) -> Iterator[Hashable]:
        present, n_pieces = self._projector.answer, 0
        for answer in first_candidates(self._structure, self._fit(), limits.MAX_CANDIDATES):
            if answer != present and n_pieces < _MOST_PIECES_READ:
                yield answer
                n_pieces += self._leader.n_pieces

    def _pursue(self, answer: Hashable, first: Hashable) -> None:
        """Where the first candidate is nearly the cheapest, it leads whichever it comes to be."""
        self.pursued = () if self._pace is _SELDOM and answer == first else (answer,)

    def _turn_to(self, answer: Hashable) -> None:
        self._lead(answer)
        run_kernel(take_up_pieces, self._test)

    def _margin(self) -> float:
        """By how many nats the worst piece passes. An answer with no evidence is the worst."""
        status = self._test.status
        if status.statistic == 0:
            return -math.inf
        return (status.statistic - status.threshold) / status.overlap

    def _is_right(self, answer: Hashable, model: Floats) -> bool:
        return is_candidate(self._structure, model, answer, limits.MAX_CANDIDATES)

    @functools.cached_property
    def _pricer(self) -> Pricer:
        return new_pricer(self._test)
