"""The experiment store: JSON documents and a list of events, each with a checksum (docs/store.md).

The document "experiment" has what is fixed at the start, and "verdict" has the accepted answer.
Events are only ever appended, and each carries the checksum of all the events so far. An *entry* is
an event too large for a row, which points to a document of its own.

Format 2 has the tables of format 1. It is for an experiment that has *extensions*: its header then
has the key "extensions", with the settings of each under its name.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from purex.errors import InputError
from purex.paths import FilePath, keep_copy, shown
from purex.storage import database
from purex.storage.connection import StoreConnection
from purex.storage.events import (
    BASIC_KINDS,
    EVENT_RECORD,
    EXTENSIONS,
    Event,
    EventFields,
    EventKind,
)
from purex.storage.file_format import FileFormat, is_blank, passes_integrity_check, version_of

FORMAT = FileFormat(
    signature=b"PurX",
    version=2,
    tables=(
        "CREATE TABLE documents (name TEXT PRIMARY KEY, json TEXT NOT NULL, "
        "checksum INTEGER NOT NULL)",
        "CREATE TABLE events (position INTEGER PRIMARY KEY, kind INTEGER NOT NULL, "
        "arm INTEGER NOT NULL, number INTEGER NOT NULL, value REAL NOT NULL, "
        "squares REAL NOT NULL, checksum INTEGER NOT NULL)",
    ),
)
# This gives one event the bytes of `EVENT_RECORD`, without the cost of making an array.
_EVENT_BYTES = struct.Struct("<qqqdd")
# Reading this many events at a time bounds the memory that a long experiment needs.
_EVENTS_PER_READ = 1 << 16


class Mark(NamedTuple):
    """A place among the events: the position of one, and the checksum of all up to it."""

    position: int
    checksum: int


#: The place before the first event.
START = Mark(0, 0)


class Store:
    """An open store, and how far this object has read its events. Use `create` or `open`.

    Attributes
    ----------
    name
        What messages call the file.
    writable
        Whether this process may write to it.
    header
        The document "experiment".
    mark
        The last event that was read or appended.
    documents_used
        The checksum of each other document that was read or added, by its name.
    """

    def __init__(self, path: FilePath, *, create: bool) -> None:
        self.name = _name_of(path)
        self.path = Path(path).resolve()
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"{self.name} is not a file.")
        if create:
            if not self.path.parent.exists():
                raise InputError(f"The folder of {self.name} does not exist.")
        elif not self.path.exists():
            raise InputError(f"{self.name} does not exist.")
        elif not database.size_of(self.path):
            # SQLite would delete the write-ahead log of an empty file, and that log may be all
            # that is left.
            raise InputError(f"{self.name} is empty: it is not a purex store, or is damaged.")
        self.connection = StoreConnection(self.path, self.name, create=create)
        self.writable = self.connection.writable
        self.header: dict[str, Any] = {}
        self.rewind()

    @classmethod
    def create(cls, path: FilePath, header: dict[str, Any]) -> Store:
        """A new store, whose document "experiment" is `header`.

        An existing file is left alone, unless it is empty.
        """
        already_exists = InputError(
            f"{_name_of(path)} already exists. Open it to continue its experiment, or choose "
            "another name."
        )
        resolved = Path(path).resolve()
        if resolved.is_file() and database.size_of(resolved):
            raise already_exists
        if database.is_companion(resolved):
            raise InputError(
                f"{shown(path)} is a name that SQLite uses for the database beside it. Choose "
                "another name."
            )
        if database.size_of(database.log_of(resolved)):
            # SQLite will delete this log, which has the last rewards of a store that was moved.
            keep_copy(database.log_of(resolved))
        store = cls(path, create=True)
        query = store.connection.query
        try:
            with store.writing():
                # Another process may have made the store since the check above.
                if not is_blank(query):
                    raise already_exists
                dataclasses.replace(FORMAT, version=_format_for(header)).set_up(query)
                store._put_document("experiment", header)
            # With a write-ahead log, a commit needs one flush and readers never wait.
            query("PRAGMA journal_mode = WAL")
        except BaseException:
            store.close()
            raise
        store.header = header
        return store

    @classmethod
    def open(cls, path: FilePath, *, check_pages: bool = True) -> Store:
        """An existing store. A file that is damaged, newer or not a store is refused.

        Without `check_pages`, the caller must call that method, or see to it in another way.
        """
        store = cls(path, create=False)
        try:
            store._check_format()
            if check_pages:
                store.check_pages()
            store._read_header()
        except BaseException:
            store.close()
            raise
        return store

    def close(self) -> None:
        """Let go of the file for good."""
        self.connection.close()

    def writing(self) -> contextlib.AbstractContextManager[None]:
        """A transaction. When it ends without an exception, its changes are on the disk."""
        return self.connection.transaction()

    def document(self, name: str) -> Any:
        """The content of the document with this name."""
        found = self.connection.query(
            "SELECT CAST(json AS BLOB), checksum FROM documents WHERE name = ?", (name,)
        )
        if len(found) == 1:
            [(text, checksum)] = found
            if zlib.crc32(text or b"") == checksum:
                self._note_use(name, checksum)
                return json.loads(text)
        raise self.damaged(f"its record of the {name} is missing or altered")

    def rewind(self) -> None:
        """Have `read_new_events` begin again at the first event."""
        self.resume(START, {})

    def resume(self, mark: Mark, documents_used: dict[str, int]) -> None:
        """Go on as if the events up to a mark had been read, with these documents."""
        self.mark = mark
        self.documents_used = documents_used

    def read_new_events(self) -> Iterator[np.ndarray]:
        """The events that this object has not read or appended, as arrays of `EVENT_RECORD`."""
        while (page := self._read_after(self.mark, _EVENTS_PER_READ)) is not None:
            events, mark = page
            self._check_kinds(events)
            self.mark = mark
            yield events

    def checked_up_to(self, mark: Mark, position: int) -> Mark:
        """Check the events from a mark up to a position, or to their end, and return that place."""
        while page := self._read_after(mark, min(position - mark.position, _EVENTS_PER_READ)):
            _, mark = page
        return mark

    def _read_after(self, mark: Mark, most: int) -> tuple[np.ndarray, Mark] | None:
        """Some of the events after a mark, and where they end; None if there are none."""
        query = self.connection.query
        rows = query(
            "SELECT kind, arm, number, value, squares FROM events WHERE position > ? "
            "ORDER BY position LIMIT ?",
            (mark.position, max(most, 0)),
        )
        if not rows:
            return None
        try:
            events = np.array(rows, dtype=EVENT_RECORD)
        except (TypeError, ValueError, OverflowError):
            raise self.damaged("an event is not made of numbers") from None
        # The last event's checksum covers all those before it, so one comparison is enough.
        end = Mark(mark.position + len(rows), zlib.crc32(events.tobytes(), mark.checksum))
        stored = query("SELECT checksum FROM events WHERE position = ?", (end.position,))
        if stored != [(end.checksum,)]:
            raise self.damaged("its events do not match their checksum")
        return events, end

    def append(self, events: Sequence[EventFields]) -> None:
        """Add events. Call this within `writing`, after reading all the new events."""
        rows = []
        position, checksum = self.mark
        for kind, arm, number, value, squares in events:
            # SQLite keeps −0 as 0, and the checksum must be of what it keeps. Adding 0 does that.
            event = (int(kind), arm, number, value + 0.0, squares + 0.0)
            position += 1
            checksum = zlib.crc32(_EVENT_BYTES.pack(*event), checksum)
            rows.append((position, *event, checksum))
        self.mark = Mark(position, checksum)
        self.connection.execute_many("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def append_verdict(self, verdict: dict[str, Any]) -> None:
        """Add the document "verdict", and the event that tells other processes of it."""
        self._put_document("verdict", verdict)
        self.append([Event(EventKind.DECIDED)])

    def append_entry(self, number: int, entry: dict[str, Any]) -> None:
        """Add an entry, and its event. Entries are numbered from 1."""
        checksum = self._put_document(f"entry {number}", entry)
        self.append([Event(EventKind.ENTERED, 0, number, checksum)])

    def entry(self, number: int, checksum: float) -> Any:
        """The entry that an event points to."""
        entry = self.document(f"entry {number}")
        if zlib.crc32(json.dumps(entry).encode()) != checksum:
            raise self.damaged(f"its entry {number} is not the one that was written")
        return entry

    def extend(self, name: str, settings: Any) -> None:
        """Have the header list an extension, if it does not yet. Call this within `writing`."""
        # The header is read again, since this transaction may follow one that was rolled back.
        header = self.document("experiment")
        if name not in header.get("extensions", ()):
            header["extensions"] = header.get("extensions", {}) | {name: settings}
            self.connection.query("DELETE FROM documents WHERE name = 'experiment'")
            self._put_document("experiment", header)
            self.connection.query(f"PRAGMA user_version = {_format_for(header)}")

    def damaged(self, how: str) -> InputError:
        """The error to raise for a store whose content is unsound."""
        return self.connection.damaged(how)

    def _put_document(self, name: str, document: Any) -> int:
        text = json.dumps(document)
        checksum = zlib.crc32(text.encode())
        self.connection.query("INSERT INTO documents VALUES (?, ?, ?)", (name, text, checksum))
        self._note_use(name, checksum)
        return checksum

    def _note_use(self, name: str, checksum: int) -> None:
        if name != "experiment":
            self.documents_used[name] = checksum

    def _check_kinds(self, events: np.ndarray) -> None:
        """Refuse an event that would be passed over, since no extension of the store has it."""
        kinds = set(events["kind"].tolist())
        if not kinds <= _kinds_allowed(self.header):
            # The store may have gained an extension since it was opened.
            self._read_header()
        if not kinds <= _kinds_allowed(self.header):
            raise self.damaged("an event is of an unknown kind")

    def _read_header(self) -> None:
        """Read the document "experiment", if this release knows all that it asks for."""
        query = self.connection.query
        version, header = version_of(query), self.document("experiment")
        if version != _format_for(header):
            # Another process may have added an extension between the two reads.
            version = version_of(query)
        for name in header.get("extensions", ()):
            if name not in EXTENSIONS:
                raise InputError(
                    f"{self.name} uses the extension {name!r}, so it is from a newer purex. "
                    "Upgrade purex-bandits to open it."
                )
        if version != _format_for(header):
            raise InputError(
                f"{self.name} has format {version} and the header of another format, so it is from "
                "a newer purex or is damaged."
            )
        self.header = header

    def _check_format(self) -> None:
        """Refuse a file that does not have the marks and the tables of a store."""
        query = self.connection.query
        intact = FORMAT.intact_tables(query)
        if not FORMAT.has_signature(query):
            doubt = ", or is damaged" if any(intact) else ""
            raise InputError(f"{self.name} is not a purex store{doubt}.")
        version = version_of(query)
        if version > FORMAT.version:
            raise InputError(
                f"{self.name} has format {version}, so it is from a newer purex or is damaged; "
                f"this one reads up to format {FORMAT.version}. Upgrade purex-bandits to open it."
            )
        if version < 1 or not all(intact):
            raise self.damaged("its tables are not those of a store")

    def check_pages(self) -> None:
        """Check what the checksums do not cover, since it decides which rows are found at all."""
        query = self.connection.query
        if not passes_integrity_check(query):
            raise self.damaged("SQLite's own check fails")
        [(count, last_position)] = query("SELECT count(*), max(position) FROM events")
        if count != (last_position or 0):
            raise self.damaged("its events are not numbered in order")


def _kinds_allowed(header: dict[str, Any]) -> frozenset[EventKind]:
    return BASIC_KINDS.union(*(EXTENSIONS[name] for name in header.get("extensions", ())))


def _format_for(header: dict[str, Any]) -> int:
    """The oldest format that can hold an experiment, so that the most releases can open it."""
    return 2 if header.get("extensions") else 1


def _name_of(path: FilePath) -> str:
    """What messages call a store. Anything but a path is refused."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InputError(f"A store is the path of a file; got {path!r}.")
    return shown(path)
