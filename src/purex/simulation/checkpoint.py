"""Finished runs on disk: an SQLite file, with one transaction for each batch.

Format 1. `sweep` has one row, a JSON object. `jobs` has a name and a JSON description for each job.
`batches` has the runs of a job from `first`: zlib of one signed byte for each run and δ (0
undecided, 1 correct, 2 wrong), then a little-endian 64-bit count for each run, δ and arm.

zlib's checksum covers the runs, but not their job or their numbers. The format leaves SQLite's row
ids free, so the low half of a batch's row id is a checksum of those. A row that SQLite numbered by
itself, as in release 0.1, has none.
"""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from purex.errors import InputError
from purex.simulation.jobs import Batch, Job

FORMAT, FILE_NAME = 1, "runs.db"
_APPLICATION = int.from_bytes(b"PXrn")
_SCHEMA = (
    "CREATE TABLE sweep (description TEXT NOT NULL)",
    "CREATE TABLE jobs (name TEXT PRIMARY KEY, description TEXT NOT NULL)",
    "CREATE TABLE batches (job TEXT NOT NULL, first INTEGER NOT NULL, data BLOB NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)
_SHOWN = ("delta", "seed", "budget", "projector", "kind")  # the others are digests
_CHECKSUM_BITS = 32


class Checkpoint:
    """The runs kept in one folder. Nothing is written until `claim`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.path = Path(folder, FILE_NAME)
        with self._errors():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=30, isolation_level=None)
        self._verified = False

    def close(self) -> None:
        self._db.close()

    def seed(self) -> int | None:
        """The seed of the sweep that is here, if there is one."""
        with self._errors():
            return (self._sweep() or {}).get("seed")

    def check(self, sweep: Mapping[str, Any], jobs: Mapping[str, Any]) -> bool:
        """Whether the sweep with these descriptions was begun here; an error if another was."""
        with self._errors():
            if (kept := self._sweep()) is None:
                return False
            self._require_same(kept, sweep, "")
            for key, text in self._db.execute("SELECT name, description FROM jobs").fetchall():
                if (name := json.loads(key)) in jobs:
                    self._require_same(json.loads(text), jobs[name], f" for {name!r}")
        return True

    def claim(self, sweep: Mapping[str, Any], jobs: Mapping[str, Any]) -> None:
        """Record the descriptions of the sweep and its jobs."""
        with self._errors(), self._db as db:
            db.execute("BEGIN IMMEDIATE")
            if not self.check(sweep, jobs):
                for statement in _SCHEMA:
                    db.execute(statement)
                db.execute("INSERT INTO sweep VALUES (?)", [json.dumps(sweep)])
            rows = [(json.dumps(name), json.dumps(jobs[name])) for name in jobs]
            db.executemany("INSERT OR IGNORE INTO jobs VALUES (?, ?)", rows)

    def load(self, name: str, job: Job) -> Iterator[Batch]:
        shape = len(job.deltas), job.structure.n_arms
        query = "SELECT first, data FROM batches WHERE job = ? ORDER BY first"
        furthest: Batch | None = None
        with self._errors():
            for first, packed in self._db.execute(query, [json.dumps(name)]).fetchall():
                data = zlib.decompress(packed)
                cells = len(data) // (1 + 8 * shape[1])
                verdicts = np.frombuffer(data[:cells], np.int8).reshape(-1, shape[0])
                counts = np.frombuffer(data[cells:], "<i8").reshape(len(verdicts), *shape)
                batch = Batch(first, verdicts, counts)
                if furthest is not None and not _agree(furthest, batch):
                    raise ValueError("it has two different results for one run")
                if furthest is None or batch.runs.stop > furthest.runs.stop:
                    furthest = batch
                yield batch

    def save(self, name: str, batch: Batch) -> None:
        data = zlib.compress(batch.verdicts.tobytes() + batch.counts.astype("<i8").tobytes(), 1)
        key = json.dumps(name)
        with self._errors():
            self._db.execute(
                "INSERT INTO batches (rowid, job, first, data) SELECT "
                f"(((coalesce(max(rowid), 0) >> {_CHECKSUM_BITS}) + 1) << {_CHECKSUM_BITS}) + ?, "
                "?, ?, ? FROM batches",
                (_checksum(key, batch.first), key, batch.first, data),
            )

    def _sweep(self) -> dict[str, Any] | None:
        def number(query: str) -> int:
            return int(self._db.execute(query).fetchone()[0])

        if not self._verified and self._db.execute("PRAGMA integrity_check(1)").fetchall() != [
            ("ok",)
        ]:
            raise ValueError("SQLite's own check fails")
        if number("SELECT count(*) FROM sqlite_master") == 0:
            return None
        if number("PRAGMA application_id") != _APPLICATION:
            raise ValueError("it is another program's database")
        if (version := number("PRAGMA user_version")) > FORMAT:
            raise InputError(
                f"{self.path} has format {version}, and this purex reads up to {FORMAT}. "
                "It is newer, or damaged. Upgrade purex to go on with it."
            )
        if not self._verified:
            self._verify_rows()
            self._verified = True
        return dict(json.loads(self._db.execute("SELECT description FROM sweep").fetchone()[0]))

    def _verify_rows(self) -> None:
        """See that each batch still has the job and the numbers that it was saved with."""
        schema = self._db.execute("SELECT sql FROM sqlite_master").fetchall()
        if any((sql,) not in schema for sql in _SCHEMA if sql.startswith("CREATE")):
            raise ValueError("its tables are not those of a checkpoint")
        rows = self._db.execute("SELECT rowid, job, first FROM batches ORDER BY rowid").fetchall()
        jobs = {key for (key,) in self._db.execute("SELECT name FROM jobs")}
        previous = 0
        for rowid, key, first in rows:
            if key not in jobs or not isinstance(first, int) or first < 0:
                raise ValueError("some runs have no job or no number")
            sequence, checksum = divmod(rowid, 1 << _CHECKSUM_BITS)
            numbered_by_sqlite = sequence == 0 or rowid == previous + 1
            if not numbered_by_sqlite and checksum != _checksum(key, first):
                raise ValueError("some runs do not match their checksum")
            previous = rowid

    def _require_same(self, kept: Mapping[str, Any], asked: Mapping[str, Any], where: str) -> None:
        for key, value in asked.items():
            if kept.get(key) != value:
                detail = f" ({kept.get(key)} there, {value} here)" if key in _SHOWN else ""
                raise InputError(
                    f"{self.path} belongs to another sweep: the {key} differs{where}{detail}. "
                    "Restore that setting, or choose another folder."
                )

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (OSError, sqlite3.Error, zlib.error, ValueError, TypeError) as error:
            # SQLite's general error, or none at all, is about the content and not the disk.
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
            unusable = isinstance(error, sqlite3.OperationalError) and code != sqlite3.SQLITE_ERROR
            if unusable or isinstance(error, OSError):
                raise InputError(f"Runs cannot be kept in {self.path.parent}: {error}.") from None
            raise InputError(
                f"{self.path} is damaged, or is not purex's: {error}. Choose another folder."
            ) from None


def _checksum(key: str, first: int) -> int:
    return zlib.crc32(f"{key} {first}".encode())


def _agree(earlier: Batch, later: Batch) -> bool:
    """Whether the runs in both are the same, as they are if two processes played them."""
    shared = earlier.counts[later.first - earlier.first :][: len(later.counts)]
    return np.array_equal(shared, later.counts[: len(shared)])
