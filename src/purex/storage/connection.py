"""The connection to a store's file, which other threads, processes and users may share.

Here "the log" is always SQLite's write-ahead log: the file NAME-wal, which holds the transactions
that have not yet been moved into the store's own file.

The file is never opened except by SQLite, because closing any other handle on it would drop this
process's locks.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from purex.errors import InputError, PurexError, StoreError
from purex.storage import database

Value = TypeVar("Value")

# A statement waits this long in all for another process to release its lock.
_LOCK_WAIT_SECONDS = 120.0
# SQLite does not hear Ctrl-C while it waits, so it waits only this long at a time.
_SQLITE_WAIT_SECONDS = 0.2
# A reader allows the store's owner this long for making or removing the log.
_LOG_CHANGE_SECONDS = 2.0
# This pause between two attempts lets the other process get on.
_RETRY_PAUSE_SECONDS = 0.001
# A log larger than this is moved into the file. The size is about SQLite's own default.
_MAX_LOG_BYTES = 1 << 22
# An extended error code of SQLite has the primary code in its lowest byte.
_PRIMARY_CODE_MASK = 0xFF
# An error that Python's sqlite3 raises by itself, as for text that it cannot decode, has no code.
_NO_CODE = 0

_WRITER_SETTINGS = (
    # A commit returns only once it is on the disk. macOS needs the second setting for that.
    "synchronous = FULL",
    "fullfsync = ON",
    # A store may come from anyone, so its schema may not call functions with side effects.
    "trusted_schema = OFF",
    # SQLite must not move the log by itself; `_move_log` says why.
    "wal_autocheckpoint = 0",
    f"journal_size_limit = {_MAX_LOG_BYTES}",
)


class StoreConnection:
    """Runs statements on a store's file, waits for locks, and turns SQLite's errors into purex's.

    Parameters
    ----------
    path
        The file, as an absolute path.
    name
        What messages call it.
    create
        Whether to make the file if it is missing.
    """

    def __init__(self, path: Path, name: str, *, create: bool) -> None:
        self.path = path
        self.name = name
        self.writable = create or database.may_write(path)
        self._may_create = create
        self._log = database.log_of(path)
        self._thread_lock = threading.RLock()
        self._closed = False
        # SQLite's own connection is dropped before a fork, and made again when it is needed.
        self._sqlite: sqlite3.Connection | None = None
        self._reads_without_locks = False
        _ALL_CONNECTIONS.add(self)
        if self.writable:
            self._connected()
        self._inode = _inode_of(path)

    def close(self) -> None:
        """Let go of the file for good."""
        with self._thread_lock:
            self._closed = True
            self._disconnect()

    def query(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        """Run a statement and return its rows, waiting if another process holds the lock."""
        return self._run(lambda sqlite: sqlite.execute(statement, values).fetchall())

    def raw_reader(self) -> database.ReadBytes:
        """The bytes that the file would have if the log were moved into it now. Use it at once.

        With no log they are read from the file, which another process may yet change meanwhile.
        Otherwise SQLite makes an image in memory, which is slower, and fails beyond 2 GB.
        """
        if not database.size_of(self._log) and (read := database.borrow_reader(self.path)):
            return read
        image = memoryview(self._run(lambda sqlite: sqlite.serialize()))
        return lambda offset, size: image[offset : offset + size]

    def _run(
        self, request: Callable[[sqlite3.Connection], Value], wait: float | None = None
    ) -> Value:
        deadline = time.monotonic() + (_LOCK_WAIT_SECONDS if wait is None else wait)
        while True:
            try:
                with self._thread_lock:
                    if self.writable:
                        return request(self._connected())
                    return self._run_read_only(request)
            except sqlite3.Error as error:
                if _code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise self._explained(error) from None
                time.sleep(_RETRY_PAUSE_SECONDS)
            except UnicodeError:
                raise self.damaged("its schema is not text") from None

    def execute_many(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        """Run a statement for each row. Call this within a transaction, which has the lock."""
        try:
            self._connected().executemany(statement, rows)
        except sqlite3.Error as error:
            raise self._explained(error) from None

    @contextlib.contextmanager
    def transaction(self, wait: float | None = None) -> Iterator[None]:
        """Hold the write lock. If no exception is raised, the changes are then on the disk.

        `wait` replaces the usual number of seconds to wait for the lock.
        """
        if not self.writable:
            raise StoreError(f"{self.name} or its folder is read-only.")
        if _inode_of(self.path) != self._inode:
            raise StoreError(f"{self.name} was moved, deleted or replaced while it was open.")
        with self._thread_lock:
            sqlite = self._connected()
            try:
                if database.size_of(self._log) > _MAX_LOG_BYTES:
                    self._move_log(wait)
                self._begin(wait)
                yield
                self.query("COMMIT")
            except BaseException:
                with contextlib.suppress(sqlite3.Error):
                    sqlite.rollback()
                raise

    def damaged(self, how: str) -> InputError:
        """The error to raise for a file whose content is unsound."""
        return InputError(f"{self.name} is damaged: {how}. Restore it from a copy.")

    def _connected(self) -> sqlite3.Connection:
        """SQLite's connection, which is made and configured if there is none."""
        if self._closed:
            raise StoreError(f"{self.name} has been closed.")
        if self._sqlite is None:
            self._sqlite = self._connect()
            # If the file is gone at a later connection, an empty one must not take its place.
            self._may_create = False
            self._close_sqlite = weakref.finalize(self, self._sqlite.close)
            try:
                if self.writable:
                    for setting in _WRITER_SETTINGS:
                        self.query(f"PRAGMA {setting}")
                else:
                    self._sqlite.execute("PRAGMA trusted_schema = OFF")
            except BaseException:
                self._disconnect()
                raise
        return self._sqlite

    def _connect(self) -> sqlite3.Connection:
        """A new connection, with the access that this process has to the file."""
        if self.writable:
            parameters = "mode=rwc" if self._may_create else "mode=rw"
        elif self._reads_without_locks:
            parameters = "immutable=1"
        elif database.is_mine(self.path):
            parameters = "mode=ro"
        else:
            parameters = "mode=ro&readonly_shm=1"
        # A reader does not wait in SQLite, because it has to look for the log again.
        wait_seconds = _SQLITE_WAIT_SECONDS if self.writable else 0
        try:
            return database.connect(self.path, parameters, wait_seconds)
        except sqlite3.Error as error:
            raise StoreError(f"{self.name} cannot be opened: {error}.") from None

    def _disconnect(self) -> None:
        if self._sqlite is not None:
            self._sqlite = None
            self._close_sqlite()

    def _begin(self, wait: float | None) -> None:
        self._run(lambda sqlite: sqlite.execute("BEGIN IMMEDIATE"), wait)

    def _move_log(self, wait: float | None) -> None:
        """Copy the log into the file, while no other process can write.

        SQLite's automatic copying runs beside other writers. Before SQLite 3.51.3, a commit at
        that very moment can be lost: the "WAL-reset bug". A connection cannot copy the log within
        its own transaction, so one holds the lock and a second does the work.
        """
        self._begin(wait)
        # If this fails, the events stay in the log and the next write tries again.
        with contextlib.suppress(sqlite3.Error), contextlib.closing(self._connect()) as second:
            for setting in (*_WRITER_SETTINGS, "wal_checkpoint(PASSIVE)"):
                second.execute(f"PRAGMA {setting}")
        self.query("COMMIT")

    def _run_read_only(self, request: Callable[[sqlite3.Connection], Value]) -> Value:
        """Query a store that this process may not write, while its owner may be writing.

        SQLite's locks need the log and its index, and a reader must not make them: the owner could
        not write to them. So while there is no log, the file is read without locks, on a new
        connection each time, and read again if it changed meanwhile.
        """
        deadline = time.monotonic() + _LOG_CHANGE_SECONDS
        while True:
            before = _revision_of(self.path)
            if self._sqlite is None:
                self._reads_without_locks = not database.size_of(self._log)
            try:
                rows = request(self._connected())
            except sqlite3.Error as error:
                self._disconnect()
                database.drop_stray_log(self.path)
                # These two errors arise while the owner is making or removing the log.
                transient = _code_of(error) in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
                worth_retrying = transient or _revision_of(self.path) != before
                if not worth_retrying or time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_PAUSE_SECONDS)
                continue
            if not self._reads_without_locks:
                return rows
            self._disconnect()
            if _revision_of(self.path) == before:
                return rows

    def _explained(self, error: sqlite3.Error) -> PurexError:
        """An InputError if the file's content is at fault, and otherwise a StoreError."""
        code = _code_of(error)
        if code == sqlite3.SQLITE_NOTADB:
            return InputError(f"{self.name} is not a purex store, or is damaged.")
        if code in (
            _NO_CODE,
            sqlite3.SQLITE_CORRUPT,
            sqlite3.SQLITE_ERROR,
            sqlite3.SQLITE_CONSTRAINT,
        ):
            return self.damaged(str(error))
        return StoreError(f"{self.name} cannot be used: {error}.")


def _code_of(error: sqlite3.Error) -> int:
    """SQLite's primary code for an error."""
    return int(getattr(error, "sqlite_errorcode", _NO_CODE)) & _PRIMARY_CODE_MASK


def _inode_of(path: Path) -> tuple[int, int] | None:
    """What changes when another file takes this path; None if there is no file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _revision_of(path: Path) -> tuple[int, int] | None:
    """What changes when the file is written to; None if there is no file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _before_fork() -> None:
    """Drop SQLite's connections, and keep other threads from making them again.

    A child that inherits a connection believes that it holds locks which it does not. So there is
    none at that moment, and each process connects again when it needs to.
    """
    # Taking the locks in a fixed order keeps two threads that fork at once from a deadlock.
    connections = sorted(_ALL_CONNECTIONS, key=id)
    for connection in connections:
        connection._thread_lock.acquire()
        if connection._sqlite is not None and not connection._sqlite.in_transaction:
            connection._disconnect()
    _HELD_DURING_FORK.connections = connections


def _after_fork(in_child: bool) -> None:
    """Free the locks that `_before_fork` took."""
    for connection in vars(_HELD_DURING_FORK).pop("connections", ()):
        if in_child:
            connection._thread_lock = threading.RLock()
        else:
            connection._thread_lock.release()


_ALL_CONNECTIONS: weakref.WeakSet[StoreConnection] = weakref.WeakSet()
_HELD_DURING_FORK = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(in_child=False),
        after_in_child=lambda: _after_fork(in_child=True),
    )
