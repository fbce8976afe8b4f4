"""./dev, among made-up Pythons that record what they are asked to do."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="runs shell scripts")
PYTHON = """#!/bin/sh
case "$1 $2" in
"-m venv") mkdir -p "$3/{folder}"; cp "$0" "$3/{folder}/python"; cp "$0" "$3/{folder}/purex" ;;
"-m pip") [ {version} != 3.99 ] ;;
-c*) printf {version} ;;
*) echo {version} ;;
esac
"""


def dev(root, pythons, folder="bin", **environment):
    (tools := root / "tools").mkdir()
    for tool in ("cmp", "cp", "dirname", "mkdir"):
        (tools / tool).symlink_to(shutil.which(tool))
    for name, version in pythons.items():
        (tools / name).write_text(PYTHON.format(version=version, folder=folder))
        (tools / name).chmod(0o755)
    for name in ("dev", "pyproject.toml"):
        shutil.copy(Path(__file__).parents[2] / name, root)
    environment["PATH"] = str(tools)
    return subprocess.run([root / "dev", "purex"], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("folder", ["bin", "Scripts"])
def test_a_python_that_is_too_new_or_old_is_passed_over(tmp_path, folder):
    pythons = {"python3": "3.99", "python": "3.9", "python3.12": "3.12"}
    assert dev(tmp_path, pythons, folder).stdout == "3.12\n"


@pytest.mark.parametrize("environment", [{}, {"PYTHON": "python3"}])
def test_the_versions_that_work_are_named(tmp_path, environment):
    ended = dev(tmp_path, {"python3": "3.99"}, **environment)
    assert ended.returncode == 1 and "3.13 3.12 3.11" in ended.stderr
