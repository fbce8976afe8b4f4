"""The table of a store that holds its checkpoints. A release that knows of none passes over it."""

from __future__ import annotations

import hmac
import json
import zlib
from typing import NamedTuple

from purex.storage.checkpoints import UnusableError
from purex.storage.checkpoints.pages import EventPages
from purex.storage.store import START, Mark, Store

_TABLE = "CREATE TABLE checkpoints (owner BLOB NOT NULL, content BLOB NOT NULL)"
# Two users, or two installations, can share a store without each undoing the other's checkpoint.
_MOST_KEPT = 2
# A command that only reads must not wait long for a writer, just to leave a checkpoint.
_LOCK_WAIT_SECONDS = 1.0
_HASH = "sha256"
_SIGNATURE_BYTES = 32


class _Seal(NamedTuple):
    """The first leaves of the table of events, whose rows have been checked."""

    n_leaves: int = 0
    checksum: int = 0
    #: The last event on them.
    end: Mark = START


class CheckpointTable:
    """Reads and writes the checkpoint that has a user's `key` and an `identity`, or raises.

    A row's content is a signature, a line of JSON that says what it covers, and the saved state.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._query = store.connection.query
        self._seal = _Seal()

    def exists(self) -> bool:
        """Whether the store has the table."""
        return bool(self._query("SELECT 1 FROM sqlite_master WHERE sql = ?", (_TABLE,)))

    def read(self, key: bytes, identity: bytes) -> bytes:
        """The saved state, if the store is sound and has all that it came from, unchanged.

        The store is left to read on from the first event that the state lacks.
        """
        rows = self._query(
            "SELECT CAST(content AS BLOB) FROM checkpoints WHERE owner = ?",
            (_signature(key, identity),),
        )
        content = (rows[0][0] if rows else None) or b""
        signature, signed = content[:_SIGNATURE_BYTES], memoryview(content)[_SIGNATURE_BYTES:]
        if not hmac.compare_digest(signature, _signature(key, identity, signed)):
            raise UnusableError("there is no checkpoint with this signature")
        state_at = content.index(b"\n", _SIGNATURE_BYTES) + 1
        (n_leaves, checksum, end), mark, documents = json.loads(content[_SIGNATURE_BYTES:state_at])
        seal, mark = _Seal(n_leaves, checksum, Mark(*end)), Mark(*mark)
        self._check_rest(self._pages_under(seal), seal, documents)
        self._check_events(seal.end, mark)
        self._seal = seal
        self._store.resume(mark, documents)
        return content[state_at:]

    def write(self, key: bytes, identity: bytes, state: bytes) -> None:
        """Keep the state that comes of the events which the store has read so far."""
        store, seal = self._store, self._extended_seal()
        signed = json.dumps([seal, store.mark, store.documents_used]).encode() + b"\n" + state
        owner, content = _signature(key, identity), _signature(key, identity, signed) + signed
        with store.connection.transaction(_LOCK_WAIT_SECONDS):
            if not self.exists():
                self._query("DROP TABLE IF EXISTS checkpoints")
                self._query(_TABLE)
            self._query(
                "DELETE FROM checkpoints WHERE rowid NOT IN (SELECT rowid FROM checkpoints "
                f"WHERE owner != ? ORDER BY rowid DESC LIMIT {_MOST_KEPT - 1})",
                (owner,),
            )
            self._query("INSERT INTO checkpoints VALUES (?, ?)", (owner, content))
        self._seal = seal

    def _extended_seal(self) -> _Seal:
        """A seal on all the full pages that have been read.

        Their rows are checked again after the pages are read, since they may have been damaged
        after this process read or wrote them.
        """
        old, mark = self._seal, self._store.mark
        try:
            pages = self._pages_under(old)
        except UnusableError:
            # The rows may only have been moved, as by VACUUM.
            old = _Seal()
            pages = self._pages_under(old)
        n_leaves = max(pages.count_full(mark.position), old.n_leaves)
        checksum = pages.checksum(old.n_leaves, n_leaves, old.checksum)
        # The rows must come from the file too, and not from what SQLite remembers of it.
        self._query("PRAGMA shrink_memory")
        end = self._store.checked_up_to(old.end, int(pages.ends[n_leaves - 1]) if n_leaves else 0)
        self._check_events(end, mark)
        return _Seal(n_leaves, checksum, end)

    def _pages_under(self, seal: _Seal) -> EventPages:
        """The present pages, if those that are sealed are unchanged."""
        roots = dict(self._query("SELECT name, rootpage FROM sqlite_master"))
        root = roots.pop("events", 0)
        pages = EventPages(self._store.connection.raw_reader(), root, list(roots.values()))
        is_whole = pages.count_full(seal.end.position) == seal.n_leaves
        if not is_whole or pages.checksum(0, seal.n_leaves) != seal.checksum:
            raise UnusableError("the pages of the events have changed")
        return pages

    def _check_events(self, start: Mark, end: Mark) -> None:
        if self._store.checked_up_to(start, end.position) != end:
            raise UnusableError("the store has other events")

    def _check_rest(self, pages: EventPages, seal: _Seal, documents: dict[str, int]) -> None:
        """Check what opening would have, of all that is not on the sealed pages."""
        pages.checksum(seal.n_leaves, len(pages.ends))
        after, last = seal.end.position, int(pages.ends[-1])
        numbering = self._query(
            "SELECT count(*), coalesce(sum(position), 0) FROM events "
            "WHERE position > ? AND position <= ?",
            (after, last),
        )
        if numbering != [(last - after, (last - after) * (last + after + 1) // 2)]:
            raise UnusableError("the last events are not numbered in order")
        for table in ("sqlite_master", "documents", "checkpoints"):
            if self._query(f"PRAGMA integrity_check({table})") != [("ok",)]:
                raise UnusableError("SQLite's own check fails")
        rows = self._query("SELECT name, CAST(json AS BLOB), checksum FROM documents")
        sound = {(name, stated) for name, text, stated in rows if zlib.crc32(text or b"") == stated}
        if not documents.items() <= sound:
            raise UnusableError("a document has changed")


def _signature(key: bytes, identity: bytes, content: bytes | memoryview = b"") -> bytes:
    signer = hmac.new(key, identity, _HASH)
    signer.update(content)
    return signer.digest()
