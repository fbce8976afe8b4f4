"""One round: `ask` for an action, and `observe` its rewards.

Ask and tell, `run` and `simulate` all step these two kernels, so each rule has one implementation.
"""

from __future__ import annotations

import math

from purex.actions.ledger import charge, cost_with
from purex.actions.table import Observation, mark_used, places_of
from purex.arrays import Floats, Ints
from purex.errors import InputError
from purex.estimation.repeats import ENOUGH_DIFFERENT
from purex.estimation.tally import record, withholds
from purex.evidence.schedule import Schedule, test_if_asked_for, test_if_due
from purex.native.callbacks import Callback, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.stopping.paired.front import NEEDS_ROOM, Front, take
from purex.stopping.paired.scores import has_room

# While an arm's rewards are too alike to be evidence, the sampling rule has one round in this many.
# The others go to that arm: a rule would take it for precisely known, yet the verdict waits for it.
_ROUNDS_PER_RULES_TURN = 4
# The chances that rewards are seen come from Python, whenever the rewards have grown by this much.
_MEANS_GROWTH = 1 / 4


class Loop(Struct):
    """What `ask` needs. It joins a sampling rule to a monitor."""

    schedule: Schedule
    pulls: Floats  # The monitor's.
    start: Callback  # These two are the sampling rule's.
    choose: Callback
    seed: int
    started: bool
    plans_blocks: bool  # No pull may depend on a reward of its own block.
    first_unpulled: int  # Every action of the cover before this one has been asked for.
    rounds_withheld: int  # The rounds in which some arm was withheld.
    seeks_unseen: bool  # Rewards can hide, and the start goes on until every arm has one.
    follows_means: bool  # The table of actions depends on the means.
    renew_means: Callback  # Gives the table the present estimate.
    renew_means_at: float  # A number of rewards.


@kernel
def ask(loop: Loop) -> int:
    """Choose the place of the next action, and count it as pulled. The cover comes first."""
    pulls, actions = loop.pulls, loop.schedule.actions
    cover = actions.cover
    while loop.first_unpulled < len(cover) and not _is_due(loop, cover[loop.first_unpulled]):
        loop.first_unpulled += 1
    if loop.first_unpulled < len(cover):
        action = cover[loop.first_unpulled]
    elif loop.seeks_unseen and loop.schedule.tally.unseen:
        action = _action_for_unseen_arm(loop)
    else:
        if loop.follows_means and loop.schedule.tally.total >= loop.renew_means_at:
            loop.renew_means_at = loop.schedule.tally.total * (1.0 + _MEANS_GROWTH) + 1.0
            call(loop.renew_means, 0)
        if not loop.started:
            call(loop.start, loop.seed)
            loop.started = True
        action = _withheld_action(loop) if loop.schedule.tally.estimates_variance else -1
        if action < 0:
            action = call(loop.choose, 0)
        if not 0 <= action < actions.count:
            raise InputError("The sampling rule chose an arm that does not exist.")
        if actions.is_pool:
            mark_used(actions, action)
    pulls[action] += 1.0
    loop.schedule.tickets_asked += 1
    return int(action)


@inline
def _is_due(loop: Loop, action: int) -> bool:
    """Whether an action of the cover is to be pulled ahead of the sampling rule's choices."""
    if loop.pulls[action] > 0.0:
        return False
    if not (loop.started and loop.plans_blocks):
        return True
    # When a failure is told can depend on the rewards of the block, and its counts must not. No bet
    # is made while an arm has no reward, so only then may a failed pull jump the plan.
    actions, is_needed = loop.schedule.actions, False
    for at in places_of(actions, action):
        is_needed = is_needed or loop.schedule.tally.counts[actions.arms[at]] == 0.0
    return is_needed


@kernel
def observe(schedule: Schedule) -> bool:
    """Take in the schedule's observation. True if the stopping rule now accepts an answer."""
    actions, observation = schedule.actions, schedule.observation
    arms = actions.arms[actions.start[observation.action] : actions.start[observation.action + 1]]
    total_if_all_are_seen = schedule.tally.total + len(arms)
    means_changed = record_observation(schedule)
    if schedule.tally.total < total_if_all_are_seen:
        arms = observation.seen[: _move_seen_to_front(observation, arms)]
    return test_if_due(schedule, arms, means_changed)


@kernel
def _move_seen_to_front(observation: Observation, arms: Ints) -> int:
    """List the arms whose rewards were seen, and those rewards first. Returns their number."""
    n_seen = 0
    for i in range(len(arms)):
        if not math.isnan(observation.rewards[i]):
            observation.seen[n_seen] = arms[i]
            observation.rewards[n_seen] = observation.rewards[i]
            n_seen += 1
    return n_seen


@kernel
def observe_item(schedule: Schedule, front: Front, position: int) -> int:
    """`observe` for a pull on a shared item. It returns what `front.take` does, or NEEDS_ROOM."""
    if not has_room(front.scores, position, schedule.actions.width):
        return NEEDS_ROOM
    record_observation(schedule)
    return take(front, schedule.actions, schedule.observation, position)


@inline
def record_observation(schedule: Schedule) -> bool:
    """Add the observation to the tally, and show it to the stopping rule. True if a mean moved."""
    tally, actions, observation = schedule.tally, schedule.actions, schedule.observation
    means_changed = False
    for i, at in enumerate(places_of(actions, observation.action)):
        if not math.isnan(observation.rewards[i]):
            arm = actions.arms[at]
            before = tally.means[arm]
            record(tally, arm, 1.0, observation.rewards[i], 0.0)
            means_changed = means_changed or tally.means[arm] != before
    if not actions.are_the_arms:
        charge(observation.ledger, actions.cost[observation.action])
    _count_settled(schedule, schedule.rules_observe)
    return means_changed


@kernel
def pulls_told(schedule: Schedule) -> int:
    """How many pulls have been recorded. This is what `samples` and a budget count."""
    if schedule.actions.reveal_own_arm:
        return int(schedule.tally.total)
    return schedule.observation.ledger.pulls


@kernel
def cost_spent(schedule: Schedule, more: float) -> float:
    """What the recorded pulls have cost; or will have, after one more at the cost `more`."""
    if schedule.actions.are_the_arms:
        return schedule.tally.total + more
    return cost_with(schedule.observation.ledger, more)


@inline
def record_failure(schedule: Schedule) -> None:
    """Count a ticket that has failed, and tell the stopping rule if it counts tickets."""
    _count_settled(schedule, schedule.rules_see_failures)


@inline
def _count_settled(schedule: Schedule, tells_rule: bool) -> None:
    schedule.tickets_settled += 1
    schedule.test_is_asked_for = (
        tells_rule and call(schedule.observe, schedule.tickets_settled) == 1
    )


@kernel
def observe_failure(schedule: Schedule) -> bool:
    """Take in a failed ticket. True if that ends a block, at which an answer is accepted."""
    record_failure(schedule)
    return test_if_asked_for(schedule)


@inline
def set_observation(schedule: Schedule, action: int, reward: float) -> None:
    """Fill in the observation for an action that reveals one arm."""
    schedule.observation.action = action
    schedule.observation.rewards[0] = reward


@kernel
def withdraw(loop: Loop, action: int) -> None:
    """A pull that was asked for will never give a reward."""
    loop.pulls[action] -= 1.0
    if loop.pulls[action] <= 0.0:
        loop.pulls[action] = 0.0
        loop.first_unpulled = 0


@kernel
def _action_for_unseen_arm(loop: Loop) -> int:
    """Of the cover's actions for the arms that have no reward yet, the least pulled."""
    found = -1
    for arm, action in enumerate(loop.schedule.actions.revealer):
        is_least = found < 0 or loop.pulls[action] < loop.pulls[found]
        if is_least and loop.schedule.tally.counts[arm] == 0.0:
            found = action
    return found


@kernel
def _withheld_action(loop: Loop) -> int:
    """The least pulled action for an arm that is withheld; −1 if the sampling rule may choose."""
    tally, pulls = loop.schedule.tally, loop.pulls
    found = -1
    for arm, action in enumerate(loop.schedule.actions.revealer):
        # Ask for little more than twice the rewards that have come, even in a large batch, since
        # the next few may end the withholding.
        has_room = pulls[action] < 2.0 * tally.counts[arm] + ENOUGH_DIFFERENT
        is_least = found < 0 or pulls[action] < pulls[found]
        if has_room and is_least and withholds(tally, arm):
            found = action
    if found < 0:
        return -1
    loop.rounds_withheld += 1
    return found if loop.rounds_withheld % _ROUNDS_PER_RULES_TURN else -1
