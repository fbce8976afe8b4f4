"""One round, and many. Ask/tell, `run` and `simulate` all step these kernels."""

from __future__ import annotations

from purex.arrays import Ints, Matrix
from purex.errors import InputError
from purex.estimation.repeats import ENOUGH_DIFFERENT
from purex.estimation.tally import Tally, withholds
from purex.evidence.schedule import Watch, observe
from purex.native.callbacks import Callback, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

# While an arm's rewards are too alike to be evidence, the sampling rule has one round in this many.
# The others go to that arm: a rule would take it for precisely known, yet the verdict waits for it.
_RULES_TURN = 4


class Loop(Struct):
    watch: Watch
    start: Callback
    choose: Callback
    seed: int
    started: bool
    unpulled: int  # every arm before this one has been asked for
    turn: int  # the rounds in which some arm was withheld


class Rewards(Struct):
    """Rewards drawn ahead of time: a row for each arm."""

    drawn: Matrix
    used: Ints
    refill: Callback


@kernel
def _withheld_arm(tally: Tally) -> int:
    """The least pulled arm whose rewards are too alike to be evidence; −1 if there is none."""
    found = -1
    for arm in range(len(tally.pulls)):
        # A large batch may only double an arm's rewards, since the next few may well differ.
        has_room = tally.pulls[arm] < 2.0 * tally.counts[arm] + ENOUGH_DIFFERENT
        is_poorer = found < 0 or tally.pulls[arm] < tally.pulls[found]
        if has_room and is_poorer and withholds(tally, arm):
            found = arm
    return found


@inline
def _choose(loop: Loop) -> int:
    """The sampling rule's choice, unless it is the turn of a withheld arm."""
    tally = loop.watch.tally
    if tally.counts_repeats:
        arm = _withheld_arm(tally)
        if arm >= 0:
            loop.turn += 1
            if loop.turn % _RULES_TURN:
                return arm
    return call(loop.choose, 0)


@kernel
def ask(loop: Loop) -> int:
    """Choose the next arm, and count it as pulled. Each arm is first pulled once."""
    pulls = loop.watch.tally.pulls
    while loop.unpulled < len(pulls) and pulls[loop.unpulled] > 0.0:
        loop.unpulled += 1
    arm = loop.unpulled
    if arm == len(pulls):
        if not loop.started:
            call(loop.start, loop.seed)
            loop.started = True
        arm = _choose(loop)
        if not 0 <= arm < len(pulls):
            raise InputError("The sampling rule chose an arm that does not exist.")
    pulls[arm] += 1.0
    return arm


@kernel
def withdraw(loop: Loop, arm: int) -> None:
    """A pull that was asked for will never give a reward."""
    loop.watch.tally.pulls[arm] -= 1.0
    if loop.watch.tally.pulls[arm] == 0.0:
        loop.unpulled = min(loop.unpulled, arm)


@kernel
def advance(loop: Loop, rewards: Rewards, until: int) -> bool:
    """Play rounds until the stopping rule accepts (True), or there are `until` samples."""
    while loop.watch.tally.total < until:
        arm = ask(loop)
        if rewards.used[arm] == rewards.drawn.shape[1]:
            call(rewards.refill, arm)
            rewards.used[arm] = 0
        rewards.used[arm] += 1
        if observe(loop.watch, arm, rewards.drawn[arm, rewards.used[arm] - 1]):
            return True
    return False
