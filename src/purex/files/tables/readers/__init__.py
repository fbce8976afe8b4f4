"""Choosing the reader for a file, by its content and not its name, or for data in memory."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from purex.errors import InputError
from purex.files.eval_logs import read_logs
from purex.files.tables.cells import keyword
from purex.files.tables.readers.delimited import DelimitedFile
from purex.files.tables.readers.frames import Frames, is_parquet
from purex.files.tables.readers.grid import Grid, Recogniser
from purex.files.tables.readers.records import Records, read_json, records_in
from purex.files.tables.readers.workbook import is_workbook, read_sheet
from purex.files.tables.request import Request
from purex.files.tables.table import Table
from purex.paths import FilePath, shown


def read_rows(
    path: FilePath, *, expect: Sequence[str] = (), sheet: str | int | None = None
) -> Table:
    """Open a table. Column names in `expect` help to find its header."""
    wanted = {keyword(name) for name in expect}
    return open_table(path, sheet, lambda row: bool(wanted) and wanted <= set(map(keyword, row)))


def open_logs(data: Any, request: Request) -> Table | None:
    """The scores in the logs of an evaluation, at one path or several; None for anything else."""
    paths = data if isinstance(data, list) else [data]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        return None
    if (logs := read_logs(data, columns=request.columns, by=request.by)) is None:
        if isinstance(data, list):
            raise InputError("Only the logs of evaluations can be read from several files at once.")
        return None
    table = Records(shown(paths[0]), logs[0])
    table.notes |= {note: note for note in logs[1]}
    return table


def open_table(data: Any, sheet: str | int | None, recognise: Recogniser) -> Table:
    """The table in a file, a data frame, a list of records or a mapping of columns."""
    is_path = isinstance(data, str | os.PathLike)
    name = shown(data) if is_path else "The data"
    if is_path and is_workbook(data):
        name, rows = read_sheet(data, sheet)
        return Grid(name, [(range(1, len(rows) + 1), rows)], recognise)
    if sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheet {sheet!r}.")
    if isinstance(data, Mapping | list):
        return Records(name, records_in(data, name).__iter__)
    if not is_path or is_parquet(data):
        return Frames(name, data, is_path)
    if table := read_json(data):
        return table
    text = DelimitedFile(data, recognise)
    return Grid(name, text, recognise, text.delimiter)
