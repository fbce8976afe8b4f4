"""`purex check` and `purex new-plugin`."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from purex.cli.main import main

LEAKY = """
import purex

class Leaky(purex.BestArm):
    def pieces(self, answer):
        return [(answer + 1) % self.n_arms]

@purex.hookimpl
def purex_structures():
    return {"leaky": Leaky}
"""

RATES = """
import contracts
import purex

class Rates(contracts.WeightedRates):
    def __init__(self, n_arms, family=None):
        super().__init__()

@purex.hookimpl
def purex_structures():
    return {"rates": Rates}
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    from purex import registry

    monkeypatch.chdir(tmp_path)
    yield
    registry.installed.cache_clear()


def test_check_passes_a_built_in_and_reports_its_constants(tmp_path, capsys):
    (tmp_path / "p.toml").write_text('structure = "best-arm"\nmeans = [0, 2, 0]')
    assert main(["check", "p.toml", "--effort", "0.1", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    found = {row["check"]: row for row in report["checks"]}
    assert report["passed"] and "L ≈ 2 at (0, 2, 0)" in found["gradients_are_bounded"]["message"]


def test_check_exits_1_with_a_counterexample(tmp_path, capsys):
    (tmp_path / "leaky.py").write_text(LEAKY)
    (tmp_path / "p.toml").write_text('structure = "leaky"\nn_arms = 3')
    only = ["--only", "pieces_cover_alternative"]
    assert main(["check", "p.toml", "--plugin", "leaky.py", *only]) == 1
    text = capsys.readouterr().out
    assert "FAILED" in text and "mu = np.array(" in text and "1 failed." in text
    assert main(["check", "p.toml", "--only", "cover"]) == 2


def test_check_exits_0_with_a_warning_when_only_assumption_2_fails(tmp_path, capsys):
    (tmp_path / "rates.py").write_text(RATES)
    (tmp_path / "p.toml").write_text('structure = "rates"\nmeans = [0.2, 0.3, 0.6]')
    command = ["check", "p.toml", "--plugin", "rates.py", "--only", "gradients_are_bounded"]
    assert main(command) == 0
    text = capsys.readouterr().out
    assert "WARNING" in text and "not correctness" in text and "1 warning." in text
    assert main([*command, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["passed"] and report["checks"][0]["status"] == "warning"


def test_a_new_plugin_registers_and_passes_its_own_tests(tmp_path):
    assert main(["new-plugin", "my-question"]) == 0
    folder = tmp_path / "purex-my-question"
    # Register it as an installer would, from the entry point that its pyproject.toml declares.
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    ((name, module),) = project["entry-points"]["purex"].items()
    info = folder / "purex_my_question-0.1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0.1.0\n")
    (info / "entry_points.txt").write_text(f"[purex]\n{name} = {module}\n")
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    plugin = ["--plugin", str(folder / f"{module}.py")]
    assert main(["bound", str(folder / "problem.toml"), *plugin]) == 0


@pytest.mark.parametrize("name", ["Bad Name", "../up", "9lives", "a--b", "", "best-arm", "bandits"])
def test_new_plugin_refuses_a_bad_name(name, tmp_path):
    assert main(["new-plugin", name]) == 2
    assert not any(tmp_path.iterdir())


def test_new_plugin_overwrites_nothing(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert main(["new-plugin", "fine", "--folder", "."]) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_name_that_is_a_python_keyword_still_makes_a_class(tmp_path):
    assert main(["new-plugin", "none"]) == 0
    compile((tmp_path / "purex-none" / "purex_none.py").read_text(), "purex_none.py", "exec")
