"""What an experiment with shared items knows. A *cell* is one action on one item."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import Ints
from purex.engine.diagnostics import Context
from purex.engine.result import Result, result_of
from purex.evidence.owner import Reading
from purex.live.config import ExperimentConfig
from purex.live.items.engine import MOST_FAILURES, ItemEngine
from purex.live.state import ExperimentState
from purex.storage.events import ASKED, EventFields
from purex.storage.tickets import Ticket, with_item

IN_STRETCHES = (
    "The scores in hand were not taken for a random sample, as they would not be if they fill "
    "stretches of a sorted list. Each is used when the shuffle reaches its item. If they are as "
    "good as random, say so to save more: at_random=True, or --at-random."
)


class ItemState(ExperimentState):
    """The tickets, each with its item, and the one engine that both samples and tests."""

    #: Whether the last tickets ended at a pull that `max_cost` did not allow.
    ran_out = False

    def _configure(self, config: ExperimentConfig) -> None:
        assert config.shared is not None
        self.config = config
        self.items = config.shared
        self.engine = ItemEngine(config, self.tickets)
        self.sampler = self.tester = self.engine  # type: ignore[assignment]

    @property
    def steps_taken(self) -> int:
        return self.engine.steps_taken

    def tidy(self) -> None:
        """The engine is the tester too, so it is neither behind nor done with."""

    def ticket(self, number: int, action: int, state: str = "open", reward: Any = None) -> Ticket:
        index = self.engine.index_of(number)
        return with_item(super().ticket(number, action, state, reward), self.items.at(index), index)

    def events_of_asking(self, tickets: Sequence[Ticket]) -> list[EventFields]:
        index_of, place_of = self.engine.index_of, self.engine.place_of
        return [(ASKED, t.arm, t.id, index_of(t.id), place_of(t.id)) for t in tickets]

    def issue(self, count: int) -> Ints:
        if self._sampler_interrupted:
            log = self.tickets
            actions, rewards = log.since(0)
            charged = actions[rewards != np.inf]
            self.ledger.start_over(len(charged), self._count(charged))
        self._sampler_interrupted, self.ran_out = True, False
        actions = self.engine.issue(count, self._afford)
        self._sampler_interrupted = False
        return actions

    def _afford(self, action: int) -> bool:
        """Charge for a pull, if `max_cost` allows it."""
        if self.ledger.max_cost is not None and not self.ledger.affords(action):
            self.ran_out = True
            return False
        self.ledger.charge([action])
        return True

    def _count(self, actions: Ints) -> Ints:
        return np.bincount(actions, minlength=self.config.catalog.n_actions)

    def result(self, reading: Reading) -> Result:
        engine, config = self.engine, self.config
        result = result_of(engine.monitor, config.sampling_name, reading, Context(config.arms))
        actions, rewards = self.tickets.since(0)
        told = actions[np.isfinite(rewards)]
        pulls = self._count(told)
        notes = [*result.notes, *self._note_on_failures()]
        if engine.in_hand is not None and not (engine.in_hand.at_random or self.verdict):
            notes.append(IN_STRETCHES)
        return dataclasses.replace(
            result,
            samples=engine.samples_taken,
            samples_used=self.verdict.samples if self.verdict else engine.samples_taken,
            pulls=pulls,
            cost=self.ledger.cost_of(len(told), pulls),
            open_tickets=tuple(self.tickets.open_tickets().tolist()),
            failed=self.tickets.failed,
            notes=tuple(notes),
        )

    def _note_on_failures(self) -> list[str]:
        return [
            f"Item {index} failed {MOST_FAILURES} times for {self.config.catalog.label(action)}, "
            "and is not asked for again. That arm's comparisons end there, so no later item is "
            "asked for while the verdict needs it. Where a failure is the arm's own fault, tell "
            "the score that it deserves."
            for action, index in self.engine.given_up[: 0 if self.verdict else 1]
        ]


def new_state(config: ExperimentConfig) -> ExperimentState:
    """The state of an experiment to which nothing has happened yet."""
    return ExperimentState(config) if config.shared is None else ItemState(config)
