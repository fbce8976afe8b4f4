"""From a file to datasets."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping

from purex.files.tables.cells import listed
from purex.files.tables.dataset import Dataset
from purex.files.tables.duels import read_duels
from purex.files.tables.layouts import Columns, Outcomes, Request, assign_roles
from purex.files.tables.log import read_log
from purex.files.tables.pulls import read_pulls
from purex.files.tables.table import Table
from purex.files.tables.totals import read_totals
from purex.files.tables.wide import read_wide
from purex.paths import FilePath

#: A reader takes the table, the request and the column of each role. It returns the datasets.
_Reader = Callable[[Table, Request, dict[str, int]], Mapping[str | None, Dataset]]

_READERS: dict[str, _Reader] = {
    "log": read_log,
    "counts": read_totals,
    "summaries": read_totals,
    "wide": read_wide,
    "duels": read_duels,
    "pulls": read_pulls,
}


def read_data(
    path: FilePath,
    *,
    layout: str | None = None,
    columns: Columns | None = None,
    by: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    names: Iterable[str] = (),
    outcomes: Outcomes | None = None,
) -> Mapping[str | None, Dataset]:
    """Read the rewards in a CSV, TSV or xlsx file.

    Parameters
    ----------
    path
        The file.
    layout
        "log", "counts", "summaries", "wide", "duels" or "pulls". By default the column names
        decide.
    columns
        The column for each role whose name is not a usual one, as in ``{"reward": "latency"}``.
    by
        A column that splits the file into separate tests.
    decimal
        "." or ",", for a file whose numbers do not show which it uses.
    sheet
        The name of a workbook's sheet, or its position counted from 1.
    names
        Names known to be arms, such as a problem's. They are not questioned for differing only in
        case, or for looking like a total or a row label.
    outcomes
        What the problem says about the outcomes of a pull, if there are several.

    Returns
    -------
    Mapping
        A dataset for each value of `by`, in the order of the file. Without `by` the key is None.
        The tests of a log, of counts and of summaries wait on disk until they are looked up.

    Raises
    ------
    InputError
        If anything cannot be read, or can be read in two ways. It gives the line and the cause.
    """
    request = Request(layout, dict(columns or {}), by, decimal, frozenset(names), outcomes)
    table = Table(path, sheet, request.recognises)
    layout, roles = assign_roles(table, request)
    datasets = _READERS[layout](table, request, roles)

    # These two layouts say for themselves which columns they did not take.
    if layout not in ("wide", "pulls"):
        used = {*roles.values(), None if by is None else table.column(by)}
        unused = [name for column, name in enumerate(table.header) if name and column not in used]
        if unused:
            table.notes["unused"] = f"Columns not used: {listed(unused)}."
    return _WithNotes(datasets, tuple(table.notes.values()))


class _WithNotes(Mapping[str | None, Dataset]):
    """Datasets, each with the notes on the whole file, which are known only once all are read."""

    def __init__(self, datasets: Mapping[str | None, Dataset], notes: tuple[str, ...]) -> None:
        self._datasets = datasets
        self._notes = notes

    def __len__(self) -> int:
        return len(self._datasets)

    def __iter__(self) -> Iterator[str | None]:
        return iter(self._datasets)

    def __getitem__(self, name: str | None) -> Dataset:
        return dataclasses.replace(self._datasets[name], notes=self._notes)
