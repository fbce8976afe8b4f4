"""Splitting a table's rows, in memory, into the tests that its `by` column names.

Wide tables, pulls and duels are read in this way. The other layouts go through `spooling`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from purex.errors import InputError
from purex.files.tables.layouts import Request
from purex.files.tables.names import Names
from purex.files.tables.table import Table

#: The most tests that one file may hold.
MAX_GROUPS = 1_000_000

#: Whatever a layout gathers from the rows of one test.
Gathered = TypeVar("Gathered")


class Groups(Generic[Gathered]):
    """What is gathered for each test. `start` makes it, empty, at the test's first row."""

    def __init__(self, table: Table, request: Request, start: Callable[[], Gathered]) -> None:
        self.column = None if request.by is None else table.column(request.by)
        self._table = table
        self._start = start
        self._names = Names(table, (), MAX_GROUPS)
        self._gathered: list[Gathered] = []

    def rows(self) -> Iterator[tuple[Gathered, int, list[str]]]:
        """For each row: what has been gathered for its test, its line and its cells."""
        column = self.column
        for line, cells in self._table.rows():
            test = 0 if column is None else self._names.index(cells[column], line, column)
            if test == len(self._gathered):
                self._gathered.append(self._start())
            yield self._gathered[test], line, cells
        if not self._gathered:
            raise no_rows(self._table)

    def items(self) -> Iterator[tuple[str | None, Gathered]]:
        """Each test's name and what was gathered, in the order of the file, once only."""
        names: list[str | None] = [None] if self.column is None else list(self._names.names)
        # Each is let go as it is handed over, so that it is not held beside its dataset.
        self._gathered.reverse()
        return ((name, self._gathered.pop()) for name in names)


def no_rows(table: Table) -> InputError:
    """The error for a table that has only a header."""
    return table.error(table.header_line, "there are no rows under the header.")
