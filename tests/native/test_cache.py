"""Compiled code is reused, is never stale, and is not needed on disk."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import purex
from purex.native import cache
from purex.native.kernels import kernel

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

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


def outer(site, module, folder):
    """What the kernel returns in a new process, and whether it came from the cache."""
    code = f"from {module} import outer; print(outer(), bool(outer.stats.cache_hits))"
    settings = {"PYTHONPATH": str(site), "PUREX_CACHE_DIR": str(folder)}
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
    folder = tmp_path_factory.mktemp("cache") if writable else site / "purex/callee.py/not-a-folder"
    assert outer(site, "purex.caller", folder) == "3 False"
    assert sorted(site.rglob("*")) == before


def start(folder, code, *arguments):
    """Begin a process that runs a script with its cache in this folder."""
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        env=os.environ | {"PUREX_CACHE_DIR": str(folder)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def printed(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output.split()


FACTORY = """
import sys
import numba
from purex.native.callbacks import bind, call_from_python
from purex.native.kernels import kernel
from purex.native.structs import Struct

class State(Struct):
    unused: int

def make(factor):
    @numba.njit
    def helper(n):
        return factor * n

    @kernel
    def scale(state, n):
        return helper(n) + factor

    return scale

hooks = [bind(make(int(factor)), State()) for factor in sys.argv[1:]]
print(*(call_from_python(hook, 10) for hook in hooks))
"""


def test_closures_cached_by_different_processes_keep_their_own_code(tmp_path):
    for factor in (2, 7):
        assert printed(start(tmp_path, FACTORY, factor)) == [str(11 * factor)]
    assert printed(start(tmp_path, FACTORY, 2, 7, 2, 4, 7)) == ["22", "77", "22", "44", "77"]


SIGNATURES = """
import sys
import numpy as np
from purex.native.kernels import kernel

size = kernel(lambda array: array.itemsize)
print(*(size(np.zeros(1, kind)) for kind in sys.argv[1:]), len(size.stats.cache_hits))
"""


def test_processes_that_fill_one_cache_at_once_lose_and_confuse_nothing(tmp_path):
    orders = [("i1", "i2", "i8"), ("i2", "i4", "i8"), ("i4", "i1", "i8")]
    processes = [start(tmp_path, SIGNATURES, *order) for order in orders]
    for order, process in zip(orders, processes, strict=True):
        assert printed(process)[:-1] == [kind[1] for kind in order]
    assert printed(start(tmp_path, SIGNATURES, "i1", "i2", "i4", "i8")) == ["1", "2", "4", "8", "4"]


def constant(value):
    """What a new kernel for a constant returns, and whether it came from the cache."""
    function = kernel(lambda: value)
    return function(), bool(function.stats.cache_hits)


def flip(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


DAMAGE = {
    "empty": lambda content, other: b"",
    "truncated": lambda content, other: content[: len(content) // 2],
    "zeroed": lambda content, other: bytes(len(content)),
    "a bit of the checksum": lambda content, other: flip(content, 3),
    "a bit of the constant": lambda content, other: flip(content, content.index(b"\x87\xd6\x12")),
    "another kernel's file": lambda content, other: other,
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_file_is_compiled_again_and_replaced(tmp_path, monkeypatch, name):
    monkeypatch.setenv("PUREX_CACHE_DIR", str(tmp_path))
    constant(0x12D687)
    (file,) = tmp_path.glob("*/*")
    constant(5)
    (other,) = set(tmp_path.glob("*/*")) - {file}
    file.write_bytes(DAMAGE[name](file.read_bytes(), other.read_bytes()))
    assert constant(0x12D687) == (0x12D687, False)
    assert constant(0x12D687) == (0x12D687, True)


def test_numbas_own_preparation_is_used_if_the_quick_one_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("PUREX_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "rtsys", None)
    assert [constant(6), constant(6)] == [(6, False), (6, True)]


def test_kernels_run_if_numba_cannot_serialize_them(tmp_path, monkeypatch):
    monkeypatch.setenv("PUREX_CACHE_DIR", str(tmp_path))
    monkeypatch.delattr(numba.core.compiler.CompileResult, "_rebuild")
    assert [constant(6), constant(6)] == [(6, False), (6, False)]


OTHER_PEOPLES_CODE = """
import numba
from numba.core import event

def settings():
    listeners = {kind: list(found) for kind, found in event._registered.items() if found}
    return listeners, {name: value for name, value in vars(numba.config).items() if name.isupper()}

before = settings()
from purex.native.kernels import kernel

namespace = {}
exec("def double(x): return 2 * x", namespace)
print(kernel(namespace["double"])(2), numba.njit(namespace["double"])(3), settings() == before)
"""


def test_other_peoples_numba_code_is_left_alone(tmp_path):
    assert printed(start(tmp_path, OTHER_PEOPLES_CODE)) == ["4", "6", "True"]


EXTENSIONS = """
import operator, sys
from numba import types
from numba.extending import overload, overload_method
from purex.native.kernels import kernel
import numpy as np

value = int(sys.argv[1])
overload(np.einsum)(lambda x: lambda x: value)
overload_method(types.Float, "special")(lambda x: lambda x: value)
print(kernel(lambda: np.einsum(1.0))(), kernel(lambda x: x.special())(1.0))
overload(operator.matmul)(lambda x, y: lambda x, y: value)
print(kernel(lambda x: x @ x)(1.0))
"""


def test_overloads_of_library_functions_methods_and_operators_are_never_stale(tmp_path):
    for value in ("2", "3"):
        assert printed(start(tmp_path, EXTENSIONS, value)) == [value] * 3
