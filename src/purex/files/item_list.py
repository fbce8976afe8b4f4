"""A file that lists shared items, and the cells of a table of scores on them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from purex.errors import InputError
from purex.files.sheets import item_text
from purex.files.tables import Dataset, Table, find_names, read_rows
from purex.files.tables.cells import listed, quoted, tidy
from purex.files.tables.vocabulary import is_label_name
from purex.files.text import read_text
from purex.paths import FilePath, shown

# A record that has one of these keys is known by it, in a table of scores.
_ID_KEYS = ("item", "id", "doc_id")


def read_items(path: FilePath, column: str | None = None) -> list[Any]:
    """The items in a text file, a JSON list, a file of JSON lines, or one column of a table.

    `column` names that column, or a key of the JSON records.
    """
    suffix = Path(path).suffix.lower()
    if suffix in (".csv", ".tsv", ".xlsx"):
        items: list[Any] = _from_table(read_rows(path, expect=[column or "item"]), column)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        items = _from_json(path, suffix != ".json", column)
    elif column is not None:
        raise InputError(f"{shown(path)} has an item on each line, and so no column {column!r}.")
    else:
        items = [item for line in read_text(path).split("\n") if (item := tidy(line))]
    if not items:
        raise InputError(f"{shown(path)} lists no items.")
    seen = set()
    for text in map(item_text, items):
        if text in seen:
            raise InputError(f"{shown(path)} lists the item {quoted(text)} twice. List it once.")
        seen.add(text)
    return items


def _from_table(table: Table, name: str | None) -> list[str]:
    named = [column for column, heading in enumerate(table.header) if heading]
    likely = [column for column in named if is_label_name(table.header[column])]
    column = table.find("item") if name is None else table.column(name)
    if column is None and len(likely) != 1:
        raise table.error(
            table.header_line,
            f"which of {listed(table.header)} lists the items? Name it with --item-column. For a "
            "list with no header, end the file's name in .txt.",
        )
    column = likely[0] if column is None else column
    items = []
    for line, cells in table.rows():
        items.append(table.text(cells[column]))
        if not items[-1]:
            raise table.error(line, "the item is missing.", column)
    return items


def _from_json(path: FilePath, is_by_line: bool, key: str | None) -> list[Any]:
    text = read_text(path)
    items = []
    for number, part in enumerate(text.split("\n") if is_by_line else [text]):
        try:
            items += [json.loads(part)] if part.strip() else []
        except json.JSONDecodeError as error:
            line = number + error.lineno
            raise InputError(
                f"{shown(path)}, line {line}: this is not JSON. {error.msg}."
            ) from None
        except (RecursionError, ValueError):
            raise InputError(f"{shown(path)} has JSON too deep or too long to read.") from None
    if items and not is_by_line:
        items = items[0]
        if not isinstance(items, list):
            raise InputError(f"{shown(path)} must hold a JSON list of the items.")
    if key is None:
        return items
    if not all(isinstance(item, dict) and key in item for item in items):
        raise InputError(f"Not every record in {shown(path)} has the key {key!r}.")
    return [item[key] for item in items]


def cells_in(data: Dataset, items: Sequence[Any] | float) -> dict[tuple[int, int], float]:
    """The scores in a table, by their arm and the index of their item."""
    if data.row_units is None:
        raise InputError(
            "With --items, the data must say which item each score is of. Give a column for each "
            "arm and a row for each item, or a log with the columns arm, item and score."
        )
    data = data.one_for_each_unit()
    assert not (data.row_units is None or data.row_arms is None or data.row_rewards is None)
    indices = np.array(_indices(data.units, int(data.row_units.max()) + 1, items))[data.row_units]
    cells = zip(data.row_arms.tolist(), indices.tolist(), strict=True)
    return dict(zip(cells, data.row_rewards.tolist(), strict=True))


def _indices(units: Sequence[str] | None, n_rows: int, items: Sequence[Any] | float) -> list[int]:
    """The index among the items of each id in a table."""
    count = len(items) if isinstance(items, Sequence) else items
    if units is None:
        if n_rows != count:
            raise InputError(
                "The data does not name its items, and does not have a score on every one, so its "
                "rows cannot be matched with them. Add a column called item."
            )
        return list(range(n_rows))
    if isinstance(items, list):
        try:
            return find_names(units, [_id_of(item) for item in items], "item")
        except InputError as error:
            raise InputError(f"The data does not fit the items. {error}") from None
    for unit in units:
        if not (unit.isdecimal() and len(unit) < 16 and int(unit) < count):
            raise InputError(
                f"The data has the item {quoted(unit)}, but these items are numbered from 0. To "
                "use other ids, list them in a file: --items FILE."
            )
    return list(map(int, units))


def _id_of(item: Any) -> str:
    keys = [key for key in _ID_KEYS if key in item] if isinstance(item, dict) else []
    return item_text(item[keys[0]] if keys else item)
