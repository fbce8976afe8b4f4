"""Setting up an SQLite file as a store or a checkpoint, and recognising it later."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

#: Runs one statement on a database, and returns all its rows.
Query = Callable[[str], list[Any]]


@dataclass(frozen=True)
class FileFormat:
    """What marks a database as one kind of purex's files."""

    #: Four letters, which SQLite keeps in the file's header as its application id.
    signature: bytes
    #: The version that this release writes, and the newest that it reads.
    version: int
    #: The statements that create the tables. SQLite keeps their text, so it must never change.
    tables: tuple[str, ...]

    def set_up(self, query: Query) -> None:
        """Give an empty database its tables and its marks. Call this within a transaction."""
        for statement in self.tables:
            query(statement)
        query(f"PRAGMA application_id = {int.from_bytes(self.signature)}")
        query(f"PRAGMA user_version = {self.version}")

    def has_signature(self, query: Query) -> bool:
        """Whether the database says that it is of this kind."""
        return query("PRAGMA application_id") == [(int.from_bytes(self.signature),)]

    def intact_tables(self, query: Query) -> list[bool]:
        """For each table, whether the database defines it exactly as `set_up` did."""
        # The definitions are read as bytes, because a damaged one may not be valid text.
        definitions = query("SELECT CAST(sql AS BLOB) FROM sqlite_master")
        return [(statement.encode(),) in definitions for statement in self.tables]


def is_blank(query: Query) -> bool:
    """Whether the database has no tables yet."""
    return not query("SELECT 1 FROM sqlite_master")


def version_of(query: Query) -> int:
    """The version of the format that the database was set up with."""
    [(version,)] = query("PRAGMA user_version")
    return int(version)


def passes_integrity_check(query: Query) -> bool:
    """Whether SQLite finds the file's pages and indexes sound."""
    return query("PRAGMA integrity_check(1)") == [("ok",)]
