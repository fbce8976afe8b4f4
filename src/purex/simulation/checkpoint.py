"""Finished runs on disk: an SQLite file, with one transaction for each batch.

Format 1. `sweep` has one row, a JSON object. `jobs` has a name and a JSON description for each job.
`batches` has the runs of a job from `first`: zlib of one signed byte for each run and δ (0
undecided, 1 correct, 2 wrong), then a little-endian 64-bit count for each run, δ and arm.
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


class Checkpoint:
    """The runs kept in one folder. Nothing is written until `claim`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.path = Path(folder, FILE_NAME)
        with self._errors():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=30, isolation_level=None)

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
        query = "SELECT first, data FROM batches WHERE job = ?"
        with self._errors():
            for first, packed in self._db.execute(query, [json.dumps(name)]).fetchall():
                if first < 0:
                    raise ValueError("a run has a negative number")
                data = zlib.decompress(packed)
                cells = len(data) // (1 + 8 * shape[1])
                verdicts = np.frombuffer(data[:cells], np.int8).reshape(-1, shape[0])
                yield Batch(first, verdicts, np.frombuffer(data[cells:], "<i8").reshape(-1, *shape))

    def save(self, name: str, batch: Batch) -> None:
        data = zlib.compress(batch.verdicts.tobytes() + batch.counts.astype("<i8").tobytes(), 1)
        with self._errors():
            row = json.dumps(name), batch.first, data
            self._db.execute("INSERT INTO batches VALUES (?, ?, ?)", row)

    def _sweep(self) -> dict[str, Any] | None:
        def number(query: str) -> int:
            return int(self._db.execute(query).fetchone()[0])

        if number("SELECT count(*) FROM sqlite_master") == 0:
            return None
        if number("PRAGMA application_id") != _APPLICATION:
            raise ValueError("it is another program's database")
        if (version := number("PRAGMA user_version")) > FORMAT:
            raise InputError(
                f"{self.path} has format {version}, and this purex reads up to {FORMAT}. "
                "Upgrade purex to go on with it."
            )
        return dict(json.loads(self._db.execute("SELECT description FROM sweep").fetchone()[0]))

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
        except (OSError, sqlite3.OperationalError) as error:
            raise InputError(f"Runs cannot be kept in {self.path.parent}: {error}.") from None
        except (sqlite3.Error, zlib.error, ValueError, TypeError) as error:
            raise InputError(
                f"{self.path} is damaged, or is not purex's: {error}. Choose another folder."
            ) from None
