"""Real stores of experiments that bet, on tickets, shared items and periods."""

import contextlib
import importlib.util
import json
import shutil
import sqlite3
import zlib
from pathlib import Path

import pytest

import purex
from purex.storage.events import Event, EventKind
from purex.storage.store import Store

KEPT = Path(__file__).parent / "betting"
EXPECTED = json.loads((KEPT / "expected.json").read_text())

spec = importlib.util.spec_from_file_location("betting_stores", KEPT / "scenarios.py")
scenarios = importlib.util.module_from_spec(spec)
spec.loader.exec_module(scenarios)


@pytest.mark.parametrize("name", scenarios.NAMES)
def test_a_kept_store_reopens_whole_and_goes_on_to_its_verdict(tmp_path, name):
    with purex.Experiment.open(shutil.copy(KEPT / f"{name}.db", tmp_path)) as experiment:
        assert scenarios.observed(experiment) == EXPECTED[name]
        assert EXPECTED[name]["decided"] == name.endswith("-decided")
        scenarios.finish(experiment)
        best = max(experiment.arms, key=scenarios.RATES.get)
        assert experiment.arms[experiment.result().answer] == best
        cells = [(t.arm, t.item or t.id) for t in experiment.tickets("told")]
        assert len(set(cells)) == len(cells)


@pytest.mark.parametrize("with_checksum", [False, True])
def test_an_altered_entry_is_refused(tmp_path, with_checksum):
    path = shutil.copy(KEPT / "periods-undecided.db", tmp_path)
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        query = "SELECT json, checksum FROM documents WHERE name = 'entry 3'"
        [(text, checksum)] = connection.execute(query)
        text = text.replace("video", "audio")
        connection.execute(
            "UPDATE documents SET json = ?, checksum = ? WHERE name = 'entry 3'",
            (text, zlib.crc32(text.encode()) if with_checksum else checksum),
        )
    with pytest.raises(purex.InputError, match=r"damaged.*entry 3"):
        purex.Experiment.open(path)


def test_a_ticket_that_is_out_of_the_shuffle_is_refused(tmp_path):
    path = shutil.copy(KEPT / "items-undecided.db", tmp_path)
    with contextlib.closing(Store.open(path)) as store, store.writing():
        list(store.read_new_events())
        store.append([Event(EventKind.ASKED, 0, 25, 7.0, 100.0)])
    with pytest.raises(purex.InputError, match=r"damaged.*shuffle"):
        purex.Experiment.open(path)
