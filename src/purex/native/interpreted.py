"""Kernels as plain Python: for jobs too small to compile for, and for a debugger.

A kernel must give the same results either way, to the last bit. So it runs its own bytecode, but on
numpy's numbers, on the `views` of its structs, and with the stand-ins of `arithmetic.py`. Code
outside the kernels sees no difference.
"""

from __future__ import annotations

import builtins
import contextlib
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, CellType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.registry import CPUDispatcher

from purex.native import signals, views
from purex.native.arithmetic import STAND_INS, to_machine, to_python, with_machine_constants
from purex.native.bytecode import globals_read
from purex.native.pacing import allowance
from purex.native.structs import Struct

# A plain function of one of these packages is called as it is.
_PACKAGES_LEFT_ALONE = {"numba", "numpy", "purex", *sys.stdlib_module_names}

# The interpreter's time is charged at least this often, in seconds.
_SECONDS_BETWEEN_CHARGES = 0.05

_translations: weakref.WeakKeyDictionary[FunctionType, FunctionType] = weakref.WeakKeyDictionary()


class _Thread(threading.local):
    """What this thread's interpreter is doing."""

    #: How many interpreted kernels that Python entered are under way.
    depth = 0
    #: Whether the last of them is running, and has not called back to Python.
    is_running = False
    #: How the code that entered the last of them wants numpy to treat floating-point errors.
    outer_errors: Any = None
    #: The processor time up to which the interpreter has been charged.
    charged_until = 0.0
    #: The wall time of the next charge. That clock is much the quicker to read.
    next_charge = 0.0


_thread = _Thread()

_NOTHING_TO_PAUSE = contextlib.nullcontext()


def run(function: FunctionType, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Interpret a kernel for a caller in Python."""
    if not _thread.depth:
        views.drop_old_views()
    arguments = tuple(map(_argument, arguments))
    keywords = {name: _argument(value) for name, value in keywords.items()}
    translated = translation(function)
    views.forget_fields()
    _thread.outer_errors = np.geterr()
    _thread.charged_until = time.thread_time()
    with signals.held(), np.errstate(all="ignore"):
        _thread.depth += 1
        _thread.is_running = True
        try:
            return to_python(translated(*arguments, **keywords))
        finally:
            _thread.depth -= 1
            _thread.is_running = False
            _charge_the_time()


def as_callee(function: FunctionType, compiled: Callable[..., Any]) -> Callable[..., Any]:
    """How one interpreted kernel calls another. Once the job proves large, that runs compiled."""
    translated: Callable[..., Any] | None = None

    def call(*arguments: Any, **keywords: Any) -> Any:
        nonlocal translated
        if time.monotonic() > _thread.next_charge:
            _charge_the_time()
        if allowance.is_spent:
            try:
                return to_machine(compiled(*arguments, **keywords))
            except signals.SignalIsWaiting:
                # Compiling was given up, and nothing has run. The interpreter is the quicker way
                # to a point at which the signal can be handled.
                pass
            finally:
                views.forget_fields()
        translated = translated or translation(function)
        return translated(*arguments, **keywords)

    return call


def _charge_the_time() -> None:
    before, _thread.charged_until = _thread.charged_until, time.thread_time()
    _thread.next_charge = time.monotonic() + _SECONDS_BETWEEN_CHARGES
    allowance.charge(_thread.charged_until - before)


def paused() -> contextlib.AbstractContextManager[None]:
    """A block for the Python that a kernel calls, which must not notice the interpreter.

    A compiled kernel needs this too, since an interpreted one may have called it.
    """
    return _paused() if _thread.is_running else _NOTHING_TO_PAUSE


@contextlib.contextmanager
def _paused() -> Iterator[None]:
    errors = _thread.outer_errors
    _charge_the_time()
    try:
        _thread.is_running = False
        with np.errstate(**errors), signals.let_through():
            yield
    finally:
        _thread.is_running = True
        views.forget_fields()
        _thread.outer_errors = errors
        _thread.charged_until = time.thread_time()


def standing_in_for(compiled: Any, function: Callable[..., Any]) -> Any:
    """Give compiled-only code a function that interpreted kernels call in its place."""
    compiled.call_from_interpreter = function
    return compiled


def translation(function: FunctionType) -> FunctionType:
    """A copy of the function, made on first use, in which every value is translated."""
    if function in _translations:
        return _translations[function]
    # All the globals are kept, so that a debugger can show them.
    namespace = dict(function.__globals__)
    for name, *_ in globals_read(function.__code__):
        if name in namespace or name in vars(builtins):
            namespace[name] = _translate(function.__globals__.get(name, vars(builtins).get(name)))
    cells = [CellType(_translate(cell.cell_contents)) for cell in function.__closure__ or ()]
    code = with_machine_constants(function.__code__)
    defaults = _translate(function.__defaults__)
    copy = FunctionType(code, namespace, function.__name__, defaults, tuple(cells))
    copy.__kwdefaults__ = function.__kwdefaults__
    _translations[function] = copy
    return copy


def _argument(value: Any) -> Any:
    if isinstance(value, Struct):
        return views.view_at(views.view_class(value._numba_type_), value.address)
    return to_machine(value)


class _TranslatedModule:
    """A module, such as `math`, whose attributes are translated as they are read."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        value = _translate(getattr(self._module, name))
        setattr(self, name, value)
        return value


def _translate(value: Any) -> Any:
    """What an interpreted kernel sees in place of a value from outside it."""
    if isinstance(value, ModuleType):
        return _TranslatedModule(value)
    if hasattr(value, "call_from_interpreter"):
        return value.call_from_interpreter
    if isinstance(value, CPUDispatcher):
        # Compiled, a plugin's `njit` function could reach a socket that is empty.
        return _translated_when_called(value.py_func)
    if isinstance(value, FunctionType) and hasattr(value, "inline_options"):
        return translation(value)
    if isinstance(value, FunctionType) and _would_be_compiled(value):
        return _translated_when_called(value)
    if isinstance(value, BuiltinFunctionType | type):
        return STAND_INS.get(value, value)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_translate, value))
    return to_machine(value)


def _translated_when_called(function: FunctionType) -> Callable[..., Any]:
    """A plugin's helper may call itself, so it cannot be translated along with its caller."""
    return lambda *arguments, **keywords: translation(function)(*arguments, **keywords)


def _would_be_compiled(function: FunctionType) -> bool:
    return str(function.__module__).partition(".")[0] not in _PACKAGES_LEFT_ALONE
