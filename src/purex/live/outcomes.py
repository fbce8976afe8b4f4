"""The outcomes that a caller tells: checking them, and writing them as events."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from purex.arrays import as_count
from purex.errors import InputError
from purex.live.catalog import ActionCatalog, Catalog
from purex.storage.events import FAILED, SEEN, TOLD, EventFields
from purex.storage.ticket_log import TicketLog
from purex.storage.tickets import Reward, Ticket, outcome_in_words

#: For each ticket, its action and its reward. The reward of a failure is None.
Settled = dict[int, tuple[int, Reward | None]]


def ticket_id(ticket: Any) -> int:
    """The id of a ticket that is given as itself or by its id."""
    # A plain int is the usual case and needs no checking. `isinstance` would let a bool through.
    if type(ticket) is int:
        return ticket
    return ticket.id if isinstance(ticket, Ticket) else as_count("A ticket's id", ticket, 0)


def unrecorded(
    outcomes: Iterable[tuple[int, int, Any]], log: TicketLog, catalog: Catalog
) -> Settled:
    """Each (ticket, kind, reward) that is not yet recorded, if all are acceptable."""
    settled: Settled = {}
    for ticket, kind, given in outcomes:
        action, state, recorded = log.look_up(ticket)
        try:
            reward = catalog.checked(action, given) if kind == TOLD else None
        except InputError as error:
            label = catalog.ticket_label(ticket, action)
            raise InputError(f"{label}: {error} Nothing was recorded.") from None
        if state == "open":
            # A ticket may come twice in one call.
            _, recorded = settled.setdefault(ticket, (action, reward))
        if recorded != reward:
            raise InputError(
                f"Ticket {ticket} ({catalog.label(action)}) already {outcome_in_words(recorded)}. "
                "An outcome cannot be changed."
            )
    return settled


def events_of(settled: Settled, catalog: Catalog) -> list[EventFields]:
    """The outcomes as a store keeps them."""
    events: list[EventFields] = []
    for ticket, (action, reward) in settled.items():
        if isinstance(reward, tuple):
            assert isinstance(catalog, ActionCatalog)
            for place, (arm, value) in enumerate(zip(catalog.arms_of(action), reward, strict=True)):
                if value is not None:
                    events.append((SEEN, arm, ticket, value, place))
            reward = 0.0
        events.append((FAILED if reward is None else TOLD, action, ticket, reward or 0.0, 0.0))
    return events
