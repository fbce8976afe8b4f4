"""A file of tickets with their rewards filled in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from purex.errors import InputError
from purex.families import Family
from purex.files.tables import Numbers, Table, find_names, is_missing, read_rows
from purex.files.tables.cells import spells
from purex.paths import FilePath
from purex.storage.tickets import Ticket

# These words say that a ticket's reward will never come.
_FAILED = ("failed", "lost")
# In a column that also has one of these words, "failed" may mean a reward of 0.
_PASSED = ("passed", "pass", "success", "succeeded")


@dataclass
class Outcomes:
    """What a file says about an experiment's tickets."""

    #: Each ticket that has a reward, as (id, reward).
    rewards: list[tuple[int, float]] = field(default_factory=list)
    #: The ids of the tickets that failed.
    failed: list[int] = field(default_factory=list)
    #: How many rows are not yet filled in.
    blank: int = 0
    #: Sentences on whatever was passed over or assumed, for the user to see.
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
    id_column = _required_column(table, "ticket", "id")
    reward_column = _required_column(table, "reward", "outcome", "result", "score")
    arm_column = _first_column(table, "name", "arm")
    state_column = table.find("state")
    numbers = Numbers(table, [reward_column], [id_column], decimal)
    outcomes = Outcomes()
    # This has each outcome so far, from the store or an earlier row. None means a failure.
    settled = {ticket.id: ticket.reward for ticket in tickets if ticket.state != "open"}
    first_line_of_word: dict[str, int] = {}
    for line, cells in table.rows():
        number = numbers.count(cells[id_column], line, id_column)
        if not 1 <= number <= len(tickets):
            raise table.error(line, f"there is no ticket {number}.", id_column)
        ticket = tickets[number - 1]
        if arm_column is not None and not _is_arm(table.text(cells[arm_column]), ticket, arms):
            cause = f"ticket {number} is for the arm {ticket.name!r}, not {cells[arm_column]!r}."
            raise table.error(line, f"{cause} Is the file from another experiment?", arm_column)

        word = table.text(cells[reward_column]).lower()
        if word in _FAILED + _PASSED:
            first_line_of_word.setdefault(word, line)
        state = "" if state_column is None else table.text(cells[state_column]).lower()
        if word in _FAILED or (state in _FAILED and is_missing(word)):
            reward = None
            outcomes.failed.append(number)
        elif state in _FAILED:
            raise table.error(line, f"ticket {number} is marked as failed, but has a reward.")
        elif is_missing(word):
            outcomes.blank += 1
            continue
        else:
            reward = numbers.value(cells[reward_column], line, reward_column)
            try:
                outcomes.rewards.append((number, family.check_reward(reward, ticket.name)))
            except InputError as error:
                raise table.error(line, str(error), reward_column) from None

        if (known := settled.setdefault(number, reward)) != reward:
            was = "has failed" if known is None else f"has the reward {known!r}"
            raise table.error(line, f"ticket {number} already {was}.", reward_column)
    if "failed" in first_line_of_word and first_line_of_word.keys() & _PASSED:
        raise table.error(
            first_line_of_word["failed"],
            "'failed' could be a reward of 0, or an outcome that will never come. Write 0 for "
            "the first, or 'lost' for the second.",
            reward_column,
        )
    outcomes.notes = tuple(table.notes.values())
    return outcomes


def _first_column(table: Table, *names: str) -> int | None:
    """The index of the column with the first of these names that the table has."""
    return next((index for index in map(table.find, names) if index is not None), None)


def _required_column(table: Table, name: str, *others: str) -> int:
    """As `_first_column`, but if there is none, the error asks for `name`."""
    index = _first_column(table, name, *others)
    return table.column(name) if index is None else index


def _is_arm(name: str, ticket: Ticket, arms: Sequence[str]) -> bool:
    """Whether a row's name for the arm is blank, or means the ticket's arm."""
    if not name or spells(name, ticket.name):
        return True
    try:
        return find_names([name], arms) == [ticket.arm]
    except InputError:
        return False
