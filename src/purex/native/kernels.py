"""The decorators that compile a function."""

from __future__ import annotations

import contextlib
import gc
import inspect
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from purex.errors import StructureError
from purex.native import interpreted, pacing, signals, symbols
from purex.native.addresses import Socket, empty_sockets, fill_sockets, locate
from purex.native.cache import DiskCache, folder
from purex.native.constants import UntraceableError
from purex.native.pacing import allowance
from purex.native.pipeline import Dispatcher, KernelPipeline
from purex.native.progress import progress_line
from purex.native.snapshots import is_own, snapshot

Function = TypeVar("Function", bound=Callable[..., Any])

# There is no reference counting, and arithmetic gives inf or nan where Python's would raise.
_COMMON_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": False}
_INLINE_OPTIONS = {**_COMMON_OPTIONS, "forceinline": True}
_KERNEL_OPTIONS = {
    **_COMMON_OPTIONS,
    "forceinline": False,  # numba would otherwise take this from whichever caller came first.
    "nopython": True,
    "nogil": True,
    "no_cfunc_wrapper": True,
}

# A kernel that is handed more numbers than this takes several seconds to interpret.
_MOST_NUMBERS_TO_INTERPRET = 1_000_000

_run_compiled = CPUDispatcher.__call__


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
        The kernel, which Python and other kernels can call. With PUREX_COMPILE=never it runs as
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
    return cast(Function, _Kernel(function, locals={}, targetoptions=dict(_KERNEL_OPTIONS)))


def inline(function: Function) -> Function:
    """A small function that is merged into the kernels that call it. To Python it is unchanged."""
    function.inline_options = _INLINE_OPTIONS  # type: ignore[attr-defined]
    return cast(Function, register_jitable(**_INLINE_OPTIONS)(function))


def will_call(function: Callable[..., Any], *arguments: Any) -> None:
    """Have a kernel compiled along with those that are plugged in, for arguments like these."""
    locate(function, tuple(map(numba.typeof, arguments)))


def as_kernel(function: Function) -> Function:
    """The kernel to plug in for a `function(state, number)`, which `numba.njit` may have made."""
    if isinstance(function, _Kernel):
        return function
    if numba.config.DISABLE_JIT:
        # Then `numba.njit` leaves a function as it is.
        return kernel(function)
    if not isinstance(function, CPUDispatcher):
        name = getattr(function, "__name__", repr(function))
        raise StructureError(f"{name} must be a kernel. Decorate it with purex.compiled.kernel.")
    if not hasattr(function, "purex_kernel"):

        def call(state: Any, number: int) -> Any:
            return function(state, number)

        call.__name__, call.__module__ = function.__name__, function.py_func.__module__
        function.purex_kernel = kernel(call)
    return cast(Function, function.purex_kernel)


class _Kernel(Dispatcher):
    """A function that is interpreted or compiled, as `pacing` decides.

    It compiles a snapshot of itself, and caches that under its digest. If no snapshot can be taken,
    it compiles the function itself, and caches nothing.
    """

    _digest: str | None = None
    # This saves looking in the cache at every call.
    _is_known_to_be_missing = False

    @cached_property
    def sockets(self) -> dict[tuple[Any, ...], Socket]:
        """Where other kernels find this one, for each list of argument types."""
        return {}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        # Any compiled kernel might reach a socket, so none may run while one is empty.
        if empty_sockets or not self.overloads:
            if self._should_interpret(arguments):
                return interpreted.run(self.py_func, arguments, keywords)
            # The snapshot comes first, so that the progress line counts this kernel too.
            self.try_to_freeze()
            fill_sockets()
        return _run_compiled(self, *arguments, **keywords)

    @cached_property
    def call_from_interpreter(self) -> Callable[..., Any]:
        """What an interpreted kernel calls in place of this one."""
        return interpreted.as_callee(self.py_func, self)

    def is_made_at_once(self, takes: tuple[Any, ...]) -> bool:
        """Whether to load or compile the code for these types of argument as soon as it is named.

        Otherwise it waits until compiled code must run, and is made together with all the rest.
        """
        if pacing.MODE == "never":
            return False
        self._notice_a_plugin()
        if pacing.MODE == "always" or not is_own(self.py_func):
            return True
        return takes in self.overloads or self._is_cached(takes)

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
        if is_own(self.py_func):
            self._compiler.pipeline_class = KernelPipeline
            symbols.note_kernel(self, digest)
        return digest

    def try_to_freeze(self) -> None:
        """Take the snapshot if that is possible."""
        with global_compiler_lock, contextlib.suppress(UntraceableError):
            self.freeze()

    def compile(self, signature: Any) -> Any:
        """Load or compile the kernel for one signature."""
        signals.give_way()
        with global_compiler_lock, progress_line.kept(), _no_collecting():
            self.try_to_freeze()
            return super().compile(signature)

    def add_overload(self, compiled: Any) -> None:
        """Take up the code that was compiled or loaded."""
        super().add_overload(compiled)
        if self._digest is not None and is_own(self.py_func):
            symbols.note_compiled(compiled, self._digest)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Type a call from other compiled code."""
        self.try_to_freeze()
        template = super().get_call_template(arguments, keywords)
        for compiled in self.overloads.values():
            symbols.offer_with_callees(compiled)
        return template

    def _notice_a_plugin(self) -> None:
        # A plugin's kernel may use what only numba understands, or it may fail to compile. Neither
        # should depend on the size of the job, so a job that has one is compiled.
        if not is_own(self.py_func):
            allowance.end()

    def _should_interpret(self, arguments: tuple[Any, ...]) -> bool:
        self._notice_a_plugin()
        n_numbers = sum(each.size for each in arguments if isinstance(each, np.ndarray))
        if n_numbers > _MOST_NUMBERS_TO_INTERPRET:
            pacing.expect_a_large_job()
        if allowance.is_spent:
            return False
        if empty_sockets or self._is_known_to_be_missing or pacing.MODE == "never":
            return True
        return not self._is_cached(tuple(map(self.typeof_pyval, arguments)))

    def _is_cached(self, takes: tuple[Any, ...]) -> bool:
        # A snapshot takes time, which a machine with no cache at all can save.
        if os.path.isdir(folder()):
            self.try_to_freeze()
            if self._digest is not None and self._cache.holds(takes, self.targetctx):
                return True
        self._is_known_to_be_missing = True
        return False

    def _announce(self) -> None:
        if is_own(self.py_func):
            progress_line.update()


@contextlib.contextmanager
def _no_collecting() -> Iterator[None]:
    """Put off the search for garbage. Compiling makes many objects, and keeps most of them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
