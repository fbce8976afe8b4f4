"""Telling whether two jobs are the same, across processes and releases.

purex's own objects are known by their arguments. A user's are known by their attributes and the
source of their methods, with the functions and constants that those name.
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

_LIBRARIES = {"purex", "numpy", "scipy", "cvxpy", "numba", *sys.stdlib_module_names}


def describe(job: Job) -> dict[str, Any]:
    """All that the runs of a job depend on, but for their number."""
    return {
        "structure": digest(job.structure),
        "true model": digest(job.truth),
        "sampling rule": digest(job.sampling),
        "stopping rule": digest(job.stopping),
        "delta": list(job.deltas),
        "seed": job.seed,
        "budget": job.budget,
        "projector": job.projector,
    }


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(_outline(value, {})).encode()).hexdigest()[:32]


def _outline(value: Any, seen: dict[int, Any]) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f" and value.ndim:
            return [value.shape, hashlib.sha256(value.astype("<f8").tobytes()).hexdigest()]
        value = value.tolist()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, tuple):
        return [_outline(item, seen) for item in value]
    if isinstance(value, set | frozenset):  # their order changes from one process to the next
        return sorted(json.dumps(_outline(item, dict(seen))) for item in value)
    if isinstance(value, ModuleType):
        return value.__name__
    if id(value) in seen:
        return "seen"
    seen[id(value)] = value
    return [_outline(part, seen) for part in _parts(value)]


def _parts(value: Any) -> Iterator[Any]:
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
    elif hasattr(value, "__wrapped__"):  # a kernel, a static method, a cached function
        yield value.__wrapped__
    else:
        yield type(value)
        yield _state(value)


def _in_library(definition: Any) -> bool:
    return str(definition.__module__).split(".")[0] in _LIBRARIES


def _function_parts(function: FunctionType) -> Iterator[Any]:
    code = function.__code__
    try:
        yield inspect.getsource(code)
    except (OSError, SyntaxError):  # typed at a prompt
        for each in _codes(code):
            constants = [c for c in each.co_consts if not isinstance(c, CodeType)]
            yield each.co_code.hex(), each.co_names, constants
    yield function.__defaults__, function.__kwdefaults__
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    names = sorted({name for each in _codes(code) for name in _globals_read(each)})
    yield [(name, function.__globals__[name]) for name in names if name in function.__globals__]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _globals_read(code: CodeType) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]


def _state(value: Any) -> Any:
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
        sparse = value.tocoo()
        return sparse.shape, sparse.row, sparse.col, sparse.data
    if hasattr(value, "__array__") and not _in_library(kind):
        return np.asarray(value)
    if hasattr(value, "__dict__") and (not _in_library(kind) or kind.__module__ == "types"):
        cached = functools.cached_property
        kept = vars(value).items()
        return [item for item in kept if not isinstance(getattr(kind, item[0], None), cached)]
    return re.sub(r"0x[0-9a-fA-F]+", "", repr(value))
