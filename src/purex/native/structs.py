"""Mutable records that Python and kernels share.

A struct is a row of 8-byte slots, and a kernel receives only its address, so a call costs the same
however many arrays the struct holds. Python owns every array and keeps it alive. (numba's jitclass
cannot be cached, and its structref counts references on every access.)
"""

from __future__ import annotations

import ctypes
import hashlib
import math
import typing
from typing import Any, ClassVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, models, register_model, unbox
from numba.extending import infer_getattr as register_attributes
from numba.np.arrayobj import populate_array


class StructType(types.Type):  # type: ignore[misc]
    """numba's view of a struct: each field's type and first slot."""

    def __init__(self, name: str, fields: dict[str, tuple[Any, int]]) -> None:
        self.fields = fields
        layout = hashlib.sha256(repr(fields).encode()).hexdigest()[:8]
        super().__init__(f"{name}_{layout}")


class Struct:
    """Base of the shared records. Annotate fields as int, float, an array type or a struct.

    Fields left out of the constructor start as zero, or as an empty array.
    """

    _numba_type_: ClassVar[StructType]
    _n_slots: ClassVar[int]

    def __init_subclass__(cls) -> None:
        fields, slot = {}, 0
        for name, hint in typing.get_type_hints(cls, include_extras=True).items():
            if not name.startswith("_"):
                field = _field(name, hint, slot)
                setattr(cls, name, field)
                fields[name] = (field.numba_type, slot)
                slot += field.width
        cls._numba_type_, cls._n_slots = StructType(cls.__name__, fields), slot

    def __init__(self, **values: Any) -> None:
        slots = (ctypes.c_int64 * self._n_slots)()
        self._ints = memoryview(slots).cast("B").cast("q")
        self._floats = memoryview(slots).cast("B").cast("d")
        self._held: dict[str, Any] = {}
        self.address = ctypes.addressof(slots)
        for name, value in values.items():
            if name not in self._numba_type_.fields:
                raise TypeError(f"{type(self).__name__} has no field {name!r}")
            setattr(self, name, value)


class _Field:
    width = 1

    def __init__(self, name: str, numba_type: Any, slot: int) -> None:
        self.name, self.numba_type, self.slot = name, numba_type, slot


class _Int(_Field):
    def __get__(self, struct: Struct, owner: type) -> int:
        return struct._ints[self.slot]

    def __set__(self, struct: Struct, value: int) -> None:
        struct._ints[self.slot] = int(value)


class _Float(_Field):
    def __get__(self, struct: Struct, owner: type) -> float:
        return struct._floats[self.slot]

    def __set__(self, struct: Struct, value: float) -> None:
        struct._floats[self.slot] = float(value)


class _Nested(_Field):
    def __get__(self, struct: Struct, owner: type) -> Any:
        held = struct._held[self.name]
        if held.address != struct._ints[self.slot]:
            raise AttributeError(f"{self.name} was last set by a kernel; Python cannot follow it")
        return held

    def __set__(self, struct: Struct, value: Struct) -> None:
        if value._numba_type_ is not self.numba_type:
            raise TypeError(f"{self.name} must be a {self.numba_type}")
        struct._held[self.name] = value
        struct._ints[self.slot] = value.address


class _Array(_Field):
    """The address of the data, then the shape."""

    def __init__(self, name: str, dtype: str, ndim: int, slot: int) -> None:
        super().__init__(name, types.Array(getattr(types, dtype), ndim, "C"), slot)
        self.dtype, self.ndim, self.width = np.dtype(dtype), ndim, 1 + ndim

    def __get__(self, struct: Struct, owner: type) -> Any:
        address = struct._ints[self.slot]
        held = struct._held.get(self.name)
        if held is not None and held[1] == address:
            return held[0]
        # A kernel has pointed the field at an array that another struct owns.
        shape = tuple(struct._ints[self.slot + 1 : self.slot + self.width])
        if not address:
            return np.empty(shape, self.dtype)
        memory = (ctypes.c_int64 * math.prod(shape)).from_address(address)
        return np.frombuffer(memoryview(memory), self.dtype).reshape(shape)

    def __set__(self, struct: Struct, value: Any) -> None:
        if value.dtype != self.dtype or value.ndim != self.ndim or not value.flags.c_contiguous:
            raise TypeError(f"{self.name} must be a contiguous {self.ndim}-d array of {self.dtype}")
        address = value.ctypes.data
        struct._held[self.name] = (value, address)
        for slot, number in enumerate((address, *value.shape), self.slot):
            struct._ints[slot] = number


def _field(name: str, hint: Any, slot: int) -> _Field:
    if hint is int or hint is bool:
        return _Int(name, types.int64, slot)
    if hint is float:
        return _Float(name, types.float64, slot)
    if typing.get_origin(hint) is typing.Annotated:
        dtype, ndim = hint.__metadata__
        return _Array(name, dtype, ndim, slot)
    return _Nested(name, hint._numba_type_, slot)


# What follows teaches numba to read and write the slots.

register_model(StructType)(models.OpaqueModel)
_WORD = ir.IntType(64)


class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.fields[name][0] if name in struct.fields else None


def _slot(builder: Any, struct: Any, slot: int, llvm_type: Any) -> Any:
    words = builder.bitcast(struct, _WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [_WORD(slot)]), llvm_type.as_pointer())


def _load(context: Any, builder: Any, struct_type: StructType, struct: Any, name: str) -> Any:
    kind, slot = struct_type.fields[name]
    if not isinstance(kind, types.Array):
        return builder.load(_slot(builder, struct, slot, context.get_value_type(kind)))
    array = context.make_array(kind)(context, builder)
    shape = [builder.load(_slot(builder, struct, slot + 1 + i, _WORD)) for i in range(kind.ndim)]
    strides = [builder.mul(length, _WORD(8)) for length in shape[1:]] + [_WORD(8)]
    data = builder.load(_slot(builder, struct, slot, array.data.type))
    populate_array(array, data, shape, strides, _WORD(8), meminfo=None)
    return array._getvalue()


def _store(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (struct_type, given), (struct, value) = signature.args, arguments
    kind, slot = struct_type.fields[name]
    value = context.cast(builder, value, given, kind)
    words = [value]
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        words = [array.data, *cgutils.unpack_tuple(builder, array.shape)]
    for offset, word in enumerate(words):
        builder.store(word, _slot(builder, struct, slot + offset, word.type))


def _unbox(struct_type: StructType, struct: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(struct, "address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


register_attributes(_Attributes)
lower_getattr_generic(StructType)(_load)
lower_setattr_generic(StructType)(_store)
unbox(StructType)(_unbox)
