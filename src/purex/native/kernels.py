"""The decorator that compiles a function."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.types.misc import unliteral
from numba.extending import register_jitable

from purex.native.cache import folder_for

Function = TypeVar("Function", bound=Callable[..., Any])


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """As numba's, but without first importing all it would need to compile: 0.5 s a start."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile a function with numba on first use, and cache the result on disk.

    A kernel may do arithmetic, index arrays and call other kernels. It may not allocate: there is
    no reference counting, which is what makes calls between kernels nearly free.
    """
    compiled = numba.njit(_nrt=False, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(
        function
    )
    # numba would otherwise compile a kernel again for each constant that it is called with.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)
    folder = folder_for(function.__globals__)
    if folder is not None and not numba.config.DISABLE_JIT:
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
        try:
            compiled._cache = _Cache(function)
        except RuntimeError:  # numba found nowhere to write: compile on each start
            pass
        finally:
            numba.config.CACHE_DIR = previous
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A small function that is merged into the kernels that call it. To Python it is unchanged."""
    options = {"_nrt": False, "error_model": "numpy", "forceinline": True}
    function.inlined = True  # type: ignore[attr-defined]
    return cast(Function, register_jitable(**options)(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the first run is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("purex."):
            self.said = True
            print(
                "purex: compiling for this machine; later runs reuse the result.", file=sys.stderr
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
