"""Stores with actions or costs: real files, who writes the format, and what is refused."""

import contextlib
import importlib.util
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

import purex
from purex.storage.events import Event, EventKind
from purex.storage.store import Store

KEPT = Path(__file__).parent / "format-2"
EXPECTED = json.loads((KEPT / "expected.json").read_text())

spec = importlib.util.spec_from_file_location("format_2_stores", KEPT / "scenarios.py")
scenarios = importlib.util.module_from_spec(spec)
spec.loader.exec_module(scenarios)
LISTS = scenarios.LISTS


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def undecided(tmp_path):
    return shutil.copy(KEPT / "cascade-undecided.db", tmp_path)


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_a_kept_store_reopens_whole(tmp_path, name):
    path = shutil.copy(KEPT / f"{name}.db", tmp_path)
    assert sql(path, "PRAGMA user_version") == [(2,)]
    with purex.Experiment.open(path, structure=scenarios.SCENARIOS[name][0]) as experiment:
        assert scenarios.observed(experiment) == EXPECTED[name]


def test_a_kept_store_goes_on_to_its_verdict(undecided):
    with purex.Experiment.open(undecided, structure=LISTS) as experiment:
        while tickets := experiment.tickets("open") + experiment.ask(10):
            experiment.settle({ticket: scenarios.outcome(LISTS, ticket) for ticket in tickets})
        result = experiment.result()
    assert (result.decided, result.answer) == (True, 1)


def test_a_kept_store_still_holds_the_pull_that_it_could_not_afford(tmp_path):
    path = shutil.copy(KEPT / "costs-spent.db", tmp_path)
    assert sql(path, f"SELECT arm FROM events WHERE kind = {EventKind.HELD.value}")[-1] == (1,)
    with purex.Experiment.open(path) as experiment:
        assert experiment._state.held == 1
        assert experiment.ask() == []


@pytest.mark.parametrize(
    ("structure", "settings", "version"),
    [
        (purex.BestArm(2), {"budget": 5}, 1),
        (purex.BestArm(2), {"costs": [1, 2]}, 2),
        (purex.BestArm(2), {"max_cost": 5}, 2),
        (LISTS, {}, 2),
    ],
)
def test_only_an_experiment_that_needs_format_2_writes_it(tmp_path, structure, settings, version):
    path = tmp_path / "trial.db"
    purex.Experiment(structure, store=path, sampling="fws-guarded", **settings).close()
    assert sql(path, "PRAGMA user_version") == [(version,)]


@pytest.mark.parametrize(
    "statement",
    [
        "PRAGMA user_version = 1",
        "UPDATE events SET value = 1 - value WHERE kind = 6 AND number = 3",
        "UPDATE events SET squares = 1 - squares WHERE kind = 6 AND number = 3",
        "DELETE FROM events WHERE kind = 6 AND number = 3",
        "UPDATE documents SET json = replace(json, '0.25', '0.26')",
    ],
)
def test_a_spoilt_file_is_refused(undecided, statement):
    sql(undecided, statement)
    with pytest.raises(purex.InputError, match="damaged"):
        purex.Experiment.open(undecided, structure=LISTS)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (Event(99), "unknown kind"),
        (Event(EventKind.ASKED, 6, 33), "does not exist"),
        (Event(EventKind.SEEN, 0, 99, 1.0), "not open"),
        (Event(EventKind.SEEN, 0, 32, 1.0, 2), "does not reveal"),
        (Event(EventKind.SEEN, 0, 32, 7.0), "outside the range"),
    ],
)
def test_an_impossible_event_is_refused_despite_its_checksum(undecided, event, cause):
    with contextlib.closing(Store.open(undecided)) as store, store.writing():
        list(store.read_new_events())
        store.append([event])
    with pytest.raises(purex.InputError, match=f"damaged.*{cause}"):
        purex.Experiment.open(undecided, structure=LISTS)


def test_an_extension_of_a_later_release_is_refused_by_name(tmp_path):
    Store.create(tmp_path / "trial.db", {"extensions": {"seasons": 4}}).close()
    with pytest.raises(purex.InputError, match=r"'seasons'.*newer purex"):
        purex.Experiment.open(tmp_path / "trial.db")


def test_a_structure_whose_actions_have_changed_is_refused(undecided, monkeypatch):
    reordered = LISTS.actions()[::-1]
    monkeypatch.setattr(scenarios.Lists, "actions", lambda self: reordered)
    with pytest.raises(purex.InputError, match="other actions"):
        purex.Experiment.open(undecided, structure=LISTS)
