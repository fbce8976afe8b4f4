"""Whatever a kernel freezes in, a change to it is seen; what cannot be traced is not cached."""

import dis
import importlib
import pkgutil
import sys
import textwrap
from types import ModuleType

import cloudpickle
import numba
import numpy as np
import pytest

import purex
from purex.native.bytecode import globals_read
from purex.native.kernels import kernel

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

PRELUDE = """
import collections, enum, math, types
import numba
import numpy as np
from numba.extending import intrinsic, overload, register_jitable
from purex.native.kernels import inline, kernel
"""

# Each is the code before `def read(): return ...`, and what that returns. `N` is the edited
# number, and the result is always `N`.
TRACEABLE = {
    "numpy scalar": ("C = np.int64(N)", "C"),
    "string": ("C = 'x' * N", "len(C)"),
    "nested tuple": ("C = (1, (2.0, (np.float32(N),)))", "C[1][1][0]"),
    "namedtuple": ("C = collections.namedtuple('C', 'a b')(1, N)", "C.b"),
    "field order": ("C = collections.namedtuple('C', 'a b' if N == 2 else 'b a')(2, 3)", "C.a"),
    "enum": ("C = enum.Enum('C', {'A': N})", "C.A.value"),
    "enum member": ("C = enum.IntEnum('C', {'A': 2, 'B': 3})(N)", "C + 0"),
    "array": ("C = np.array([N])", "C[0]"),
    "shape": ("C = np.zeros((N, 6 // N))", "C.shape[0]"),
    "dtype": ("C = np.zeros(1, 'i8' if N == 2 else 'u8')", "2 if ~C[0] < 0 else 3"),
    "module attribute": (
        "m = types.ModuleType('m'); m.n = types.ModuleType('n'); m.n.C = N",
        "m.n.C",
    ),
    "library function": ("f = math.floor if N == 2 else math.ceil", "f(2.5)"),
    "shadowed built-in": ("abs = min if N == 2 else max", "abs(2, 3)"),
    "closure": ("f = (lambda c: kernel(lambda: c))(N)", "f()"),
    "default": ("f = kernel(lambda c=N: c)", "f()"),
    "inline": ("C = N; f = inline(lambda: C)", "f()"),
    "jitable": ("f = register_jitable(lambda: N)", "f()"),
    "njit": ("C = N; g = numba.njit(lambda: C); f = numba.njit(lambda: g())", "f()"),
    "njit compiled earlier": ("C = 2; f = numba.njit(lambda: C); f(); C = N", "f()"),
    "lambdas on one line": ("f = [kernel(lambda: 2), kernel(lambda: 3)][N - 2]", "f()"),
    "inner function": ("C = N", "(lambda: C)()"),
}
UNTRACEABLE = {
    "overload": ("f = lambda: 0; overload(f)(lambda: lambda: N)", "f()"),
    "intrinsic": (
        "f = intrinsic(lambda t: (numba.int64(), lambda c, *_: c.get_constant(numba.int64, N)))",
        "f()",
    ),
    "declared signature": ("f = numba.njit('i8()')(lambda: N)", "f()"),
    "module in a closure": (
        "m = types.ModuleType('m'); m.C = N; f = (lambda c: kernel(lambda: c.C))(m)",
        "f()",
    ),
    "recursion": ("@kernel\ndef f(n):\n    return 0 if n == 0 else 1 + f(n - 1)", "f(N)"),
}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PUREX_CACHE_DIR", str(tmp_path))


def define(source, number=0):
    """Run a plugin's source afresh, with `number` written in place of N."""
    module = ModuleType("plugin")
    exec(PRELUDE + textwrap.dedent(source).replace("N", str(number)), vars(module))
    return module


def outcome(function):
    """What a kernel returns, and whether it came from the cache."""
    return function(), bool(function.stats.cache_hits)


def read(setup, expression, number):
    return outcome(define(f"{setup}\n@kernel\ndef read():\n    return {expression}", number).read)


@pytest.fixture(autouse=True)
def importable_plugin(monkeypatch):
    monkeypatch.setitem(sys.modules, "plugin", ModuleType("plugin"))


@pytest.mark.parametrize("name", TRACEABLE)
def test_an_edit_is_seen_and_each_version_is_cached(name):
    found = [read(*TRACEABLE[name], number) for number in (2, 3, 2, 3)]
    assert found == [(2, False), (3, False), (2, True), (3, True)]


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_what_cannot_be_traced_is_not_cached(name):
    found = [read(*UNTRACEABLE[name], number) for number in (2, 3, 2)]
    assert found == [(2, False), (3, False), (2, False)]


def test_a_name_defined_or_changed_after_the_decorator_counts():
    source = """
        changed = 0
        read = kernel(lambda: 10 * changed + later())
        changed = N
        later = kernel(lambda: N)
    """
    found = [outcome(define(source, number).read) for number in (2, 3, 2)]
    assert found == [(22, False), (33, False), (22, True)]


def test_values_are_frozen_at_the_same_moment_cold_and_warm():
    source = """
        C = np.array([1])
        inner = kernel(lambda x: C[0] * x)
        outer = kernel(lambda: inner(1))
    """
    for warm in (False, True):
        plugin = define(source)
        assert outcome(plugin.outer) == (1, warm)
        plugin.C[0] = 5
        assert plugin.inner(1.0) == 1

    # Nothing compiled above was filed under the new value.
    plugin = define(source)
    plugin.C[0] = 5
    assert plugin.inner(1.0) == 5


def test_a_kernel_that_takes_a_function_is_not_cached():
    source = "apply = kernel(lambda f: f()); given = kernel(lambda: N)"
    for number in (2, 3):
        plugin = define(source, number)
        assert plugin.apply(plugin.given) == number
        assert not plugin.apply.stats.cache_hits


def test_an_exception_defined_in_a_function_can_be_caught_on_every_run():
    for _ in range(2):

        class LocalError(Exception):
            pass

        plugin = define("@kernel\ndef fail():\n    raise Error")
        plugin.Error = LocalError
        with pytest.raises(LocalError):
            plugin.fail()


def test_a_kernel_is_still_a_kernel_after_pickling():
    copy = cloudpickle.loads(cloudpickle.dumps(kernel(lambda x: 1.0 / x)))
    assert copy(0.0) == np.inf


def test_all_of_purexs_own_kernels_can_be_cached():
    kernels = set()
    for found in pkgutil.walk_packages(purex.__path__, "purex."):
        if found.name.split(".")[1] not in ("__main__", "cli", "paper", "report", "testing"):
            values = vars(importlib.import_module(found.name)).values()
            kernels |= {value for value in values if isinstance(value, type(kernel(lambda: 0)))}
    assert len({each.freeze() for each in kernels}) == len(kernels) > 100


def test_names_are_read_from_bytecode_as_dis_reads_them():
    # So many names need arguments of more than one byte.
    terms = " + ".join(f"g{i}.a{i}.b()" for i in range(300))
    code = eval(f"lambda local: {terms} + local.other").__code__
    assert "EXTENDED_ARG" in {each.opname for each in dis.get_instructions(code)}
    assert set(globals_read(code)) == {(f"g{i}", f"a{i}", "b") for i in range(300)}
