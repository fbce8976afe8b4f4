"""A store's file: damaged, shared with a reader who may not write it, and under a long log."""

import contextlib
import multiprocessing
import os
import shutil
import sqlite3
import tempfile
import urllib.parse
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

import purex
from purex.storage import connection, database
from purex.storage.events import Event, EventKind
from purex.storage.store import Store

NOBODY = 65534


def events_in(opened):
    return [event for page in opened.read_new_events() for event in page.tolist()]


def append(opened, count):
    with opened.writing():
        events_in(opened)
        opened.append([Event(EventKind.ASKED, 1, number, 0.5) for number in range(count)])


def content(path):
    with contextlib.closing(Store.open(path)) as opened:
        return opened.document("experiment"), events_in(opened)


@pytest.mark.parametrize("count", [1, 300])
def test_a_flipped_or_cut_store_opens_whole_or_is_refused(tmp_path, count):
    path = tmp_path / "t.db"
    with contextlib.closing(Store.create(path, {"delta": 0.01})) as made:
        append(made, count)
    whole, sound = content(path), path.read_bytes()
    definition = sound.index(b"position INTEGER")
    places = [*range(100), *range(definition, definition + 40), len(sound) - 20]
    places += [page + byte for page in range(4096, len(sound), 4096) for byte in range(12)]
    rng = np.random.default_rng(0)
    spoilt = [sound[:size] for size in range(0, len(sound), 1024)]
    for place in places:
        for bit in (0, rng.integers(1, 8)):
            spoilt.append(sound[:place] + bytes([sound[place] ^ 1 << bit]) + sound[place + 1 :])
    for number, data in enumerate(spoilt):
        (copy := tmp_path / f"{number}.db").write_bytes(data)
        try:
            assert content(copy) == whole
        except purex.InputError as error:
            assert "damaged" in str(error)
        assert copy.read_bytes() == data


def test_a_log_without_its_store_is_not_lost(tmp_path):
    path, log = tmp_path / "t.db", tmp_path / "t.db-wal"
    path.touch()
    log.write_bytes(b"the last rewards")
    with pytest.raises(purex.InputError, match="damaged"):
        Store.open(path)
    Store.create(path, {}).close()
    assert (tmp_path / "t.db-wal.1.bak").read_bytes() == b"the last rewards"


@pytest.fixture(params=[0o755, 0o777], ids=["closed folder", "open folder"])
def shared(request):
    """A path that other users can reach, which pytest's own folders are not."""
    if not hasattr(os, "fork") or os.geteuid() != 0:
        pytest.skip("needs to become another user")
    folder = Path(tempfile.mkdtemp())
    folder.chmod(request.param)
    Store.create(folder / "t.db", {}).close()
    (folder / "t.db").chmod(0o644)
    yield folder / "t.db"
    shutil.rmtree(folder)


def count_as_nobody(path, pipe):
    try:
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        os.stat(path)
    except OSError:
        pipe.send(None)
        return
    opened = Store.open(path)
    seen = 0
    pipe.send(opened.writable)
    while pipe.recv():
        seen += len(events_in(opened))
        pipe.send(seen)


def test_a_reader_without_permission_sees_what_the_owner_adds(shared):
    here, there = multiprocessing.Pipe()
    reader = multiprocessing.get_context("fork").Process(
        target=count_as_nobody, args=(shared, there), daemon=True
    )
    reader.start()
    there.close()
    if (writable := here.recv()) is None:
        pytest.skip("cannot become another user")
    assert not writable

    def seen():
        here.send(True)
        return here.recv()

    assert seen() == 0
    for total in range(1, 7):
        with contextlib.closing(Store.open(shared)) as owner:
            append(owner, 1)
            if total > 3:
                assert seen() == total
        assert seen() == total
        assert {file.stat().st_uid for file in shared.parent.iterdir()} == {0}
    here.send(False)
    reader.join()


def test_the_log_is_moved_only_while_no_other_process_can_write(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_MAX_LOG_BYTES", 1 << 16)
    path = tmp_path / "t.db"
    opened = Store.create(path, {})
    connect = opened.connection._connect
    refusals = []

    def connect_and_try_to_write():
        rival = sqlite3.connect(path, timeout=0)
        with contextlib.closing(rival), pytest.raises(sqlite3.OperationalError) as refusal:
            rival.execute("BEGIN IMMEDIATE")
        refusals.append(str(refusal.value))
        return connect()

    monkeypatch.setattr(opened.connection, "_connect", connect_and_try_to_write)
    for _ in range(60):
        append(opened, 1)
    assert set(refusals) == {"database is locked"}
    assert opened.connection.query("PRAGMA wal_autocheckpoint") == [(0,)]
    assert database.log_of(path).stat().st_size < 1 << 17
    assert len(content(path)[1]) == 60


@pytest.mark.parametrize("name", [r"\\server\share\a b#1.db", r"\\?\C:\t.db", r"C:\100%\t.db"])
def test_a_windows_path_reaches_sqlite_whole_and_without_a_host(name):
    parts = urllib.parse.urlsplit(database.address(PureWindowsPath(name), "mode=rw"))
    assert (parts.netloc, urllib.parse.unquote(parts.path), parts.query) == ("", name, "mode=rw")
