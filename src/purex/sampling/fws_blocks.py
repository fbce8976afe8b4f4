"""The planner that goes with betting: it fixes each block's pulls before any of them is asked for.

A bet can pair only rewards of its own block, so each block must be balanced by itself. At shares w,
the wealth against piece j grows at the rate g_j(w), the value of its forecast's projection. So it
needs about τ_j = (what it lacks)/g_j(w) more pulls. Like a Frank-Wolfe step, the plan moves w along
the gradients of the pieces that need the longest. With cells it does so for each likely answer.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.estimation.weighting import is_informative, mark_stale
from purex.evidence.leading_answer import select_answer
from purex.evidence.monitor import Monitor
from purex.evidence.schedule import Schedule
from purex.native.callbacks import Callback, bind, bind_python, call, call_from_python
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import add_multiple, dot, fill, largest, normalise
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.requirements import unsupported
from purex.stopping.betting import CompiledBetting, bind_play
from purex.stopping.betting.bets import RIDGE, load_past, project_forecast
from purex.stopping.betting.blocks import end_of_block
from purex.stopping.betting.book import (
    LEAST_ODDS,
    Book,
    find_contenders,
    forecast_against,
    is_live,
    suppose_contender,
)

# The plan takes this many steps from the last block's shares.
_STEPS = 2
# Each step multiplies a share by this power of how much the slowest pieces would gain from it.
_STEP_POWER = 1 / 3
# All the arms together keep at least this share, so that none is dropped for good.
_LEAST_SHARE = 0.003
# An account is taken to lack this much more than it does, so that one nearly there is not
# neglected.
_EXTRA_NEEDED = 0.5
# An arm that a block leaves out gets a pull if its gain is this many times the average pull's.
_WORTH_A_PULL = 10.0


class BlockPlan(Struct):
    schedule: Schedule
    book: Book
    play: Callback  # Brings the accounts in hand up to date.
    turn_to_leader: Callback  # Without cells, turns the book to the answer of the fit.
    plan: Callback  # `_plan`, so that it is compiled apart from the step for each ticket.

    block_end: int  # A number of tickets.
    shares: Floats
    due: Floats  # The pulls that the plans so far have given each arm, less those it has had.
    gain: Floats  # For each arm, how much the time to a verdict falls with its share.
    own_gain: Floats  # The same for one answer.


@kernel
def _start(plan: BlockPlan, seed: int) -> None:
    plan.block_end = 0
    fill(plan.shares, 1.0 / len(plan.shares))
    fill(plan.due, 0.0)


@kernel
def _choose(plan: BlockPlan, _: int) -> int:
    asked = plan.schedule.tickets_asked
    if asked >= plan.block_end:
        start = plan.block_end
        while end_of_block(start, len(plan.due)) <= asked:
            start = end_of_block(start, len(plan.due))
        plan.block_end = end_of_block(start, len(plan.due))
        # A block that is joined part of the way through may already have rewards. It keeps the
        # shares that it has, so that its pulls cannot depend on those.
        if start == asked:
            call(plan.plan, plan.block_end - asked)
        else:
            add_multiple(plan.due, float(plan.block_end - asked), plan.shares)
    best = 0
    for arm in range(1, len(plan.due)):
        if plan.due[arm] > plan.due[best]:
            best = arm
    plan.due[best] -= 1.0
    return best


@kernel
def _plan(plan: BlockPlan, size: int) -> None:
    """Share out a block of this many pulls, by all the blocks that are over."""
    is_informed = _renew_shares(plan)
    add_multiple(plan.due, float(size), plan.shares)
    if is_informed and plan.book.bettor.at_block.has_design:
        _add_single_pulls(plan, size)


@inline
def _add_single_pulls(plan: BlockPlan, size: int) -> None:
    """With features, one pull of an arm that rounding left out can let many others be compared."""
    at_block, due = plan.book.bettor.at_block, plan.due
    for _ in range(len(plan.book.bettor.theta)):
        busiest = 0
        for arm in range(len(due)):
            at_block.weights[arm] = max(math.floor(due[arm] + 0.5), RIDGE)
            busiest = arm if due[arm] > due[busiest] else busiest
        if not _find_gains(plan):
            return
        best = -1
        for arm in range(len(due)):
            if at_block.weights[arm] < 1.0 and (best < 0 or plan.gain[arm] > plan.gain[best]):
                best = arm
        average = dot(plan.gain, at_block.weights) / size
        if best < 0 or not plan.gain[best] > _WORTH_A_PULL * average or due[busiest] < 2.0:
            return
        due[busiest] -= 1.0 - due[best]
        due[best] = 1.0


@kernel
def _renew_shares(plan: BlockPlan) -> bool:
    """Step from the last block's shares. False if there is nothing to go on."""
    book, shares = plan.book, plan.shares
    bettor = book.bettor
    block = bettor.history.n_blocks
    if not book.has_cells:
        if not load_past(bettor, block):
            return False
        call(plan.turn_to_leader, 0)
    call(plan.play, 0)
    if not (find_contenders(book, block) if book.has_cells else load_past(bettor, block)):
        return False
    for _ in range(_STEPS):
        for arm in range(len(shares)):
            bettor.at_block.weights[arm] = shares[arm] * bettor.precision[arm]
        if not _find_gains(plan):  # The fit is on a boundary, as on an exact tie.
            fill(shares, 1.0 / len(shares))
            return False
        top = largest(plan.gain)
        for arm in range(len(shares)):
            shares[arm] *= (plan.gain[arm] / top) ** _STEP_POWER
        normalise(shares)
        for arm in range(len(shares)):
            shares[arm] = max(shares[arm], _LEAST_SHARE / len(shares))
    normalise(shares)
    return True


@kernel
def _find_gains(plan: BlockPlan) -> bool:
    """Set each arm's gain, at the bettor's weights for the block. False if none gains."""
    book = plan.book
    mark_stale(book.bettor.at_block)
    fill(plan.gain, 0.0)
    if not is_informative(book.bettor.at_block):
        return False
    for contender in range(book.n_contenders if book.has_cells else 1):
        odds = 1.0
        if book.has_cells:
            odds = book.odds[contender]
            if odds <= LEAST_ODDS:
                break
            suppose_contender(book, contender)
        _add_gain(plan, contender, odds)
    return 0.0 < largest(plan.gain) < math.inf


@kernel
def _add_gain(plan: BlockPlan, contender: int, odds: float) -> None:
    """Add what each arm's share does for the pieces in hand, and most for the slowest of them."""
    book, pieces, p = plan.book, plan.book.pieces, plan.book.bettor.p
    needed = book.evidence.level + book.overhead + _EXTRA_NEEDED
    longest = 0.0
    total = 0.0
    fill(plan.own_gain, 0.0)
    for piece in range(pieces.count):
        account = pieces.account_of[piece]
        if not (is_live(book, account) and forecast_against(book, piece, contender)):
            continue
        rate = project_forecast(book.bettor, piece)
        if 0.0 < rate < math.inf:
            time = (needed - pieces.accounts.log_wealth[account]) / rate
            longest = max(longest, time)
            total += time**2
            for i in range(p.size):
                arm = p.arms[i]
                plan.own_gain[arm] += time**2 * p.gradient[i] * book.bettor.precision[arm] / rate
    if total > 0.0:  # An answer counts for more if it is likely, and if it could be proved soon.
        add_multiple(plan.gain, math.sqrt(odds / longest) / total, plan.own_gain)


class BlockFWS(SamplingRule):
    """Plans blocks of pulls for the stopping rule betting, along the slowest pieces' gradients."""

    name = "fws-blocks"
    follows_threshold = True
    plans_blocks = True
    default_stopping = "betting"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        if not isinstance(monitor.rule, CompiledBetting):
            raise unsupported(self, "the stopping rule 'betting'", "'fws-guarded' takes any.")
        keeper, structure = monitor.rule.keeper, monitor.structure
        book = keeper.book
        per_arm = ("shares", "due", "gain", "own_gain")
        plan = BlockPlan(
            schedule=monitor.schedule,
            book=book,
            play=bind_play(book),
            **{name: np.zeros(structure.n_arms) for name in per_arm},
        )
        model = book.bettor.theta if monitor.estimator.pools_arms else book.bettor.means

        def turn_to_leader(_: int) -> None:
            turn = keeper.open(select_answer(structure, model))[1]
            monitor.run(call_from_python, turn, 0)

        plan.turn_to_leader = bind_python(turn_to_leader)
        plan.plan = bind(_plan, plan)
        return CompiledSamplingRule(start=bind(_start, plan), choose=bind(_choose, plan))
