"""One reader for the tables that users keep, in files or data frames.

Each of the `readers` gives a `Table`, which yields columns of text. `roles` decides what they mean,
from their names (`vocabulary`) and their values (`survey`). Then `rewards`, `totals` or `duels`
builds a `Dataset`. A table that could mean two things (`doubts`) is refused, with `advice` on each.
"""

from purex.files.tables.dataset import Dataset
from purex.files.tables.names import find_names
from purex.files.tables.numbers import Numbers, is_missing
from purex.files.tables.read import read_data
from purex.files.tables.readers import read_rows
from purex.files.tables.request import LAYOUTS
from purex.files.tables.table import Table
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
