"""Answer a question about unknown means, with error probability at most δ, from few samples.

Only the names in `purex.__all__`, and those of `purex.compiled` and `purex.testing`, are public.
"""

from __future__ import annotations

import importlib
import time
from typing import Any

import lazy_loader

__version__ = "0.1.0"

# A source file that has changed since this moment may not be the code that this process runs.
_imported_at = time.time_ns()

# The public names are listed once, in __init__.pyi, where type checkers and editors read them too.
# Each is imported on first use, so that `purex --help` does not wait for numba or cvxpy.
_import_public_name, _, __all__ = lazy_loader.attach_stub(__name__, __file__)

# These are left out of `__all__`, because `from purex import *` must not need the extra that
# `purex.testing` does.
_PUBLIC_MODULES = ("compiled", "testing")


def __getattr__(name: str) -> Any:
    if name in _PUBLIC_MODULES:
        return importlib.import_module(f"purex.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'purex' has no attribute {name!r}")
    value = _import_public_name(name)
    # Python finds the name here the next time, and does not call this function.
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*__all__, *_PUBLIC_MODULES, "__version__"]
