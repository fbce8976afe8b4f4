"""The tickets of an experiment, and what has become of each."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.errors import InputError

# A reward is always finite, so these two values can stand in its place to mark a ticket's state.
_OPEN = math.nan
_FAILED = math.inf
# A new `TicketLog` has room for this many tickets. It grows as needed.
_INITIAL_CAPACITY = 64
# A summary of earlier rewards is four numbers: the arm, the count, the mean and the squares.
_SUMMARY_LENGTH = 4


@dataclass(frozen=True, slots=True)
class Ticket:
    """A request for one reward of one arm.

    `Experiment.ask` issues tickets, and `Experiment.tell` takes a ticket or its id. A ticket shows
    the state at the time when it was returned; `Experiment.tickets` gives the present one.

    Attributes
    ----------
    id : int
        The ticket's number. An experiment numbers its tickets from 1.
    arm : int
        The index of the arm to pull.
    name : str
        The name of that arm.
    state : str
        "open" until there is an outcome, and then "told" or "failed".
    reward : float or None
        The reward, if it was told.

    Examples
    --------
    >>> import purex
    >>> experiment = purex.Experiment(purex.BestArm(2), arms=["old", "new"])
    >>> [ticket] = experiment.ask()
    >>> ticket
    Ticket(id=1, arm=0, name='old', state='open', reward=None)
    >>> experiment.tell(ticket, 0.7)
    >>> experiment.tickets()
    [Ticket(id=1, arm=0, name='old', state='told', reward=0.7)]
    """

    id: int
    arm: int
    name: str
    state: str = "open"
    reward: float | None = None


class TicketLog:
    """The arm and the outcome of each ticket, in arrays that kernels can read.

    Attributes
    ----------
    arms, rewards
        Ticket i is at index i − 1 − `dropped`. Its reward is NaN while it is open, and infinite if
        it failed. Only the first `size` entries are in use.
    issued
        How many tickets there have been, which is also the id of the last.
    dropped
        How many of the first tickets have been forgotten, to save memory.
    failed
        How many tickets have failed.
    """

    def __init__(self) -> None:
        self.arms = ints(_INITIAL_CAPACITY)
        self.rewards = np.zeros(_INITIAL_CAPACITY)
        self.issued = 0
        self.dropped = 0
        self.failed = 0
        self._earlier = array("d")

    @property
    def size(self) -> int:
        """How many tickets are held."""
        return self.issued - self.dropped

    @property
    def n_earlier(self) -> int:
        """How many summaries of earlier rewards there are."""
        return len(self._earlier) // _SUMMARY_LENGTH

    def earlier(self, start: int = 0) -> Matrix:
        """The summaries of earlier rewards from `start`, as rows of (arm, count, mean, squares)."""
        return np.array(self._earlier[_SUMMARY_LENGTH * start :]).reshape(-1, _SUMMARY_LENGTH)

    def add_earlier(self, rows: Iterable[Iterable[float]]) -> None:
        """Add summaries of earlier rewards, as rows of (arm, count, mean, squares)."""
        self._earlier.extend([value for row in rows for value in row])

    def issue(self, arms: Ints) -> None:
        """Add an open ticket for each of these arms."""
        start = self.size
        end = start + len(arms)
        if end > len(self.arms):
            # Doubling keeps the cost of copying constant for each ticket. Both arrays are made
            # before either is replaced, so that an interruption leaves them equally long.
            longer_arms = np.resize(self.arms, 2 * end)
            longer_rewards = np.resize(self.rewards, 2 * end)
            self.arms = longer_arms
            self.rewards = longer_rewards
        self.arms[start:end] = arms
        self.rewards[start:end] = _OPEN
        self.issued += len(arms)

    def settle(self, ticket: int, reward: float | None) -> None:
        """Record the reward of an open ticket, or with None that it failed."""
        self.rewards[ticket - 1 - self.dropped] = _FAILED if reward is None else reward
        self.failed += reward is None

    def settle_all(self, tickets: Ints, rewards: Floats, failed: np.ndarray) -> None:
        """Settle many open tickets. Where `failed` is true, the reward is ignored."""
        self.rewards[tickets - 1 - self.dropped] = np.where(failed, _FAILED, rewards)
        self.failed += int(failed.sum())

    def look_up(self, ticket: int) -> tuple[int, str, float | None]:
        """The ticket's arm, state and reward."""
        if not 1 <= ticket <= self.issued:
            so_far = f"They run from 1 to {self.issued}." if self.issued else "None was asked for."
            raise InputError(f"There is no ticket {ticket}. {so_far}")
        if ticket <= self.dropped:
            raise InputError(f"Ticket {ticket} is already settled.")
        index = ticket - 1 - self.dropped
        arm = self.arms.item(index)
        reward = self.rewards.item(index)
        if math.isfinite(reward):
            return arm, "told", reward
        return arm, "failed" if reward == _FAILED else "open", None

    def open_tickets(self, after: int = 0) -> Ints:
        """The ids of the open tickets that are greater than `after`."""
        start = max(after - self.dropped, 0)
        indices = start + np.flatnonzero(np.isnan(self.rewards[start : self.size]))
        return indices + self.dropped + 1

    def since(self, ticket: int) -> tuple[Ints, Floats]:
        """The arms and rewards of the tickets after this one."""
        indices = slice(ticket - self.dropped, self.size)
        return self.arms[indices], self.rewards[indices]

    def drop(self, ticket: int) -> None:
        """Forget the tickets up to and including this one."""
        arms, rewards = self.since(ticket)
        kept_arms = arms.copy()
        kept_rewards = rewards.copy()
        # Both copies are made first, so that an interruption leaves the tickets as they were.
        self.arms = kept_arms
        self.rewards = kept_rewards
        self.dropped = ticket
