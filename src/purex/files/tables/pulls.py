"""Pulls: a row for each pull, a column for what was pulled, and a column for each outcome."""

from __future__ import annotations

import dataclasses
import itertools
from array import array

import numpy as np

from purex import limits
from purex.files.tables.cells import keyword, listed, quoted, text_of
from purex.files.tables.dataset import Dataset, from_rewards
from purex.files.tables.groups import Groups
from purex.files.tables.header import HEAD_ROWS
from purex.files.tables.layouts import JOIN, Request
from purex.files.tables.names import Names, is_total, numeric_order
from purex.files.tables.notation import is_value
from purex.files.tables.numbers import Numbers, is_missing
from purex.files.tables.table import Table
from purex.files.tables.wide import has_label_name, read_wide


def read_pulls(table: Table, request: Request, roles: dict[str, int]) -> dict[str | None, Dataset]:
    """A dataset for each group of rows. The role "arm" is the column of what was pulled."""
    assert request.outcomes is not None
    pulled = roles["arm"]
    if not request.outcomes.are_objectives and request.names & set(table.header):
        # Each outcome's column says which arm it is of, so what was pulled is only a label.
        role = {"arms": request.named("outcomes")} if "outcomes" in request.columns else {}
        columns = {"id": [table.header[pulled]], **role}
        return read_wide(table, dataclasses.replace(request, layout="wide", columns=columns), {})

    outcomes = _outcome_columns(table, request, pulled)
    limit = limits.MAX_ARMS // len(outcomes)
    groups = Groups(
        table,
        request,
        lambda: (Names(table, request.names, limit), array("i"), array("d"), array("i")),
    )
    # The outcomes share a decimal mark, but each has a unit of its own.
    readers = [
        (column, Numbers(table, list(outcomes.values()), decimal=request.decimal).value)
        for column in outcomes.values()
    ]
    for (names, arms, rewards, lines), line, cells in groups.rows():
        first_arm = names.index(cells[pulled], line, pulled) * len(outcomes)
        for place, (column, value) in enumerate(readers):
            if not is_missing(cells[column]):
                arms.append(first_arm + place)
                rewards.append(value(cells[column], line, column))
                lines.append(line)
            elif request.outcomes.are_objectives:
                table.notes.setdefault(
                    "unseen",
                    f"Blank outcomes, first on line {line}, are left out. The guarantee needs that "
                    "to have nothing to do with any outcome of their pulls.",
                )

    datasets = {}
    for key, (names, arms, rewards, lines) in groups.items():
        if not arms:
            where = "" if key is None else f" for {quoted(key)}"
            raise table.error(table.header_line, f"there are no outcomes{where}.")
        data = from_rewards(
            "pulls",
            _arm_names(names.names, list(outcomes)),
            np.frombuffer(arms, np.int32),
            np.frombuffer(rewards, np.float64),
        )
        _refuse_strays(table, request, names, data)
        if order := numeric_order(names.names):
            data = data.arranged(_arm_names([names.names[i] for i in order], list(outcomes)))
        datasets[key] = dataclasses.replace(data, row_lines=np.frombuffer(lines, np.int32))
    return datasets


def _refuse_strays(table: Table, request: Request, names: Names, data: Dataset) -> None:
    """A total or a footnote must not pass for something that was pulled."""
    assert request.outcomes is not None
    counts = data.counts.reshape(len(names.names), -1)
    for name, line, own in zip(names.names, names.lines, counts, strict=True):
        if name in request.names:
            continue
        if is_total(name):
            cause = f"{quoted(name)} seems to sum up the other rows. Delete it or rename it."
            raise table.error(line, cause)
        if request.outcomes.are_objectives and not own.any():
            raise table.error(
                line,
                f"{quoted(name)} has no outcomes. Delete it, or name the items in the problem.",
            )


def _arm_names(pulled: list[str], outcomes: list[str]) -> list[str]:
    return [name + JOIN + outcome for name in pulled for outcome in outcomes]


def _is_label(table: Table, column: int) -> bool:
    """Whether a column only describes the rows. If in doubt, raise."""
    name = table.header[column]
    if not (has_label_name(name) or keyword(name) == "ticket"):
        return False
    if any(is_value(cells[column]) for _, cells in itertools.islice(table.rows(), HEAD_ROWS)):
        raise table.error(
            table.header_line,
            "it may be an outcome, or only describe the row. List the outcomes in order, each with "
            "--columns outcomes=NAME.",
            column,
        )
    return True


def _outcome_columns(table: Table, request: Request, pulled: int) -> dict[str, int]:
    """The column of each outcome, by the outcome's name."""
    assert request.outcomes is not None
    header, line, known = table.header, table.header_line, request.outcomes
    taken = {pulled, None if request.by is None else table.column(request.by)}
    others = [column for column, name in enumerate(header) if name and column not in taken]
    names = request.named("outcomes")
    if not names and (known.are_required or request.names_outcomes(header)):
        names = list(known.names)
    if names:
        columns = [table.column(name) for name in names]
    else:
        columns = [column for column in others if not _is_label(table, column)]
        names = [text_of(header[column]) for column in columns]
    if known.are_required:
        if len(known.names) != len(columns):
            raise table.error(
                line, f"{len(columns)} outcomes were named for {len(known.names)} objectives."
            )
        names = list(known.names)
    if not columns or len({*columns} - taken) < len(columns) or len({*names}) < len(names):
        raise table.error(line, "each outcome needs a column and a name of its own.")
    if joined := [name for name in names if JOIN in name]:
        raise table.error(line, f"the name {quoted(joined[0])} cannot hold {JOIN!r}.")
    if unused := [header[column] for column in others if column not in columns]:
        table.notes["unused"] = f"Columns not used: {listed(unused)}."
    return dict(zip(names, columns, strict=True))
