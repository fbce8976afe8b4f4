"""A structure, a sampling rule and a stopping rule, assembled."""

from __future__ import annotations

from typing import Any

from purex import registry
from purex.actions import Actions
from purex.arrays import Floats
from purex.engine.round import Loop, ask, observe, withdraw
from purex.errors import InputError
from purex.evidence.monitor import Monitor
from purex.sampling.requirements import unsupported
from purex.structure import Structure


class Engine:
    """Chooses actions and takes in their rewards, which its callers must have validated.

    `truth` is the true model in a simulation. Without `actions`, there is one for each arm.
    """

    def __init__(
        self,
        structure: Structure,
        delta: float,
        sampling: Any = None,
        stopping: Any = None,
        *,
        projector: str = "auto",
        truth: Floats | None = None,
        actions: Actions | None = None,
    ) -> None:
        self.sampling, self.stopping = registry.rules_for(structure, sampling, stopping, projector)
        if self.stopping.needs_blocks and not self.sampling.plans_blocks:
            raise InputError(
                f"The stopping rule {self.stopping.name!r} is valid only if pulls are planned in "
                f"blocks, and {self.sampling.name or type(self.sampling).__name__!r} does not plan "
                "them. Use the sampling rule 'fws-blocks', or the stopping rule 'mixture'."
            )
        self.monitor = Monitor(
            structure,
            self.stopping,
            delta,
            projector=projector,
            actions=actions,
            may_target_relaxed=self.sampling.follows_threshold,
        )
        if not (self.monitor.actions.are_the_arms or self.sampling.takes_actions):
            raise unsupported(self.sampling, "one action for each arm", "'fws' takes any actions.")
        self.truth = None if truth is None else self.monitor.projector.true_model(truth)
        rule = self.sampling.compile(self.monitor, self.truth)
        self.loop = Loop(
            schedule=self.monitor.schedule,
            pulls=self.monitor.pulls,
            start=rule.start,
            choose=rule.choose,
        )

    def restart(self, seed: int) -> None:
        """Begin a new run. `seed`, below 2⁶³, is for sampling rules that draw at random."""
        self.monitor.restart()
        self.loop.seed = seed
        self.loop.started = False
        self.loop.first_unpulled = 0
        self.loop.rounds_withheld = 0

    def ask(self) -> int:
        """The next action."""
        return self.monitor.run(ask, self.loop)

    def withdraw(self, action: int) -> None:
        """Take back a pull whose rewards will never come."""
        withdraw(self.loop, action)

    def observe(self, action: int, *rewards: float) -> bool:
        """Take in the action's rewards, one an arm. If True, `monitor.accepted()` has a verdict."""
        observation = self.monitor.schedule.observation
        observation.action = action
        observation.rewards[: len(rewards)] = rewards
        return self.monitor.run(observe, self.monitor.schedule)
