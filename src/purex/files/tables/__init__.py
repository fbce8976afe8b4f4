"""One reader for the tables users keep: CSV, TSV and xlsx.

Reading has three stages. `delimited` or `workbook` gives rows of text, and `table` finds their
header. `layouts` decides from the header what the columns mean. Then `log`, `totals`, `wide` or
`duels` turns the rows into a `Dataset`. Where a file could mean two things, it is refused.
"""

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
