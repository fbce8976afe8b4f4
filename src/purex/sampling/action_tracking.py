"""What a rule that reasons about arms needs in order to pull actions.

Such a rule keeps *shares* of the cost, one for each place in the table of actions. `spread` turns
them into weights on the arms, `gather` turns a gradient on the arms into one on the shares, and
`set_target` gives what the pulls should track. Where the actions are the arms, the shares are the
weights, in the same array, and all three change nothing.
"""

from __future__ import annotations

import numpy as np

from purex.actions import Actions, best_place, gain_of
from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, hardest_gradient
from purex.evidence.pulls import add_rewards
from purex.evidence.schedule import Schedule
from purex.native.callbacks import call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import assign, fill, normalise
from purex.sampling.free_rewards import break_ties, new_memory, remember
from purex.sampling.tracking import c_track, least_pulled

# An arm is taken to have at least this many rewards coming, so that it can be divided by.
_FEWEST_REWARDS = 1e-3


class Tracker(Struct):
    schedule: Schedule
    actions: Actions
    pulls: Floats  # The monitor's.
    # The rewards of each arm, with those expected from the pulls still out. With an action for each
    # arm, this is `pulls`.
    rewards: Floats
    last_pulls: Floats  # The pulls that those rewards are for.
    gains: Floats  # Room for what `gather` writes.
    target: Floats  # What `set_target` last wrote.
    lately: Floats  # As in `free_rewards`.


def new_tracker(monitor: Monitor) -> Tracker:
    actions, pulls = monitor.actions, monitor.pulls
    return Tracker(
        schedule=monitor.schedule,
        actions=actions,
        pulls=pulls,
        rewards=pulls if actions.reveal_own_arm else np.zeros(monitor.structure.n_arms),
        lately=new_memory(actions),
        **{name: np.zeros(len(pulls)) for name in ("last_pulls", "gains", "target")},
    )


def new_shares(tracker: Tracker, weights: Floats) -> Floats:
    """Room for the shares that go with these weights on the arms."""
    return weights if tracker.actions.are_the_arms else np.zeros(len(tracker.pulls))


@kernel
def restart_tracker(tracker: Tracker, seed: int) -> None:
    if not tracker.actions.reveal_own_arm:
        fill(tracker.rewards, 0.0)
        fill(tracker.last_pulls, 0.0)
        fill(tracker.lately, 0.0)


@inline
def count_rewards(tracker: Tracker) -> None:
    """Bring `rewards` up to date."""
    if not tracker.actions.reveal_own_arm:
        _count_rewards(tracker)


@kernel
def _count_rewards(tracker: Tracker) -> None:
    schedule, actions, rewards = tracker.schedule, tracker.actions, tracker.rewards
    for action in range(actions.count):
        more = tracker.pulls[action] - tracker.last_pulls[action]
        if more != 0.0:
            tracker.last_pulls[action] = tracker.pulls[action]
            add_rewards(rewards, actions, action, more)
    are_all_in = schedule.tickets_asked == schedule.tickets_settled
    for arm, count in enumerate(schedule.tally.counts):
        rewards[arm] = max(count, 0.0 if are_all_in else rewards[arm], _FEWEST_REWARDS)


@inline
def exploring_action(tracker: Tracker) -> int:
    """The cover's action for the arm with the fewest rewards, as they were last counted."""
    return int(tracker.actions.revealer[least_pulled(tracker.rewards)])


@kernel
def best_against_hardest(tracker: Tracker, objective: Objective) -> int:
    """The place that gains most against the piece just found. The table keeps its gradient."""
    hardest_gradient(objective, tracker.actions.gains)
    remember(tracker.lately, objective.active)
    break_ties(tracker.actions.gains, tracker.lately)
    return best_place(tracker.actions)


@inline
def share_equally(tracker: Tracker, shares: Floats) -> None:
    """Give equal shares to the places in use, and none to the others."""
    fill(shares, 0.0)
    fill(shares[: tracker.actions.count], 1.0 / tracker.actions.count)


@kernel
def spread(tracker: Tracker, shares: Floats, weights: Floats) -> None:
    """Write the rewards of each arm that a unit of cost buys, if it is shared out like this."""
    actions = tracker.actions
    if not actions.are_the_arms:
        fill(weights, 0.0)
        for action in range(actions.count):
            add_rewards(weights, actions, action, shares[action] / actions.cost[action])


@kernel
def gather(tracker: Tracker, by_arm: Floats, by_place: Floats) -> None:
    """Write what a unit of cost gains at each place in use, given the worth of each reward."""
    if tracker.actions.are_the_arms:
        assign(by_place, by_arm)
    else:
        for action in range(tracker.actions.count):
            by_place[action] = gain_of(tracker.actions, action, by_arm)


@inline
def offer_gains(tracker: Tracker, by_arm: Floats) -> None:
    """Let a pool take in the best response to these gains."""
    if tracker.actions.is_pool:
        assign(tracker.actions.gains, by_arm)
        call(tracker.actions.respond, 0)


@inline
def set_target(tracker: Tracker, shares: Floats) -> None:
    """Set `target` to the shares of the pulls that these shares of the cost buy."""
    target = tracker.target[: tracker.actions.count]
    for action in range(len(target)):
        target[action] = shares[action] / tracker.actions.cost[action]
    if not tracker.actions.are_the_arms:
        normalise(target)


@inline
def track_shares(tracker: Tracker, cumulative_target: Floats, shares: Floats) -> int:
    """C-track these shares of the cost."""
    set_target(tracker, shares)
    count = tracker.actions.count
    return c_track(tracker.pulls[:count], cumulative_target[:count], tracker.target)
