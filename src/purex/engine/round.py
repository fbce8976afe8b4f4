"""One round: `ask` for an action, and `observe` its rewards.

Ask and tell, `run` and `simulate` all step these two kernels, so each rule has one implementation.
"""

from __future__ import annotations

from purex.actions import places_of
from purex.arrays import Floats
from purex.errors import InputError
from purex.estimation.repeats import ENOUGH_DIFFERENT
from purex.estimation.tally import record, withholds
from purex.evidence.schedule import Schedule, test_if_asked_for, test_if_due
from purex.native.callbacks import Callback, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

# While an arm's rewards are too alike to be evidence, the sampling rule has one round in this many.
# The others go to that arm: a rule would take it for precisely known, yet the verdict waits for it.
_ROUNDS_PER_RULES_TURN = 4


class Loop(Struct):
    """What `ask` needs. It joins a sampling rule to a monitor."""

    schedule: Schedule
    pulls: Floats  # The monitor's.
    start: Callback  # These two are the sampling rule's.
    choose: Callback
    seed: int
    started: bool
    first_unpulled: int  # Every action before this one has been asked for.
    rounds_withheld: int  # The rounds in which some arm was withheld.


@kernel
def ask(loop: Loop) -> int:
    """Choose the next action, and count it as pulled. Each action is first pulled once."""
    pulls = loop.pulls
    while loop.first_unpulled < len(pulls) and pulls[loop.first_unpulled] > 0.0:
        loop.first_unpulled += 1
    action = loop.first_unpulled
    if action == len(pulls):
        if not loop.started:
            call(loop.start, loop.seed)
            loop.started = True
        action = _withheld_action(loop) if loop.schedule.tally.estimates_variance else -1
        if action < 0:
            action = call(loop.choose, 0)
        if not 0 <= action < len(pulls):
            raise InputError("The sampling rule chose an arm that does not exist.")
    pulls[action] += 1.0
    loop.schedule.tickets_asked += 1
    return action


@kernel
def observe(schedule: Schedule) -> bool:
    """Take in the schedule's observation. True if the stopping rule now accepts an answer."""
    means_changed = record_observation(schedule)
    places = places_of(schedule.actions, schedule.observation.action)
    arms = schedule.actions.arms[places.start : places.stop]
    return test_if_due(schedule, arms, means_changed)


@inline
def record_observation(schedule: Schedule) -> bool:
    """Add the observation to the tally, and show it to the stopping rule. True if a mean moved."""
    tally, observation = schedule.tally, schedule.observation
    means_changed = False
    for i, at in enumerate(places_of(schedule.actions, observation.action)):
        arm = schedule.actions.arms[at]
        before = tally.means[arm]
        record(tally, arm, 1.0, observation.rewards[i], 0.0)
        means_changed = means_changed or tally.means[arm] != before
    _count_settled(schedule, schedule.rules_observe)
    return means_changed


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
    if loop.pulls[action] == 0.0:
        loop.first_unpulled = min(loop.first_unpulled, action)


@kernel
def _withheld_action(loop: Loop) -> int:
    """The least pulled action with an arm that is withheld; −1 if the sampling rule may choose."""
    tally, pulls = loop.schedule.tally, loop.pulls
    found = -1
    for action in range(len(pulls)):
        for at in places_of(loop.schedule.actions, action):
            arm = loop.schedule.actions.arms[at]
            # Ask for little more than twice the rewards that have come, even in a large batch,
            # since the next few may end the withholding.
            has_room = pulls[action] < 2.0 * tally.counts[arm] + ENOUGH_DIFFERENT
            is_least = found < 0 or pulls[action] < pulls[found]
            if has_room and is_least and withholds(tally, arm):
                found = action
    if found < 0:
        return -1
    loop.rounds_withheld += 1
    return found if loop.rounds_withheld % _ROUNDS_PER_RULES_TURN else -1
