"""A file of tickets with their rewards filled in."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from purex.errors import InputError
from purex.files.sheets import ITEM_COLUMN, UNSEEN, item_text
from purex.files.tables import Numbers, Table, find_names, is_missing, read_rows
from purex.files.tables.cells import folded, quoted, spells
from purex.paths import FilePath
from purex.printing import printable
from purex.storage.tickets import Reward, Ticket, outcome_in_words

# These words say that a ticket's reward will never come.
_FAILED = ("failed", "lost")
# In a column that also has one of these words, "failed" may mean a reward of 0.
_PASSED = ("passed", "pass", "success", "succeeded")
# This matches what formatting adds to a whole number: zeros as decimals, and marks between groups.
_NOT_DIGITS_OF_INDEX = re.compile(r"[.,]0{1,2}$|[.,'\s](?=\d{3})")
# A spreadsheet may cut a long item short, so only this many of its characters are compared.
_ITEM_CHARACTERS = 10_000


@dataclass
class Outcomes:
    """What a file says about an experiment's tickets."""

    #: Each ticket that has a reward, as (id, reward).
    rewards: list[tuple[int, Any]] = field(default_factory=list)
    #: The ids of the tickets that failed.
    failed: list[int] = field(default_factory=list)
    #: How many rows are not yet filled in.
    blank: int = 0
    #: Sentences on whatever was passed over or assumed, for the user to see.
    notes: tuple[str, ...] = ()


class _Columns(NamedTuple):
    """Where a table has each thing. The two lists have an entry for each arm of a pull."""

    ticket: int
    action: int | None
    arms: list[int | None]
    rewards: list[int]
    state: int | None
    item: int | None


def read_outcomes(
    path: FilePath,
    tickets: Sequence[Ticket],
    arms: Sequence[str],
    checked: Callable[[int, Any], Reward],
    *,
    has_actions: bool = False,
    decimal: str | None = None,
    sheet: str | int | None = None,
) -> Outcomes:
    """The outcomes in a table with the columns of `files.sheets`. It needs tickets and rewards.

    Each row is checked against `tickets`, which are all of the experiment's, in order. `checked`
    takes an action and its outcome, and raises if that cannot be.
    """
    table = read_rows(path, expect=("reward 1" if has_actions else "reward",), sheet=sheet)
    columns = _find_columns(table, has_actions, bool(tickets) and tickets[0].item_index is not None)
    numbers = Numbers(table, columns.rewards, [columns.ticket], decimal)
    # An error about the outcome of an action names the arm, in place of a column.
    blamed = None if has_actions else columns.rewards[0]
    outcomes = Outcomes()
    # This has each outcome in an earlier row. None means a failure.
    settled: dict[int, Reward | None] = {}
    first_use_of_word: dict[str, tuple[int, int]] = {}
    for line, cells in table.rows():
        number = numbers.count(cells[columns.ticket], line, columns.ticket)
        if not 1 <= number <= len(tickets):
            raise table.error(line, f"there is no ticket {number}.", columns.ticket)
        ticket = tickets[number - 1]
        _check_identity(table, line, cells, columns, ticket, arms)

        words = {column: table.text(cells[column]).lower() for column in columns.rewards}
        filled = {column: word for column, word in words.items() if not is_missing(word)}
        for column, word in filled.items():
            if word in _FAILED + _PASSED:
                first_use_of_word.setdefault(word, (line, column))
        state = "" if columns.state is None else table.text(cells[columns.state]).lower()
        reward: Reward | None = None
        if state in _FAILED or any(word in _FAILED for word in filled.values()):
            if not all(word in _FAILED for word in filled.values()):
                raise table.error(line, f"ticket {number} is marked as failed, but has a reward.")
            outcomes.failed.append(number)
        elif not filled:
            outcomes.blank += 1
            continue
        else:
            values = {
                column: numbers.value(cells[column], line, column)
                for column, word in filled.items()
                if not (has_actions and word == UNSEEN)
            }
            own = columns.rewards[: len(ticket.arms)]
            label = f"ticket {number} (action {ticket.action}, {printable(ticket.name)})"
            if extra := [column for column in values if column not in own]:
                cause = f"{label} has no arm {columns.rewards.index(extra[0]) + 1}."
                raise table.error(line, f"{cause} Leave this cell empty.", extra[0])
            if undefined := [column for column in own if words[column] == "nan"]:
                # It may come from a failed computation, and an outcome cannot be changed.
                cause = f"{label} has a NaN. For a reward that was not seen, leave the cell empty."
                raise table.error(line, cause, undefined[0])
            given = [values.get(column) for column in own]
            try:
                reward = checked(ticket.action, given if has_actions else given[0])
            except InputError as error:
                cause = f"{label}: {error}" if has_actions else str(error)
                raise table.error(line, cause, blamed) from None
            outcomes.rewards.append((number, reward))

        known = settled.setdefault(number, reward) if ticket.state == "open" else ticket.reward
        if known != reward:
            raise table.error(line, f"ticket {number} already {outcome_in_words(known)}.", blamed)
    if "failed" in first_use_of_word and first_use_of_word.keys() & _PASSED:
        line, column = first_use_of_word["failed"]
        raise table.error(
            line,
            "'failed' could be a reward of 0, or an outcome that will never come. Write 0 for "
            "the first, or 'lost' for the second.",
            column,
        )
    outcomes.notes = tuple(table.notes.values())
    return outcomes


def _find_columns(table: Table, has_actions: bool, has_items: bool) -> _Columns:
    ticket = _required_column(table, "ticket", "id")
    item = table.find(ITEM_COLUMN) if has_items else None
    if not has_actions:
        reward = _required_column(table, "reward", "outcome", "result", "score")
        arm = _first_column(table, "name", "arm")
        return _Columns(ticket, None, [arm], [reward], table.find("state"), item)
    rewards = [table.column("reward 1")]
    while (column := table.find(f"reward {len(rewards) + 1}")) is not None:
        rewards.append(column)
    arms = [table.find(f"arm {place}") for place in range(1, len(rewards) + 1)]
    return _Columns(ticket, table.find("action"), arms, rewards, table.find("state"), item)


def _check_identity(
    table: Table,
    line: int,
    cells: list[str],
    columns: _Columns,
    ticket: Ticket,
    arms: Sequence[str],
) -> None:
    """Refuse a row that names another action, arm or item than its ticket's. A blank names none."""

    def refusal(what: str, column: int) -> InputError:
        cause = f"ticket {ticket.id} is for {what}, not {quoted(cells[column])}."
        return table.error(line, f"{cause} Is the file from another experiment?", column)

    if columns.action is not None:
        # A spreadsheet may show a whole number with decimals, or with its thousands grouped.
        index = _NOT_DIGITS_OF_INDEX.sub("", table.text(cells[columns.action]))
        if index and index.lstrip("0") != str(ticket.action).lstrip("0"):
            raise refusal(f"action {ticket.action}", columns.action)
    if columns.item is not None and not _is_item(table.text(cells[columns.item]), ticket):
        raise refusal(f"the item {quoted(item_text(ticket.item))}", columns.item)
    for arm, column in zip(ticket.arms, columns.arms, strict=False):
        if column is not None and not _is_arm(table.text(cells[column]), arm, arms):
            raise refusal(f"the arm {arms[arm]!r}", column)


def _first_column(table: Table, *names: str) -> int | None:
    """The index of the column with the first of these names that the table has."""
    return next((index for index in map(table.find, names) if index is not None), None)


def _required_column(table: Table, name: str, *others: str) -> int:
    """As `_first_column`, but if there is none, the error asks for `name`."""
    index = _first_column(table, name, *others)
    return table.column(name) if index is None else index


def _is_item(text: str, ticket: Ticket) -> bool:
    """Whether a row's item is blank, or is the ticket's but for what a spreadsheet may change."""
    own = item_text(ticket.item)
    if own.isdecimal():
        text = _NOT_DIGITS_OF_INDEX.sub("", text)
    start, own_start = (folded(each)[:_ITEM_CHARACTERS] for each in (text, own))
    return not text or start == own_start or spells(text, own)


def _is_arm(name: str, arm: int, arms: Sequence[str]) -> bool:
    """Whether a row's name for the arm is blank, or means this one."""
    if not name or spells(name, arms[arm]):
        return True
    try:
        return find_names([name], arms) == [arm]
    except InputError:
        return False
