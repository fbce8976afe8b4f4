"""One reader for the tables users keep: CSV, TSV and xlsx."""

from purex.files.tables.dataset import Dataset
from purex.files.tables.layouts import LAYOUTS
from purex.files.tables.names import find_names
from purex.files.tables.numbers import Numbers, is_missing
from purex.files.tables.read import read_data
from purex.files.tables.table import Table, read_rows
from purex.files.tables.write import format_rows, write_rows

__all__ = [
    "LAYOUTS",
    "Dataset",
    "Numbers",
    "Table",
    "find_names",
    "format_rows",
    "is_missing",
    "read_data",
    "read_rows",
    "write_rows",
]
