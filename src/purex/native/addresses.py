"""Calls from a kernel to the code at an address: another kernel, or Python.

A kernel may be plugged in before it is compiled. So the address that a struct holds is that of a
*socket*: one word, which points to the machine code once there is some. An interpreted kernel
looks the socket up instead. No compiled kernel runs while any socket is empty.
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from purex.native import interpreted
from purex.native.assistant import assisted
from purex.native.progress import progress_line
from purex.native.structs import Struct
from purex.native.views import view_at, view_class

#: The C type of a Python function that a kernel can call. It takes nothing and returns nothing.
PythonEntry = ctypes.CFUNCTYPE(None)

_ZERO = np.int64(0)


class Socket:
    """Where compiled code finds one kernel, for one list of argument types."""

    def __init__(self, kernel: Any, takes: tuple[Any, ...]) -> None:
        self.kernel = kernel
        self.takes = takes
        self._pointer = ctypes.c_void_p()
        self.address = ctypes.addressof(self._pointer)
        is_callback = hasattr(takes[0], "fields") and takes[1:] == (types.int64,)
        self.state_view: Any = view_class(takes[0]) if is_callback else None

    def fill(self) -> None:
        """Load or compile the kernel, and point to it."""
        self.kernel.compile(self.takes)
        compiled = self.kernel.overloads[self.takes]
        returned = types.unliteral(compiled.signature.return_type)
        if self.state_view is not None and returned not in (types.none, types.int64):
            raise _wrong_return_type(self.kernel, returned)
        self._pointer.value = compiled.library.get_pointer_to_function(
            compiled.fndesc.llvm_func_name
        )


# A kernel keeps its own sockets alive.
_sockets: weakref.WeakValueDictionary[int, Socket] = weakref.WeakValueDictionary()

#: The sockets that are in use, and whose kernels have not been compiled.
empty_sockets: list[Socket] = []


def locate(kernel: Any, takes: tuple[Any, ...]) -> int:
    """The address of a kernel's socket, for these types of argument."""
    if takes not in kernel.sockets:
        with global_compiler_lock:
            if takes not in kernel.sockets:
                kernel.sockets[takes] = _new_socket(kernel, takes)
    return int(kernel.sockets[takes].address)


def _new_socket(kernel: Any, takes: tuple[Any, ...]) -> Socket:
    socket = Socket(kernel, takes)
    _sockets[socket.address] = socket
    if kernel.is_made_at_once(takes):
        socket.fill()
    else:
        empty_sockets.append(socket)
    return socket


def fill_sockets() -> None:
    """Compile every kernel that has been plugged in, so that compiled code can run."""
    with global_compiler_lock, progress_line.kept():
        for socket in empty_sockets:
            # Taking every snapshot first lets the progress line count all the work.
            socket.kernel.try_to_freeze()
        with assisted([(socket.kernel, socket.takes) for socket in empty_sockets]):
            while empty_sockets:
                empty_sockets[-1].fill()
                empty_sockets.pop()


def address_of(kernel: Any, state: Struct) -> int:
    """Where `invoke` finds the kernel `kernel(state, number)`. The caller keeps both alive."""
    return locate(kernel, (state._numba_type_, types.int64))


def _wrong_return_type(function: Any, returned: object) -> TypeError:
    return TypeError(f"{function.__name__} must return an int or nothing, not {returned}")


def call_address(
    context: Any, builder: Any, address: Any, returns: Any, takes: tuple[Any, ...], values: Any
) -> Any:
    """Emit the machine code for a call through a socket. The kernel's exceptions propagate."""
    pointer = context.call_conv.get_function_type(returns, takes).as_pointer()
    callee = builder.load(builder.inttoptr(address, pointer.as_pointer()))
    status, result = context.call_conv.call_function(builder, callee, returns, takes, values)
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result


def _invoke_compiled(typing_context: Any, function: Any, state: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function, state, number = arguments
        values = (builder.inttoptr(state, cgutils.voidptr_t), number)
        takes = (types.voidptr, types.int64)
        return call_address(context, builder, function, types.int64, takes, values)

    return types.int64(types.int64, types.int64, types.int64), generate


def _invoke_interpreted(function: int, state: int, number: Any) -> Any:
    socket = _sockets[function]
    view = view_at(socket.state_view, int(state))
    number = number if type(number) is np.int64 else np.int64(number)
    result = socket.kernel.call_from_interpreter(view, number)
    if result is None:
        return _ZERO
    if not isinstance(result, int | np.integer):
        raise _wrong_return_type(socket.kernel, type(result).__name__)
    return np.int64(result)


# An interpreted kernel finds a Python function here, by the address of its `PythonEntry`.
_python_functions: weakref.WeakValueDictionary[int, Callable[..., None]]
_python_functions = weakref.WeakValueDictionary()


def python_entry(function: Callable[..., None]) -> tuple[int, object]:
    """Where `run_python` finds a function, and an object that the caller must keep alive.

    Compiled code passes the function nothing, and the interpreter passes `is_interpreted=True`.
    """
    entry = PythonEntry(function)
    address = ctypes.cast(entry, ctypes.c_void_p).value or 0
    _python_functions[address] = function
    return address, entry


def _run_python_compiled(typing_context: Any, entry: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = ir.FunctionType(ir.VoidType(), []).as_pointer()
        builder.call(builder.inttoptr(arguments[0], pointer), [])
        return context.get_dummy_value()

    return types.none(types.int64), generate


def _run_python_interpreted(entry: int) -> None:
    _python_functions[entry](is_interpreted=True)


#: From a kernel, `invoke(function, state, number)` calls the kernel in a socket.
invoke: Callable[[int, int, int], int]
invoke = interpreted.standing_in_for(intrinsic(_invoke_compiled), _invoke_interpreted)

#: From a kernel, `run_python(entry)` calls the function of a `python_entry`.
run_python: Callable[[int], None]
run_python = interpreted.standing_in_for(intrinsic(_run_python_compiled), _run_python_interpreted)
