"""From a file to datasets."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from purex.files.tables.cells import listed
from purex.files.tables.dataset import Dataset
from purex.files.tables.duels import read_duels
from purex.files.tables.layouts import Columns, Request, assign_roles
from purex.files.tables.log import read_log
from purex.files.tables.table import Table
from purex.files.tables.totals import read_totals
from purex.files.tables.wide import read_wide
from purex.files.text import FilePath

_READERS = {
    "log": read_log,
    "counts": read_totals,
    "summaries": read_totals,
    "wide": read_wide,
    "duels": read_duels,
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
) -> dict[str | None, Dataset]:
    """Read the rewards in a CSV, TSV or xlsx file.

    Parameters
    ----------
    layout
        "log", "counts", "summaries", "wide" or "duels". By default the column names decide.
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

    Returns
    -------
    dict
        A dataset for each value of `by`, in the order of the file. Without `by` the key is None.

    Raises
    ------
    InputError
        If anything cannot be read, or can be read in two ways. It gives the line and the cause.
    """
    request = Request(layout, dict(columns or {}), by, decimal, frozenset(names))
    table = Table(path, sheet, request.recognises)
    layout, roles = assign_roles(table, request)
    datasets = _READERS[layout](table, request, roles)

    used = {*roles.values(), None if by is None else table.column(by)}
    if roles and (unused := [n for i, n in enumerate(table.header) if n and i not in used]):
        table.notes["unused"] = f"Columns not used: {listed(unused)}."
    notes = tuple(table.notes.values())
    for key, data in datasets.items():
        datasets[key] = dataclasses.replace(data, notes=notes)
    return datasets
