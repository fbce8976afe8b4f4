"""Finished runs on disk: an SQLite file, with one transaction for each batch.

Format 1. `sweep` has one row, a JSON object. `jobs` has a name and a JSON description for each job.
`batches` has the runs of a job from `first`: zlib of one signed byte for each run and δ (0
undecided, 1 correct, 2 wrong), then a little-endian 64-bit count for each run, δ and arm.

Format 2 is written only for jobs with actions, costs or a limit on cost. The counts are followed by
a record for each run and δ: its pulls, their cost as a double, and the pulls of each action if the
structure lists its own. Each number has 64 bits, and is little-endian.

zlib's checksum covers the runs, but not their job or their numbers. The format leaves SQLite's row
ids free, so the low half of a batch's row id is a checksum of those. A row that SQLite numbered by
itself, as in release 0.1, has none.
"""

from __future__ import annotations

import contextlib
import dataclasses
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
from purex.storage import database
from purex.storage.file_format import FileFormat, is_blank, passes_integrity_check, version_of

FILE_NAME = "runs.db"
FORMAT = FileFormat(
    signature=b"PXrn",
    version=1,
    tables=(
        "CREATE TABLE sweep (description TEXT NOT NULL)",
        "CREATE TABLE jobs (name TEXT PRIMARY KEY, description TEXT NOT NULL)",
        "CREATE TABLE batches (job TEXT NOT NULL, first INTEGER NOT NULL, data BLOB NOT NULL)",
    ),
)
FORMAT_WITH_SPENDING = dataclasses.replace(FORMAT, version=2)
# A description has these keys only if they are set.
_OPTIONAL_KEYS = ("list of costs", "max_cost")
# A message may quote these parts of a description. The others are digests.
_READABLE_KEYS = ("delta", "seed", "budget", "max_cost", "projector", "kind")
# This many low bits of a batch's row id are a checksum. The bits above them count the batches.
_CHECKSUM_BITS = 32
# Each count of samples is kept in this form.
_COUNT = np.dtype("<i8")
# This is zlib's fastest level, because a batch is saved several times a second.
_COMPRESSION_LEVEL = 1
# A statement waits this long for another process that is saving to the same folder.
_LOCK_WAIT_SECONDS = 30


class Checkpoint:
    """The runs kept in one folder. Nothing is written until `claim`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.path = Path(folder, FILE_NAME)
        with self._explaining_errors():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = database.connect(self.path, "mode=rwc", _LOCK_WAIT_SECONDS)
        self._verified = False

    def close(self) -> None:
        """Let go of the file."""
        self._db.close()

    def seed(self) -> int | None:
        """The seed of the sweep that is here, if there is one."""
        with self._explaining_errors():
            return (self._sweep() or {}).get("seed")

    def names_another(self, key: str, fingerprint: str) -> bool:
        """Whether a sweep is here whose description has something else under this key."""
        with self._explaining_errors():
            return bool((self._sweep() or {}).get(key, fingerprint) != fingerprint)

    def check(self, sweep: Mapping[str, Any], jobs: Mapping[str, Any]) -> bool:
        """Whether the sweep with these descriptions was begun here; an error if another was."""
        with self._explaining_errors():
            if (kept := self._sweep()) is None:
                return False
            self._require_same(kept, sweep, "")
            for key, text in self._db.execute("SELECT name, description FROM jobs").fetchall():
                if (name := json.loads(key)) in jobs:
                    self._require_same(json.loads(text), jobs[name], f" for {name!r}")
        return True

    def claim(
        self, sweep: Mapping[str, Any], jobs: Mapping[str, Any], keeps_spending: bool = False
    ) -> None:
        """Record the descriptions of the sweep and its jobs."""
        with self._explaining_errors(), self._db as db:
            db.execute("BEGIN IMMEDIATE")
            if not self.check(sweep, jobs):
                (FORMAT_WITH_SPENDING if keeps_spending else FORMAT).set_up(self._query)
                db.execute("INSERT INTO sweep VALUES (?)", [json.dumps(sweep)])
            rows = [(json.dumps(name), json.dumps(jobs[name])) for name in jobs]
            db.executemany("INSERT OR IGNORE INTO jobs VALUES (?, ?)", rows)

    def load(self, name: str, job: Job) -> Iterator[Batch]:
        """The batches kept for a job, in order. They overlap if two processes played a run."""
        query = "SELECT first, data FROM batches WHERE job = ? ORDER BY first"
        furthest: Batch | None = None
        with self._explaining_errors():
            for first, compressed in self._db.execute(query, [json.dumps(name)]).fetchall():
                batch = _decode_batch(first, compressed, job)
                if furthest is not None and not _agree(furthest, batch):
                    raise ValueError("it has two different results for one run")
                if furthest is None or batch.runs.stop > furthest.runs.stop:
                    furthest = batch
                yield batch

    def save(self, name: str, batch: Batch) -> None:
        """Add a batch of the job with this name, in a transaction of its own."""
        data = _encode_batch(batch)
        key = json.dumps(name)
        with self._explaining_errors():
            self._db.execute(
                "INSERT INTO batches (rowid, job, first, data) SELECT "
                f"(((coalesce(max(rowid), 0) >> {_CHECKSUM_BITS}) + 1) << {_CHECKSUM_BITS}) + ?, "
                "?, ?, ? FROM batches",
                (_checksum(key, batch.first), key, batch.first, data),
            )

    def _query(self, statement: str) -> list[Any]:
        return self._db.execute(statement).fetchall()

    def _sweep(self) -> dict[str, Any] | None:
        """The description of the sweep that is here, if any. The first call checks the file."""
        if not self._verified and not passes_integrity_check(self._query):
            raise ValueError("SQLite's own check fails")
        if is_blank(self._query):
            return None
        if not FORMAT.has_signature(self._query):
            raise ValueError("it is another program's database")
        if (version := version_of(self._query)) > (newest := FORMAT_WITH_SPENDING.version):
            raise InputError(
                f"{self.path} has format {version}, and this purex reads up to {newest}. "
                "It is newer, or damaged. Upgrade purex to go on with it."
            )
        if not self._verified:
            self._verify_rows()
            self._verified = True
        return dict(json.loads(self._db.execute("SELECT description FROM sweep").fetchone()[0]))

    def _verify_rows(self) -> None:
        """See that each batch still has the job and the numbers that it was saved with."""
        if not all(FORMAT.intact_tables(self._query)):
            raise ValueError("its tables are not those of a checkpoint")
        rows = self._query("SELECT rowid, job, first FROM batches ORDER BY rowid")
        jobs = {key for (key,) in self._query("SELECT name FROM jobs")}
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
        """Raise at the first setting that is asked for and is not the one that was kept."""
        for key, value in {**dict.fromkeys(_OPTIONAL_KEYS), **asked}.items():
            if kept.get(key) != value:
                detail = f" ({kept.get(key)} there, {value} here)" if key in _READABLE_KEYS else ""
                raise InputError(
                    f"{self.path} belongs to another sweep: the {key} differs{where}{detail}. "
                    "Restore that setting, or choose another folder."
                )

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Turn any failure into an InputError that blames the folder or the file's content."""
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


def _encode_batch(batch: Batch) -> bytes:
    """A batch in the form that the module's docstring gives."""
    data = batch.verdicts.tobytes() + batch.counts.astype(_COUNT).tobytes()
    if batch.spending is not None:
        data += batch.spending.tobytes()
    return zlib.compress(data, _COMPRESSION_LEVEL)


def _decode_batch(first: int, compressed: bytes, job: Job) -> Batch:
    """The batch that `_encode_batch` wrote. The job gives the shape of its arrays."""
    n_deltas = len(job.deltas)
    n_arms = job.structure.n_arms
    data = zlib.decompress(compressed)
    spending_type = job.spending_type() if job.keeps_spending else None
    # Each pair of a run and a δ takes one byte for its verdict, a count for each arm, and perhaps a
    # record of its spending.
    counts_size = _COUNT.itemsize * n_arms
    spending_size = 0 if spending_type is None else spending_type.itemsize
    n_verdicts, left_over = divmod(len(data), 1 + counts_size + spending_size)
    if left_over:
        raise ValueError("some runs have the wrong length")
    verdicts = np.frombuffer(data[:n_verdicts], np.int8).reshape(-1, n_deltas)
    end = n_verdicts * (1 + counts_size)
    counts = np.frombuffer(data[n_verdicts:end], _COUNT).reshape(len(verdicts), n_deltas, n_arms)
    if spending_type is None:
        return Batch(first, verdicts, counts)
    spending = np.frombuffer(data[end:], spending_type).reshape(verdicts.shape)
    return Batch(first, verdicts, counts, spending)


def _checksum(key: str, first: int) -> int:
    """The checksum of a batch's job and of the number of its first run."""
    return zlib.crc32(f"{key} {first}".encode())


def _agree(earlier: Batch, later: Batch) -> bool:
    """Whether the runs in both are the same, as they are if two processes played them."""
    shared = earlier.counts[later.first - earlier.first :][: len(later.counts)]
    return np.array_equal(shared, later.counts[: len(shared)])
