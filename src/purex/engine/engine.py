"""A structure, a sampling rule and a stopping rule, assembled."""

from __future__ import annotations

from typing import Any

from purex import registry
from purex.actions import (
    Actions,
    actions_of,
    find_place,
    place_to_observe,
    restart_actions,
    set_means,
)
from purex.actions.hooks import neutral_means
from purex.actions.ledger import clear_ledger
from purex.arrays import Floats
from purex.engine.round import Loop, ask, cost_spent, observe, pulls_told, withdraw
from purex.errors import InputError
from purex.evidence.monitor import Monitor
from purex.native.callbacks import Callback, bind_python
from purex.sampling.requirements import unsupported
from purex.structure import Structure


class Engine:
    """Chooses actions and takes in their rewards, which its callers must have validated.

    `truth` is the true model in a simulation. `actions` replaces the structure's own, and their
    `costs`. The methods take and return public indices of actions.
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
        costs: Any = None,
        actions: Actions | None = None,
    ) -> None:
        self.sampling, self.stopping = registry.rules_for(structure, sampling, stopping, projector)
        if self.stopping.needs_blocks and not self.sampling.plans_blocks:
            raise InputError(
                f"The stopping rule {self.stopping.name!r} is valid only if pulls are planned in "
                f"blocks, and {self.sampling.name or type(self.sampling).__name__!r} does not plan "
                "them. Use the sampling rule 'fws-blocks', or the stopping rule 'mixture'."
            )
        if actions is None:
            actions = actions_of(structure, costs)
        self.monitor = Monitor(
            structure,
            self.stopping,
            delta,
            projector=projector,
            actions=actions,
            may_target_relaxed=self.sampling.follows_threshold,
        )
        if not (actions.are_the_arms or self.sampling.takes_actions):
            need = "one action for each arm, and no costs"
            raise unsupported(self.sampling, need, "'fws' and 'game' take any actions and costs.")
        self.truth = None if truth is None else self.monitor.projector.true_model(truth)
        rule = self.sampling.compile(self.monitor, self.truth)
        self.loop = Loop(
            schedule=self.monitor.schedule,
            pulls=self.monitor.pulls,
            start=rule.start,
            choose=rule.choose,
            # No pull of a block may depend on its rewards, so there the planner must seek.
            seeks_unseen=actions.hide_rewards and not self.stopping.needs_blocks,
            follows_means=actions.hide_rewards or actions.is_pool,
        )
        if self.loop.follows_means:
            self.loop.renew_means = _bind_renewal(self.monitor)

    @property
    def samples(self) -> int:
        """How many pulls have been observed."""
        return pulls_told(self.monitor.schedule)

    @property
    def cost(self) -> float:
        """What those pulls have cost."""
        schedule = self.monitor.schedule
        return schedule.tally.total if schedule.actions.are_the_arms else cost_spent(schedule, 0.0)

    def restart(self, seed: int) -> None:
        """Begin a new run. `seed`, below 2⁶³, is for sampling rules that draw at random."""
        self.monitor.restart()
        clear_ledger(self.monitor.schedule.observation.ledger)
        if self.loop.follows_means:
            restart_actions(self.monitor.actions, self.monitor.structure)
            self.loop.renew_means_at = 0.0
        self.loop.seed = seed
        self.loop.started = False
        self.loop.first_unpulled = 0
        self.loop.rounds_withheld = 0

    def ask(self) -> int:
        """The next action."""
        return int(self.monitor.actions.ids[self.monitor.run(ask, self.loop)])

    def withdraw(self, action: int) -> None:
        """Take back a pull whose rewards will never come."""
        if (place := find_place(self.monitor.actions, action)) >= 0:
            withdraw(self.loop, place)

    def observe(self, action: int, *rewards: float) -> bool:
        """Take in the action's rewards, with NaN for one that is unseen.

        If this returns True, `monitor.accepted()` has a verdict.
        """
        observation = self.monitor.schedule.observation
        observation.action = place_to_observe(self.monitor.actions, self.monitor.structure, action)
        observation.rewards[: len(rewards)] = rewards
        return self.monitor.run(observe, self.monitor.schedule)


def _bind_renewal(monitor: Monitor) -> Callback:
    """A callback that gives the table of actions the present means."""
    structure, actions, tally = monitor.structure, monitor.actions, monitor.tally
    neutral = neutral_means(structure)

    def renew(_: int) -> None:
        # One neutral reward keeps a mean off the end of its range, where it could hide others.
        set_means(actions, structure, (tally.counts * tally.means + neutral) / (tally.counts + 1))

    return bind_python(renew)
