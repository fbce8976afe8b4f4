"""Counts and summaries: one row for each arm, or for each arm and batch."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from purex.arrays import Floats
from purex.errors import InputError
from purex.files.tables.cells import folded, quoted, text_of
from purex.files.tables.dataset import Dataset
from purex.files.tables.layouts import Request
from purex.files.tables.names import Names, is_total, numeric_order
from purex.files.tables.numbers import LARGEST_COUNT, Numbers, is_missing, last_place
from purex.files.tables.spooling import read_tests
from purex.files.tables.table import Table


class _Part(NamedTuple):
    """One row's part of an arm's rewards. A field that its layout does not give is zero."""

    line: int
    size: int
    successes: int = 0
    mean: float = 0.0
    #: The sum of the squared deviations from the mean.
    squares: float = 0.0
    #: The most that this sum can have been, before the standard deviation was rounded.
    most_squares: float = 0.0


#: The parts of one test, by the arm's name and then by the batch's.
_Arms = dict[str, dict[str, _Part]]

#: A row's line, the cell that names its arm, its batch, and the other fields of its `_Part`.
_Record = tuple[int, str, str, int, int, float, float, float]


def read_totals(
    table: Table, request: Request, roles: dict[str, int]
) -> Mapping[str | None, Dataset]:
    """The dataset of each test in counts or summaries. `roles` gives the column of each role."""
    records = _records(table, request, roles)
    return read_tests(table, request, records, lambda: _TotalsBuilder(table, request, roles))


def _records(
    table: Table, request: Request, roles: dict[str, int]
) -> Iterator[tuple[list[str], _Record]]:
    """Each row's cells, and its record."""
    if "successes" in roles:
        numbers = Numbers(table, [], [roles["trials"], roles["successes"]], request.decimal)
        read_part = _read_counts
    else:
        numbers = Numbers(table, [roles["mean"], roles["sd"]], [roles["n"]], request.decimal)
        read_part = _read_summary
    for line, cells in table.rows():
        arm_cell = cells[roles["arm"]]
        batch = folded(text_of(cells[roles["batch"]])) if "batch" in roles else ""
        try:
            part = read_part(table, numbers, roles, line, cells)
        except InputError:
            # If the row's names are wrong too, as in a footnote, that says more. So the row is
            # handed over to have them checked first.
            yield cells, (line, arm_cell, batch, 0, 0, 0.0, 0.0, 0.0)
            raise
        yield cells, (line, arm_cell, batch, *part[1:])


class _TotalsBuilder:
    """Gathers the rows of one test."""

    def __init__(self, table: Table, request: Request, roles: dict[str, int]) -> None:
        self._table = table
        self._request = request
        self._roles = roles
        self._names = Names(table, request.names)
        self._arms: _Arms = {}

    def add(self, record: _Record) -> None:
        line, arm_cell, batch = record[:3]
        name = self._names.names[self._names.index(arm_cell, line, self._roles["arm"])]
        parts = self._arms.setdefault(name, {})
        if batch in parts:
            raise self._table.error(
                line,
                f"the arm {quoted(name)} is also on line {parts[batch].line}. If the file holds "
                "several tests, name their column with --by. If the rows are to be added "
                "up, name the column that tells them apart with --columns batch=NAME.",
            )
        parts[batch] = _Part(line, *record[3:])

    def dataset(self) -> Dataset:
        for name in list(self._arms):
            if is_total(name) and name not in self._request.names:
                _remove_total(self._table, self._arms, name)
        if "batch" in self._roles and "batch" not in self._request.columns:
            _refuse_running_totals(self._table, self._arms, self._roles["batch"])
        return _dataset(self._table, self._arms, is_counts="successes" in self._roles)


def _read_counts(
    table: Table, numbers: Numbers, roles: dict[str, int], line: int, cells: list[str]
) -> _Part:
    """The part in a row of trials and successes."""
    trials = numbers.count(cells[roles["trials"]], line, roles["trials"])
    successes = numbers.count(cells[roles["successes"]], line, roles["successes"])
    if successes > trials:
        raise table.error(line, f"there are {successes} successes in only {trials} trials.")
    return _Part(line, trials, successes=successes)


def _read_summary(
    table: Table, numbers: Numbers, roles: dict[str, int], line: int, cells: list[str]
) -> _Part:
    """The part in a row of n, mean and standard deviation."""
    count = numbers.count(cells[roles["n"]], line, roles["n"])

    def statistic(role: str, needed_from: int) -> float:
        """The number in a cell, which may be missing if there are too few rewards to define it."""
        cell = cells[roles[role]]
        if count < needed_from and is_missing(cell):
            return 0.0
        return numbers.value(cell, line, roles[role])

    mean = statistic("mean", needed_from=1)
    sd = statistic("sd", needed_from=2)
    if sd < 0:
        raise table.error(line, "a standard deviation cannot be negative.", roles["sd"])
    # The sum may also have been divided by n, and not by n − 1.
    most = count * (sd + last_place(cells[roles["sd"]], sd) / 2) ** 2 if count > 1 else 0.0
    return _Part(line, count, mean=mean, squares=max(count - 1, 0) * sd**2, most_squares=most)


def _remove_total(table: Table, arms: _Arms, name: str) -> None:
    """Leave out a row called "Total" if it is the sum of the others, and refuse it if not."""
    parts = list(arms.pop(name).values())
    others = [part for batches in arms.values() for part in batches.values()]
    if not others or _size_and_successes(parts) != _size_and_successes(others):
        raise table.error(
            parts[0].line,
            f"{quoted(name)} seems to sum up the other rows, but is not their sum. "
            "Delete it, or rename it if it is an arm.",
        )
    table.notes.setdefault("total", f"Rows of totals, first on line {parts[0].line}, are left out.")


def _size_and_successes(parts: list[_Part]) -> tuple[int, int]:
    return sum(part.size for part in parts), sum(part.successes for part in parts)


def _refuse_running_totals(table: Table, arms: _Arms, column: int) -> None:
    """Adding up running totals would count the early samples many times over."""
    steps = [step for parts in arms.values() for step in itertools.pairwise(parts.values())]
    # The newest batch may come last or first.
    for sign in (1, -1):
        changes = [
            (sign * (after.size - before.size), sign * (after.successes - before.successes))
            for before, after in steps
        ]
        # In a running total the failures cannot fall any more than the successes can.
        if any(more for more, _ in changes) and all(0 <= won <= more for more, won in changes):
            raise table.error(
                steps[0][1].line,
                "every arm's numbers only grow with time, as running totals do. If they are "
                f"running totals, keep the latest rows alone. If not, give "
                f"{quoted(table.header[column])} the role 'batch' with --columns.",
            )


def _pooled(parts: list[_Part], is_counts: bool) -> tuple[int, float, float]:
    """The count, the mean and the sum of squared deviations of the parts together."""
    count, successes = _size_and_successes(parts)
    if count == 0:
        return 0, math.nan, 0.0
    if is_counts:
        return count, successes / count, successes * (count - successes) / count
    # Summing differences from the largest part's mean keeps the digits of means that are close.
    origin = max(parts, key=lambda part: part.size).mean
    mean = origin + math.fsum(part.size * (part.mean - origin) for part in parts) / count
    squares = math.fsum(part.squares + part.size * (part.mean - mean) ** 2 for part in parts)
    return count, mean, squares


def _dataset(table: Table, arms: _Arms, is_counts: bool) -> Dataset:
    """The dataset of one test, with each arm's batches added up."""
    names = list(arms)
    if order := numeric_order(names):
        names = [names[arm] for arm in order]
    rows = [list(arms[name].values()) for name in names]
    if any(len(parts) > 1 for parts in rows):
        table.notes["batches"] = "Each arm's rows were added up, as separate batches."
    counts, means, squares = zip(*(_pooled(parts, is_counts) for parts in rows), strict=True)
    if sum(counts) > LARGEST_COUNT:
        raise table.error(rows[0][0].line, f"the counts add up to more than {LARGEST_COUNT:,}.")
    seen = [mean for mean in means if not math.isnan(mean)] or [0.0]
    low = min(seen)
    high = max(seen)
    if is_counts:
        # Some reward is 0 unless every mean is 1, and some reward is 1 unless every mean is 0.
        low = float(low == 1)
        high = float(high > 0)
    hidden = [sum(part.most_squares - part.squares for part in parts) for parts in rows]
    return Dataset(
        layout="counts" if is_counts else "summaries",
        arms=tuple(names),
        counts=np.array(counts, dtype=np.int64),
        means=np.array(means),
        squares=np.array(squares),
        binary=is_counts,
        low=low,
        high=high,
        integral=is_counts,
        batches=_batches(arms, names, is_counts),
        most_squares=None if is_counts else np.add(squares, hidden),
    )


def _batches(arms: _Arms, names: list[str], is_counts: bool) -> Floats | None:
    """Rows of (arm, count, mean, squares), batch by batch. None if each arm has a single row."""
    entries = [
        (batch, arm, part) for arm, name in enumerate(names) for batch, part in arms[name].items()
    ]
    if len(entries) == len(names):
        return None
    by_batch: dict[str, list[tuple[int, float, float, float]]] = {}
    for batch, arm, part in sorted(entries, key=lambda entry: entry[2].line):
        rows = by_batch.setdefault(batch, [])
        if part.size:
            rows.append((arm, *_pooled([part], is_counts)))
    return np.array(list(itertools.chain.from_iterable(by_batch.values()))).reshape(-1, 4)
