"""What the layouts share in turning blocks of cells into arrays."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from purex.files.tables.cells import quoted, text_of
from purex.files.tables.dataset import Dataset, by_first_appearance
from purex.files.tables.dates import Days, in_fixed_order
from purex.files.tables.numbers import Numbers
from purex.files.tables.request import Request, Roles
from purex.files.tables.survey import SPREADS
from purex.files.tables.table import Block, Table, TableError

# The ids themselves are kept only if there are no more than this many. Their hashes always are.
_MOST_IDS_KEPT = 200_000
_REMEMBERED_NAMES = 1024
# Programs write these for a name that they do not have. But "none" may well be a treatment.
_PLACEHOLDERS = frozenset(
    {"null", "na", "n/a", "#n/a", "<na>", "nan", "\\n", "undefined", "-", "?", "unassigned"}
    | {f"({word})" for word in ("not set", "null", "none", "blank", "empty", "other", "unknown")}
    | {"not set", "<null>", "__multiple__"}
)
_NO_IDS = frozenset({"", "NA", "N/A", "NULL", "NaN", "None", "\\N"} | _PLACEHOLDERS)
_COUNT_ROLES = ("trials", "successes", "draws", "failures", "n", "ratings", "frequency")
_VALUE_ROLES = ("reward", "arms", "outcomes", "score", "left_points", "right_points", "mean")


class Builder:
    """Builds the dataset of each test of one table. A layout defines `build`."""

    def __init__(self, table: Table, request: Request, roles: Roles) -> None:
        self.table = table
        self.request = request
        self.roles = roles
        self.value_columns, counts = (
            [column for role in kind for column in roles.get(role, ())]
            for kind in ((*_VALUE_ROLES, *SPREADS, "rate", "percent"), _COUNT_ROLES)
        )
        self.numbers = Numbers(table, self.value_columns, counts, request.decimal)
        #: The columns that `build` reads.
        self.columns = sorted({column for columns in roles.values() for column in columns})
        # The same names come up in every block, and in every test.
        self._is_absent = functools.lru_cache(_REMEMBERED_NAMES)(
            lambda cell: (
                text_of(cell).lower() in _PLACEHOLDERS and text_of(cell) not in request.names
            )
        )
        self.prepare()

    def prepare(self) -> None:
        """Check the header, and make what all the tests share."""

    def build(self, blocks: Iterable[Block]) -> Dataset:
        """The dataset of one test's rows."""
        raise NotImplementedError

    def named_rows(self, blocks: Iterable[Block], column: int) -> Iterator[Block]:
        """The blocks without the rows that have only a placeholder for a name."""
        for block in blocks:
            cells = block.columns[column]
            if absent := set(filter(self._is_absent, set(cells))):
                keep = [cell not in absent for cell in cells]
                row = keep.index(False)
                self.table.notes.setdefault(
                    "placeholders",
                    f"Rows whose arm is missing, as with {quoted(cells[row])} on line "
                    f"{block.lines[row]}, are left out. If that is a name, list the arms in a "
                    "problem file, or rename it.",
                )
                kept = {i: [*itertools.compress(own, keep)] for i, own in block.columns.items()}
                block = Block([*itertools.compress(block.lines, keep)], kept)
            if block.lines:
                yield block

    def gather(
        self, blocks: Iterable[Block], *readers: Callable[[Block], NDArray[Any]]
    ) -> tuple[list[NDArray[Any]], dict[str, Any]]:
        """What each reader makes of the blocks, flat; and a dataset's fields for ids and dates."""
        ids: dict[str, None] = {}
        days = Days()
        everyone = [*readers]
        if "id" in self.roles:
            everyone.append(lambda block: self._hashed_ids(block, ids))
        if "batch" in self.roles:
            everyone.append(lambda block: days.numbers(block.columns[self.roles["batch"][0]]))
        buffers = [bytearray() for _ in everyone]
        types = {}
        for block in blocks:
            errors = []
            for place, read in enumerate(everyone):
                try:
                    values = read(block)
                except TableError as error:
                    errors.append(error)
                else:
                    buffers[place] += values.tobytes()
                    types[place] = values.dtype
            if errors:
                raise min(errors, key=lambda error: error.line)
        if not types:
            raise self.table.error(self.table.header_line, "there are no rows with an arm.")
        arrays = [np.frombuffer(buffer, types[place]) for place, buffer in enumerate(buffers)]

        about: dict[str, Any] = {}
        if "batch" in self.roles:
            about["periods"] = periods = tuple(in_fixed_order(list(days.places)))
            ranks = np.argsort([days.places[day] for day in periods]).astype(np.int32)
            about["row_periods"] = ranks[arrays.pop()]
        if "id" in self.roles:
            about["row_units"] = by_first_appearance(arrays.pop())[1]
            about["units"] = tuple(ids) if len(ids) <= _MOST_IDS_KEPT else None
        return arrays, about

    def _hashed_ids(self, block: Block, kept: dict[str, None]) -> NDArray[np.int64]:
        parts = [map(str.strip, block.columns[column]) for column in sorted(self.roles["id"])]
        ids = list(parts[0] if len(parts) == 1 else map(" / ".join, zip(*parts, strict=True)))
        if not _NO_IDS.isdisjoint(ids):
            # Rows without an id are not thereby the same unit.
            rows = zip(ids, block.lines, strict=True)
            ids = [f"(line {line})" if text in _NO_IDS else text for text, line in rows]
        if len(kept) <= _MOST_IDS_KEPT:
            kept.update(dict.fromkeys(ids))
        return np.fromiter(map(hash, ids), np.int64, len(ids))
