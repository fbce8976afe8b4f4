"""Wide score tables: a column for each arm, a row for each item, and perhaps gaps."""

from __future__ import annotations

import itertools
import re
from array import array

import numpy as np

from purex.files.tables.cells import Row, keyword, listed, quoted, text_of
from purex.files.tables.dataset import Dataset, from_rewards
from purex.files.tables.groups import Groups
from purex.files.tables.header import HEAD_ROWS
from purex.files.tables.layouts import Request
from purex.files.tables.names import MAX_NUMBER_DIGITS, Names, is_total
from purex.files.tables.notation import is_number, is_value
from purex.files.tables.numbers import Numbers, is_missing
from purex.files.tables.table import Table

# A column with one of these names, as `keyword` spells them, labels the rows and is not an arm.
_ID_WORDS = re.compile(
    r"(item|prompt|question|task|example|sample|instance|problem|case|test|row|run|seed|trial|rep"
    r"|replicate|replication|fold|subject|participant|user|round|step|dataset|doc|query|)"
    r"(id|no|nr|number|index|idx|name|)"
    r"|unnamed\d+|date|day|time|timestamp|instruction|category|notes?|comments?|remarks?"
)
_ADVICE = "Say which columns are which with --columns"
# Scores may rise by chance. A column is suspected of numbering the rows only if it has this many
# whole numbers that rise by one, or this many that rise at all.
_MIN_CONSECUTIVE_ROWS = 3
_MIN_RISING_ROWS = 8


def read_wide(table: Table, request: Request, roles: dict[str, int]) -> dict[str | None, Dataset]:
    """A dataset for each group of rows. `roles` is empty, since no column has a fixed role."""
    groups = Groups(table, request, lambda: (array("i"), array("d")))
    labels, columns = _split_columns(table, request, groups.column)
    names = Names(table, table.header)
    for position, column in enumerate(columns):
        if names.index(table.header[column], table.header_line, column) != position:
            name = quoted(table.header[column])
            raise table.error(table.header_line, f"two columns are called {name}.")

    value = Numbers(table, columns, decimal=request.decimal).value
    # The remaining columns have no name, and were empty in the first rows.
    spacers = set(range(len(table.header))) - {*labels, *columns, groups.column}
    for (arms, rewards), line, cells in groups.rows():
        for column in spacers:
            if text_of(cells[column]):
                raise table.error(line, "there is a value in a column without a name.", column)
        if labels and is_total(label := text_of(cells[labels[0]])):
            raise table.error(
                line, f"{quoted(label)} seems to sum up the other rows. Delete it or rename it."
            )
        for arm, column in enumerate(columns):
            cell = cells[column]
            # Most cells end in a digit, which is quicker to see than that they are not missing.
            if cell[-1:].isdigit() or not is_missing(cell):
                arms.append(arm)
                rewards.append(value(cell, line, column))

    datasets = {}
    for key, (arms, rewards) in groups.items():
        if not arms:
            where = "" if key is None else f" for {quoted(key)}"
            raise table.error(table.header_line, f"there are no scores{where}.")
        datasets[key] = from_rewards(
            "wide",
            [table.header[column] for column in columns],
            np.frombuffer(arms, np.int32),
            np.frombuffer(rewards, np.float64),
        )
    return datasets


def _split_columns(table: Table, request: Request, by: int | None) -> tuple[list[int], list[int]]:
    """The columns that label the rows, and the columns that are arms."""
    header = table.header
    line = table.header_line
    labels = [table.column(name) for name in request.named("id")]
    head = list(itertools.islice(table.rows(), HEAD_ROWS))
    others = [
        column
        for column in range(len(header))
        if column != by and column not in labels
        if header[column] or any(text_of(cells[column]) for _, cells in head)
    ]
    if "arms" in request.columns:
        columns = [table.column(name) for name in request.named("arms")]
        return labels + [column for column in others if column not in columns], columns

    for column in others:
        name = header[column]
        if name in request.names:
            continue
        if has_label_name(name) or (not name and column == others[0]):
            after_arms = any(other < column and other not in labels for other in others)
            _refuse_scores(table, column, head, after_arms)
            labels.append(column)
        elif column == others[0] and not labels and _is_label(table, column, head):
            labels.append(column)
        elif is_total(name):
            raise table.error(line, f"it seems to sum up the other columns. {_ADVICE}.", column)
    columns = [column for column in others if column not in labels]
    if labels:
        named = listed(header[column] or f"column {column + 1}" for column in labels)
        table.notes["labels"] = f"Taken as labels of the rows, not as arms: {named}."

    if request.layout is None and not request.columns:
        named_label = any(not header[i] or has_label_name(header[i]) for i in labels)
        if columns and not named_label and all(is_number(header[column]) for column in columns):
            raise table.error(
                line,
                "this looks like data, not a header. Add a row of column names, or set the layout "
                "to 'wide' if the arms are named by numbers.",
            )
        if len(columns) < 2:
            raise table.error(
                line, f"the layout of {listed(header)} is not recognised. {_ADVICE}: arm, reward."
            )
    if not columns:
        raise table.error(line, f"no column is left for an arm. {_ADVICE}.")
    return labels, columns


def has_label_name(name: str) -> bool:
    """Whether a heading is one that people give to the labels of the rows."""
    return bool(keyword(name) and _ID_WORDS.fullmatch(keyword(name)))


def _refuse_scores(table: Table, column: int, head: list[Row], after_arms: bool) -> None:
    """Raise if a column that is named like a label seems to hold scores.

    An arm may be called "test" or "time", and must not vanish for it.
    """
    texts = [text_of(cells[column]) for _, cells in head if not is_missing(cells[column])]
    whole = all(text.removesuffix(".0").isdecimal() for text in texts)
    if texts and all(map(is_value, texts)) and (after_arms or not whole):
        raise table.error(
            table.header_line,
            f"it is named like a label of the rows but seems to hold scores. {_ADVICE}: "
            "id if it is not an arm, or arms to list those that are.",
            column,
        )


def _is_label(table: Table, column: int, head: list[Row]) -> bool:
    """Whether a first column with an unfamiliar name labels the rows. If in doubt, raise."""
    texts = [text_of(cells[column]) for _, cells in head if not is_missing(cells[column])]
    if not any(map(is_number, texts)) and not all(map(is_value, texts)):
        if len(set(texts)) == len(texts):
            return True
        raise table.error(
            table.header_line,
            f"its names recur, as arms do in a log. {_ADVICE}: arm and reward for a log, or id "
            "for a wide table.",
            column,
        )
    if len(texts) >= _MIN_CONSECUTIVE_ROWS and all(
        text.isdecimal() and len(text) <= MAX_NUMBER_DIGITS for text in texts
    ):
        steps = {int(after) - int(before) for before, after in itertools.pairwise(texts)}
        if steps == {1} or (min(steps) > 0 and len(texts) >= _MIN_RISING_ROWS):
            raise table.error(
                table.header_line,
                f"it counts upwards, as row numbers do. {_ADVICE}: id if it is not an arm, "
                "or arms to list those that are.",
                column,
            )
    return False
