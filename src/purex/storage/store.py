"""The experiment store: a SQLite file with a header and a log of events (docs/store.md).

The file is never opened except through SQLite, because closing any other handle on it would drop
this process's locks.
"""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
import struct
import threading
import time
import weakref
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from purex.errors import InputError, PurexError, StoreError
from purex.files.saving import keep_copy
from purex.files.text import FilePath, shown
from purex.storage import database
from purex.storage.tickets import DECIDED, Event

FORMAT = 1
_APPLICATION = int.from_bytes(b"PurX")
_SCHEMA = (
    "CREATE TABLE documents (name TEXT PRIMARY KEY, json TEXT NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE events (position INTEGER PRIMARY KEY, kind INTEGER NOT NULL, "
    "arm INTEGER NOT NULL, number INTEGER NOT NULL, value REAL NOT NULL, squares REAL NOT NULL, "
    "checksum INTEGER NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)
_PACKED = struct.Struct("<qqqdd")
_EVENT = [("kind", "<i8"), ("arm", "<i8"), ("number", "<i8"), ("value", "<f8"), ("squares", "<f8")]
_PAGE = 1 << 16  # events read at a time
_PATIENCE = 120.0  # seconds to wait for another process's lock
_SETTLING = 2.0  # Seconds that a reader allows the owner for making or removing the log.
_LOG_BYTES = 1 << 22  # A larger log is moved into the file. This is about SQLite's own default.
_SETTINGS = (
    "synchronous = FULL",
    "fullfsync = ON",
    "trusted_schema = OFF",
    "wal_autocheckpoint = 0",  # `_move_log` does it instead.
    f"journal_size_limit = {_LOG_BYTES}",
)


class Store:
    def __init__(self, path: FilePath, mode: str) -> None:
        self.name, self.path = _name_of(path), Path(path).resolve()
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"{self.name} is not a file.")
        if not (self.path if mode == "rw" else self.path.parent).exists():
            missing = self.name if mode == "rw" else f"The folder of {self.name}"
            raise InputError(f"{missing} does not exist.")
        self._mode, self._guard, self._closed = mode, threading.RLock(), False
        self._connection: sqlite3.Connection | None = None
        self._unlocked = False  # Whether the connection reads the file without SQLite's locks.
        self._log = database.log_of(self.path)
        self.writable = mode == "rwc" or database.may_write(self.path)
        if mode == "rw" and not database.size_of(self.path):
            # SQLite would delete the log of an empty file, and the log may be all that is left.
            raise InputError(f"{self.name} is empty: it is not a purex store, or is damaged.")
        _LIVE.add(self)
        if self.writable:
            self._connected()
        self._identity = _identity(self.path)
        self.rewind()

    @classmethod
    def create(cls, path: FilePath, header: dict[str, Any]) -> Store:
        """A new store. An existing file is left alone, unless it is empty."""
        taken = InputError(
            f"{_name_of(path)} already exists. Open it to continue its experiment, or choose "
            "another name."
        )
        place = Path(path).resolve()
        if place.is_file() and database.size_of(place):
            raise taken
        if database.is_companion(place):
            raise InputError(
                f"{shown(path)} is a name that SQLite uses for the database beside it. Choose "
                "another name."
            )
        if database.size_of(database.log_of(place)):
            # SQLite will delete this log, which has the last rewards of a store that was moved.
            keep_copy(database.log_of(place))
        store = cls(path, "rwc")
        with store.writing():
            if store._query("SELECT 1 FROM sqlite_master"):
                raise taken
            for statement in _SCHEMA:
                store._query(statement)
            store._put("experiment", header)
        store._query("PRAGMA journal_mode = WAL")  # one flush a commit, and readers never wait
        return store

    @classmethod
    def open(cls, path: FilePath) -> Store:
        store = cls(path, "rw")
        try:
            store._verify()
        except BaseException:
            store.close()
            raise
        return store

    def _verify(self) -> None:
        """Check what the checksums do not cover, since it decides which rows are found at all."""
        schema = self._query("SELECT CAST(sql AS BLOB) FROM sqlite_master")
        intact = [(sql.encode(),) in schema for sql in _SCHEMA if sql.startswith("CREATE")]
        if self._query("PRAGMA application_id") != [(_APPLICATION,)]:
            doubt = ", or is damaged" if any(intact) else ""
            raise InputError(f"{self.name} is not a purex store{doubt}.")
        [(version,)] = self._query("PRAGMA user_version")
        if version > FORMAT:
            raise InputError(
                f"{self.name} has format {version}, so it is from a newer purex or is damaged; "
                f"this one reads up to format {FORMAT}. Upgrade purex-bandits to open it."
            )
        if version < 1 or not all(intact):
            raise self.damaged("its tables are not those of a store")
        if self._query("PRAGMA integrity_check(1)") != [("ok",)]:
            raise self.damaged("SQLite's own check fails")
        [(count, last)] = self._query("SELECT count(*), max(position) FROM events")
        if count != (last or 0):
            raise self.damaged("its events are not numbered in order")

    def _connected(self) -> sqlite3.Connection:
        if self._closed:
            raise StoreError(f"{self.name} has been closed.")
        if self._connection is None:
            self._connection = self._connect()
            self._mode = "rw"
            self._finish = weakref.finalize(self, self._connection.close)
            try:
                if self.writable:
                    for setting in _SETTINGS:
                        self._query(f"PRAGMA {setting}")
                else:
                    self._connection.execute("PRAGMA trusted_schema = OFF")
            except BaseException:
                self._disconnect()
                raise
        return self._connection

    def _connect(self) -> sqlite3.Connection:
        if self.writable:
            parameters = f"mode={self._mode}"
        elif self._unlocked:
            parameters = "immutable=1"
        else:
            parameters = "mode=ro" if database.is_mine(self.path) else "mode=ro&readonly_shm=1"
        try:
            return sqlite3.connect(
                database.address(self.path, parameters),
                uri=True,
                timeout=0.2 if self.writable else 0,  # A reader looks for the log again instead.
                isolation_level=None,
                check_same_thread=False,
            )
        except sqlite3.Error as error:
            raise StoreError(f"{self.name} cannot be opened: {error}.") from None

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection = None
            self._finish()

    def close(self) -> None:
        with self._guard:
            self._closed = True
            self._disconnect()

    def rewind(self) -> None:
        """Have `news` begin again at the first event."""
        self._position = self._checksum = 0

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction. When it ends without an exception, its changes are on the disk."""
        if not self.writable:
            raise StoreError(f"{self.name} or its folder is read-only.")
        if _identity(self.path) != self._identity:
            raise StoreError(f"{self.name} was moved, deleted or replaced while it was open.")
        with self._guard:
            connection = self._connected()
            try:
                if database.size_of(self._log) > _LOG_BYTES:
                    self._move_log()
                self._query("BEGIN IMMEDIATE")
                yield
                self._query("COMMIT")
            except BaseException:
                with contextlib.suppress(sqlite3.Error):
                    connection.rollback()
                raise

    def _move_log(self) -> None:
        """Copy the log into the file (a checkpoint), while no other process can write.

        SQLite's automatic checkpoints run beside other writers. Before SQLite 3.51.3, a commit
        at that very moment can be lost: the "WAL-reset bug". A connection cannot make a
        checkpoint within its own transaction, so one holds the lock and a second does the work.
        """
        self._query("BEGIN IMMEDIATE")
        # If this fails, the events stay in the log and the next write tries again.
        with contextlib.suppress(sqlite3.Error), contextlib.closing(self._connect()) as second:
            for setting in (*_SETTINGS, "wal_checkpoint(PASSIVE)"):
                second.execute(f"PRAGMA {setting}")
        self._query("COMMIT")

    def document(self, name: str) -> Any:
        found = self._query(
            "SELECT CAST(json AS BLOB), checksum FROM documents WHERE name = ?", (name,)
        )
        if len(found) != 1 or zlib.crc32(found[0][0] or b"") != found[0][1]:
            raise self.damaged(f"its record of the {name} is missing or altered")
        return json.loads(found[0][0])

    def news(self) -> Iterator[np.ndarray]:
        """The events not yet seen through this object, as arrays of records."""
        while rows := self._query(
            "SELECT kind, arm, number, value, squares FROM events WHERE position > ? "
            f"ORDER BY position LIMIT {_PAGE}",
            (self._position,),
        ):
            try:
                events = np.array(rows, dtype=_EVENT)
            except (TypeError, ValueError, OverflowError):
                raise self.damaged("an event is not made of numbers") from None
            end, checksum = self._position + len(rows), zlib.crc32(events.tobytes(), self._checksum)
            if self._query("SELECT checksum FROM events WHERE position = ?", (end,)) != [
                (checksum,)
            ]:
                raise self.damaged("its events do not match their checksum")
            self._position, self._checksum = end, checksum
            yield events

    def append(self, events: Sequence[Event]) -> None:
        """Add events, within a transaction that has read all the news."""
        rows = []
        for kind, arm, number, value, squares in events:
            event = (kind, arm, number, value + 0.0, squares + 0.0)  # SQLite has no −0
            self._position += 1
            self._checksum = zlib.crc32(_PACKED.pack(*event), self._checksum)
            rows.append((self._position, *event, self._checksum))
        try:
            self._connected().executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def append_verdict(self, verdict: dict[str, Any]) -> None:
        self._put("verdict", verdict)
        self.append([(DECIDED, 0, 0, 0.0, 0.0)])

    def damaged(self, how: str) -> InputError:
        return InputError(f"{self.name} is damaged: {how}. Restore it from a copy.")

    def _put(self, name: str, document: Any) -> None:
        text = json.dumps(document)
        self._query(
            "INSERT INTO documents VALUES (?, ?, ?)", (name, text, zlib.crc32(text.encode()))
        )

    def _query(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        deadline = time.monotonic() + _PATIENCE
        while True:  # SQLite's own wait is kept short, because it does not hear Ctrl-C
            try:
                with self._guard:
                    if self.writable:
                        return self._connected().execute(statement, values).fetchall()
                    return self._read_only(statement, values)
            except sqlite3.Error as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise self._explained(error) from None
                time.sleep(0.001)
            except UnicodeError:
                raise self.damaged("its schema is not text") from None

    def _read_only(self, statement: str, values: Sequence[Any]) -> list[Any]:
        """Query a store that this process may not write, while its owner may be writing.

        SQLite's locks need the log and its index, and a reader must not make them: the owner could
        not write to them. So while there is no log, the file is read without locks, on a new
        connection each time, and read again if it changed meanwhile.
        """
        deadline = time.monotonic() + _SETTLING
        while True:
            before = _revision(self.path)
            if self._connection is None:
                self._unlocked = not database.size_of(self._log)
            try:
                rows = self._connected().execute(statement, values).fetchall()
            except sqlite3.Error as error:
                self._disconnect()
                database.drop_stray_log(self.path)
                passing = _code(error) in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
                if (not passing and _revision(self.path) == before) or time.monotonic() > deadline:
                    raise
                time.sleep(0.001)
                continue
            if not self._unlocked:
                return rows
            self._disconnect()
            if _revision(self.path) == before:
                return rows

    def _explained(self, error: sqlite3.Error) -> PurexError:
        code = _code(error)
        if code == sqlite3.SQLITE_NOTADB:
            return InputError(f"{self.name} is not a purex store, or is damaged.")
        if code in (0, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT):
            return self.damaged(str(error))
        return StoreError(f"{self.name} cannot be used: {error}.")


def _name_of(path: FilePath) -> str:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InputError(f"A store is the path of a file; got {path!r}.")
    return shown(path)


def _code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _revision(path: Path) -> tuple[int, int] | None:
    """What changes when the file is written to."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _before_fork() -> None:
    """A child that inherits a connection believes it holds locks that it does not. So there is
    none at that moment, and each process connects again when it needs to."""
    stores = sorted(_LIVE, key=id)
    for store in stores:
        store._guard.acquire()
        if store._connection is not None and not store._connection.in_transaction:
            store._disconnect()
    _FORKING.stores = stores


def _after_fork(in_child: bool) -> None:
    for store in vars(_FORKING).pop("stores", ()):
        if in_child:
            store._guard = threading.RLock()
        else:
            store._guard.release()


_LIVE: weakref.WeakSet[Store] = weakref.WeakSet()
_FORKING = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(False),
        after_in_child=lambda: _after_fork(True),
    )
