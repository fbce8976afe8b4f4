"""Tables of records with named fields: JSON Lines, which is streamed, and JSON."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from purex.errors import InputError
from purex.files.tables.cells import as_cell, keyword, listed, tidy
from purex.files.tables.notation import TRUTH_VALUES
from purex.files.tables.table import BLOCK_CELLS, BLOCK_ROWS, Block, Table, in_blocks
from purex.files.tables.vocabulary import TIERS
from purex.files.text import detect_encoding, open_text, read_text
from purex.paths import FilePath, shown

# JSON begins with an object's first key or with a list. A title such as "[draft]" does not. A
# comment or a fence before it is a mistake, but one to report as JSON's.
_JSON_START = re.compile(r'\s*(?:(?://|#|```).*\s*)?(\{\s*("[^"]*"\s*:|\})|\[\s*([{\[]|\]\s*\Z))')
_START_CHARACTERS = 4096


class Records(Table):
    """The table whose rows `source` yields afresh on each call, with None for a blank line."""

    def __init__(self, name: str, source: Callable[[], Iterable[Any]], word: str = "record"):
        super().__init__(name, [], word)
        self._source = source
        self._fields = list(dict.fromkeys(field for _, row in self._records() for field in row))
        if not self._fields:
            raise InputError(f"{name} is empty.")
        # A field within another goes by its own name, if that is unique.
        names = [str(field[-1]) for field in self._fields]
        self.header = [
            tidy(as_cell(".".join(map(str, field)) if field[1:] and names.count(own) > 1 else own))
            for field, own in zip(self._fields, names, strict=True)
        ]

    def _records(self) -> Iterator[tuple[int, dict[tuple[Any, ...], Any]]]:
        for line, record in enumerate(self._source(), 1):
            if isinstance(record, Mapping):
                yield from ((line, row) for row in _unpacked(dict(_flattened(record))))
            elif record is not None:
                raise self.error(line, "a row must be an object, with a name for each value.")

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        rows = (
            (line, [as_cell(record.get(self._fields[column])) for column in columns])
            for line, record in self._records()
            if any(map(as_cell, record.values()))
        )
        return in_blocks(rows, columns, min(BLOCK_ROWS, BLOCK_CELLS // len(self.header) + 1))


def _flattened(record: Mapping[Any, Any], *outer: Any) -> Iterator[tuple[tuple[Any, ...], Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, *outer, key)
        else:
            yield (*outer, key), value


def _unpacked(record: dict[tuple[Any, ...], Any]) -> list[dict[tuple[Any, ...], Any]]:
    """The record; or a row for each reward, if it has a list of them and at most sums them up."""
    for field, value in record.items():
        if isinstance(value, list) and value and {*map(type, value)} <= {int, float}:
            numbers = [x for x in record.values() if isinstance(x, int | float)]
            means = [x for key, x in record.items() if key[-1] == "mean" and x in numbers]
            is_alone = not numbers and not any(_is_score(*x) for x in record.items())
            if is_alone or any(math.isclose(x, sum(value) / len(value)) for x in means):
                names = {key: text for key, text in record.items() if isinstance(text, str)}
                return [{**names, field: reward} for reward in value]
    return [record]


def _is_score(field: tuple[Any, ...], value: Any) -> bool:
    """Whether a field has one reward in words, or lacks it. To repeat that would fake evidence."""
    if isinstance(value, str) and value[1:] and value.lower() in TRUTH_VALUES:
        return True
    word = keyword(str(field[-1]))
    is_named = any(tier.fullmatch(word) for tier in TIERS["reward"] + TIERS["winner"])
    return is_named and not isinstance(value, list)


def read_json(path: FilePath) -> Table | None:
    """The table in a file of JSON or JSON Lines; None if the file is neither."""
    name, encoding = shown(path), detect_encoding(path)

    def parsed(text: str, first_line: int) -> Any:
        try:
            return json.loads(text) if tidy(text) else None
        except (ValueError, RecursionError) as error:
            line = first_line + getattr(error, "lineno", 1) - 1
            cause = getattr(error, "msg", "it is too deep or too long")
            raise InputError(f"{name}, line {line}: this is not valid JSON ({cause}).") from None

    def lines() -> Iterator[Any]:
        with open_text(path, encoding, newline=None) as file:
            yield from (parsed(tidy(text), line) for line, text in enumerate(file, 1))

    with open_text(path, encoding, newline=None) as file:
        if not _JSON_START.match(file.read(_START_CHARACTERS)):
            return None
        file.seek(0)
        first, *second = itertools.islice(filter(None, map(tidy, file)), 2)
    if second and first.startswith("{") and first.endswith("}") and second[0].startswith("{"):
        return Records(name, lines, "line")
    return Records(name, records_in(parsed(read_text(path), 1), name).__iter__)


def records_in(data: Any, name: str) -> list[Any]:
    """The records of a document that holds them as rows or columns, or in one of its fields."""
    if isinstance(data, list):
        if data and all(isinstance(row, list | tuple) for row in data):
            if len({*map(len, data)}) > 1 or len({*map(str, data[0])}) < len(data[0]):
                raise InputError(f"{name} needs a row of different names, then rows of its length.")
            return [dict(zip(map(str, data[0]), row, strict=True)) for row in data[1:]]
        return data
    if isinstance(data.get("columns"), list) and isinstance(data.get("data"), list):
        return records_in([data["columns"], *data["data"]], name)
    lists = {
        key: list(x) for key, x in data.items() if isinstance(x, list) or getattr(x, "ndim", 0) > 0
    }
    tables = [key for key, rows in lists.items() if rows and isinstance(rows[0], dict)]
    if len(tables) > 1:
        raise InputError(f"{name} has several tables: {listed(map(str, tables))}. Keep only one.")
    if tables:
        return lists[tables[0]]
    if lists:
        return [
            dict(zip(lists, row, strict=True)) for row in itertools.zip_longest(*lists.values())
        ]
    if not all(isinstance(value, dict) for value in data.values()):
        return [data]
    # By default pandas writes each column as an object, whose keys number the rows.
    keys = dict.fromkeys(key for column in data.values() for key in column)
    if all(str(key).isdecimal() for key in keys):
        return [{field: column.get(key) for field, column in data.items()} for key in keys]
    if {"mean", "count", "n"}.isdisjoint(data):
        return [{"": key, **record} for key, record in data.items()]
    return [{"": key} | {field: column.get(key) for field, column in data.items()} for key in keys]
