"""A file of the counts of periods, such as a daily export of visitors and conversions.

It has a row for each period and *variant*, which is whatever traffic is sent to: an arm, or an item
with several outcomes. Each outcome has columns of its own, or else rows of its own that are named
"variant: outcome".
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from purex.errors import InputError
from purex.families import Family
from purex.files.count_columns import CountColumns, Measure, find_count_columns, has_counts
from purex.files.tables import Numbers, Table, find_names, is_missing
from purex.files.tables.cells import quoted
from purex.files.tables.dates import in_fixed_order, in_order, is_date, period_of
from purex.files.tables.names import is_total
from purex.files.tables.readers import open_table
from purex.paths import FilePath
from purex.storage.period_labels import period_key

# Traffic that is ramped up also grows, so running totals are suspected only over so many periods.
_FEWEST_RUNNING_TOTALS = 3


@dataclass(frozen=True)
class Row:
    """What a period's row says about one arm. None stands for an empty cell."""

    line: int
    n: int | None
    mean: float | None
    sd: float | None
    share: float | None

    @property
    def is_filled(self) -> bool:
        return self.n == 0 or (self.n is not None and self.mean is not None)


@dataclass
class PeriodRows:
    """The rows of one period, by the index of their arm."""

    label: str | None
    line: int
    rows: dict[int, Row] = field(default_factory=dict)
    #: A row that sums up the others, as its line and its count.
    total: tuple[int, int] | None = None

    @property
    def is_mature(self) -> bool:
        """Whether every outcome is filled in."""
        return all(row.is_filled for row in self.rows.values())


def open_counts(path: FilePath, sheet: str | int | None = None) -> Table:
    """Open a table of counts."""
    return open_table(path, sheet, has_counts)


def read_counts(
    table: Table,
    arms: Sequence[str],
    variants: Mapping[str, Sequence[int]],
    families: Sequence[Family],
    *,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    needs_newest: bool = False,
) -> list[PeriodRows]:
    """The periods in a table, oldest first. `variants` has the indices of each one's arms.

    Labels that do not show the order of time get a fixed one, or with `needs_newest` are refused.
    """
    found = find_count_columns(table, arms, variants, families, columns or {})
    targets = {name: [arm] for arm, name in enumerate(arms)} if found.has_row_an_arm else variants
    reader = _RowReader(table, found, families, decimal)
    names, looked_up = list(targets), dict[str, int | None]()
    periods: dict[str, PeriodRows] = {}
    for line, cells in table.rows():
        label = None if found.period is None else table.text(cells[found.period])
        name = table.text(cells[found.arm])
        if label is not None and (is_total(label) or (not label and is_total(name))):
            table.notes.setdefault("total", f"Rows of totals, first on line {line}, are left out.")
            continue
        if name not in looked_up:
            looked_up[name] = _find_variant(table, line, found.arm, name, names)
        if label == "":
            raise table.error(line, "the period is missing. Fill it in on every row.", found.period)
        period = periods.setdefault(period_key(label or ""), PeriodRows(label, line))
        if (variant := looked_up[name]) is None:
            period.total = line, reader.count(line, cells)
            continue
        for arm, measure in zip(targets[names[variant]], found.measures, strict=True):
            if arm in period.rows:
                raise table.error(line, _repeated(name, period.rows[arm].line, label))
            period.rows[arm] = reader.row(line, cells, arm, measure)
    if not any(period.rows for period in periods.values()):
        raise table.error(table.header_line, "there are no counts under the header.")

    # A key rewrites 13/03/2026, which is what shows that 12/03/2026 has its day first.
    by_name = {
        period_of(period.label, False) if period.label and is_date(period.label) else key: period
        for key, period in periods.items()
    }
    in_time = in_order(list(by_name))
    oldest_first = [by_name[name] for name in in_fixed_order(list(by_name))]
    if in_time is None:
        doubt = "labels do not show the order of the periods"
        if needs_newest:
            cause = f"the {doubt}, so the newest are not known. Write dates like 2026-03-02."
            raise table.error(oldest_first[0].line, cause, found.period)
        table.notes["order"] = f"The {doubt}, so new ones are taken in the order of their labels."
    for period in oldest_first:
        _check_total(table, period, variants)
    if found.period is not None and not found.period_was_named:
        _refuse_running_totals(table, [by_name[name] for name in in_time or by_name], found.period)
    if unused := [name for i, name in enumerate(table.header) if name and i not in found.used()]:
        table.notes["unused"] = f"Columns not used: {', '.join(map(quoted, unused))}."
    return oldest_first


class _RowReader:
    """Turns the cells of a row into numbers."""

    def __init__(
        self, table: Table, columns: CountColumns, families: Sequence[Family], decimal: str | None
    ) -> None:
        self._table, self._columns, self._families = table, columns, families
        measures = columns.measures
        counts = [columns.n, *(each.column for each in measures if each.kind == "successes")]
        values = [each.column for each in measures if each.kind != "successes"]
        values += [each.sd for each in measures if each.sd is not None]
        values += [] if columns.share is None else [columns.share]
        # Each column has a reader of its own, since a rate in % may stand beside a sum in $.
        self._numbers = {i: Numbers(table, values, counts, decimal) for i in (*counts, *values)}

    def count(self, line: int, cells: list[str]) -> int:
        column = self._columns.n
        return self._numbers[column].count(cells[column], line, column)

    def row(self, line: int, cells: list[str], arm: int, measure: Measure) -> Row:
        is_blank = is_missing(cells[self._columns.n]) and is_missing(cells[measure.column])
        n = None if is_blank else self.count(line, cells)
        column = measure.column
        mean = self._value(line, cells, column, is_count=measure.kind == "successes")
        if n is not None and mean is not None and measure.kind != "mean":
            if mean and not n:
                raise self._table.error(line, f"there is {mean:g} from no visitors at all.", column)
            if measure.kind == "successes" and mean > n and self._families[arm].high <= 1:
                cause = f"there are {mean:,.0f} successes in only {n:,} trials."
                raise self._table.error(line, cause, column)
            mean = mean / n if n else 0.0
        sd = self._value(line, cells, measure.sd)
        return Row(line, n, mean, sd, self._value(line, cells, self._columns.share))

    def _value(
        self, line: int, cells: list[str], column: int | None, is_count: bool = False
    ) -> float | None:
        if column is None or is_missing(cells[column]):
            return None
        numbers = self._numbers[column]
        return (numbers.count if is_count else numbers.value)(cells[column], line, column)


def _find_variant(table: Table, line: int, column: int, name: str, names: list[str]) -> int | None:
    """The position of a row's name; None if the row sums up the others."""
    if not name:
        cause = "the name is missing. Fill it in, or delete the row if it is a note."
        raise table.error(line, cause, column)
    try:
        return find_names([name], names)[0]
    except InputError as error:
        if is_total(name):
            return None
        cause = str(error)
        raise table.error(line, cause[0].lower() + cause[1:], column) from None


def _repeated(name: str, first_line: int, label: str | None) -> str:
    cause = f"the arm {quoted(name)} is also on line {first_line}"
    if label is None:
        return f"{cause}. For several periods, name their column with --columns period=NAME."
    return f"{cause}, for the same period. Add its rows up into one."


def _check_total(table: Table, period: PeriodRows, variants: Mapping[str, Sequence[int]]) -> None:
    """Pass over a row called "Total" if it is the sum of the others, and refuse it if not."""
    if period.total is None:
        return
    line, total = period.total
    rows = [period.rows[arms[0]] for arms in variants.values() if arms[0] in period.rows]
    if total != sum(row.n or 0 for row in rows):
        raise table.error(line, "this seems to sum up the other rows, but is not their sum.")
    table.notes.setdefault("total", f"Rows of totals, first on line {line}, are left out.")


def _refuse_running_totals(table: Table, periods: Sequence[PeriodRows], column: int) -> None:
    """Taking running totals for periods would count the early visitors many times over."""
    mature = [period for period in periods if period.is_mature]
    steps = [
        (row.n - was.n, row.n * (row.mean or 0.0) - was.n * (was.mean or 0.0))
        for before, after in itertools.pairwise(mature)
        for arm, row in after.rows.items()
        if (was := before.rows.get(arm)) and row.n is not None and was.n is not None
    ]
    grow = all(more > 0 and (won > 0 or math.isclose(won, 0, abs_tol=1e-6)) for more, won in steps)
    if len(mature) >= _FEWEST_RUNNING_TOTALS and steps and grow:
        raise table.error(
            mature[1].line,
            "every arm's numbers only grow with time, as running totals do. Each period needs its "
            "own counts. If these are, say so with "
            f"--columns period={quoted(table.header[column])}.",
        )
