"""Logs: one row for each reward."""

from __future__ import annotations

from array import array

import numpy as np

from purex.files.tables.cells import quoted
from purex.files.tables.dataset import Dataset, from_rewards
from purex.files.tables.groups import Groups
from purex.files.tables.layouts import Request
from purex.files.tables.names import Names, is_total, numeric_order
from purex.files.tables.numbers import Numbers
from purex.files.tables.table import Table


def read_log(table: Table, request: Request, roles: dict[str, int]) -> dict[str | None, Dataset]:
    arm, reward = roles["arm"], roles["reward"]
    value = Numbers(table, [reward], decimal=request.decimal).value
    groups = Groups(table, request, lambda: (Names(table, request.names), array("i"), array("d")))
    for (names, arms, rewards), line, cells in groups.rows():
        arms.append(names.index(cells[arm], line, arm))
        rewards.append(value(cells[reward], line, reward))

    datasets = {}
    for key, (names, arms, rewards) in groups.items():
        data = from_rewards(
            "log", names.names, np.frombuffer(arms, np.int32), np.frombuffer(rewards, np.float64)
        )
        for name, line, count in zip(names.names, names.lines, data.counts, strict=True):
            if count == 1 and is_total(name) and name not in request.names:
                raise table.error(
                    line, f"{quoted(name)} seems to sum up the other rows. Delete it or rename it."
                )
        order = numeric_order(data.arms)
        datasets[key] = data.arranged([data.arms[i] for i in order]) if order else data
    return datasets
