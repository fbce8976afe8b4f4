"""Whole runs on drawn rewards, in compiled code."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from purex.actions import as_max_cost, count_listed_actions, places_of
from purex.actions.hooks import seen_of
from purex.arrays import Floats, Ints, Matrix, ints
from purex.engine.engine import Engine
from purex.engine.round import Loop, ask, cost_spent, observe, withdraw
from purex.errors import InputError, StructureError, blaming
from purex.families.mixed import members_of
from purex.native.callbacks import Callback, bind_python, call
from purex.native.kernels import inline, kernel, will_call
from purex.native.structs import Struct
from purex.structure import defines_method

#: Takes a generator and an array of arms, and returns one reward for each entry of the array.
Draw = Callable[[np.random.Generator, Ints], Floats]

# Drawing calls Python, so about this many rewards are drawn ahead, shared among the arms within
# these limits. Changing any of the three changes the rewards that a seed gives.
_REWARDS_AHEAD = 4096
_FEWEST_AHEAD_PER_ARM = 8
_MOST_AHEAD_PER_ARM = 512
# Joint draws are made for this many pulls of an action at once, and kept for this many actions.
_PULLS_AHEAD = 64
_MOST_ACTIONS_AHEAD = 1024
# A total cost is within this fraction of the exact sum of its terms as decimals.
_ROUNDING = 2.0**-48
# A random float in [0, 1) has 53 bits, so this factor turns it into the sampling rule's seed.
_N_SEEDS = 2**53
# The compiled loop returns to Python after this much work, which takes a few milliseconds. A round
# counts a unit for each piece, one for each arm and feature, and a fixed part.
_WORK_PER_CALL = 500_000
_FIXED_WORK_PER_ROUND = 20
# Under planned blocks, the pieces and the arms are instead gone over this many times in a block.
_PASSES_PER_BLOCK = 20


@dataclass(frozen=True)
class Outcome:
    """The end of one run at one δ."""

    decided: bool
    answer: Any  # It is None if the run is undecided.
    samples: int  # These are pulls.
    counts: Ints  # These are the rewards of each arm.
    cost: float
    pulls: Ints | None  # Of each action, if the structure lists its own.


class Rewards(Struct):
    """Rewards drawn ahead of time: a row for each arm."""

    drawn: Matrix
    used: Ints  # How many rewards of each row have been observed.
    refill: Callback  # It takes an arm, and draws that arm's row again.

    # Python draws the rewards of a pull together, or hides some. `adjust` takes the pull's place.
    needs_python: bool
    adjust: Callback
    is_joint: bool

    max_cost: float  # It is infinite if there is no limit.
    fits_exactly: Callback  # Whether the pulls asked for are within it, when that is very close.
    is_spent: bool  # The run has ended at a pull that it could not afford.


@kernel
def _play_rounds(loop: Loop, rewards: Rewards, until: int) -> bool:
    """Play rounds until the stopping rule accepts (True), or the pulls or the money run out."""
    schedule = loop.schedule
    actions, observation = schedule.actions, schedule.observation
    is_limited = rewards.max_cost < math.inf
    while schedule.tickets_settled < until:
        action = observation.action = ask(loop)
        if is_limited and not _fits(rewards, cost_spent(schedule, actions.cost[action])):
            withdraw(loop, action)
            rewards.is_spent = True
            return False
        if actions.reveal_own_arm and not rewards.is_joint:
            # With many arms, a look in the table of actions would wait for memory.
            observation.rewards[0] = _next_reward(rewards, action)
        elif not rewards.is_joint:
            for i, at in enumerate(places_of(actions, action)):
                observation.rewards[i] = _next_reward(rewards, actions.arms[at])
        if rewards.needs_python:
            call(rewards.adjust, action)
        if observe(schedule):
            return True
    return False


@inline
def _next_reward(rewards: Rewards, arm: int) -> float:
    if rewards.used[arm] == rewards.drawn.shape[1]:
        call(rewards.refill, arm)
        rewards.used[arm] = 0
    rewards.used[arm] += 1
    return float(rewards.drawn[arm, rewards.used[arm] - 1])


@inline
def _fits(rewards: Rewards, cost: float) -> bool:
    if abs(cost - rewards.max_cost) > _ROUNDING * rewards.max_cost:
        return cost < rewards.max_cost
    return call(rewards.fits_exactly, 0) == 1


def draw_from_truth(engine: Engine) -> Draw:
    """Rewards of the family, at the engine's true model."""
    structure = engine.monitor.structure
    assert engine.truth is not None
    means = structure.arm_means(engine.truth)
    family = structure.family
    return lambda rng, arms: family.sample(rng, arms, means.take(arms))


class Replicator:
    """Runs one engine again and again. Each run depends only on its seed.

    Rewards are independent, unless they are drawn `jointly`. `draw` then gets a row of arms for
    each of several pulls of one action, and may tie the rewards of a row together in any way.
    A run ends at the first pull that would take its cost past `max_cost`.
    """

    def __init__(
        self,
        engine: Engine,
        draw: Draw | None = None,
        *,
        jointly: bool = False,
        max_cost: float | None = None,
    ) -> None:
        structure = engine.monitor.structure
        n_arms = structure.n_arms
        self.engine = engine
        self._draw = draw or draw_from_truth(engine)
        self._members = members_of(structure.family, n_arms)
        family_is_built_in = all(type(f).__module__.startswith("purex.") for f, _ in self._members)
        self._trusts_rewards = draw is None and family_is_built_in

        n_ahead = min(max(_REWARDS_AHEAD // n_arms, _FEWEST_AHEAD_PER_ARM), _MOST_AHEAD_PER_ARM)
        # This holds the arm of each entry of `_drawn`.
        self._arms = np.repeat(np.arange(n_arms), n_ahead).reshape(-1, n_ahead)
        self._drawn = np.zeros(self._arms.shape)
        self._used = ints(n_arms)
        self._rewards = Rewards(
            drawn=self._drawn,
            used=self._used,
            refill=bind_python(self._refill),
            needs_python=jointly or engine.monitor.actions.hide_rewards,
            is_joint=jointly,
            max_cost=as_max_cost(max_cost) or math.inf,
        )
        if max_cost is not None:
            self._rewards.fits_exactly = bind_python(self._fits_exactly)
        if self._rewards.needs_python:
            self._rewards.adjust = bind_python(self._adjust)
        if engine.monitor.actions.hide_rewards and not defines_method(structure, "are_seen"):
            raise StructureError(
                f"{type(structure).__name__} defines chances_seen, so to be simulated it must "
                "define are_seen(self, action, rewards)."
            )
        will_call(_play_rounds, engine.loop, self._rewards, 0)
        self._joint_rows: dict[int, list[Floats]] = {}
        self._counts_pulls = count_listed_actions(structure) > 0
        self._rng = np.random.default_rng(0)
        self._work_on_arms = n_arms * max(1, len(engine.monitor.estimator.theta))
        if not engine.monitor.actions.reveal_own_arm:
            self._work_on_arms += int(engine.monitor.actions.start[-1])
        self._passes_per_round = 1.0
        if engine.stopping.needs_blocks:  # A block is at least as long as the cover.
            self._passes_per_round = _PASSES_PER_BLOCK / len(engine.monitor.actions.cover)

    @property
    def cost(self) -> float:
        """What the run has spent. Rounding cannot make it seem to have passed its limit."""
        return min(self.engine.cost, self._rewards.max_cost)

    @property
    def is_spent(self) -> bool:
        """Whether the run has ended at a pull that it could not afford."""
        return bool(self._rewards.is_spent)

    def restart(self, seed: Any) -> None:
        """Begin a run. `seed` is anything that `numpy.random.default_rng` takes."""
        self._rng = np.random.default_rng(seed)
        self.engine.restart(int(self._rng.random() * _N_SEEDS))
        self._rewards.is_spent = False
        self._joint_rows.clear()
        if not self._rewards.is_joint:
            self._drawn[:] = self._draw_and_check(self._arms)
            self._used[:] = 0

    def advance(self, until: int, progress: Callable[[int], None] | None = None) -> bool:
        """Play until the stopping rule accepts (True), or there are `until` pulls, or `is_spent`.

        The compiled loop is left every few milliseconds, so that Python can act on Ctrl-C. Each
        time, `progress` is called with the number of samples.
        """
        monitor = self.engine.monitor
        loop = self.engine.loop
        while (done := monitor.schedule.tickets_settled) < until and not self.is_spent:
            n_pieces = monitor.tests[0].leader.n_pieces
            work = int((self._work_on_arms + n_pieces) * self._passes_per_round)
            rounds = 1 + _WORK_PER_CALL // (_FIXED_WORK_PER_ROUND + work)
            if monitor.run(_play_rounds, loop, self._rewards, min(until, done + rounds)):
                return True
            if progress is not None:
                progress(monitor.schedule.tickets_settled)
        return False

    def run(self, seed: Any, deltas: Sequence[float], budget: int) -> list[Outcome]:
        """One trajectory, stopped at each δ in turn. `deltas` must be in decreasing order."""
        monitor = self.engine.monitor
        outcomes: list[Outcome] = []
        self.restart(seed)
        for delta in deltas:
            monitor.set_delta(delta)
            # The evidence that was enough at the last δ may already be enough at this one.
            decided = bool(outcomes) and outcomes[-1].decided and monitor.test_now()
            decided = decided or self.advance(budget)
            outcome = Outcome(
                decided=decided,
                answer=monitor.accepted() if decided else None,
                samples=monitor.schedule.tickets_settled,
                counts=monitor.tally.counts.astype(np.int64),
                cost=self.cost,
                pulls=monitor.pulls.astype(np.int64) if self._counts_pulls else None,
            )
            outcomes.append(outcome)
        return outcomes

    def _refill(self, arm: int) -> None:
        self._drawn[arm] = self._draw_and_check(self._arms[arm])

    def _fits_exactly(self, _: int) -> int:
        """Costs count as the decimals that they print as, so three pulls at 0.1 fit into 0.3."""
        monitor = self.engine.monitor
        priced = zip(monitor.pulls.tolist(), monitor.actions.cost.tolist(), strict=True)
        total = sum(int(pulls) * Fraction(repr(cost)) for pulls, cost in priced if pulls)
        return int(total <= Fraction(repr(float(self._rewards.max_cost))))

    def _adjust(self, place: int) -> None:
        """Draw the rewards of a pull if they are joint, and blank out those that go unseen."""
        monitor = self.engine.monitor
        actions = monitor.actions
        action = int(actions.ids[place])
        arms = actions.arms[actions.start[place] : actions.start[place + 1]]
        rewards = monitor.schedule.observation.rewards[: len(arms)]
        if self._rewards.is_joint:
            if not self._joint_rows.get(action):
                if len(self._joint_rows) >= _MOST_ACTIONS_AHEAD:
                    self._joint_rows.clear()
                rows = self._draw_and_check(np.tile(arms, (_PULLS_AHEAD, 1)))
                self._joint_rows[action] = list(rows)
            rewards[:] = self._joint_rows[action].pop()
        if actions.hide_rewards:
            rewards[~seen_of(monitor.structure, action, rewards)] = math.nan

    def _draw_and_check(self, arms: Ints) -> Floats:
        """A reward for each entry of `arms`. Those from a user's code must suit the family."""
        if self._trusts_rewards:
            return self._draw(self._rng, arms)
        family = self.engine.monitor.structure.family
        with blaming(f"{type(family).__name__}.sample", InputError):
            rewards = np.asarray(self._draw(self._rng, arms), dtype=float)
        if rewards.shape != arms.shape:
            raise InputError(f"{family!r} drew rewards of shape {rewards.shape}, not {arms.shape}.")
        # If the extremes are in range, so are the rest. NumPy takes a NaN for both extremes.
        for member, own_arms in self._members:
            own = np.isin(arms, own_arms) if len(self._members) > 1 else ...
            drawn, of = rewards[own], arms[own]
            for place in (drawn.argmin(), drawn.argmax()) if drawn.size else ():
                member.check_reward(drawn.flat[place], of.flat[place])
        return rewards
