"""The decorators that compile a function."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from purex.native import interpreted
from purex.native.cache import DiskCache
from purex.native.constants import UntraceableError
from purex.native.snapshots import is_own, snapshot

Function = TypeVar("Function", bound=Callable[..., Any])

# There is no reference counting, and arithmetic gives inf or nan where Python's would raise.
_COMMON_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": False}
_KERNEL_OPTIONS = {**_COMMON_OPTIONS, "nopython": True, "nogil": True, "no_cfunc_wrapper": True}
_INLINE_OPTIONS = {**_COMMON_OPTIONS, "forceinline": True}


def kernel(function: Function) -> Function:
    """Compile a function with numba on first use, and cache the result on disk.

    A kernel may do arithmetic, index arrays and call other kernels. It may not allocate: there is
    no reference counting, which is what makes calls between kernels nearly free. The values that
    it reads from outside are frozen when it, or a kernel that calls it, is first used.

    Parameters
    ----------
    function
        A plain Python function. Once it is compiled, its indices are not checked, and its
        arithmetic gives inf or nan where Python's would raise.

    Returns
    -------
    function
        The kernel, which Python and other kernels can call. With NUMBA_DISABLE_JIT=1 it runs as
        plain Python, for a debugger.

    Examples
    --------
    >>> import purex
    >>> from purex.compiled import kernel
    >>> @kernel
    ... def pooled_mean(weight, mean, other_weight, other_mean):
    ...     return (weight * mean + other_weight * other_mean) / (weight + other_weight)
    >>> float(pooled_mean(3.0, 1.0, 1.0, 0.0))
    0.75
    """
    if not isinstance(function, FunctionType):
        raise TypeError(f"@kernel takes a plain Python function; got {function!r}.")
    if interpreted.ENABLED:
        return cast(Function, interpreted.InterpretedKernel(function))
    return cast(Function, _Kernel(function, locals={}, targetoptions=dict(_KERNEL_OPTIONS)))


def inline(function: Function) -> Function:
    """A small function that is merged into the kernels that call it. To Python it is unchanged."""
    function.inline_options = _INLINE_OPTIONS  # type: ignore[attr-defined]
    return cast(Function, register_jitable(**_INLINE_OPTIONS)(function))


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """A numba function that compiles a snapshot of itself, and caches it under its digest.

    If no snapshot can be taken, it compiles the function itself, and caches nothing.
    """

    _digest: str | None = None

    def freeze(self, callers: tuple[FunctionType, ...] = ()) -> str:
        """Take the snapshot, unless it is taken, and return its digest."""
        if self._digest is not None:
            return self._digest
        if self.overloads:
            raise UntraceableError("a kernel that was compiled without a snapshot")
        if not hasattr(self, "_compiler"):
            raise UntraceableError("a numba that compiles in an unknown way")
        copy, digest = snapshot(self.py_func, self.targetoptions, callers)
        self._compiler.py_func = copy
        self._compiler.pysig = inspect.signature(copy)
        self._cache = DiskCache(digest, on_miss=self._announce)
        self._digest = digest
        return digest

    def compile(self, signature: Any) -> Any:
        """Load or compile the kernel for one signature."""
        self._try_to_freeze()
        return super().compile(signature)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Type a call from other compiled code."""
        self._try_to_freeze()
        # numba would otherwise compile a kernel again for each constant that it is called with.
        general = tuple(types.unliteral(argument) for argument in arguments)
        return super().get_call_template(general, keywords)

    def _try_to_freeze(self) -> None:
        with global_compiler_lock, contextlib.suppress(UntraceableError):
            self.freeze()

    def _announce(self) -> None:
        if is_own(self.py_func):
            _say_once_why_this_run_is_slow()


@functools.cache
def _say_once_why_this_run_is_slow() -> None:
    print("purex: compiling for this machine; later runs reuse the result.", file=sys.stderr)
