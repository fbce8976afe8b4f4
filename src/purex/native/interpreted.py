"""Kernels as plain Python, for a debugger and for checked indices: set NUMBA_DISABLE_JIT=1.

A kernel must give the same results either way. So it runs its own bytecode, but on numpy's numbers
and with the stand-ins of `arithmetic.py`. Code outside the kernels sees no difference.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import sys
import threading
from collections.abc import Iterator
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

from purex.native.arithmetic import STAND_INS, to_machine, to_python
from purex.native.bytecode import globals_read

ENABLED = bool(numba.config.DISABLE_JIT)

# A plain function of one of these packages is called as it is.
_PACKAGES_LEFT_ALONE = {"numba", "numpy", "purex", *sys.stdlib_module_names}


class _Thread(threading.local):
    """Where this thread is."""

    in_kernel = False
    #: How the code that entered the kernel wants numpy to treat floating-point errors.
    outer_errors: Any = None


thread = _Thread()


class InterpretedKernel:
    """A kernel that Python runs."""

    def __init__(self, function: FunctionType) -> None:
        self.py_func = function
        functools.update_wrapper(self, function)

    def __reduce__(self) -> tuple[Any, ...]:
        return InterpretedKernel, (self.py_func,)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        arguments = to_machine(arguments)
        keywords = {name: to_machine(value) for name, value in keywords.items()}
        if thread.in_kernel:
            return self._translation(*arguments, **keywords)
        with _inside_kernel():
            return to_python(self._translation(*arguments, **keywords))

    @functools.cached_property
    def _translation(self) -> FunctionType:
        """A copy of the function, made on first use, in which every value is translated."""
        function = self.py_func
        # All the globals are kept, so that a debugger can show them.
        namespace = dict(function.__globals__)
        visible = vars(builtins) | namespace
        for name, *_ in globals_read(function.__code__):
            if name in visible:
                namespace[name] = _translate(visible[name])
        cells = [CellType(_translate(cell.cell_contents)) for cell in function.__closure__ or ()]
        code = _translate_code(function.__code__)
        defaults = _translate(function.__defaults__)
        copy = FunctionType(code, namespace, function.__name__, defaults, tuple(cells))
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy


@contextlib.contextmanager
def _inside_kernel() -> Iterator[None]:
    earlier_errors = thread.outer_errors
    try:
        thread.outer_errors = np.geterr()
        thread.in_kernel = True
        with np.errstate(all="ignore"):
            yield
    finally:
        thread.in_kernel = False
        thread.outer_errors = earlier_errors


@contextlib.contextmanager
def outside_kernel() -> Iterator[None]:
    """Restore Python's own arithmetic while a kernel calls back to Python."""
    try:
        thread.in_kernel = False
        with np.errstate(**thread.outer_errors):
            yield
    finally:
        thread.in_kernel = True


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
    if isinstance(value, FunctionType) and _would_be_compiled(value):
        return InterpretedKernel(value)
    if isinstance(value, BuiltinFunctionType | type):
        return STAND_INS.get(value, value)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_translate, value))
    return to_machine(value)


def _would_be_compiled(function: FunctionType) -> bool:
    package = str(function.__module__).partition(".")[0]
    return hasattr(function, "inline_options") or package not in _PACKAGES_LEFT_ALONE


def _translate_code(code: CodeType) -> CodeType:
    """The same code, with numpy's numbers for its literals."""
    constants = [
        _translate_code(constant) if isinstance(constant, CodeType) else to_machine(constant)
        for constant in code.co_consts
    ]
    return code.replace(co_consts=tuple(constants))
