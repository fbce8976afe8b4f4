"""Compiled code is reused, is never stale, and is not needed on disk."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import purex

CALLEE = """
from purex.native.kernels import kernel

@kernel
def inner():
    return {}
"""
CALLER = """
from {} import inner
from purex.native.kernels import kernel

@kernel
def outer():
    return inner()
"""


@pytest.fixture
def site(tmp_path):
    """A copy of the installed package, to edit."""
    source = Path(purex.__file__).parent
    shutil.copytree(source, tmp_path / "purex", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def outer(site, module, cache):
    """What the kernel returns in a new process, and whether it came from the cache."""
    code = f"from {module} import outer; print(outer(), bool(outer.stats.cache_hits))"
    settings = {"PYTHONPATH": str(site), "PUREX_CACHE_DIR": str(cache)}
    run = subprocess.run(
        [sys.executable, "-B", "-c", code],
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    return run.stdout.strip()


@pytest.mark.parametrize(
    ("caller", "callee"),
    [("purex.caller", "purex.callee"), ("caller", "purex.callee"), ("caller", "callee")],
    ids=["within purex", "an upgrade under a plugin", "within a plugin"],
)
def test_an_edit_to_a_callee_in_another_file_is_seen(site, caller, callee):
    def write(module, text):
        (site / f"{module.replace('.', '/')}.py").write_text(text)

    write(caller, CALLER.format(callee))
    write(callee, CALLEE.format(1))
    assert outer(site, caller, site / "cache") == "1 False"
    assert outer(site, caller, site / "cache") == "1 True"
    write(callee, CALLEE.format(2))
    assert outer(site, caller, site / "cache") == "2 False"


@pytest.mark.parametrize("writable", [True, False])
def test_nothing_is_written_to_the_install_and_no_cache_is_needed(site, tmp_path_factory, writable):
    (site / "purex/callee.py").write_text(CALLEE.format(3))
    (site / "purex/caller.py").write_text(CALLER.format("purex.callee"))
    before = sorted(site.rglob("*"))
    cache = tmp_path_factory.mktemp("cache") if writable else site / "purex/callee.py/not-a-folder"
    assert outer(site, "purex.caller", cache) == "3 False"
    assert sorted(site.rglob("*")) == before
