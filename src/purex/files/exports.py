"""What writing over a table would lose, judged against the store that is being exported."""

from __future__ import annotations

import csv
import enum
import io
import math
from collections.abc import Sequence

import numpy as np

from purex.files.tables.cells import spells
from purex.storage.events import Event, EventKind
from purex.storage.store import Store
from purex.storage.tickets import Ticket

#: `ask --out` writes a sheet of tickets whose rewards are to be filled in.
SHEET_HEADER = ["ticket", "arm", "reward"]
#: `export` writes every ticket with its outcome.
TICKETS_HEADER = ["ticket", "arm", "reward", "state"]
#: `export` can instead write a summary of each arm.
ARMS_HEADER = ["arm", "n", "mean", "sd"]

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
    content: bytes, store: Store, tickets: Sequence[Ticket], arms: Sequence[str]
) -> Origin:
    """Where a file's content came from. `tickets` and `arms` are all of the store's."""
    try:
        text = content.decode("utf-8-sig")
        delimiter = "\t" if "\t" in text.partition("\n")[0] else ","
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
        header, *rows = filter(None, lines)
        if any(len(row) != len(header) for row in rows):
            return Origin.USER
        if header == SHEET_HEADER:
            blank = all(_ticket_in(row, tickets) and not row[2] for row in rows)
            return Origin.THIS_STORE if blank else Origin.USER
        if header == TICKETS_HEADER:
            return _origin_of_tickets(rows, tickets)
        if header == ARMS_HEADER:
            return _origin_of_summary(rows, store, arms)
    except (ValueError, csv.Error):
        # It is not a table, or it has words where purex writes numbers.
        return Origin.USER
    return Origin.USER


def _ticket_in(row: list[str], tickets: Sequence[Ticket]) -> Ticket | None:
    """The store's ticket with this row's number and arm."""
    number = int(row[0])
    if 1 <= number <= len(tickets) and spells(row[1], tickets[number - 1].name):
        return tickets[number - 1]
    return None


def _origin_of_tickets(rows: Rows, tickets: Sequence[Ticket]) -> Origin:
    """The origin of a table of tickets. An old export may show as open what is now settled."""
    known = [ticket for row in rows if (ticket := _ticket_in(row, tickets))]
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


def _origin_of_summary(rows: Rows, store: Store, arms: Sequence[str]) -> Origin:
    """The origin of a summary of the arms.

    People keep their own data in this layout, so its numbers must be the store's.
    """
    store.rewind()
    with_rewards = (EventKind.EARLIER, EventKind.TOLD)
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
        size = event.number if event.kind == EventKind.EARLIER else 1
        gap = event.value - mean
        squares += event.squares + gap * gap * count * size / (count + size)
        count += size
        mean += gap * size / count
    deviation = math.sqrt(squares / (count - 1)) if count > 1 else 0.0
    tolerance = _ROUNDING * (abs(mean) + deviation)
    return count == int(row[1]) and all(
        not cell or abs(float(cell) - value) <= tolerance
        for cell, value in zip(row[2:], (mean, deviation), strict=True)
    )
