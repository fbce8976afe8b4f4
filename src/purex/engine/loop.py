"""One round, and many. Ask/tell, `run` and `simulate` all step these kernels."""

from __future__ import annotations

from purex.arrays import Ints, Matrix
from purex.errors import InputError
from purex.evidence.watch import Watch, observe
from purex.native.hooks import Hook, call
from purex.native.kernels import kernel
from purex.native.structs import Struct


class Loop(Struct):
    watch: Watch
    start: Hook
    choose: Hook
    seed: int
    started: bool
    unpulled: int  # every arm before this one has been asked for


class Rewards(Struct):
    """Rewards drawn ahead of time: a row for each arm."""

    drawn: Matrix
    used: Ints
    refill: Hook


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
        arm = call(loop.choose, 0)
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
