"""Calls from a kernel to code chosen at run time: another kernel, or a Python function.

Every hook takes one integer and returns one. All else travels in the struct bound to it. Because
the caller holds only an address, it is compiled and cached once, whatever is plugged in.
"""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

State = TypeVar("State", bound=Struct)
Value = TypeVar("Value")


class Hook(Struct):
    """The address of a compiled `function(state, number)`, and of its state."""

    function: int
    state: int


def bind(function: Callable[[State, int], int | None], state: State) -> Hook:
    """A hook that calls the kernel `function(state, number)`."""
    signature = (state._numba_type_, types.int64)
    dispatcher: Any = function
    if signature not in dispatcher.overloads:
        dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    returned = types.unliteral(compiled.signature.return_type)
    if returned not in (types.none, types.int64):
        raise TypeError(f"{function.__name__} must return an int or nothing, not {returned}")
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    hook = Hook(function=address, state=state.address)
    hook._held["bound"] = (function, state)
    return hook


def _invoke(typing_context: Any, function: Any, state: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        takes = (types.voidptr, types.int64)
        pointer = context.call_conv.get_function_type(types.int64, takes).as_pointer()
        callee = builder.inttoptr(arguments[0], pointer)
        values = (builder.inttoptr(arguments[1], cgutils.voidptr_t), arguments[2])
        status, result = context.call_conv.call_function(
            builder, callee, types.int64, takes, values
        )
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return result

    return types.int64(types.int64, types.int64, types.int64), generate


invoke: Callable[[int, int, int], int] = intrinsic(_invoke)


@inline
def call(hook: Hook, number: int) -> int:
    """Call a hook from a kernel. Its exceptions propagate."""
    return invoke(hook.function, hook.state, number)


class _Callback(Struct):
    function: int
    number: int
    finished: bool


class _CallbackError(Exception):
    """Unwinds the kernels above a Python hook that raised."""


_raised = threading.local()


def _run_callback(typing_context: Any, function: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = ir.FunctionType(ir.VoidType(), []).as_pointer()
        builder.call(builder.inttoptr(arguments[0], pointer), [])
        return context.get_dummy_value()

    return types.none(types.int64), generate


_run: Callable[[int], None] = intrinsic(_run_callback)


@kernel
def _call_python(callback: _Callback, number: int) -> int:
    callback.number, callback.finished = number, False
    _run(callback.function)
    if not callback.finished:
        raise _CallbackError
    return callback.number


def bind_python(function: Callable[[int], int | None]) -> Hook:
    """A hook that calls Python. Kernels that may reach it must be started through `enter`."""
    callback = _Callback()

    def guarded() -> None:
        try:
            callback.number = function(callback.number) or 0
            callback.finished = True
        except BaseException as error:  # ctypes would print it and carry on
            _raised.error = error

    pointer = ctypes.CFUNCTYPE(None)(guarded)
    callback.function = ctypes.cast(pointer, ctypes.c_void_p).value or 0
    hook = bind(_call_python, callback)
    hook._held["pointer"] = pointer
    return hook


def enter(function: Callable[..., Value], *arguments: Any) -> Value:
    """Run a kernel, and re-raise whatever a Python hook raised inside it."""
    try:
        return function(*arguments)
    except _CallbackError:
        # Only a signal can strike outside the guard, and so leave no exception behind.
        error = vars(_raised).pop("error", None) or KeyboardInterrupt()
    raise error


@kernel
def fire(hook: Hook, number: int) -> int:
    """Call a hook; from Python, as `enter(fire, hook, number)`."""
    return call(hook, number)
