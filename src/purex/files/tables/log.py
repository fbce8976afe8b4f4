"""Logs: one row for each reward."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping

import numpy as np

from purex.errors import InputError
from purex.files.tables.cells import quoted
from purex.files.tables.dataset import Dataset, from_rewards
from purex.files.tables.layouts import Request
from purex.files.tables.names import Names, is_total, numeric_order
from purex.files.tables.numbers import Numbers
from purex.files.tables.spooling import read_tests
from purex.files.tables.table import Table

#: A row's line, the cell that names its arm, and its reward.
_Record = tuple[int, str, float]


def read_log(table: Table, request: Request, roles: dict[str, int]) -> Mapping[str | None, Dataset]:
    """The dataset of each test in a log. `roles` gives the column of each role."""
    records = _records(table, request, roles["arm"], roles["reward"])
    return read_tests(table, request, records, lambda: _LogBuilder(table, request, roles["arm"]))


def _records(
    table: Table, request: Request, arm_column: int, reward_column: int
) -> Iterator[tuple[list[str], _Record]]:
    """Each row's cells, and its record."""
    read_number = Numbers(table, [reward_column], decimal=request.decimal).value
    for line, cells in table.rows():
        try:
            reward = read_number(cells[reward_column], line, reward_column)
        except InputError:
            # If the row's names are wrong too, as in a footnote, that says more. So the row is
            # handed over to have them checked first.
            yield cells, (line, cells[arm_column], 0.0)
            raise
        yield cells, (line, cells[arm_column], reward)


class _LogBuilder:
    """Gathers the rewards of one test."""

    def __init__(self, table: Table, request: Request, arm_column: int) -> None:
        self._table = table
        self._known_arms = request.names
        self._arm_column = arm_column
        self._names = Names(table, request.names)
        self._arms = array("i")
        self._rewards = array("d")

    def add(self, record: _Record) -> None:
        line, arm_cell, reward = record
        self._arms.append(self._names.index(arm_cell, line, self._arm_column))
        self._rewards.append(reward)

    def dataset(self) -> Dataset:
        arms = np.frombuffer(self._arms, np.int32)
        rewards = np.frombuffer(self._rewards, np.float64)
        data = from_rewards("log", self._names.names, arms, rewards)
        self._refuse_total(data)
        order = numeric_order(data.arms)
        return data.arranged([data.arms[arm] for arm in order]) if order else data

    def _refuse_total(self, data: Dataset) -> None:
        """A lone row with a name such as "Total" must not pass for an arm."""
        for name, line, count in zip(data.arms, self._names.lines, data.counts, strict=True):
            if count == 1 and is_total(name) and name not in self._known_arms:
                raise self._table.error(
                    line, f"{quoted(name)} seems to sum up the other rows. Delete it or rename it."
                )
