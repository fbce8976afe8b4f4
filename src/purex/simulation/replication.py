"""Whole runs on drawn rewards, in compiled code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.actions import places_of
from purex.arrays import Floats, Ints, Matrix, ints
from purex.engine.engine import Engine
from purex.engine.round import Loop, ask, observe
from purex.errors import InputError, blaming
from purex.native.callbacks import Callback, bind_python, call
from purex.native.kernels import kernel
from purex.native.structs import Struct

#: (generator, arms) -> one reward for each entry of `arms`.
Draw = Callable[[np.random.Generator, Ints], Floats]


@dataclass(frozen=True)
class Outcome:
    """The end of one run at one δ."""

    decided: bool
    answer: Any  # None if undecided
    samples: int
    counts: Ints


class Rewards(Struct):
    """Rewards drawn ahead of time: a row for each arm."""

    drawn: Matrix
    used: Ints  # How many of each row.
    refill: Callback  # Takes an arm.


@kernel
def _play_rounds(loop: Loop, rewards: Rewards, until: int) -> bool:
    """Play rounds until the stopping rule accepts (True), or there are `until` samples."""
    schedule = loop.schedule
    observation = schedule.observation
    while schedule.tally.total < until:
        observation.action = ask(loop)
        for i, at in enumerate(places_of(schedule.actions, observation.action)):
            arm = schedule.actions.arms[at]
            if rewards.used[arm] == rewards.drawn.shape[1]:
                call(rewards.refill, arm)
                rewards.used[arm] = 0
            observation.rewards[i] = rewards.drawn[arm, rewards.used[arm]]
            rewards.used[arm] += 1
        if observe(schedule):
            return True
    return False


def draw_from_truth(engine: Engine) -> Draw:
    """Rewards of the family, at the engine's true model."""
    structure = engine.monitor.structure
    assert engine.truth is not None
    means, family = structure.arm_means(engine.truth), structure.family
    return lambda rng, arms: family.sample(rng, arms, means[arms])


class Replicator:
    """Runs one engine again and again. Each run depends only on its seed."""

    def __init__(self, engine: Engine, draw: Draw | None = None) -> None:
        structure = engine.monitor.structure
        self.engine, self._draw = engine, draw or draw_from_truth(engine)
        self._trusted = draw is None and type(structure.family).__module__.startswith("purex.")
        depth = min(max(4096 // structure.n_arms, 8), 512)
        self._arms = np.repeat(np.arange(structure.n_arms), depth).reshape(-1, depth)
        self._drawn, self._used = np.zeros(self._arms.shape), ints(structure.n_arms)
        self._rewards = Rewards(
            drawn=self._drawn, used=self._used, refill=bind_python(self._refill)
        )
        self._rng = np.random.default_rng(0)
        self._work = structure.n_arms * max(1, len(engine.monitor.estimator.theta))

    def restart(self, seed: Any) -> None:
        """Begin a run. `seed` is anything that `numpy.random.default_rng` takes."""
        self._rng = np.random.default_rng(seed)
        self.engine.restart(int(self._rng.random() * 2**53))
        self._drawn[:], self._used[:] = self._checked(self._arms), 0

    def advance(self, until: int, progress: Callable[[int], None] | None = None) -> bool:
        """Play until the stopping rule accepts (True), or there are `until` samples.

        The compiled loop is left every few milliseconds, so that Ctrl-C is heard.
        """
        monitor, loop = self.engine.monitor, self.engine.loop
        while (done := int(monitor.tally.total)) < until:
            rounds = 1 + 500_000 // (20 + self._work + monitor.tests[0].leader.n_pieces)
            if monitor.run(_play_rounds, loop, self._rewards, min(until, done + rounds)):
                return True
            if progress is not None:
                progress(int(monitor.tally.total))
        return False

    def run(self, seed: Any, deltas: Sequence[float], budget: int) -> list[Outcome]:
        """One trajectory, stopped at each δ in turn. `deltas` must be in decreasing order."""
        monitor, outcomes = self.engine.monitor, list[Outcome]()
        self.restart(seed)
        for delta in deltas:
            monitor.set_delta(delta)
            decided = bool(outcomes) and outcomes[-1].decided and monitor.test_now()
            decided = decided or self.advance(budget)
            answer, counts = monitor.accepted() if decided else None, monitor.tally.counts
            outcomes.append(
                Outcome(decided, answer, int(monitor.tally.total), counts.astype(np.int64))
            )
        return outcomes

    def _refill(self, arm: int) -> None:
        self._drawn[arm] = self._checked(self._arms[arm])

    def _checked(self, arms: Ints) -> Floats:
        if self._trusted:
            return self._draw(self._rng, arms)
        family = self.engine.monitor.structure.family
        with blaming(f"{type(family).__name__}.sample", InputError):
            rewards = np.asarray(self._draw(self._rng, arms), dtype=float)
        if rewards.shape != arms.shape:
            raise InputError(f"{family!r} drew rewards of shape {rewards.shape}, not {arms.shape}.")
        for place in (rewards.argmin(), rewards.argmax()):  # A NaN is both.
            family.check_reward(rewards.flat[place], arms.flat[place])
        return rewards
