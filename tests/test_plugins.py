"""The packages in plugins/, as installed."""

import ast
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from problems import SHARED

import purex
from purex import registry
from purex.cli.main import main
from purex.files.problem import build_problem

PLUGINS = Path(__file__).parent.parent / "plugins"
NAMES = sorted(path.parent.name for path in PLUGINS.glob("*/pyproject.toml"))


@pytest.fixture(autouse=True)
def installed():
    if not {f"purex-{name}" for name in NAMES} <= {
        e.package for e in registry.installed().entries()
    }:
        pytest.skip("the plugins are not installed; ./dev test installs them")


@pytest.mark.parametrize("name", NAMES)
def test_each_is_listed_and_runs_its_problem(name, capsys):
    assert main(["list", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [row["package"] for row in rows if row["name"] == name] == [f"purex-{name}"]
    problem = str(PLUGINS / name / "problem.toml")
    assert main(["simulate", problem, "--runs", "1", "--seed", "0", "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert row["errors"] == row["undecided"] == 0


@pytest.mark.parametrize("name", NAMES)
def test_each_matches_an_independent_characteristic_time(name):
    paths = [SHARED / "characteristic-times.json", SHARED / "action-times.json"]
    entries = [e for path in paths if path.exists() for e in json.loads(path.read_text())]
    entry = next((e for e in entries if e["problem"]["structure"] == name), None)
    if entry is None:
        pytest.skip("no reference figures here")
    problem = build_problem(entry["problem"])
    bound = purex.lower_bound(problem.structure, problem.truth)
    assert "answer" not in entry or bound.answer == entry["answer"]
    assert bound.characteristic_time == pytest.approx(entry["characteristic_time"], rel=2e-6)
    if entry.get("allocation"):
        error = np.abs(bound.allocation - entry["allocation"]).max()
        assert error <= entry["allocation_tolerance"]


@pytest.mark.parametrize("name", NAMES)
def test_each_imports_only_what_is_public(name):
    public = {"purex", "purex.compiled", "purex.testing"}
    for path in (PLUGINS / name).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            modules = [node.module] if isinstance(node, ast.ImportFrom) else []
            modules += [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            assert all(m in public for m in modules if m.split(".")[0] == "purex"), path
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "purex":
                assert node.attr in dir(sys.modules["purex"]), path
