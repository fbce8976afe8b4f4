"""A file of tickets with their rewards filled in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from purex.errors import InputError
from purex.families import Family
from purex.files.tables import Numbers, Table, find_names, is_missing, read_rows
from purex.files.tables.cells import spells
from purex.files.text import FilePath
from purex.storage.tickets import Ticket

_FAILED = ("failed", "lost")
_OPPOSITES = ("passed", "pass", "success", "succeeded")  # beside these, "failed" may mean 0


@dataclass
class Outcomes:
    rewards: list[tuple[int, float]] = field(default_factory=list)
    failed: list[int] = field(default_factory=list)
    blank: int = 0
    notes: tuple[str, ...] = ()


def read_outcomes(
    path: FilePath,
    tickets: Sequence[Ticket],
    arms: Sequence[str],
    family: Family,
    *,
    decimal: str | None = None,
    sheet: str | int | None = None,
) -> Outcomes:
    """The outcomes in a table with the columns ticket and reward, and perhaps arm and state.

    Each row is checked against `tickets`, which are all of the experiment's, in order.
    """
    table = read_rows(path, expect=("reward",), sheet=sheet)
    ids = _column(table, "ticket", "id")
    rewards = _column(table, "reward", "outcome", "result", "score")
    names, states = _first(table, "name", "arm"), table.find("state")
    numbers, outcomes = Numbers(table, [rewards], [ids], decimal), Outcomes()
    given = {ticket.id: ticket.reward for ticket in tickets if ticket.state != "open"}
    words: dict[str, int] = {}
    for line, cells in table.rows():
        number = numbers.count(cells[ids], line, ids)
        if not 1 <= number <= len(tickets):
            raise table.error(line, f"there is no ticket {number}.", ids)
        ticket, word = tickets[number - 1], table.text(cells[rewards]).lower()
        if names is not None and not _is_arm(table.text(cells[names]), ticket, arms):
            cause = f"ticket {number} is for the arm {ticket.name!r}, not {cells[names]!r}."
            raise table.error(line, f"{cause} Is the file from another experiment?", names)
        if word in _FAILED + _OPPOSITES:
            words.setdefault(word, line)
        marked = states is not None and table.text(cells[states]).lower() in _FAILED
        if word in _FAILED or (marked and is_missing(word)):
            reward = None
            outcomes.failed.append(number)
        elif marked:
            raise table.error(line, f"ticket {number} is marked as failed, but has a reward.")
        elif is_missing(word):
            outcomes.blank += 1
            continue
        else:
            reward = numbers.value(cells[rewards], line, rewards)
            try:
                outcomes.rewards.append((number, family.check_reward(reward, ticket.name)))
            except InputError as error:
                raise table.error(line, str(error), rewards) from None
        if (known := given.setdefault(number, reward)) != reward:
            was = "has failed" if known is None else f"has the reward {known!r}"
            raise table.error(line, f"ticket {number} already {was}.", rewards)
    if "failed" in words and words.keys() & _OPPOSITES:
        raise table.error(
            words["failed"],
            "'failed' could be a reward of 0, or an outcome that will never come. Write 0 for "
            "the first, or 'lost' for the second.",
            rewards,
        )
    outcomes.notes = tuple(table.notes.values())
    return outcomes


def _first(table: Table, *names: str) -> int | None:
    return next((index for index in map(table.find, names) if index is not None), None)


def _column(table: Table, name: str, *others: str) -> int:
    index = _first(table, name, *others)
    return table.column(name) if index is None else index


def _is_arm(name: str, ticket: Ticket, arms: Sequence[str]) -> bool:
    if not name or spells(name, ticket.name):
        return True
    try:
        return find_names([name], arms) == [ticket.arm]
    except InputError:
        return False
