"""The tickets of an experiment, and what has become of each."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from purex import limits
from purex.arrays import Floats, Ints, Matrix, ints
from purex.errors import InputError

# A reward is always finite, so these two values can stand in its place to mark a ticket's state.
_OPEN = math.nan
_FAILED = math.inf
# A new `TicketLog` has room for this many tickets. It grows as needed.
_INITIAL_CAPACITY = 64
# A summary of earlier rewards is four numbers: the arm, the count, the mean and the squares.
_SUMMARY_LENGTH = 4


class TicketLog:
    """The action and the outcome of each ticket, in arrays that kernels can read.

    Attributes
    ----------
    actions, rewards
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
        self.actions = ints(_INITIAL_CAPACITY)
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

    def issue(self, actions: Ints) -> None:
        """Add an open ticket for each of these actions."""
        start = self.size
        end = start + len(actions)
        # The tickets exist only once the last line has run, so an interruption does no harm.
        self.actions = _with_room(self.actions, end)
        self.rewards = _with_room(self.rewards, end)
        self.actions[start:end] = actions
        self.rewards[start:end] = _OPEN
        self.issued += len(actions)

    def settle(self, ticket: int, reward: Any) -> None:
        """Record the reward of an open ticket, or with None that it failed."""
        self.rewards[ticket - 1 - self.dropped] = _FAILED if reward is None else reward
        self.failed += reward is None

    def settle_all(self, tickets: Ints, rewards: Floats, failed: np.ndarray) -> None:
        """Settle many open tickets. Where `failed` is true, the reward is ignored."""
        self.rewards[tickets - 1 - self.dropped] = np.where(failed, _FAILED, rewards)
        self.failed += int(failed.sum())

    def look_up(self, ticket: int) -> tuple[int, str, Any]:
        """The ticket's action, state and reward."""
        if not 1 <= ticket <= self.issued:
            so_far = f"They run from 1 to {self.issued}." if self.issued else "None was asked for."
            raise InputError(f"There is no ticket {ticket}. {so_far}")
        if ticket <= self.dropped:
            raise InputError(f"Ticket {ticket} is already settled.")
        index = ticket - 1 - self.dropped
        action = self.actions.item(index)
        reward = self.rewards.item(index)
        if math.isfinite(reward):
            return action, "told", reward
        return action, "failed" if reward == _FAILED else "open", None

    def open_tickets(self, after: int = 0) -> Ints:
        """The ids of the open tickets that are greater than `after`."""
        start = max(after - self.dropped, 0)
        indices = start + np.flatnonzero(np.isnan(self.rewards[start : self.size]))
        return indices + self.dropped + 1

    def since(self, ticket: int) -> tuple[Ints, Floats]:
        """The entries of `actions` and `rewards` for the tickets after this one."""
        indices = slice(ticket - self.dropped, self.size)
        return self.actions[indices], self.rewards[indices]

    def seen(self, after: int, most_tickets: int | None = None) -> tuple[Ints, Floats]:
        """The arm and the value of each reward of the first told tickets after this one."""
        arms, rewards = self.since(after)
        told = self._told(after, most_tickets)
        return arms[told], rewards[told]

    def _told(self, after: int, most_tickets: int | None) -> Ints:
        """Which of the tickets after this one are told, counted from 0."""
        return np.flatnonzero(np.isfinite(self.since(after)[1]))[:most_tickets]

    def drop(self, ticket: int) -> None:
        """Forget the tickets up to and including this one."""
        # All changes at once, so that an interruption leaves the tickets as they were.
        vars(self).update(self._kept_after(ticket))

    def _kept_after(self, ticket: int) -> dict[str, Any]:
        """The attributes that change if the tickets up to this one are dropped."""
        actions, rewards = self.since(ticket)
        return {"actions": actions.copy(), "rewards": rewards.copy(), "dropped": ticket}


class ActionTicketLog(TicketLog):
    """The tickets of a structure that defines actions, each with a reward for each of its arms.

    In `rewards` a told ticket has only a zero, to mark its state.

    Attributes
    ----------
    starts, arms, values
        The ticket at index i has the entries from starts[i] up to starts[i + 1] of the other two.
        A value is NaN if it was not seen. It means nothing until the ticket is told.
    pulls
        How many tickets of each action have been told, dropped ones included. It is None if the
        actions are too many to list, since it would then grow without bound.
    """

    def __init__(self, n_actions: int, arms_of: Callable[[int], Sequence[int]]) -> None:
        super().__init__()
        self._arms_of = arms_of
        self.starts = ints(1)
        self.arms = ints(0)
        self.values = np.zeros(0)
        self.pulls = ints(n_actions) if n_actions <= limits.MAX_ACTIONS else None

    def issue(self, actions: Ints) -> None:
        arms_of_each = [self._arms_of(action) for action in actions.tolist()]
        size = self.size
        start = end = self.starts.item(size)
        ends = [end := end + len(arms) for arms in arms_of_each]
        self.starts = _with_room(self.starts, size + 1 + len(ends))
        self.arms = _with_room(self.arms, end)
        self.values = _with_room(self.values, end)
        self.starts[size + 1 : size + 1 + len(ends)] = ends
        self.arms[start:end] = [arm for arms in arms_of_each for arm in arms]
        self.values[start:end] = math.nan
        super().issue(actions)

    def settle(self, ticket: int, reward: Any) -> None:
        if reward is None:
            super().settle(ticket, None)
            return
        index = ticket - 1 - self.dropped
        # NumPy turns None into NaN.
        self.values[self.starts[index] : self.starts[index + 1]] = reward
        self.rewards[index] = 0.0
        if self.pulls is not None:
            self.pulls[self.actions[index]] += 1

    def reveal_all(self, tickets: Ints, places: Ints, arms: Ints, values: Floats) -> None:
        """Note single rewards of tickets that are about to be told, each at its place."""
        indices = tickets - 1 - self.dropped
        entries = self.starts[indices] + places
        are_within = ((places >= 0) & (entries < self.starts[indices + 1])).all()
        if not (are_within and np.array_equal(self.arms[entries], arms)):
            raise InputError("a reward is of an arm that its ticket does not reveal")
        self.values[entries] = values

    def settle_all(self, tickets: Ints, rewards: Floats, failed: np.ndarray) -> None:
        super().settle_all(tickets, rewards, failed)
        if self.pulls is not None:
            np.add.at(self.pulls, self.actions[tickets[~failed] - 1 - self.dropped], 1)

    def look_up(self, ticket: int) -> tuple[int, str, Any]:
        action, state, _ = super().look_up(ticket)
        if state != "told":
            return action, state, None
        index = ticket - 1 - self.dropped
        values = self.values[self.starts[index] : self.starts[index + 1]].tolist()
        return action, state, tuple(None if math.isnan(value) else value for value in values)

    def seen(self, after: int, most_tickets: int | None = None) -> tuple[Ints, Floats]:
        starts = self.starts[after - self.dropped : self.size + 1]
        told = np.zeros(len(starts) - 1, dtype=bool)
        told[self._told(after, most_tickets)] = True
        entries = slice(starts[0], starts[-1])
        are_seen = np.repeat(told, np.diff(starts)) & ~np.isnan(self.values[entries])
        return self.arms[entries][are_seen], self.values[entries][are_seen]

    def _kept_after(self, ticket: int) -> dict[str, Any]:
        starts = self.starts[ticket - self.dropped : self.size + 1]
        entries = slice(starts[0], starts[-1])
        return super()._kept_after(ticket) | {
            "starts": starts - starts[0],
            "arms": self.arms[entries].copy(),
            "values": self.values[entries].copy(),
        }


def _with_room(entries: np.ndarray, needed: int) -> np.ndarray:
    """The array if it is long enough, and otherwise a copy of twice the length that is needed."""
    if needed <= len(entries):
        return entries
    longer = np.zeros(2 * needed, dtype=entries.dtype)
    longer[: len(entries)] = entries
    return longer
