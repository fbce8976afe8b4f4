"""A ticket: the request for one pull, as its holder sees it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from purex.arrays import brief
from purex.structure import JOINS, OBJECTIVES, Structure, count_items, layout_of

#: What a pull gave. Where actions are defined it is a tuple, with None for a reward that is unseen.
Reward = float | tuple[float | None, ...]

# An action's name lists at most this many of its arms.
_MOST_ARMS_NAMED = 10


@dataclass(frozen=True, slots=True)
class Ticket:
    """A request for one pull: of an arm, or of an action if the structure defines those.

    `Experiment.ask` issues tickets, and `Experiment.tell` takes a ticket or its id. A ticket shows
    the state at the time when it was returned; `Experiment.tickets` gives the present one.

    Attributes
    ----------
    id : int
        The ticket's number. An experiment numbers its tickets from 1.
    arm : int
        The index of the arm to pull. Where actions are defined, it is the same as `action`.
    name : str
        The name of that arm. For an action, it names its arms, or the item that they make up.
    state : str
        "open" until there is an outcome, and then "told" or "failed".
    reward : float or tuple or None
        The reward, if it was told. An action has a tuple, with None for a reward that was unseen.
    action : int
        The index of the action in `Structure.actions()`. By default action k pulls arm k.
    arms : tuple of int
        The arms that the pull reveals, in the order in which their rewards are told.
    pair : tuple of str or None
        For a duel, the names of its two items. The highest reward means that the first won.
    item : object
        With shared items, the one to score: an element of `items`, or an index if `items` is a
        number. Otherwise it is None.
    item_index : int or None
        With shared items, the index of that item. Otherwise it is None.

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
    reward: Any = None

    @property
    def action(self) -> int:
        """The index of the action to pull."""
        return self.arm

    @property
    def arms(self) -> tuple[int, ...]:
        """The arms that the pull reveals."""
        return (self.arm,)

    @property
    def pair(self) -> tuple[str, str] | None:
        """The names of the two items of a duel."""
        return None

    @property
    def item(self) -> Any:
        """The shared item to score."""
        return None

    @property
    def item_index(self) -> int | None:
        """The index of the shared item to score."""
        return None


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class DuelTicket(Ticket):
    """The ticket of a duel. It prints and compares as a plain one does."""

    pair: tuple[str, str] = field(kw_only=True)

    def __repr__(self) -> str:
        return repr(self._plain())

    def __eq__(self, other: object) -> bool:
        return self._plain() == (other._plain() if isinstance(other, DuelTicket) else other)

    def __hash__(self) -> int:
        return hash(self._plain())

    def _plain(self) -> Ticket:
        return Ticket(self.id, self.arm, self.name, self.state, self.reward)


@dataclass(frozen=True, slots=True, repr=False)
class ActionTicket(Ticket):
    """The ticket of a structure that defines actions."""

    arms: tuple[int, ...] = field(kw_only=True)

    def __repr__(self) -> str:
        return (
            f"Ticket(id={self.id}, action={self.action}, arms={self.arms}, name={self.name!r}, "
            f"state={self.state!r}, reward={self.reward!r})"
        )


@dataclass(frozen=True, slots=True, repr=False)
class ItemTicket(Ticket):
    """The ticket of an arm, in an experiment with shared items."""

    # An item may be a list or an array, which cannot be hashed or plainly compared.
    item: Any = field(kw_only=True, compare=False)
    item_index: int = field(kw_only=True)
    pair: tuple[str, str] | None = field(kw_only=True, compare=False)

    def __repr__(self) -> str:
        return f"{Ticket.__repr__(self)[:-1].removeprefix('Item')}, item={brief(self.item)})"


@dataclass(frozen=True, slots=True, repr=False)
class ActionItemTicket(ActionTicket):
    """The ticket of an action, in an experiment with shared items."""

    item: Any = field(kw_only=True, compare=False)
    item_index: int = field(kw_only=True)

    def __repr__(self) -> str:
        return f"{ActionTicket.__repr__(self)[:-1]}, item={brief(self.item)})"


def with_item(ticket: Ticket, item: Any, index: int) -> Ticket:
    """The same ticket, for this shared item."""
    fields = (ticket.id, ticket.arm, ticket.name, ticket.state, ticket.reward)
    if isinstance(ticket, ActionTicket):
        return ActionItemTicket(*fields, arms=ticket.arms, item=item, item_index=index)
    return ItemTicket(*fields, pair=ticket.pair, item=item, item_index=index)


def action_name(
    arms: Sequence[int], names: Sequence[str], structure: Structure | None = None
) -> str:
    """What people call the action that reveals these arms.

    Given the structure, all the objectives of one item go by that item's name.
    """
    n_items = count_items(structure) if structure and layout_of(structure) == OBJECTIVES else 0
    if len(arms) * n_items == len(names):
        item, *others = {names[arm].rpartition(JOINS[OBJECTIVES])[0] for arm in arms}
        if item and not others:
            return item
    name = " + ".join(names[arm] for arm in arms[:_MOST_ARMS_NAMED])
    n_more = len(arms) - _MOST_ARMS_NAMED
    return f"{name} + {n_more:,} more" if n_more > 0 else name


def outcome_in_words(reward: Reward | None) -> str:
    """What a settled ticket has, to follow "already". None stands for a failure."""
    if reward is None:
        return "has failed"
    return f"has the reward{'s' if isinstance(reward, tuple) else ''} {reward!r}"
