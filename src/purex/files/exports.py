"""What writing over a table would lose, judged against the store that is being exported."""

from __future__ import annotations

import csv
import enum
import io
import itertools
import math
from collections.abc import Sequence

import numpy as np

from purex.files.period_sheets import PERIODS_HEADER
from purex.files.sheets import (
    ARMS_HEADER,
    ITEM_AT,
    ITEM_COLUMN,
    SHEET_HEADER,
    TICKETS_HEADER,
    UNSEEN,
    action_header,
    by_arm,
    reward_cells,
)
from purex.files.tables import format_rows
from purex.files.tables.cells import spells, text_of
from purex.storage.events import Event, EventKind
from purex.storage.store import Store
from purex.storage.tickets import ActionTicket, Ticket

# Summing rewards in another order changes a mean by less than this share.
_ROUNDING = 1e-9
# A number of this many characters was written by a program.
_FULL_PRECISION = 15

Rows = list[list[str]]


class Origin(enum.Enum):
    """Where the content of a table came from, which decides whether it may be written over."""

    THIS_STORE = "an export or a blank sheet that holds nothing which the store lacks"
    OTHER_STORE = "in the very form of an export, but of another experiment"
    USER = "anything else, such as an export with an outcome filled in or changed"


def origin_of(
    content: bytes,
    store: Store,
    tickets: Sequence[Ticket],
    arms: Sequence[str],
    periods: Sequence[Sequence[object]] = (),
) -> Origin:
    """Where a file's content came from.

    `tickets` and `arms` are all of the store's, and `periods` are the rows of an export of those.
    """
    try:
        text = content.decode("utf-8-sig")
        delimiter = "\t" if "\t" in text.partition("\n")[0] else ","
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
        header, *rows = filter(None, lines)
        if any(len(row) != len(header) for row in rows):
            return Origin.USER
        if header[ITEM_AT : ITEM_AT + 1] == [ITEM_COLUMN]:
            for row in (header, *rows):
                del row[ITEM_AT]
        if header == PERIODS_HEADER:
            known = set(map(tuple, csv.reader(io.StringIO(format_rows(header, periods)))))
            is_known = all(tuple(row) in known or not any(row[3:]) for row in rows)
            return Origin.THIS_STORE if is_known else Origin.USER
        if header == SHEET_HEADER:
            blank = all(_ticket_in(row, tickets, arms) and not row[2] for row in rows)
            return Origin.THIS_STORE if blank else Origin.USER
        if header == TICKETS_HEADER:
            return _origin_of_tickets(rows, tickets, arms)
        of_actions = action_header((len(header) - 2) // 2)
        if header in (of_actions, [*of_actions, "state"]):
            return _origin_of_actions(rows, len(header) > len(of_actions), tickets, arms)
        if header == ARMS_HEADER:
            return _origin_of_summary(rows, store, arms)
    except (ValueError, csv.Error):
        # It is not a table, or it has words where purex writes numbers.
        return Origin.USER
    return Origin.USER


def _ticket_in(row: list[str], tickets: Sequence[Ticket], arms: Sequence[str]) -> Ticket | None:
    """The store's ticket with this row's number and arm; of an action's, the part for that arm."""
    number = int(row[0])
    if not 1 <= number <= len(tickets):
        return None
    return next((t for t in by_arm(tickets[number - 1], arms) if spells(row[1], t.name)), None)


def _origin_of_tickets(rows: Rows, tickets: Sequence[Ticket], arms: Sequence[str]) -> Origin:
    """The origin of a table of tickets. An old export may show as open what is now settled."""
    known = [ticket for row in rows if (ticket := _ticket_in(row, tickets, arms))]
    if len(known) < len(rows):
        return Origin.OTHER_STORE if all(map(_is_as_written, rows)) else Origin.USER
    for (_, _, reward, state), ticket in zip(rows, known, strict=True):
        if state not in ("open", ticket.state):
            return Origin.USER
        if reward.lower() in ("failed", "lost") and ticket.state == "failed":
            continue
        if reward and float(reward) != ticket.reward:
            return Origin.USER
    return Origin.THIS_STORE


def _is_as_written(row: list[str]) -> bool:
    """Whether a ticket's row is exactly as purex writes one, with no sign of a person's editing."""
    _, _, reward, state = row
    if state == "told":
        return reward == repr(float(reward))
    return state in ("open", "failed") and not reward


def _origin_of_actions(
    rows: Rows, has_states: bool, tickets: Sequence[Ticket], arms: Sequence[str]
) -> Origin:
    """The origin of a sheet of actions' tickets, or with `has_states` of an export of them."""
    rewards_of_each = [row[3 : len(row) - has_states : 2] for row in rows]
    known = [ticket for row in rows if (ticket := _action_ticket_in(row, tickets, arms))]
    if not has_states:
        is_blank = len(known) == len(rows) and not any(map(any, rewards_of_each))
        return Origin.THIS_STORE if is_blank else Origin.USER
    if len(known) < len(rows):
        is_unedited = all(
            _is_as_written(["", "", cell, row[-1]])
            for row, rewards in zip(rows, rewards_of_each, strict=True)
            for cell in rewards
            if cell not in ("", UNSEEN)
        )
        return Origin.OTHER_STORE if is_unedited else Origin.USER
    for row, rewards, ticket in zip(rows, rewards_of_each, known, strict=True):
        if row[-1] not in ("open", ticket.state):
            return Origin.USER
        for cell, stored in itertools.zip_longest(rewards, reward_cells(ticket)):
            is_known_failure = ticket.state == "failed" and cell.lower() in ("failed", "lost")
            if cell and not (is_known_failure or cell == stored or float(cell) == stored):
                return Origin.USER
    return Origin.THIS_STORE


def _action_ticket_in(
    row: list[str], tickets: Sequence[Ticket], arms: Sequence[str]
) -> Ticket | None:
    """The store's ticket with this row's number, action and arms."""
    number = int(row[0])
    if not 1 <= number <= len(tickets):
        return None
    ticket = tickets[number - 1]
    named = [cell for cell in row[2:-1:2] if cell]
    if not (isinstance(ticket, ActionTicket) and len(named) == len(ticket.arms)):
        return None
    has_its_arms = all(map(spells, named, (arms[arm] for arm in ticket.arms)))
    return ticket if has_its_arms and text_of(row[1]) == str(ticket.action) else None


def _origin_of_summary(rows: Rows, store: Store, arms: Sequence[str]) -> Origin:
    """The origin of a summary of the arms.

    People keep their own data in this layout, so its numbers must be the store's.
    """
    store.rewind()
    has_actions = "actions" in store.header.get("extensions", ())
    told = EventKind.SEEN if has_actions else EventKind.TOLD
    with_rewards = (EventKind.EARLIER, EventKind.KNOWN, told)
    pages = [page[np.isin(page["kind"], with_rewards)] for page in store.read_new_events()]
    agrees = [False] * len(rows)
    if len(rows) == len(arms):
        for arm, row in enumerate(rows):
            records = (record for page in pages for record in page[page["arm"] == arm].tolist())
            events = [Event(*record) for record in records]
            agrees[arm] = spells(row[0], arms[arm]) and _was_once_true(row, events)
    if rows and all(agrees):
        return Origin.THIS_STORE
    partly_ours = any(agreed and row[2] for agreed, row in zip(agrees, rows, strict=True))
    computed = any(len(cell) >= _FULL_PRECISION for row in rows for cell in row[2:])
    return Origin.OTHER_STORE if computed and not partly_ours else Origin.USER


def _was_once_true(row: list[str], events: list[Event]) -> bool:
    """Whether the row sums up an arm's first rewards, in the order that they arrived."""
    count = 0
    mean = 0.0
    squares = 0.0
    for event in events:
        if count >= int(row[1]):
            break
        # Pooling two groups adds their squares, and a term for the gap between their means.
        size, own = (event.number, event.squares) if event.kind == EventKind.EARLIER else (1, 0.0)
        gap = event.value - mean
        squares += own + gap * gap * count * size / (count + size)
        count += size
        mean += gap * size / count
    deviation = math.sqrt(squares / (count - 1)) if count > 1 else 0.0
    tolerance = _ROUNDING * (abs(mean) + deviation)
    return count == int(row[1]) and all(
        not cell or abs(float(cell) - value) <= tolerance
        for cell, value in zip(row[2:], (mean, deviation), strict=True)
    )
