"""The tickets of an experiment, and the events that make them."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.errors import InputError

#: (kind, arm, number, value, squares). The kinds are written in stores, so they never change.
Event = tuple[int, int, int, float, float]
ASKED, TOLD, FAILED = 1, 2, 3  # `number` is the ticket, and `value` a reward
EARLIER = 4  # `number` rewards gathered elsewhere, with mean `value`
DECIDED = 5

_OPEN, _LOST = math.nan, math.inf


@dataclass(frozen=True, slots=True)
class Ticket:
    """A request for one reward of one arm."""

    id: int
    arm: int
    name: str
    #: "open", "told" or "failed", when the ticket was returned; and its reward if told.
    state: str = "open"
    reward: float | None = None


class TicketLog:
    """Ticket i is at place i − 1 − `dropped`. Its reward is NaN while open, infinite if failed."""

    def __init__(self) -> None:
        self.arms, self.rewards = ints(64), np.zeros(64)
        self.issued = self.dropped = self.failed = 0
        self._earlier = array("d")

    @property
    def size(self) -> int:
        return self.issued - self.dropped

    @property
    def n_earlier(self) -> int:
        return len(self._earlier) // 4

    def earlier(self, start: int = 0) -> Matrix:
        """Rows of (arm, count, mean, squares)."""
        return np.array(self._earlier[4 * start :]).reshape(-1, 4)

    def add_earlier(self, rows: Iterable[Iterable[float]]) -> None:
        self._earlier.extend([value for row in rows for value in row])

    def issue(self, arms: Ints) -> None:
        start, end = self.size, self.size + len(arms)
        if end > len(self.arms):
            self.arms, self.rewards = (
                np.resize(self.arms, 2 * end),
                np.resize(self.rewards, 2 * end),
            )
        self.arms[start:end], self.rewards[start:end] = arms, _OPEN
        self.issued += len(arms)

    def settle(self, ticket: int, reward: float | None) -> None:
        self.rewards[ticket - 1 - self.dropped] = _LOST if reward is None else reward
        self.failed += reward is None

    def settle_all(self, tickets: Ints, rewards: Floats, failed: np.ndarray) -> None:
        self.rewards[tickets - 1 - self.dropped] = np.where(failed, _LOST, rewards)
        self.failed += int(failed.sum())

    def look_up(self, ticket: int) -> tuple[int, str, float | None]:
        """The ticket's arm, state and reward."""
        if not 1 <= ticket <= self.issued:
            so_far = f"They run from 1 to {self.issued}." if self.issued else "None was asked for."
            raise InputError(f"There is no ticket {ticket}. {so_far}")
        if ticket <= self.dropped:
            raise InputError(f"Ticket {ticket} is already settled.")
        place = ticket - 1 - self.dropped
        arm, reward = self.arms.item(place), self.rewards.item(place)
        if math.isfinite(reward):
            return arm, "told", reward
        return arm, "failed" if reward == _LOST else "open", None

    def open_tickets(self, after: int = 0) -> Ints:
        start = max(after - self.dropped, 0)
        return np.flatnonzero(np.isnan(self.rewards[start : self.size])) + start + self.dropped + 1

    def since(self, ticket: int) -> tuple[Ints, Floats]:
        """The arms and rewards of the tickets after this one."""
        places = slice(ticket - self.dropped, self.size)
        return self.arms[places], self.rewards[places]

    def drop(self, ticket: int) -> None:
        """Forget the tickets up to this one."""
        arms, rewards = self.since(ticket)
        self.arms, self.rewards, self.dropped = arms.copy(), rewards.copy(), ticket
