"""Reading a file of many tests through a temporary database, one test in memory at a time.

The rows of a test may be scattered through the file. So they are first copied to the database,
which sorts them by test. Each test's dataset is then built, checked and put away until it is asked
for. An error is the one that reading the file from the top would meet first.
"""

from __future__ import annotations

import inspect
import itertools
import operator
import pickle
import re
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from purex.errors import InputError
from purex.files.tables.cells import folded, text_of
from purex.files.tables.dataset import Dataset
from purex.files.tables.names import Names
from purex.files.tables.table import Block, Table, TableError, in_blocks

#: The most tests that one file may hold.
MAX_TESTS = 1_000_000

# This many cells of the `by` column are remembered, which spares most rows a query.
_REMEMBERED_CELLS = 4096

_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*m")

# A test's number is its position in the file. A name may be spelt in several ways, such as with a
# space before it, and `spellings` has each with the line on which it first appears.
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE spellings (stem TEXT, line INTEGER, cell TEXT, test INTEGER,
                        PRIMARY KEY (stem, line)) WITHOUT ROWID;
CREATE TABLE tests (test INTEGER PRIMARY KEY, name TEXT UNIQUE);
CREATE TABLE records (test INTEGER, line INTEGER, cells BLOB);
CREATE TABLE datasets (test INTEGER PRIMARY KEY, pickled BLOB);
"""


class SpooledTests(Mapping[str | None, Dataset]):
    """The dataset that `build` makes of each test's `columns`, by name in the order of the file."""

    def __init__(
        self,
        table: Table,
        blocks: Iterable[Block],
        by: int,
        columns: Sequence[int],
        build: Callable[[Iterable[Block]], Dataset],
    ) -> None:
        # With no name, SQLite makes a private file, which it deletes however the process ends.
        self._database = sqlite3.connect("")
        weakref.finalize(self, self._database.close)
        self._numbering = _TestNumbering(self._database, table, by)
        number = self._numbering.number
        records = (
            (number(test, line), line, pickle.dumps(cells))
            for lines, own in blocks
            for test, line, *cells in zip(own[by], lines, *(own[c] for c in columns), strict=True)
        )
        try:
            self._database.executescript(_SCHEMA)
            unreadable_row = None
            try:
                self._database.executemany("INSERT INTO records VALUES (?, ?, ?)", records)
            except InputError as error:
                unreadable_row = error
            refused_row, refused_test = self._build_datasets(columns, build)
        except sqlite3.OperationalError as error:
            raise InputError(
                f"The tests of {table.name} cannot be sorted in a temporary file: {error}. "
                "Set TMPDIR to a folder with room."
            ) from None
        # Copying stopped at the unreadable row, so a row that was refused comes no later.
        if first_error := refused_row or unreadable_row or refused_test:
            raise first_error

    def _build_datasets(
        self, columns: Sequence[int], build: Callable[[Iterable[Block]], Dataset]
    ) -> tuple[InputError | None, InputError | None]:
        """Store each test's dataset. Return the errors of the first row and first test refused."""
        refused_row: TableError | None = None
        refused_test = None
        records = self._database.execute("SELECT * FROM records ORDER BY test, line")
        for test, own in itertools.groupby(records, key=operator.itemgetter(0)):
            blocks = in_blocks(((line, pickle.loads(cells)) for _, line, cells in own), columns)
            try:
                pickled = pickle.dumps(build(blocks))
            except InputError as error:
                # An error that comes after the last row has been read is of the whole test.
                if inspect.getgeneratorstate(blocks) == inspect.GEN_CLOSED:
                    refused_test = refused_test or error
                elif not isinstance(error, TableError):
                    raise
                elif refused_row is None or error.line < refused_row.line:
                    refused_row = error
            else:
                self._database.execute("INSERT INTO datasets VALUES (?, ?)", (test, pickled))
        return refused_row, refused_test

    def __len__(self) -> int:
        return self._numbering.n_tests

    def __iter__(self) -> Iterator[str]:
        for (name,) in self._database.execute("SELECT name FROM tests ORDER BY test"):
            yield name

    def __getitem__(self, name: str | None) -> Dataset:
        query = "SELECT pickled FROM tests JOIN datasets USING (test) WHERE name = ?"
        found = self._database.execute(query, (name,)).fetchone()
        if found is None:
            raise KeyError(name)
        dataset: Dataset = pickle.loads(found[0])
        return dataset


class _TestNumbering:
    """Numbers the names in the `by` column as `Names` does, but keeps them in the database."""

    def __init__(self, database: sqlite3.Connection, table: Table, column: int) -> None:
        self.n_tests = 0
        self._database = database
        self._table = table
        self._column = column
        self._remembered: dict[str, int] = {}

    def number(self, cell: str, line: int) -> int:
        """The number of the test that a cell names."""
        test = self._remembered.get(cell)
        if test is None:
            if len(self._remembered) == _REMEMBERED_CELLS:
                self._remembered.clear()
            test = self._remembered[cell] = self._look_up(cell, line)
        return test

    def _look_up(self, cell: str, line: int) -> int:
        """Let `Names` judge the cell against the few earlier ones that it could be taken for."""
        stem = _stem(cell)
        query = "SELECT cell, line, test FROM spellings WHERE stem = ? ORDER BY line"
        similar = self._database.execute(query, (stem,)).fetchall()
        tests_by_cell: dict[str, int] = {other: test for other, _, test in similar}
        if cell in tests_by_cell:
            return tests_by_cell[cell]

        names = Names(self._table, ())
        tests_by_index: dict[int, int] = {
            names.index(other, other_line, self._column): test
            for other, other_line, test in similar
        }
        index = names.index(cell, line, self._column)
        test = tests_by_index.get(index)
        if test is None:
            test = self._add_test(names.names[index], line)
        spelling = (stem, line, cell, test)
        self._database.execute("INSERT INTO spellings VALUES (?, ?, ?, ?)", spelling)
        return test

    def _add_test(self, name: str, line: int) -> int:
        test = self.n_tests
        if test == MAX_TESTS:
            cause = f"there are more than {test:,} different names, the limit."
            raise self._table.error(line, cause, self._column)
        self._database.execute("INSERT INTO tests VALUES (?, ?)", (test, name))
        self.n_tests += 1
        return test


def _stem(cell: str) -> str:
    """A text that any two cells share if `Names` takes them for one name, or for nearly one.

    It leaves out case, spacing, terminal colours, a final full stop, and the ".0" of "7.0".
    """
    return folded(_TERMINAL_COLOUR.sub("", text_of(cell))).rstrip(".,;0 ")
