"""The planner that goes with betting: it fixes each block's pulls before any of them is asked for.

A bet can pair only rewards of its own block, so each block must be balanced by itself. At shares w,
the wealth against piece j grows at the rate g_j(w), the value of its forecast's projection. So it
needs about τ_j = (what it lacks)/g_j(w) more pulls. Like a Frank-Wolfe step, the plan moves w along
the gradients of the pieces that need the longest. With cells it does so for each likely answer.
"""

from __future__ import annotations

import math

import numpy as np

from purex.actions.table import Actions, best_place, gain_of
from purex.arrays import Floats
from purex.estimation.weighting import is_informative, mark_stale
from purex.evidence.candidates import has_candidates
from purex.evidence.monitor import Monitor
from purex.evidence.pulls import add_rewards
from purex.evidence.schedule import Schedule
from purex.native.callbacks import Callback, bind, bind_python, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import add_multiple, fill, largest, normalise
from purex.projection.dependence import overlap_of_reply
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.requirements import unsupported
from purex.sampling.tournament import Tournament, champion, change, new_tournament, play_all
from purex.stopping.betting import CompiledBetting
from purex.stopping.betting.bets import RIDGE, distance_at_past, load_past, project_forecast
from purex.stopping.betting.blocks import end_of_block
from purex.stopping.betting.book import (
    ALL_PIECES,
    LEAST_ODDS,
    Book,
    find_contenders,
    forecast_against,
    is_live,
    suppose_contender,
    turn_to,
)
from purex.stopping.betting.teller import Teller, pieces_of_leader

# The plan takes this many steps from the last block's shares.
_STEPS = 2
_STEPS_OVER_ACTIONS = 4
# Each step multiplies a share by this power of how much the slowest pieces would gain from it.
STEP_POWER = 1 / 3
# The actions of the cover together keep at least this share, so that no arm is dropped for good.
_LEAST_SHARE = 0.003
# Other actions start with no share, and get this much when they are the best response.
_SHARE_OF_NEWCOMER = 0.05
# A contender counts by this power of its odds, so that an unlucky best answer is not starved.
ODDS_POWER = 0.25
# An account is taken to lack this much more than it does, so that one nearly there is not
# neglected.
EXTRA_NEEDED = 0.5
# An arm that a block leaves out gets a pull if its gain is this many times the average pull's.
_WORTH_A_PULL = 10.0
# A piece that passes on the totals can fail again, as the leader's pulls raise its overhead. Among
# many pieces some would do so in every block, and the run could not end. So beyond this many, the
# plan takes the totals to have less than they do, by the logarithm of the ratio.
_FEW_PIECES = 100


class BlockPlan(Struct):
    schedule: Schedule
    actions: Actions  # Its `gains` say how much the time to a verdict falls with each arm's weight.
    book: Book
    teller: Teller  # The main test's. Without cells, the plan is for that test's leading answer.
    turn_to_own_leader: Callback  # Turns the book to the answer of the bettor's fit instead.
    plan: Callback  # `_plan`, so that it is compiled apart from the step for each ticket.

    # With several right answers, an arm that no piece needs may yet give a cheaper one. So each
    # action of the cover is then explored, at the rate of Algorithm 1.
    explores: bool
    asked_for: Floats  # The monitor's pulls.

    block_end: int  # A number of tickets.
    # These have an entry for each action.
    shares: Floats  # Of the cost.
    due: Floats  # The pulls that the plans so far have given it, less those that it has had.
    pulls: Floats  # Scratch.
    own_gains: Floats  # Scratch: the arms' gains for one answer.
    most_due: Tournament  # Of `due`.


@kernel
def _start(plan: BlockPlan, seed: int) -> None:
    plan.block_end = 0
    _pull_cover_equally(plan)
    fill(plan.due, 0.0)


@inline
def _pull_cover_equally(plan: BlockPlan) -> None:
    fill(plan.shares, 0.0)
    for action in plan.actions.cover:
        plan.shares[action] = plan.actions.cost[action]
    normalise(plan.shares)


@kernel
def _choose(plan: BlockPlan, _: int) -> int:
    asked = plan.schedule.tickets_asked
    if asked >= plan.block_end:
        call(plan.plan, asked)
    action, due = champion(plan.most_due)
    plan.due[action] = due - 1.0
    change(plan.most_due, action, due - 1.0)
    return action


@kernel
def _plan(plan: BlockPlan, asked: int) -> None:
    """Share out the rest of the block that the next ticket is in, by the blocks that are over."""
    lengths = plan.book.bettor.history.lengths
    start = plan.block_end
    while end_of_block(lengths, start) <= asked:
        start = end_of_block(lengths, start)
    plan.block_end = end_of_block(lengths, start)
    # A block that is joined part of the way through may already have rewards. It keeps the shares
    # that it has, so that its pulls cannot depend on those.
    is_informed = start == asked and _renew_shares(plan)
    _buy_pulls(plan)
    add_multiple(plan.due, float(plan.block_end - asked), plan.pulls)
    if is_informed and plan.book.bettor.at_block.has_design:
        _add_single_pulls(plan)
    if is_informed and plan.explores:
        _explore(plan)
    play_all(plan.most_due, plan.due)


@inline
def _explore(plan: BlockPlan) -> None:
    due, cover = plan.due, plan.actions.cover
    least = math.floor(math.sqrt(plan.block_end / len(cover)))
    added = 0.0
    for action in cover:
        lack = max(least - plan.asked_for[action] - due[action], 0.0)
        due[action] += lack
        added += lack
    add_multiple(due, -added, plan.pulls)


@inline
def _buy_pulls(plan: BlockPlan) -> None:
    """Set `pulls` to each action's share of the pulls."""
    for action in range(len(plan.pulls)):
        plan.pulls[action] = plan.shares[action] / plan.actions.cost[action]
    normalise(plan.pulls)


@kernel
def _weigh_by_pulls(plan: BlockPlan, least: float) -> None:
    """Give the bettor the weights that `pulls` would give the arms, and at least `least`."""
    actions, bettor = plan.actions, plan.book.bettor
    weights = bettor.at_block.weights
    fill(weights, 0.0)
    for action in range(actions.count):
        add_rewards(weights, actions, action, plan.pulls[action])
    for arm in range(len(weights)):
        weights[arm] = max(weights[arm], least) * bettor.precision[arm]


@inline
def _add_single_pulls(plan: BlockPlan) -> None:
    """With features, one pull of an arm that rounding left out can let many others be compared."""
    actions, due, pulls = plan.actions, plan.due, plan.pulls
    for _ in range(len(plan.book.bettor.theta)):
        busiest = 0
        for action in range(actions.count):
            pulls[action] = max(math.floor(due[action] + 0.5), 0.0)
            busiest = action if due[action] > due[busiest] else busiest
        _weigh_by_pulls(plan, RIDGE)
        if not _find_gains(plan):
            return
        best = -1
        best_gain = gained = spent = 0.0
        for action in range(actions.count):
            gain = gain_of(actions, action, actions.gains)
            gained += gain * pulls[action] * actions.cost[action]
            spent += pulls[action] * actions.cost[action]
            if pulls[action] == 0.0 and gain > best_gain:
                best, best_gain = action, gain
        if best < 0 or not best_gain * spent > _WORTH_A_PULL * gained or due[busiest] < 2.0:
            return
        due[busiest] -= 1.0 - due[best]
        due[best] = 1.0


@kernel
def _renew_shares(plan: BlockPlan) -> bool:
    """Step from the last block's shares. False if there is nothing to go on."""
    book = plan.book
    bettor = book.bettor
    block = bettor.history.n_blocks
    if not book.has_cells:
        if not load_past(bettor, block):
            return False
        _turn_to_leader(plan)
    if not book.on_demand:  # There, the test has played the pieces that need their accounts.
        call(book.play, ALL_PIECES)
    if not (find_contenders(book, block) if book.has_cells else load_past(bettor, block)):
        return False
    for _ in range(_STEPS if plan.actions.are_the_arms else _STEPS_OVER_ACTIONS):
        _buy_pulls(plan)
        _weigh_by_pulls(plan, 0.0)
        if not _find_gains(plan):  # The fit is on a boundary, as on an exact tie.
            _pull_cover_equally(plan)
            return False
        _step(plan)
    return True


@inline
def _step(plan: BlockPlan) -> None:
    """Move the shares toward the actions that gain most for their cost."""
    actions, shares = plan.actions, plan.shares
    best = best_place(actions)
    top = gain_of(actions, best, actions.gains)
    if not actions.reveal_own_arm:
        shares[best] = max(shares[best], _SHARE_OF_NEWCOMER)
    for action in range(actions.count):
        if shares[action] > 0.0:
            shares[action] *= (gain_of(actions, action, actions.gains) / top) ** STEP_POWER
    normalise(shares)
    for action in actions.cover:
        shares[action] = max(shares[action], _LEAST_SHARE / len(actions.cover))


@inline
def _turn_to_leader(plan: BlockPlan) -> None:
    """The bettor breaks exact ties by itself, so its fit may not be the test's leader's."""
    book = plan.book
    pieces = pieces_of_leader(plan.teller, 0)
    turn_to(plan.teller.turn)
    for piece in range(0 if book.on_demand else pieces.count):
        if is_live(book, piece) and distance_at_past(book.bettor, piece) == 0.0:
            call(plan.turn_to_own_leader, 0)
            break


@kernel
def _find_gains(plan: BlockPlan) -> bool:
    """Set each arm's gain, at the bettor's weights for the block. False if none gains."""
    book = plan.book
    mark_stale(book.bettor.at_block)
    fill(plan.actions.gains, 0.0)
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
    return 0.0 < largest(plan.actions.gains) < math.inf


@kernel
def _add_gain(plan: BlockPlan, contender: int, odds: float) -> None:
    """Add what each arm's share does for the pieces in hand, and most for the slowest of them."""
    book, pieces, p = plan.book, plan.book.pieces, plan.book.bettor.p
    needed = book.evidence.level + pieces.overhead
    doubt = math.log(max(pieces.count / _FEW_PIECES, 1.0))
    longest = 0.0
    total = 0.0
    fill(plan.own_gains, 0.0)
    for piece in range(pieces.count):
        account = pieces.account_of[piece]
        by_totals = pieces.accounts.by_totals[account] - doubt
        standing = max(pieces.accounts.log_wealth[account], by_totals)
        is_open = is_live(book, account) and standing <= needed
        if not (is_open and forecast_against(book, piece, contender)):
            continue
        value = project_forecast(book.bettor, piece)
        if 0.0 < value < math.inf:
            rate = value / overlap_of_reply(book.bettor.dependence, p)
            time = (needed - standing + EXTRA_NEEDED) / rate
            longest = max(longest, time)
            total += time**2
            for i in range(p.size):
                arm = p.arms[i]
                plan.own_gains[arm] += time**2 * p.gradient[i] * book.bettor.precision[arm] / value
    if total > 0.0:  # An answer counts for more if it is likely, and if it could be proved soon.
        weight = odds**ODDS_POWER / math.sqrt(longest)
        add_multiple(plan.actions.gains, weight / total, plan.own_gains)


class BlockFWS(SamplingRule):
    """Plans blocks of pulls for the stopping rule betting, along the slowest pieces' gradients."""

    name = "fws-blocks"
    follows_threshold = True
    takes_actions = True
    plans_blocks = True
    default_stopping = "betting"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        if not isinstance(monitor.rule, CompiledBetting):
            raise unsupported(self, "the stopping rule 'betting'", "'fws-guarded' takes any.")
        keeper, structure = monitor.rule.keeper, monitor.structure
        book = keeper.book
        plan = BlockPlan(
            schedule=monitor.schedule,
            book=book,
            teller=monitor.rule.teller,
            actions=monitor.actions,
            explores=has_candidates(structure),
            asked_for=monitor.pulls,
            own_gains=np.zeros(structure.n_arms),
            most_due=new_tournament(len(monitor.pulls)),
            **{name: np.zeros(len(monitor.pulls)) for name in ("shares", "due", "pulls")},
        )
        model = book.bettor.theta if monitor.estimator.pools_arms else book.bettor.means

        def turn_to_own_leader(_: int) -> None:
            monitor.run(turn_to, keeper.open(monitor.answer_to_pursue(model)))

        plan.turn_to_own_leader = bind_python(turn_to_own_leader)
        plan.plan = bind(_plan, plan)
        return CompiledSamplingRule(start=bind(_start, plan), choose=bind(_choose, plan))
