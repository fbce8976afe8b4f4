"""Whether a user's structure depends on nothing that its fingerprint leaves out.

A checkpoint keeps what the structure's hooks gave, such as its pieces. If a hook reads a file, or
anything else that may since have changed unseen, a replay could give other pieces. So such a
structure gets no checkpoint. The test errs toward refusing, which only costs time.
"""

from __future__ import annotations

import dis
from collections.abc import Collection, Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from purex.native.bytecode import all_names, nested_codes
from purex.simulation.fingerprint import objects_within
from purex.storage.checkpoints import UnusableError

_NUMERICAL = {"numpy", "scipy", "cvxpy", "numba"}
# What these compute depends only on what they are given, except for the `_READERS`.
_PURE = {
    *("purex", *_NUMERICAL),
    *("abc", "bisect", "builtins", "cmath", "collections", "copy", "dataclasses", "decimal"),
    *("enum", "fractions", "functools", "graphlib", "heapq", "itertools", "math", "numbers"),
    *("operator", "re", "statistics", "string", "types", "typing", "warnings"),
}
_READERS = {
    *("open", "input", "eval", "exec", "globals", "__import__"),
    *("load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "open_memmap"),
    *("io", "load_npz", "loadmat", "mmread"),
}
# A fingerprint knows any other object of a numerical library only by its repr. That hides the value
# of a cvxpy Parameter, the state of a generator and the data of an interpolator.
_TRANSPARENT = ("numpy.ufunc", "numpy.dtypes.", "scipy.sparse.", "cvxpy.expressions.variable.")


def require_self_contained(thing: Any, packages: Collection[str]) -> None:
    """Raise `UnusableError` unless it uses only plain data, these packages and pure libraries."""
    for part in objects_within(thing):
        for name in _outside_uses(part, packages):
            raise UnusableError(f"the structure uses {name}, which may change unseen")


def _outside_uses(part: Any, packages: Collection[str]) -> Iterator[str]:
    """The names of what this one object may bring in from outside."""
    if isinstance(part, ModuleType):
        # A module of the user's own is no better, since its variables are not in the fingerprint.
        if _root(part.__name__) not in _PURE:
            yield part.__name__
        return
    is_code = isinstance(part, type | FunctionType | BuiltinFunctionType)
    definition = part if is_code else type(part)
    # A built-in method names no module. It is judged with the object that it belongs to.
    module = definition.__module__ or type(getattr(part, "__self__", None)).__module__
    name, root = f"{module}.{definition.__name__}", _root(module)
    if root in _PURE:
        is_opaque = root in _NUMERICAL and not (is_code or hasattr(part, "__wrapped__"))
        if (is_opaque and not name.startswith(_TRANSPARENT)) or definition.__name__ in _READERS:
            yield name
    elif root not in packages:
        yield name
    elif isinstance(part, FunctionType):
        yield from all_names(part.__code__) & _READERS
        yield from (each for each in _imports_in(part) if _root(each) not in _PURE)


def _imports_in(function: FunctionType) -> Iterator[str]:
    for code in nested_codes(function.__code__):
        steps = dis.get_instructions(code)
        yield from (step.argval for step in steps if step.opname == "IMPORT_NAME")


def _root(module: str) -> str:
    """A module's package. The C half of a standard module has its name after an underscore."""
    root = module.partition(".")[0]
    return root[1:] if root.startswith("_") and root[1:] in _PURE else root
