"""Where compiled code is kept.

numba's own cache overlooks edits to a callee in another file. So each module gets a folder named
after a digest of its source and of everything it can inline, and stale code is never looked up.
"""

from __future__ import annotations

import functools
import hashlib
import os
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core.dispatcher import Dispatcher

_PACKAGE = Path(__file__).parent.parent
_NEVER_INLINED = {"numba", "numpy", "scipy", "cvxpy", "purex", *sys.stdlib_module_names}


def folder_for(namespace: dict[str, Any]) -> str | None:
    """A writable folder for the kernels of a module, given its globals; None if there is none."""
    root = os.environ.get("PUREX_CACHE_DIR") or platformdirs.user_cache_dir("purex")
    try:
        digest = hashlib.sha256(f"{numba.__version__} {np.__version__}".encode())
        digest.update(_tree(_PACKAGE / "native"))
        _absorb(digest, namespace, set())
        folder = Path(root, digest.hexdigest()[:24])
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, KeyError):  # no source file, or nowhere to write
        return None
    return str(folder) if os.access(folder, os.W_OK) else None


def _absorb(digest: Any, namespace: dict[str, Any], seen: set[str]) -> None:
    """Add a module's source and constants, then the modules whose code it may inline."""
    path, name = namespace["__file__"], namespace["__name__"]
    if path in seen:
        return
    seen.add(path)
    if name.split(".")[0] == "purex":
        digest.update(_purex_source(path))
    else:
        digest.update(Path(path).read_bytes() + _tree(_PACKAGE))
    for key, value in list(namespace.items()):
        if key.startswith("__"):
            continue
        if isinstance(value, int | float) or (isinstance(value, tuple) and _is_numeric(value)):
            digest.update(f"{key}={value!r}".encode())
        elif isinstance(value, np.ndarray):
            digest.update(value.tobytes())
        elif (home := _home(value)) is not None:
            _absorb(digest, home, seen)


def _is_numeric(values: tuple[Any, ...]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _home(value: Any) -> dict[str, Any] | None:
    """The globals of the module behind a function, a struct or a user's module."""
    function = value.py_func if isinstance(value, Dispatcher) else value
    if isinstance(function, FunctionType) and (function is not value or hasattr(value, "inlined")):
        return function.__globals__
    if isinstance(value, type) and hasattr(value, "_numba_type_"):
        return vars(sys.modules[value.__module__])
    if isinstance(value, ModuleType) and value.__name__.split(".")[0] not in _NEVER_INLINED:
        return vars(value) if vars(value).get("__file__") else None
    return None


@functools.cache
def _purex_source(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


@functools.cache
def _tree(folder: Path) -> bytes:
    return b"".join(_purex_source(str(path)) for path in sorted(folder.rglob("*.py")))
