"""SQLite's files as the file system sees them: their names, their owners, and how to open them."""

from __future__ import annotations

import contextlib
import functools
import os
import sqlite3
import urllib.parse
from collections.abc import Callable
from pathlib import Path, PurePath

#: SQLite keeps these beside a database, under its name with one of these endings.
_COMPANIONS = ("-wal", "-shm", "-journal")
#: Every SQLite database begins with these bytes.
_FIRST_BYTES = b"SQLite format 3\0"

#: Gives so many bytes of a database from an offset on, as `read(offset, size)`.
ReadBytes = Callable[[int, int], bytes | memoryview]


def connect(path: PurePath, parameters: str, wait_seconds: float) -> sqlite3.Connection:
    """A connection that any thread may use, and that begins no transaction by itself.

    `parameters` are those of SQLite's URIs, such as "mode=rw". A statement waits up to
    `wait_seconds` for another connection's lock.
    """
    return sqlite3.connect(
        address(path, parameters),
        uri=True,
        timeout=wait_seconds,
        isolation_level=None,
        check_same_thread=False,
    )


def address(path: PurePath, parameters: str) -> str:
    """The path as SQLite's URI.

    Every separator is escaped, because SQLite takes the server in ``file://server/share`` for a
    host and refuses it.
    """
    return f"file:{urllib.parse.quote(os.fsencode(path), safe='')}?{parameters}"


def log_of(path: Path) -> Path:
    """The write-ahead log, which holds the transactions that are not yet in the database."""
    return Path(f"{path}-wal")


def size_of(path: Path) -> int:
    """The size in bytes; 0 if there is no such file."""
    try:
        return os.stat(path).st_size
    except OSError:
        return 0


def is_companion(path: Path) -> bool:
    """Whether SQLite would take a file of this name for part of a database that is beside it."""
    name = str(path)
    return any(
        name.lower().endswith(ending) and os.path.isfile(name[: -len(ending)])
        for ending in _COMPANIONS
    )


def is_database(path: Path) -> bool:
    """Whether this is a store, a checkpoint or any other SQLite database."""
    if not path.is_file():
        return False
    # A store that is open has companions. It must not be opened again here, because closing
    # that handle would drop this process's locks.
    if any(os.path.exists(f"{path}{ending}") for ending in _COMPANIONS):
        return True
    with open(path, "rb") as file:
        return file.read(len(_FIRST_BYTES)) == _FIRST_BYTES


def borrow_reader(path: Path) -> ReadBytes | None:
    """Read a database's own file through the handle that SQLite has open, if that can be found.

    A handle of our own could not be closed without dropping this process's locks.
    """
    with contextlib.suppress(OSError):
        status = os.stat(path)
        for handle in map(int, os.listdir("/dev/fd") if hasattr(os, "pread") else ()):
            with contextlib.suppress(OSError):
                if os.path.samestat(os.fstat(handle), status) and os.pread(handle, 1, 0):
                    return functools.partial(_read_at, handle)
    return None


def _read_at(handle: int, offset: int, size: int) -> bytes:
    return os.pread(handle, size, offset)


def may_write(path: Path) -> bool:
    """Whether this process may write both the database and the companions in its folder."""
    effective = os.access in os.supports_effective_ids
    return all(os.access(place, os.W_OK, effective_ids=effective) for place in (path, path.parent))


def is_mine(path: Path) -> bool:
    """Whether this user owns the file. Where files have no owner's id, as on Windows, yes."""
    try:
        return not hasattr(os, "geteuid") or os.stat(path).st_uid == os.geteuid()
    except OSError:
        return False


def drop_stray_log(path: Path) -> None:
    """Remove an empty log that this user made beside another's database.

    SQLite makes one if the owner's log vanishes just as a reader connects. The owner could not
    write to it.
    """
    log = log_of(path)
    if not is_mine(path) and is_mine(log) and not size_of(log):
        with contextlib.suppress(OSError):
            log.unlink()
