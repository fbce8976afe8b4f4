"""The sampler and the tester of an experiment with shared items, which are one engine.

The evidence depends only on the score at each place of the shuffle, and not on when it came. So
every outcome is tested as it arrives, and no open ticket holds back those of other arms.
"""

from __future__ import annotations

import math
from array import array
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from purex.arrays import Ints
from purex.engine.engine import Engine
from purex.errors import InputError
from purex.live.config import ExperimentConfig
from purex.live.items.in_hand import InHand
from purex.live.items.shuffle import Shuffle
from purex.live.tester import Verdict
from purex.storage.events import ASKED, FAILED, TOLD
from purex.storage.ticket_log import TicketLog
from purex.storage.tickets import Reward

if TYPE_CHECKING:
    from purex.evidence.monitor import Monitor

#: A cell is asked for again each time that its ticket fails, until so many have.
MOST_FAILURES = 10


class ItemEngine:
    """An engine, and the history that it is kept in step with.

    The engine catches up only when it is needed. If an exception leaves it half way through a step,
    another is built, and takes in the whole history.
    """

    #: No ticket may be dropped, since the history refers to them all.
    tickets_taken = 0

    def __init__(self, config: ExperimentConfig, tickets: TicketLog) -> None:
        assert config.shared is not None
        self._config = config
        self._count = config.shared.count
        self._tickets = tickets
        self._shuffle = Shuffle(self._count, config.seed)
        self.in_hand: InHand | None = None
        #: The cells, as (action, item's index), that have failed too often to be asked for again.
        self.given_up: list[tuple[int, int]] = []
        self.samples_taken = 0
        # Ticket i is for the place at index i − 1.
        self._places = array("q")
        # This has i when ticket i is issued, and −i when it is settled.
        self._history = array("q")
        self._engine: Engine | None = None
        self.steps_taken = 0
        self._failures: Counter[tuple[int, int]] = Counter()
        self._found: Verdict | None = None

    @property
    def monitor(self) -> Monitor:
        """The evidence from every score that has come."""
        return self._caught_up().monitor

    def prepare(self) -> None:
        """Build the engine now. This raises if the question cannot share items."""
        self._caught_up()

    def place_of(self, ticket: int) -> int:
        """The place in the shuffle that a ticket is for."""
        return self._places[ticket - 1]

    def index_of(self, ticket: int) -> int:
        """The index of a ticket's item."""
        return self._shuffle.index_at(self._places[ticket - 1])

    def add_in_hand(self, in_hand: InHand) -> None:
        """Begin with these scores. They come before any ticket, so the order may still change."""
        self._engine = None
        self._shuffle, self.in_hand = in_hand.shuffle(self._count, self._config.seed), in_hand

    def enqueue(self, kind: int, action: int, reward: Reward, ticket: int) -> None:
        """Note that a ticket has been settled."""
        self._history.append(-ticket)

    def enqueue_all(self, events: np.ndarray, tickets: TicketLog) -> None:
        """Note an array of stored events, which `tickets` has taken in."""
        fields = events[["kind", "number", "value", "squares"]].tolist()
        for kind, ticket, index, place in fields:
            if kind == ASKED:
                exists = place.is_integer() and 0 <= place < (self._count or math.inf)
                if not exists or self._shuffle.index_at(int(place)) != index:
                    raise InputError("a ticket's item is not the one at its place in the shuffle")
                self._places.append(int(place))
                self._history.append(len(self._places))
            elif kind in (TOLD, FAILED):
                self._history.append(-ticket)

    def issue(self, count: int, afford: Callable[[int], bool]) -> Ints:
        """Add up to this many tickets, and return their actions. `afford` pays for one, or not."""
        engine = self._caught_up()
        self._engine = None
        chosen: list[int] = []
        places = []
        while len(chosen) < count and (action := engine.ask()) >= 0:
            if not afford(action):
                engine.withdraw(action, position=engine.position)
                break
            chosen.append(action)
            places.append(engine.position)
        actions, issued = np.array(chosen, dtype=np.int64), self._tickets.issued
        # The tickets exist only once the log has them, so what an interruption left is overwritten.
        self._places[issued:] = array("q", places)
        self._history.extend(range(issued + 1, issued + len(chosen) + 1))
        self._tickets.issue(actions)
        self.steps_taken, self._engine = len(self._history), engine
        return actions

    def advance(self, testing: bool) -> Verdict | None:
        """Take in all that has come; if `testing`, return the first verdict that it gave."""
        self._caught_up()
        return self._found if testing else None

    def _caught_up(self) -> Engine:
        engine, self._engine = self._engine, None
        if engine is None:
            engine = self._begin()
        for step in self._history[self.steps_taken :]:
            self._take(engine, step)
        self.steps_taken, self._engine = len(self._history), engine
        return engine

    def _begin(self) -> Engine:
        """A new engine, which has only the scores that were in hand."""
        self._mend_history()
        engine = self._config.new_engine()
        engine.restart(self._config.seed)
        self.steps_taken = self.samples_taken = 0
        self._failures, self.given_up, self._found = Counter(), [], None
        if (in_hand := self.in_hand) is not None:
            self.samples_taken = len(in_hand.scores)
            places = self._shuffle.places_of(in_hand.indices)
            if engine.add_scores(in_hand.arms, places, in_hand.scores):
                self._confirm(engine)
        return engine

    def _mend_history(self) -> None:
        """Leave out tickets that an interruption kept from being issued."""
        issued = self._tickets.issued
        self._history = array("q", (step for step in self._history if step <= issued))

    def _take(self, engine: Engine, step: int) -> None:
        action, state, reward = self._tickets.look_up(abs(step))
        place = self._places[abs(step) - 1]
        if step > 0:
            engine.mark_asked(action, position=place)
        elif state == "failed":
            self._failures[action, place] += 1
            if self._failures[action, place] < MOST_FAILURES:
                engine.withdraw(action, position=place)
            else:
                engine.give_up(action, position=place)
                self.given_up.append((action, self._shuffle.index_at(place)))
        else:
            self.samples_taken += 1
            rewards = reward if isinstance(reward, tuple) else (reward,)
            if engine.observe(action, *rewards, position=place):
                self._confirm(engine)

    def _confirm(self, engine: Engine) -> None:
        """Keep the first verdict that also passes when every piece is exact."""
        if self._found is None and (reading := engine.monitor.conclude()).passed:
            self._found = Verdict(reading, self.samples_taken)
