"""Experiments that an earlier release began go on as they would have under that release."""

import contextlib
import importlib.util
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

import purex

KEPT = Path(__file__).parent / "undecided"
EXPECTED = json.loads((KEPT / "expected.json").read_text())

spec = importlib.util.spec_from_file_location("undecided_stores", KEPT / "scenarios.py")
scenarios = importlib.util.module_from_spec(spec)
spec.loader.exec_module(scenarios)

every_scenario = pytest.mark.parametrize("name", scenarios.SCENARIOS)


def assert_shows(experiment, expected):
    found = scenarios.observed(experiment)
    assert found["exact"] == expected["exact"]
    # Another machine's logarithm may differ in the last bit.
    assert found["numbers"] == pytest.approx(expected["numbers"], rel=1e-9)


def content_of(path):
    """The tables, the header and the events, without the name of the release that wrote them."""
    with contextlib.closing(sqlite3.connect(path)) as connection:
        of_the_format = "SELECT sql FROM sqlite_master WHERE name != 'checkpoints'"
        tables = connection.execute(of_the_format).fetchall()
        [(header,)] = connection.execute("SELECT json FROM documents")
        events = connection.execute("SELECT * FROM events ORDER BY position").fetchall()
    return tables, header.replace(json.loads(header)["made_by"], ""), events


@every_scenario
def test_the_store_reopens_whole_and_goes_on_to_the_same_verdict(tmp_path, name):
    path = shutil.copy(KEPT / f"{name}.db", tmp_path)
    with purex.Experiment.open(path) as experiment:
        assert not experiment.result().decided
        assert_shows(experiment, EXPECTED[name]["reopened"])
        scenarios.carry_on(scenarios.SCENARIOS[name], experiment)
        assert experiment.result().decided
        assert_shows(experiment, EXPECTED[name]["finished"])
    with purex.Experiment.open(path) as experiment:
        assert_shows(experiment, EXPECTED[name]["finished"])


@every_scenario
def test_the_same_calls_still_write_the_same_store(tmp_path, name):
    scenarios.begin(scenarios.SCENARIOS[name], tmp_path / "new.db")
    assert content_of(tmp_path / "new.db") == content_of(shutil.copy(KEPT / f"{name}.db", tmp_path))
