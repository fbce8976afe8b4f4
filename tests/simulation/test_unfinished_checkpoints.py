"""Sweeps that an earlier release began go on to the runs that it would have played."""

import importlib.util
import json
import shutil
from pathlib import Path

import pytest

KEPT = Path(__file__).parent / "kept" / "unfinished"
EXPECTED = json.loads((KEPT / "expected.json").read_text())

spec = importlib.util.spec_from_file_location("unfinished_sweeps", KEPT / "scenarios.py")
scenarios = importlib.util.module_from_spec(spec)
spec.loader.exec_module(scenarios)


@pytest.mark.parametrize("name", scenarios.SWEEPS)
def test_the_sweep_goes_on_to_the_same_runs(tmp_path, name):
    folder = shutil.copytree(KEPT / name, tmp_path / name)
    found = scenarios.carry_on(scenarios.SWEEPS[name], folder)
    assert 0 < found["kept"] < found["wanted"]
    assert found == EXPECTED[name]


def test_structures_and_their_subclasses_keep_their_fingerprints():
    assert scenarios.fingerprints() == EXPECTED["fingerprints"]
