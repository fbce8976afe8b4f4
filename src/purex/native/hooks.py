"""Calls from a kernel to code chosen at run time: another kernel, or a Python function.

Every hook takes one integer and returns one. All else travels in the struct bound to it. Because
the caller holds only an address, it is compiled and cached once, whatever is plugged in.
"""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from purex.native.addresses import PythonEntry, address_of, invoke, run_python
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

__all__ = ["Hook", "bind", "bind_python", "call", "enter", "fire", "invoke"]

State = TypeVar("State", bound=Struct)
Value = TypeVar("Value")


class Hook(Struct):
    """The address of a compiled `function(state, number)`, and of its state."""

    function: int
    state: int


def bind(function: Callable[[State, int], int | None], state: State) -> Hook:
    """A hook that calls the kernel `function(state, number)`."""
    hook = Hook(function=address_of(function, state), state=state.address)
    hook._held["bound"] = (function, state)
    return hook


@inline
def call(hook: Hook, number: int) -> int:
    """Call a hook from a kernel. Its exceptions propagate."""
    return invoke(hook.function, hook.state, number)


@kernel
def fire(hook: Hook, number: int) -> int:
    """Call a hook; from Python, as `enter(fire, hook, number)`."""
    return call(hook, number)


class _Callback(Struct):
    """The state of a hook that calls Python."""

    entry: int  # This is the address of a `PythonEntry`.
    number: int  # This carries the argument in and the result out.
    finished: bool  # This stays false if the function raises.


class _CallbackError(Exception):
    """Unwinds the kernels above a Python hook that raised."""


# An exception cannot pass through machine code, so it waits here until `enter` raises it again.
_raised = threading.local()


@kernel
def _call_python(callback: _Callback, number: int) -> int:
    callback.number = number
    callback.finished = False
    run_python(callback.entry)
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
        except BaseException as error:
            # ctypes would print the exception and carry on.
            _raised.error = error

    entry = PythonEntry(guarded)
    callback.entry = ctypes.cast(entry, ctypes.c_void_p).value or 0
    hook = bind(_call_python, callback)
    hook._held["entry"] = entry
    return hook


def enter(function: Callable[..., Value], *arguments: Any) -> Value:
    """Run a kernel, and re-raise whatever a Python hook raised inside it."""
    try:
        return function(*arguments)
    except _CallbackError:
        # Only a signal can strike outside the guard, and so leave no exception behind.
        error = vars(_raised).pop("error", None) or KeyboardInterrupt()
    raise error
