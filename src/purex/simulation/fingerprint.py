"""Telling whether two jobs are the same, across processes and releases.

purex's own objects are known by their arguments. A user's are known by their attributes and the
source of their methods, with the functions and constants that those name.

An object is reduced to an *outline*, of nested lists of numbers and text, and its fingerprint is a
digest of that. Checkpoints hold the digests, so any change to an outline locks users out of theirs.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import inspect
import json
import re
import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from purex.simulation.jobs import Job

# The classes and functions of these packages are known by name, so an upgrade changes no digest.
_LIBRARIES = {"purex", "numpy", "scipy", "cvxpy", "numba", *sys.stdlib_module_names}
# A fingerprint keeps this many hexadecimal digits of the digest.
_DIGEST_DIGITS = 32
# A default repr has the object's address, which differs from one process to the next.
_MEMORY_ADDRESS = re.compile(r"0x[0-9a-fA-F]+")


def describe(job: Job) -> dict[str, Any]:
    """All that the runs of a job depend on, but for their number."""
    described = {
        "structure": digest(job.structure),
        "true model": digest(job.truth),
        "sampling rule": digest(job.sampling),
        "stopping rule": digest(job.stopping),
        "delta": list(job.deltas),
        "seed": job.seed,
        "budget": job.budget,
        "projector": job.projector,
    }
    if job.costs is not None:
        described["list of costs"] = digest(job.costs)
    if job.max_cost is not None:
        described["max_cost"] = job.max_cost
    return described


def digest(value: Any) -> str:
    """The fingerprint of any object."""
    outline = json.dumps(_outline(value, {}))
    return hashlib.sha256(outline.encode()).hexdigest()[:_DIGEST_DIGITS]


def objects_within(value: Any) -> Iterator[Any]:
    """The objects that a fingerprint is made of, but for plain values. Each precedes its parts."""
    seen: dict[int, Any] = {}
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, np.ndarray | np.generic):
            pending += [each.tolist()] if each.dtype.hasobject else []
        elif isinstance(each, tuple | set | frozenset):
            pending += each
        elif not (each is None or isinstance(each, int | float | str) or id(each) in seen):
            seen[id(each)] = each
            yield each
            pending += () if isinstance(each, ModuleType) else _parts(each)


def _outline(value: Any, seen: dict[int, Any]) -> Any:
    """The value in JSON's types.

    `seen` has the objects met so far, by id, which ends any cycle. It holds the objects themselves
    so that no id is reused.
    """
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f" and value.ndim:
            return [value.shape, hashlib.sha256(value.astype("<f8").tobytes()).hexdigest()]
        value = value.tolist()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, tuple):
        return [_outline(item, seen) for item in value]
    if isinstance(value, set | frozenset):
        # The order of a set changes from one process to the next, so each item is outlined alone.
        return sorted(json.dumps(_outline(item, dict(seen))) for item in value)
    if isinstance(value, ModuleType):
        return value.__name__
    if id(value) in seen:
        return "seen"
    seen[id(value)] = value
    return [_outline(part, seen) for part in _parts(value)]


def _parts(value: Any) -> Iterator[Any]:
    """The objects whose outlines make up that of this one."""
    if isinstance(value, list):
        yield from value
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, type):
        yield value.__name__
        for owner in (owner for owner in value.__mro__ if not _in_library(owner)):
            for name, member in vars(owner).items():
                if not name.startswith("__") or isinstance(member, FunctionType):
                    yield name, member
    elif isinstance(value, FunctionType):
        yield from (value.__name__,) if _in_library(value) else _function_parts(value)
    elif isinstance(value, MethodType):
        yield value.__func__, value.__self__
    elif isinstance(value, functools.partial):
        yield value.func, value.args, value.keywords
    elif isinstance(value, functools.cached_property):
        yield value.func
    elif isinstance(value, property):
        yield value.fget
    elif hasattr(value, "__wrapped__"):
        # A kernel, a static method or a cached function is known by the function that it wraps.
        yield value.__wrapped__
    else:
        yield type(value)
        yield _state(value)


def _in_library(definition: Any) -> bool:
    """Whether a class or a function is from one of `_LIBRARIES`."""
    return str(definition.__module__).split(".")[0] in _LIBRARIES


def _function_parts(function: FunctionType) -> Iterator[Any]:
    """A user's function: its source, its defaults, and the outside values that it reads."""
    code = function.__code__
    try:
        yield inspect.getsource(code)
    except (OSError, SyntaxError):
        # A function that was typed at a prompt has no source, so its bytecode stands in.
        for each in _with_nested_code(code):
            constants = [c for c in each.co_consts if not isinstance(c, CodeType)]
            yield each.co_code.hex(), each.co_names, constants
    yield function.__defaults__, function.__kwdefaults__
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    names = sorted({name for each in _with_nested_code(code) for name in _globals_read(each)})
    yield [(name, function.__globals__[name]) for name in names if name in function.__globals__]


def _with_nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of every function and comprehension defined within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested_code(constant)


def _globals_read(code: CodeType) -> list[str]:
    """The names of the global variables that the code reads."""
    return [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]


def _state(value: Any) -> Any:
    """What tells an instance from the others of its class."""
    kind = type(value)
    if kind.__module__.startswith("purex."):
        # Leave out defaults, so that a later release may add arguments.
        takes = inspect.signature(kind).parameters
        given = {name: getattr(value, name, takes[name].default) for name in sorted(takes)}
        return [
            (name, argument)
            for name, argument in given.items()
            if isinstance(argument, np.ndarray) or argument != takes[name].default
        ]
    if hasattr(value, "toarray") and hasattr(value, "tocoo"):
        # It is one of scipy's sparse matrices.
        sparse = value.tocoo()
        return sparse.shape, sparse.row, sparse.col, sparse.data
    if hasattr(value, "__array__") and not _in_library(kind):
        return np.asarray(value)
    if hasattr(value, "__dict__") and (not _in_library(kind) or kind.__module__ == "types"):
        # A cached property is left out, because it is there only once it has been used.
        return [
            (name, attribute)
            for name, attribute in vars(value).items()
            if not isinstance(getattr(kind, name, None), functools.cached_property)
        ]
    return _MEMORY_ADDRESS.sub("", repr(value))
