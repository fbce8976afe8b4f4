"""Counts and summaries: one row for each arm, or for each arm and batch."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from purex.files.tables.cells import folded, quoted, text_of
from purex.files.tables.dataset import Dataset, Floats
from purex.files.tables.groups import Groups
from purex.files.tables.layouts import Request
from purex.files.tables.names import Names, is_total, numeric_order
from purex.files.tables.numbers import LARGEST_COUNT, Numbers, is_missing
from purex.files.tables.table import Table


class _Part(NamedTuple):
    """One row. `successes` is None in summaries."""

    line: int
    size: int
    mean: float
    squares: float
    successes: int | None


_Arms = dict[str, dict[str, _Part]]  # by arm, then by batch


def read_totals(table: Table, request: Request, roles: dict[str, int]) -> dict[str | None, Dataset]:
    is_counts = "successes" in roles
    if is_counts:
        numbers = Numbers(table, [], [roles["trials"], roles["successes"]], request.decimal)
    else:
        numbers = Numbers(table, [roles["mean"], roles["sd"]], [roles["n"]], request.decimal)
    read_part = _read_counts if is_counts else _read_summary
    groups = Groups(table, request, lambda: (Names(table, request.names), _Arms()))
    for (names, arms), line, cells in groups.rows():
        name = names.names[names.index(cells[roles["arm"]], line, roles["arm"])]
        batch = folded(text_of(cells[roles["batch"]])) if "batch" in roles else ""
        parts = arms.setdefault(name, {})
        if batch in parts:
            raise table.error(
                line,
                f"the arm {quoted(name)} is also on line {parts[batch].line}. If the file holds "
                "several tests, name their column with --by. If the rows are to be added "
                "up, name the column that tells them apart with --columns batch=NAME.",
            )
        parts[batch] = read_part(table, numbers, roles, line, cells)

    datasets = {}
    for key, (_, arms) in groups.items():
        for name in [name for name in arms if is_total(name) and name not in request.names]:
            _remove_total(table, arms, name)
        if "batch" in roles and "batch" not in request.columns:
            _refuse_running_totals(table, arms, roles["batch"])
        datasets[key] = _dataset(table, arms, is_counts)
    return datasets


def _read_counts(
    table: Table, numbers: Numbers, roles: dict[str, int], line: int, cells: list[str]
) -> _Part:
    trials = numbers.count(cells[roles["trials"]], line, roles["trials"])
    successes = numbers.count(cells[roles["successes"]], line, roles["successes"])
    if successes > trials:
        raise table.error(line, f"there are {successes} successes in only {trials} trials.")
    return _Part(line, trials, 0.0, 0.0, successes)


def _read_summary(
    table: Table, numbers: Numbers, roles: dict[str, int], line: int, cells: list[str]
) -> _Part:
    count = numbers.count(cells[roles["n"]], line, roles["n"])

    def value(role: str, needed_from: int) -> float:
        cell = cells[roles[role]]
        if count < needed_from and is_missing(cell):
            return 0.0
        return numbers.value(cell, line, roles[role])

    mean, sd = value("mean", 1), value("sd", 2)
    if sd < 0:
        raise table.error(line, "a standard deviation cannot be negative.", roles["sd"])
    return _Part(line, count, mean, max(count - 1, 0) * sd**2, None)


def _remove_total(table: Table, arms: _Arms, name: str) -> None:
    """Leave out a row called "Total" if it is the sum of the others, and refuse it if not."""
    parts = list(arms.pop(name).values())
    others = [part for batches in arms.values() for part in batches.values()]
    if not others or _tally(parts) != _tally(others):
        raise table.error(
            parts[0].line,
            f"{quoted(name)} seems to sum up the other rows, but is not their sum. "
            "Delete it, or rename it if it is an arm.",
        )
    table.notes.setdefault("total", f"Rows of totals, first on line {parts[0].line}, are left out.")


def _tally(parts: list[_Part]) -> tuple[int, int]:
    return sum(part.size for part in parts), sum(part.successes or 0 for part in parts)


def _refuse_running_totals(table: Table, arms: _Arms, column: int) -> None:
    """Adding up running totals would count the early samples many times over."""
    steps = [step for parts in arms.values() for step in itertools.pairwise(parts.values())]
    for sign in (1, -1):  # the newest batch may come last or first
        changes = [
            (sign * (b.size - a.size), sign * ((b.successes or 0) - (a.successes or 0)))
            for a, b in steps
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
    count, successes = _tally(parts)
    if count == 0:
        return 0, math.nan, 0.0
    if is_counts:
        return count, successes / count, successes * (count - successes) / count
    origin = max(parts, key=lambda part: part.size).mean
    mean = origin + math.fsum(part.size * (part.mean - origin) for part in parts) / count
    return count, mean, math.fsum(p.squares + p.size * (p.mean - mean) ** 2 for p in parts)


def _dataset(table: Table, arms: _Arms, is_counts: bool) -> Dataset:
    names = list(arms)
    names = [names[i] for i in numeric_order(names) or range(len(names))]
    rows = [list(arms[name].values()) for name in names]
    if any(len(parts) > 1 for parts in rows):
        table.notes["batches"] = "Each arm's rows were added up, as separate batches."
    counts, means, squares = zip(*(_pooled(parts, is_counts) for parts in rows), strict=True)
    if sum(counts) > LARGEST_COUNT:
        raise table.error(rows[0][0].line, f"the counts add up to more than {LARGEST_COUNT:,}.")
    seen = [mean for mean in means if not math.isnan(mean)] or [0.0]
    low, high = min(seen), max(seen)
    return Dataset(
        layout="counts" if is_counts else "summaries",
        arms=tuple(names),
        counts=np.array(counts, dtype=np.int64),
        means=np.array(means),
        squares=np.array(squares),
        binary=is_counts,
        low=float(low == 1) if is_counts else low,
        high=float(high > 0) if is_counts else high,
        integral=is_counts,
        batches=_batches(arms, names, is_counts),
    )


def _batches(arms: _Arms, names: list[str], is_counts: bool) -> Floats | None:
    parts = [(batch, arm, part) for arm, n in enumerate(names) for batch, part in arms[n].items()]
    if len(parts) == len(names):
        return None
    parts.sort(key=lambda entry: entry[2].line)
    places = {batch: i for i, batch in enumerate(dict.fromkeys(entry[0] for entry in parts))}
    parts.sort(key=lambda entry: places[entry[0]])
    rows = [(arm, *_pooled([part], is_counts)) for _, arm, part in parts if part.size]
    return np.array(rows).reshape(-1, 4)
