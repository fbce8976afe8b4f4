"""Teaches numba to read and write the slots of a struct."""

from __future__ import annotations

import functools
import hashlib
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, models, register_model, unbox

# A slot is one 64-bit word, and so is each element of an array.
_WORD = ir.IntType(64)
_WORD_BYTES = _WORD(8)

# This many hexadecimal digits of the layout's digest go into a struct type's name.
_DIGITS_IN_NAME = 16


class StructType(types.Type):  # type: ignore[misc]
    """numba's view of a struct: each field's type and first slot.

    The name holds a digest of the layout, so code cached for another layout is never used.
    """

    def __init__(self, name: str, fields: dict[str, tuple[Any, int]]) -> None:
        self.fields = fields
        layout = hashlib.sha256(repr(fields).encode()).hexdigest()[:_DIGITS_IN_NAME]
        super().__init__(f"{name}_{layout}")


class _Attributes(AttributeTemplate):  # type: ignore[misc]
    """Gives numba the type of each field."""

    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.fields[name][0] if name in struct.fields else None


def _slot(builder: Any, struct: Any, slot: int, llvm_type: Any) -> Any:
    """A pointer to one slot."""
    words = builder.bitcast(struct, _WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [_WORD(slot)]), llvm_type.as_pointer())


def _load(context: Any, builder: Any, struct_type: StructType, struct: Any, name: str) -> Any:
    """Generate the code of `struct.name`."""
    kind, slot = struct_type.fields[name]
    if not isinstance(kind, types.Array):
        return builder.load(_slot(builder, struct, slot, context.get_value_type(kind)))
    model = context.data_model_manager[kind]
    data = builder.load(
        _slot(builder, struct, slot, context.get_data_type(kind.dtype).as_pointer())
    )
    shape = [builder.load(_slot(builder, struct, slot + 1 + i, _WORD)) for i in range(kind.ndim)]
    # An array has one dimension or two, so a row's stride is its length in bytes.
    strides = [builder.mul(length, _WORD_BYTES) for length in shape[1:]] + [_WORD_BYTES]
    members = {
        "nitems": functools.reduce(builder.mul, shape),
        "itemsize": _WORD_BYTES,
        "data": data,
        "shape": cgutils.pack_array(builder, shape),
        "strides": cgutils.pack_array(builder, strides),
    }
    # numba's `populate_array` would do, but it writes several times as much code to compile.
    array = ir.Constant(model.get_value_type(), None)
    for member, value in members.items():
        array = builder.insert_value(array, value, model.get_field_position(member))
    return array


def _store(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    """Generate the code of `struct.name = value`."""
    struct_type, given_type = signature.args
    struct, value = arguments
    kind, slot = struct_type.fields[name]
    value = context.cast(builder, value, given_type, kind)
    words = [value]
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        words = [array.data, *cgutils.unpack_tuple(builder, array.shape)]
    for offset, word in enumerate(words):
        builder.store(word, _slot(builder, struct, slot + offset, word.type))


def _unbox(struct_type: StructType, struct: Any, unboxer: Any) -> Any:
    """Generate the code that turns a Python struct into its address, on entry to a kernel."""
    address = unboxer.pyapi.object_getattr_string(struct, "address")
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(pointer)


register_model(StructType)(models.OpaqueModel)
infer_getattr(_Attributes)
lower_getattr_generic(StructType)(_load)
lower_setattr_generic(StructType)(_store)
unbox(StructType)(_unbox)
