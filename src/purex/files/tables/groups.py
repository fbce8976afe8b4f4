"""Splitting a table's rows into the tests that its `by` column names."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from purex.files.tables.layouts import Request
from purex.files.tables.names import Names
from purex.files.tables.table import Table

MAX_GROUPS = 1_000_000

State = TypeVar("State")


class Groups(Generic[State]):
    """One state for each test, made when its first row comes up."""

    def __init__(self, table: Table, request: Request, start: Callable[[], State]) -> None:
        self.column = None if request.by is None else table.column(request.by)
        self._table, self._start = table, start
        self._names = Names(table, (), MAX_GROUPS)
        self._states: list[State] = []

    def rows(self) -> Iterator[tuple[State, int, list[str]]]:
        """Each row as its test's state, its line and its cells."""
        column, states = self.column, self._states
        for line, cells in self._table.rows():
            index = 0 if column is None else self._names.index(cells[column], line, column)
            if index == len(states):
                states.append(self._start())
            yield states[index], line, cells
        if not states:
            raise self._table.error(self._table.header_line, "there are no rows under the header.")

    def items(self) -> Iterator[tuple[str | None, State]]:
        """Each test's name and state, in the order of the file. Each is given once, and let go."""
        keys: list[str | None] = [None] if self.column is None else list(self._names.names)
        self._states.reverse()
        return ((key, self._states.pop()) for key in keys)
