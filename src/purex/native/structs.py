"""Mutable records that Python and kernels share.

A struct is a row of 8-byte slots, and a kernel receives only its address, so a call costs the same
however many arrays the struct holds. Python owns every array and keeps it alive. (numba's jitclass
cannot be cached, and its structref counts references on every access.)
"""

from __future__ import annotations

import ctypes
import math
import typing
from typing import Any, ClassVar

import numpy as np
from numba import types

from purex.native.lowering import StructType


class Struct:
    """Base of the shared records. Annotate fields as int, float, an array type or a struct.

    Fields left out of the constructor start as zero, or as an empty array.
    """

    _numba_type_: ClassVar[StructType]
    _n_slots: ClassVar[int]

    def __init_subclass__(cls) -> None:
        fields = {}
        slot = 0
        for name, hint in typing.get_type_hints(cls, include_extras=True).items():
            if not name.startswith("_"):
                field = _field(name, hint, slot)
                setattr(cls, name, field)
                fields[name] = (field.numba_type, slot)
                slot += field.width
        cls._numba_type_ = StructType(cls.__name__, fields)
        cls._n_slots = slot

    def __init__(self, **values: Any) -> None:
        slots = (ctypes.c_int64 * self._n_slots)()
        # These are two views of the same slots.
        self._ints = memoryview(slots).cast("B").cast("q")
        self._floats = memoryview(slots).cast("B").cast("d")
        # This keeps alive whatever the slots point to.
        self._held: dict[str, Any] = {}
        self.address = ctypes.addressof(slots)
        for name, value in values.items():
            if name not in self._numba_type_.fields:
                raise TypeError(f"{type(self).__name__} has no field {name!r}")
            setattr(self, name, value)


class _Field:
    """How Python reads and writes one field, which takes `width` slots from `slot` on."""

    width = 1

    def __init__(self, name: str, numba_type: Any, slot: int) -> None:
        self.name = name
        self.numba_type = numba_type
        self.slot = slot


class _Int(_Field):
    """An integer, or a bool stored as 0 or 1."""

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
    """The address of another struct."""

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
        self.dtype = np.dtype(dtype)
        self.ndim = ndim
        self.width = 1 + ndim

    def __get__(self, struct: Struct, owner: type) -> Any:
        address = struct._ints[self.slot]
        held, held_address = struct._held.get(self.name, (None, None))
        if held_address == address:
            return held
        # A kernel has pointed the field at an array that another struct owns.
        return array_at(address, self.dtype, *struct._ints[self.slot + 1 : self.slot + self.width])

    def __set__(self, struct: Struct, value: Any) -> None:
        if value.dtype != self.dtype or value.ndim != self.ndim or not value.flags.c_contiguous:
            raise TypeError(f"{self.name} must be a contiguous {self.ndim}-d array of {self.dtype}")
        address = address_of_array(value)
        struct._held[self.name] = (value, address)
        for slot, number in enumerate((address, *value.shape), self.slot):
            struct._ints[slot] = number


def address_of_array(array: Any) -> int:
    """The address of a contiguous array's data."""
    if array.size and array.flags.writeable:  # This way is several times faster.
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    return int(array.ctypes.data)


def array_at(address: int, dtype: Any, *shape: int) -> Any:
    """The array whose data lie at an address. It keeps nothing alive."""
    if not address:
        return np.empty(shape, dtype)
    memory = (ctypes.c_int64 * math.prod(shape)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


def _field(name: str, hint: Any, slot: int) -> _Field:
    """The field for an annotation."""
    if hint is int or hint is bool:
        return _Int(name, types.int64, slot)
    if hint is float:
        return _Float(name, types.float64, slot)
    if typing.get_origin(hint) is typing.Annotated:
        dtype, ndim = hint.__metadata__
        return _Array(name, dtype, ndim, slot)
    return _Nested(name, hint._numba_type_, slot)
