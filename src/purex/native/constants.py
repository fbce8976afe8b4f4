"""Descriptions of the values that numba builds into compiled code.

Two values have the same description only if they compile to the same code, and a value has the
same description in every process.
"""

from __future__ import annotations

import builtins
import cmath
import enum
import hashlib
import math
import operator
import sys
from types import CodeType
from typing import Any

import numba
import numpy as np
from numba import types

#: The modules whose functions and classes are known by name. Their versions are part of the
#: cache's key.
LIBRARIES = (builtins, math, cmath, operator, np, np.linalg, numba)

_DESCRIBED_BY_REPR = (bool, int, float, complex, str, bytes, type(None), type(Ellipsis))


class UntraceableError(Exception):
    """purex cannot tell what a function's compiled code depends on, so it must not be cached."""


def describe(value: Any) -> str:
    """Describe a constant, or raise `UntraceableError`."""
    if type(value) in _DESCRIBED_BY_REPR:
        return repr(value)
    if isinstance(value, enum.Enum):
        return f"{describe(type(value))}({describe(value.value)})"
    if isinstance(value, tuple):
        return f"{describe(type(value))}({', '.join(map(describe, value))})"
    if type(value) is frozenset:
        return f"frozenset({sorted(map(describe, value))})"
    if type(value) is slice:
        return f"slice{describe((value.start, value.stop, value.step))}"
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return _describe_array(value)
    if isinstance(value, np.dtype | types.Number | types.Boolean):
        return f"{type(value).__name__}({value!r})"
    if isinstance(value, CodeType):
        return _describe_code(value)
    name = getattr(value, "__name__", None)
    for library in LIBRARIES:
        if isinstance(name, str) and vars(library).get(name) is value:
            return f"{library.__name__}.{name}"
    if isinstance(value, type):
        return _describe_class(value)
    raise UntraceableError(f"a value of type {type(value).__name__}")


def _describe_array(array: Any) -> str:
    if array.dtype.hasobject:
        raise UntraceableError("an array of objects")
    content = hashlib.sha256(array.tobytes()).hexdigest()
    return f"{type(array).__name__}({array.dtype!r}, {array.shape}, {array.strides}, {content})"


def _describe_code(code: CodeType) -> str:
    # The line numbers count because compiled code keeps them for its tracebacks.
    lines = (code.co_firstlineno, code.co_linetable)
    arguments = (code.co_argcount, code.co_kwonlyargcount, code.co_flags)
    names = (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    body = (code.co_code, code.co_exceptiontable, describe(code.co_consts))
    return hashlib.sha256(repr((lines, arguments, names, body)).encode()).hexdigest()


def _describe_class(kind: Any) -> str:
    name = f"{kind.__module__}.{kind.__qualname__}"
    if issubclass(kind, enum.Enum):
        members = tuple((key, member.value) for key, member in kind.__members__.items())
        return f"enum {name}({issubclass(kind, int)}, {describe(members)})"
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return f"namedtuple {name}({kind._fields}, {describe(kind.__new__.__defaults__)})"
    if issubclass(kind, BaseException) and _is_importable(kind):
        return f"exception {name}"
    raise UntraceableError(f"the class {name}")


def _is_importable(kind: type) -> bool:
    """Whether a class is pickled by name. If not, cached code would raise a mere copy of it."""
    module = sys.modules.get(kind.__module__)
    return kind.__module__ != "__main__" and getattr(module, kind.__qualname__, None) is kind
