"""The tables of tickets that purex writes: sheets to fill in, and exports.

The ticket of an arm has the columns ticket, arm and reward. That of an action has ticket, action,
and then "arm 1", "reward 1", "arm 2" and so on, for as many arms as the largest action has. With
shared items, the column item comes third.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from purex.printing import printable
from purex.storage.tickets import ActionTicket, Ticket

#: `ask --out` writes a sheet of tickets whose rewards are to be filled in.
SHEET_HEADER = ["ticket", "arm", "reward"]
#: `export` writes every ticket with its outcome.
TICKETS_HEADER = ["ticket", "arm", "reward", "state"]
#: `export` can instead write a summary of each arm.
ARMS_HEADER = ["arm", "n", "mean", "sd"]

#: This word stands for a reward that was not seen, where blanks alone would leave a ticket open.
UNSEEN = "unseen"


#: With shared items, the column with this name is put at this index.
ITEM_COLUMN, ITEM_AT = "item", 2


def item_text(item: Any) -> str:
    """An item as a table or a terminal shows it."""
    text = item if isinstance(item, str) else json.dumps(item, ensure_ascii=False, default=str)
    return printable(text) if "\0" in text else text


def with_items(
    header: list[str], rows: list[list[object]], tickets: Sequence[Ticket]
) -> tuple[list[str], list[list[object]]]:
    """A table whose rows begin with their tickets' ids, with a column of items if they have any."""
    if not tickets or tickets[0].item_index is None:
        return header, rows
    texts: dict[object, str] = {ticket.id: item_text(ticket.item) for ticket in tickets}
    rows = [[*row[:ITEM_AT], texts[row[0]], *row[ITEM_AT:]] for row in rows]
    return [*header[:ITEM_AT], ITEM_COLUMN, *header[ITEM_AT:]], rows


def action_header(width: int) -> list[str]:
    """The header for actions of up to this many arms."""
    pairs = [f"{word} {place}" for place in range(1, width + 1) for word in ("arm", "reward")]
    return ["ticket", "action", *pairs]


def reward_cells(ticket: Ticket) -> list[float | str | None]:
    """A cell for each of the arms of an action's ticket. None is a blank."""
    if ticket.reward is None:
        return [None] * len(ticket.arms)
    if all(reward is None for reward in ticket.reward):
        return [UNSEEN] * len(ticket.arms)
    return list(ticket.reward)


def action_table(
    tickets: Sequence[Ticket], names: Sequence[str]
) -> tuple[list[str], list[list[object]]]:
    """The header and the rows for tickets of actions, with any rewards that they have."""
    header = action_header(max((len(ticket.arms) for ticket in tickets), default=1))
    rows = []
    for ticket in tickets:
        # The index goes as text, so that a spreadsheet cannot round a long one.
        row: list[object] = [ticket.id, str(ticket.action)]
        for arm, cell in zip(ticket.arms, reward_cells(ticket), strict=True):
            row += [names[arm], cell]
        rows.append(row + [None] * (len(header) - len(row)))
    return header, rows


def blank_sheet(
    tickets: Sequence[Ticket], names: Sequence[str]
) -> tuple[list[str], list[list[object]]]:
    """The header and the rows for open tickets, with an empty cell for each reward."""
    # A file with a zero byte is not text, so such a name is spelt as it is on a terminal.
    names = [printable(name) if "\0" in name else name for name in names]
    if isinstance(tickets[0], ActionTicket):
        return with_items(*action_table(tickets, names), tickets)
    rows: list[list[object]] = [[ticket.id, names[ticket.arm], None] for ticket in tickets]
    return with_items(SHEET_HEADER, rows, tickets)


def by_arm(ticket: Ticket, names: Sequence[str]) -> list[Ticket]:
    """A told ticket as one ticket of an arm for each reward that was seen."""
    if not isinstance(ticket, ActionTicket):
        return [ticket]
    return [
        Ticket(ticket.id, arm, names[arm], ticket.state, reward)
        for arm, reward in zip(ticket.arms, ticket.reward or (), strict=False)
        if reward is not None
    ]
