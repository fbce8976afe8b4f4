"""Calls from a kernel to code chosen at run time: another kernel, or a Python function.

Every callback takes one integer and returns one. All else travels in the struct bound to it.
Because the caller holds only an address, it is compiled and cached once, whatever is plugged in.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from purex.native import interpreted
from purex.native.addresses import (
    address_of,
    empty_sockets,
    fill_sockets,
    invoke,
    python_entry,
    run_python,
)
from purex.native.kernels import as_kernel, inline, kernel
from purex.native.structs import Struct

__all__ = ["Callback", "bind", "bind_python", "call", "call_from_python", "invoke", "run_kernel"]

State = TypeVar("State", bound=Struct)
Value = TypeVar("Value")


class Callback(Struct):
    """The address of the socket of a kernel `function(state, number)`, and that of its state."""

    function: int
    state: int


def bind(function: Callable[[State, int], int | None], state: State) -> Callback:
    """A callback that calls the kernel `function(state, number)`."""
    function = as_kernel(function)
    callback = Callback(function=address_of(function, state), state=state.address)
    # The callback has only addresses, so it must keep alive what they point to.
    callback._held["bound"] = (function, state)
    return callback


@inline
def call(callback: Callback, number: int) -> int:
    """Call a callback from a kernel. Its exceptions propagate."""
    return invoke(callback.function, callback.state, number)


@kernel
def call_from_python(callback: Callback, number: int) -> int:
    """Call a callback from Python, as `run_kernel(call_from_python, callback, number)`."""
    return call(callback, number)


class _PythonCall(Struct):
    """The state of a callback that calls Python."""

    entry: int  # This is the address that `python_entry` gave.
    number: int  # This carries the argument in and the result out.
    finished: bool  # This stays false if the function raises.


class _CallbackError(Exception):
    """Unwinds the kernels above a Python callback that raised."""


# An exception cannot pass through machine code, so it waits here for `run_kernel` to raise it.
_raised = threading.local()


@kernel
def _call_python(python: _PythonCall, number: int) -> int:
    """Run the Python function, and unwind the calling kernels if it raised."""
    python.number = number
    python.finished = False
    run_python(python.entry)
    if not python.finished:
        raise _CallbackError
    return python.number


def bind_python(function: Callable[[int], int | None]) -> Callback:
    """A callback that calls Python. Start any kernel that may reach it through `run_kernel`."""
    python = _PythonCall()

    def call_and_catch(is_interpreted: bool = False) -> None:
        try:
            with interpreted.paused():
                python.number = function(python.number) or 0
                # The function may have plugged in new kernels, which its caller may go on to call.
                if empty_sockets and not is_interpreted:
                    fill_sockets()
            python.finished = True
        except BaseException as error:
            # If the exception escaped, ctypes would print it and carry on.
            _raised.error = error

    python.entry, entry = python_entry(call_and_catch)
    callback = bind(_call_python, python)
    callback._held["entry"] = entry
    callback._held["python"] = function
    return callback


def run_kernel(function: Callable[..., Value], *arguments: Any) -> Value:
    """Run a kernel, and re-raise whatever a Python callback raised inside it."""
    try:
        return function(*arguments)
    except _CallbackError:
        # Only a signal can strike outside `call_and_catch`'s try block, and leave no exception.
        error = vars(_raised).pop("error", None) or KeyboardInterrupt()
    raise error
