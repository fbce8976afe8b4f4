"""What can happen to an experiment. A store is the list of its events, in order."""

from __future__ import annotations

import enum
from typing import NamedTuple

import numpy as np


class EventKind(enum.IntEnum):
    """The numbers are written in stores, so they never change."""

    #: A ticket is issued.
    ASKED = 1
    #: A ticket's reward arrives. An action's rewards are not in this event, but just before it.
    TOLD = 2
    #: A ticket's reward will never arrive.
    FAILED = 3
    #: Rewards that were gathered before the experiment are added, as a summary.
    EARLIER = 4
    #: The stopping rule accepts an answer, which is kept in the store's document "verdict".
    DECIDED = 5
    #: One reward of an action's ticket. A reward that was not seen has no event.
    SEEN = 6
    #: The next action is chosen, but cannot be afforded. The next ticket, if any, is for it.
    HELD = 7
    #: The score of one arm on one shared item, which was in hand before the first ticket.
    KNOWN = 8
    #: A split, a period's counts or a change of the arms. A document of its own has the details.
    ENTERED = 9


#: The kinds of event that any store may hold.
BASIC_KINDS = frozenset(
    {EventKind.ASKED, EventKind.TOLD, EventKind.FAILED, EventKind.EARLIER, EventKind.DECIDED}
)

#: What an experiment can need beyond format 1, each with the kinds of event that it adds. A store
#: lists those that it uses in its header, and a release that does not know one refuses the store.
EXTENSIONS: dict[str, frozenset[EventKind]] = {
    "actions": frozenset({EventKind.SEEN}),
    "costs": frozenset(),
    "families": frozenset(),
    "items": frozenset({EventKind.KNOWN}),
    "max_cost": frozenset({EventKind.HELD}),
    "periods": frozenset({EventKind.ENTERED}),
}


class Event(NamedTuple):
    """One row of a store. A field that the kind has no use for is zero."""

    #: An `EventKind`.
    kind: int
    #: The action that is pulled; for earlier rewards and for one that is seen, their arm.
    arm: int = 0
    #: The ticket's id. For earlier rewards it is how many there are, for a known score the index
    #: of its item, and for an entry its number.
    number: int = 0
    #: The reward that is told; for earlier rewards, their mean; for a new ticket, the index of
    #: its shared item; for an entry, the checksum of its document.
    value: float = 0.0
    #: For earlier rewards, the sum of their squared deviations from their mean. For one that
    #: is seen, its place among its action's arms, from 0.
    squares: float = 0.0


#: An `Event`, or a plain tuple of its fields, which is quicker to make.
EventFields = tuple[int, int, int, float, float]

#: An `Event` as a numpy record. A store's checksums are of these very bytes.
EVENT_RECORD = np.dtype(
    [("kind", "<i8"), ("arm", "<i8"), ("number", "<i8"), ("value", "<f8"), ("squares", "<f8")]
)

# These are the kinds as plain integers, for kernels and arrays of numbers.
ASKED = EventKind.ASKED.value
TOLD = EventKind.TOLD.value
FAILED = EventKind.FAILED.value
EARLIER = EventKind.EARLIER.value
DECIDED = EventKind.DECIDED.value
SEEN = EventKind.SEEN.value
HELD = EventKind.HELD.value
KNOWN = EventKind.KNOWN.value
ENTERED = EventKind.ENTERED.value
