"""Reading a file of many tests through a temporary database, one test in memory at a time.

The rows of a test may be scattered through the file. So they are first copied to the database,
which sorts them by test. Each test's dataset is then built, checked and put away until it is asked
for. An error is the one that reading the file from the top would meet first.
"""

from __future__ import annotations

import inspect
import itertools
import math
import operator
import pickle
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from purex.errors import InputError
from purex.files.tables.dataset import Dataset
from purex.files.tables.gathering import Builder
from purex.files.tables.names import Names, likeness_of
from purex.files.tables.table import Block, in_blocks

#: The most tests that one file may hold.
MAX_TESTS = 1_000_000

# A test's number is its position in the file. Names that a person could take for one share a key,
# and so come together for `Names` to judge. A record has the rows of one test in one block.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -1000;  -- This is in kilobytes. The system caches the file as well.
CREATE TABLE tests (test INTEGER PRIMARY KEY, key TEXT UNIQUE, line INTEGER);
CREATE TABLE records (test INTEGER, line INTEGER, rows BLOB);
CREATE TABLE datasets (test INTEGER PRIMARY KEY, name TEXT UNIQUE, pickled BLOB);
"""


class SpooledTests(Mapping[str | None, Dataset]):
    """The dataset of each test, by its name in the column `by`, in the order of the file."""

    def __init__(self, builder: Builder, blocks: Iterable[Block], by: int) -> None:
        #: The fields that all the datasets share, which are known once all are read.
        self.about: dict[str, Any] = {}
        self._builder, self._table, self._by = builder, builder.table, by
        self._columns = [by, *builder.columns]
        # With no name, SQLite makes a private file, which it deletes however the process ends.
        self._database = sqlite3.connect("")
        weakref.finalize(self, self._database.close)
        try:
            self._database.executescript(_SCHEMA)
            first = min(self._fill(blocks), key=operator.itemgetter(0), default=None)
        except sqlite3.OperationalError as error:
            raise InputError(
                f"The tests of {self._table.name} cannot be sorted in a temporary file: {error}. "
                "Set TMPDIR to a folder with room."
            ) from None
        if first:
            raise first[1]

    def _fill(self, blocks: Iterable[Block]) -> Iterator[tuple[float, InputError]]:
        """Store each test's dataset. Yield each error, with the line by which it would be met."""
        try:
            for block in blocks:
                self._copy(block)
        except InputError as error:
            # Copying stops at an unreadable row, so any row that is refused comes before it.
            yield math.inf, error
        records = self._database.execute("SELECT * FROM records ORDER BY test, line")
        for test, own in itertools.groupby(records, key=operator.itemgetter(0)):
            names = Names(self._table, ())
            rows = itertools.chain.from_iterable(pickle.loads(record[2]) for record in own)
            unread = in_blocks(rows, self._columns)
            try:
                built = self._builder.build(names.checked(block, self._by) for block in unread)
            except InputError as error:
                # An error that comes after the last row has been read is of the whole test.
                is_of_row = inspect.getgeneratorstate(unread) != inspect.GEN_CLOSED
                yield getattr(error, "line", 0) if is_of_row else math.inf, error
            else:
                dataset = (test, names.names[0], pickle.dumps(built, pickle.HIGHEST_PROTOCOL))
                self._database.execute("INSERT INTO datasets VALUES (?, ?, ?)", dataset)

    def _copy(self, block: Block) -> None:
        keys = {cell: likeness_of(cell) for cell in set(block.columns[self._by])}
        tests: dict[str, list[Any]] = {}
        rows = zip(*(block.columns[column] for column in self._columns), strict=True)
        for line, cells in zip(block.lines, rows, strict=True):
            tests.setdefault(keys[cells[0]], []).append((line, cells))
        self._database.executemany(
            "INSERT OR IGNORE INTO tests VALUES (NULL, ?, ?)",
            ((key, own[0][0]) for key, own in tests.items()),
        )
        query = "SELECT line FROM tests WHERE test = ?"
        for (line,) in self._database.execute(query, (MAX_TESTS + 1,)):
            cause = f"there are more than {MAX_TESTS:,} different names, the limit."
            raise self._table.error(line, cause, self._by)
        self._database.executemany(
            "INSERT INTO records SELECT test, ?, ? FROM tests WHERE key = ?",
            ((own[0][0], pickle.dumps(own), key) for key, own in tests.items()),
        )

    def __len__(self) -> int:
        return int(self._database.execute("SELECT max(test) FROM tests").fetchone()[0])

    def __iter__(self) -> Iterator[str]:
        for (name,) in self._database.execute("SELECT name FROM datasets ORDER BY test"):
            yield name

    def __getitem__(self, name: str | None) -> Dataset:
        query = "SELECT pickled FROM datasets WHERE name = ?"
        found = self._database.execute(query, (name,)).fetchone()
        if found is None:
            raise KeyError(name)
        dataset: Dataset = pickle.loads(found[0])
        # This copy is new, so it need not be copied again to be changed.
        vars(dataset).update(self.about)
        return dataset
