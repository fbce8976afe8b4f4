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
from purex.engine.round import Loop, ask, cost_spent, observe, observe_item, pulls_told, withdraw
from purex.errors import InputError
from purex.evidence.item_monitor import ItemMonitor
from purex.evidence.monitor import Monitor
from purex.native.callbacks import Callback, bind_python
from purex.sampling.item_walk import Walker
from purex.sampling.requirements import unsupported
from purex.stopping.paired.front import NEEDS_ROOM
from purex.stopping.paired.items import as_items
from purex.stopping.paired.scores import make_room
from purex.structure import Structure


class Engine:
    """Chooses actions and takes in their rewards, which its callers must have validated.

    `truth` is the true model in a simulation. `actions` replaces the structure's own, and their
    `costs`. The methods take and return public indices of actions.

    `items` is the number of items that all arms share, or infinity. Each pull then has a *position*
    in one shuffled order of them, which the caller keeps; outcomes may come in any order; and `ask`
    may return NOTHING. `about` is "items" or "population".
    """

    #: No pull is worth asking for until another outcome has come.
    NOTHING = -1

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
        items: float | None = None,
        about: str | None = None,
    ) -> None:
        #: The planner, if there are items.
        self.walker: Walker | None = None
        #: With items, the position of the pull that `ask` last gave.
        self.position = -1
        if (shared := as_items(items, about)) is not None:
            self.sampling, self.stopping = registry.rules_for_items(sampling, stopping)
            actions = actions or actions_of(structure, costs)
            monitor = ItemMonitor(
                structure, self.stopping, delta, shared, projector=projector, actions=actions
            )
            self.monitor: Monitor = monitor
            self.truth = None if truth is None else monitor.projector.true_model(truth)
            self.walker = Walker(monitor)
            return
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
            plans_blocks=self.stopping.needs_blocks,
            # No pull of a block may depend on its rewards, so there the planner must seek.
            seeks_unseen=actions.hide_rewards and not self.stopping.needs_blocks,
            follows_means=actions.hide_rewards or actions.is_pool,
        )
        if self.loop.follows_means:
            self.loop.renew_means = _bind_renewal(self.monitor)

    @property
    def samples(self) -> int:
        """How many pulls have been observed."""
        if self.walker is not None:
            return self.monitor.schedule.tickets_settled
        return pulls_told(self.monitor.schedule)

    @property
    def cost(self) -> float:
        """What those pulls have cost."""
        schedule = self.monitor.schedule
        if self.walker is not None and schedule.actions.are_the_arms:
            return float(self.samples)
        return schedule.tally.total if schedule.actions.are_the_arms else cost_spent(schedule, 0.0)

    def restart(self, seed: int) -> None:
        """Begin a new run. `seed`, below 2⁶³, is for sampling rules that draw at random."""
        self.monitor.restart()
        clear_ledger(self.monitor.schedule.observation.ledger)
        if self.walker is not None:
            self.walker.restart()
            return
        if self.loop.follows_means:
            restart_actions(self.monitor.actions, self.monitor.structure)
            self.loop.renew_means_at = 0.0
        self.loop.seed = seed
        self.loop.started = False
        self.loop.first_unpulled = 0
        self.loop.rounds_withheld = 0

    def ask(self) -> int:
        """The next action."""
        if self.walker is not None:
            place, self.position = self.walker.next_cell()
            return self.NOTHING if place < 0 else int(self.monitor.actions.ids[place])
        return int(self.monitor.actions.ids[self.monitor.run(ask, self.loop)])

    def mark_asked(self, action: int, *, position: int) -> None:
        """With items, count this pull as asked for, in place of calling `ask`."""
        assert self.walker is not None
        self.walker.mark_asked(self._place_on_item(action, position), position)

    def withdraw(self, action: int, *, position: int | None = None) -> None:
        """Take back a pull whose rewards will never come. With items, it is asked for again."""
        if self.walker is not None:
            assert position is not None
            self.walker.withdraw(self._place_on_item(action, position), position)
        elif (place := find_place(self.monitor.actions, action)) >= 0:
            withdraw(self.loop, place)

    def give_up(self, action: int, *, position: int) -> None:
        """With items, ask for nothing beyond this pull for as long as the test needs its score."""
        assert self.walker is not None
        self.walker.give_up(self._place_on_item(action, position), position)

    def add_scores(self, arms: Any, positions: Any, scores: Any) -> bool:
        """With items, take in scores that are already in hand. It returns as `observe` does."""
        assert self.walker is not None
        return self.walker.monitor.add_scores(arms, positions, scores)

    def observe(self, action: int, *rewards: float, position: int | None = None) -> bool:
        """Take in the action's rewards, with NaN for one that is unseen.

        If this returns True, `monitor.accepted()` has a verdict.
        """
        if self.walker is not None:
            assert position is not None
            return self._observe_item(self.walker, action, rewards, position)
        observation = self.monitor.schedule.observation
        observation.action = place_to_observe(self.monitor.actions, self.monitor.structure, action)
        observation.rewards[: len(rewards)] = rewards
        return self.monitor.run(observe, self.monitor.schedule)

    def _observe_item(
        self, walker: Walker, action: int, rewards: tuple[float, ...], position: int
    ) -> bool:
        monitor = walker.monitor
        observation = monitor.schedule.observation
        observation.action = place = self._place_on_item(action, position)
        observation.rewards[: len(rewards)] = rewards
        walker.mark_told(place, position)
        while (status := observe_item(monitor.schedule, monitor.front, position)) == NEEDS_ROOM:
            make_room(monitor.front.scores, position, monitor.actions.width)
        return monitor.attend_to(status)

    def _place_on_item(self, action: int, position: int) -> int:
        """Kernels do not check their indices, so a pull's are checked here."""
        actions, items = self.monitor.actions, self.monitor.items
        assert items is not None
        place = find_place(actions, action) if actions.is_pool else action
        if not (0 <= place < actions.count and 0 <= position < items.count):
            raise InputError(f"There is no action {action} on an item at position {position}.")
        return place


def _bind_renewal(monitor: Monitor) -> Callback:
    """A callback that gives the table of actions the present means."""
    structure, actions, tally = monitor.structure, monitor.actions, monitor.tally
    neutral = neutral_means(structure)

    def renew(_: int) -> None:
        # One neutral reward keeps a mean off the end of its range, where it could hide others.
        set_means(actions, structure, (tally.counts * tally.means + neutral) / (tally.counts + 1))

    return bind_python(renew)
