"""What an experiment can pull: each action's arms and name, and the rewards that it can give."""

from __future__ import annotations

import functools
import hashlib
import itertools
import json
from collections.abc import Sequence
from typing import Any

from purex.actions import arms_of, count_actions, hides_rewards, uses_pool
from purex.arrays import brief
from purex.errors import InputError, blaming
from purex.printing import printable
from purex.storage.ticket_log import ActionTicketLog, TicketLog
from purex.storage.tickets import ActionTicket, DuelTicket, Reward, Ticket, action_name
from purex.structure import DUELS, Structure, defines_method, layout_of, name_items

# The arms of this many actions are remembered. A structure may have too many to keep them all.
_MOST_REMEMBERED = 4096
# Where actions are too many to list, a store keeps a digest of about this many, evenly spread.
_DIGESTED_IF_UNLISTED = 256


class Catalog:
    """The pulls of a structure that defines no actions: each is of one arm, and gives a number."""

    def __init__(self, structure: Structure, names: Sequence[str]) -> None:
        self.n_actions = count_actions(structure)
        self._structure = structure
        self._names = names
        items = name_items(structure, names) if layout_of(structure) == DUELS else []
        self._pairs = list(itertools.combinations(items, 2))
        #: The arms' names as error messages give them, with control characters spelt out.
        self.printable_names = tuple(map(printable, names))

    def new_log(self) -> TicketLog:
        return TicketLog()

    def ticket(self, number: int, action: int, state: str = "open", reward: Any = None) -> Ticket:
        name = self._names[action]
        if self._pairs:
            return DuelTicket(number, action, name, state, reward, pair=self._pairs[action])
        return Ticket(number, action, name, state, reward)

    def label(self, action: int) -> str:
        """What a message calls the action."""
        return f"arm {self.printable_names[action]}"

    def ticket_label(self, number: int, action: int) -> str:
        """What goes before an error from `checked`, which names only an arm."""
        return f"Ticket {number}"

    def checked_reward(self, arm: int, given: Any) -> float:
        """One reward of an arm, if its family can give it."""
        return self._structure.family.of_arm(arm).check_reward(given, self.printable_names[arm])

    def checked(self, action: int, given: Any) -> Reward:
        """The outcome of a pull, if the action can give it."""
        return self.checked_reward(action, given)


class ActionCatalog(Catalog):
    """The pulls of a structure that defines actions: each gives a sequence of rewards."""

    def __init__(self, structure: Structure, names: Sequence[str]) -> None:
        super().__init__(structure, names)
        self.hides_rewards = hides_rewards(structure)
        with blaming(f"{type(structure).__name__}.actions"):
            self._listing = structure.actions()
        self.arms_of = functools.lru_cache(_MOST_REMEMBERED)(self._look_up_arms)

    def _look_up_arms(self, action: int) -> tuple[int, ...]:
        return tuple(arms_of(self._structure, action, self._listing))

    def new_log(self) -> TicketLog:
        return ActionTicketLog(self.n_actions, self.arms_of)

    def ticket(self, number: int, action: int, state: str = "open", reward: Any = None) -> Ticket:
        arms = self.arms_of(action)
        name = action_name(arms, self._names, self._structure)
        return ActionTicket(number, action, name, state, reward, arms=arms)

    def label(self, action: int) -> str:
        name = action_name(self.arms_of(action), self.printable_names, self._structure)
        return f"action {action}, {name}"

    def ticket_label(self, number: int, action: int) -> str:
        return f"Ticket {number} ({self.label(action)})"

    def checked(self, action: int, given: Any) -> Reward:
        arms = self.arms_of(action)
        # Arrays of every library have this method.
        rewards = given.tolist() if hasattr(given, "tolist") else given
        if isinstance(rewards, str | bytes | bytearray) or not isinstance(rewards, Sequence):
            # A lone reward needs no list around it. But a lone None is more likely a function
            # that returned nothing than a reward that was not seen.
            if len(arms) > 1 or rewards is None:
                raise InputError(f"{self._wanted(arms)}, in a list; got {brief(given)}.")
            if arms != (action,) and self._reveals_one_arm_each:
                # A method of this name may be older than the hook, and the caller may then have
                # pulled the arm with this index.
                raise InputError(
                    f"{self._wanted(arms)}, in a list; got {brief(given)}. If "
                    f"{type(self._structure).__name__}.actions is not meant to say what a pull "
                    "reveals, rename it."
                )
            rewards = [rewards]
        if len(rewards) != len(arms):
            raise InputError(f"{self._wanted(arms)}; got {len(rewards):,}: {brief(rewards)}.")
        return tuple(map(self._checked_if_seen, arms, rewards))

    @functools.cached_property
    def _reveals_one_arm_each(self) -> bool:
        return all(len(self._look_up_arms(action)) == 1 for action in range(self.n_actions))

    def _wanted(self, arms: Sequence[int]) -> str:
        first, last = (self.printable_names[arms[place]] for place in (0, -1))
        if len(arms) == 1:
            return f"A pull gives one reward, of arm {first}"
        return f"A pull gives {len(arms):,} rewards, in order from arm {first} to arm {last}"

    def _checked_if_seen(self, arm: int, given: Any) -> float | None:
        if given is not None:
            return self.checked_reward(arm, given)
        if not self.hides_rewards:
            raise InputError(
                f"The reward for arm {self.printable_names[arm]} is missing, but "
                f"{type(self._structure).__name__} sees every reward of a pull. If it will never "
                "come, fail the ticket."
            )
        return None

    def fingerprint(self, step: int | None = None) -> dict[str, Any]:
        """What a store keeps to recognise the actions, since its tickets name them by index.

        The digest is of every `step`-th action.
        """
        if step is None:
            is_sampled = uses_pool(self._structure)
            step = max(self.n_actions // _DIGESTED_IF_UNLISTED, 1) if is_sampled else 1
        arms = [self._look_up_arms(action) for action in range(0, self.n_actions, step)]
        digest = hashlib.sha256(json.dumps(arms).encode()).hexdigest()
        return {"count": self.n_actions, "step": step, "digest": digest}


def catalog_of(structure: Structure, names: Sequence[str]) -> Catalog:
    """The catalog of a structure whose arms have these names."""
    return (ActionCatalog if defines_method(structure, "actions") else Catalog)(structure, names)
