"""Calls to a function that is known only by its address.

Each is written twice: as machine code, and as Python for the interpreted mode.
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
from numba.extending import intrinsic

from purex.native import interpreted
from purex.native.structs import Struct

#: The C type of a Python function that a kernel can call. It takes nothing and returns nothing.
PythonEntry = ctypes.CFUNCTYPE(None)

# In the interpreted mode, these give the object behind an address. They keep nothing alive.
_kernels: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_states: weakref.WeakValueDictionary[int, Struct] = weakref.WeakValueDictionary()


def address_of(function: Any, state: Struct) -> int:
    """Where `invoke` finds the kernel `function(state, number)`. The caller keeps both alive."""
    if interpreted.ENABLED:
        _kernels[id(function)] = function
        _states[state.address] = state
        return id(function)
    signature = (state._numba_type_, types.int64)
    if signature not in function.overloads:
        function.compile(signature)
    compiled = function.overloads[signature]
    returned = types.unliteral(compiled.signature.return_type)
    if returned not in (types.none, types.int64):
        raise _wrong_return_type(function, returned)
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def _wrong_return_type(function: Any, returned: object) -> TypeError:
    return TypeError(f"{function.__name__} must return an int or nothing, not {returned}")


def _invoke_compiled(typing_context: Any, function: Any, state: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function, state, number = arguments
        takes = (types.voidptr, types.int64)
        pointer = context.call_conv.get_function_type(types.int64, takes).as_pointer()
        callee = builder.inttoptr(function, pointer)
        values = (builder.inttoptr(state, cgutils.voidptr_t), number)
        status, result = context.call_conv.call_function(
            builder, callee, types.int64, takes, values
        )
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return result

    return types.int64(types.int64, types.int64, types.int64), generate


def _invoke_interpreted(function: int, state: int, number: int) -> Any:
    callee = _kernels[function]
    result = callee(_states[state], number)
    if result is None:
        return np.int64(0)
    if not isinstance(result, int | np.integer):
        raise _wrong_return_type(callee, type(result).__name__)
    return np.int64(result)


def _run_python_compiled(typing_context: Any, entry: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = ir.FunctionType(ir.VoidType(), []).as_pointer()
        builder.call(builder.inttoptr(arguments[0], pointer), [])
        return context.get_dummy_value()

    return types.none(types.int64), generate


def _run_python_interpreted(entry: int) -> None:
    with interpreted.outside_kernel():
        PythonEntry(int(entry))()


#: From a kernel, `invoke(function, state, number)` calls the kernel at an address.
invoke: Callable[[int, int, int], int]
#: From a kernel, `run_python(entry)` calls the `PythonEntry` at an address.
run_python: Callable[[int], None]

if interpreted.ENABLED:
    invoke = _invoke_interpreted
    run_python = _run_python_interpreted
else:
    invoke = intrinsic(_invoke_compiled)
    run_python = intrinsic(_run_python_compiled)
