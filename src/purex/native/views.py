"""A struct as an interpreted kernel sees it.

Like compiled code, a view knows only an address and a layout. So interpreted and compiled kernels
can take turns on the same structs. Its numbers are numpy's, which wrap and divide by zero as a
kernel's do.

Most of an interpreted kernel's work is to read fields. So a view remembers each field as a plain
attribute, and the interpreter makes it forget whenever other code may have written to the struct.
"""

from __future__ import annotations

import functools
import threading
import weakref
from typing import Any, ClassVar

import numpy as np
from numba import types

from purex.native.lowering import StructType
from purex.native.structs import address_of_array, array_at

# A view, or an array at an address, owns nothing. One that outlives its memory is never asked for
# again, unless the same kind of thing is made there, and then it is right again.
_MOST_REMEMBERED = 4096

# This is the address of each remembered array, by its `id`. Asking numpy for it is slow.
_addresses: dict[int, int] = {}


@functools.lru_cache(maxsize=_MOST_REMEMBERED)
def _remembered_array(address: int, dtype: str, *shape: int) -> Any:
    array = array_at(address, dtype, *shape)
    _addresses[id(array)] = address
    weakref.finalize(array, _addresses.pop, id(array), None)
    return array


class View:
    """Base of the views. Each type of struct has a subclass, with a reader for each field."""

    __slots__ = ("__dict__", "_floats", "_words", "address")
    _numba_type_: ClassVar[StructType]
    _n_slots: ClassVar[int]
    _fields: ClassVar[dict[str, _Field]]
    _floats: Any
    _words: Any
    address: int

    def __init__(self, address: int) -> None:
        # A kernel may pass around a struct that is unset. That has no slots, so using it raises.
        n_slots = self._n_slots if address else 0
        slots = memoryview(array_at(address, np.int64, n_slots).view(np.uint8))
        object.__setattr__(self, "address", address)
        object.__setattr__(self, "_words", slots.cast("q"))
        object.__setattr__(self, "_floats", slots.cast("d"))

    def __setattr__(self, name: str, value: Any) -> None:
        remembered = self.__dict__
        # Most writes put back the very object that the field holds.
        if remembered.get(name) is not value:
            if not remembered:
                _thread.remembering.append(remembered)
            remembered[name] = self._fields[name].write(self, value)


class _Thread(threading.local):
    """This thread's views. Each struct has one, so that a write through it is seen by all."""

    def __init__(self) -> None:
        self.views: dict[tuple[type[View], int], View] = {}
        #: These are the attributes of the views that remember some field.
        self.remembering: list[dict[str, Any]] = []


_thread = _Thread()


def view_at(kind: type[View], address: int) -> View:
    """The view of the struct at an address."""
    views = _thread.views
    view = views.get((kind, address))
    if view is None:
        view = views[kind, address] = kind(address)
    return view


def forget_fields() -> None:
    """Make every view read its struct afresh."""
    remembering = _thread.remembering
    while remembering:
        remembering[-1].clear()
        remembering.pop()


def drop_old_views() -> None:
    """Bound the memory that views take. No interpreted kernel may be under way in this thread."""
    if len(_thread.views) > _MOST_REMEMBERED:
        _thread.views.clear()


@functools.cache
def view_class(kind: StructType) -> type[View]:
    """The class of the views of one type of struct."""
    fields = {name: _field(name, *field) for name, field in kind.fields.items()}
    n_slots = sum(1 + getattr(field, "ndim", 0) for field, _ in kind.fields.values())
    members = {"_numba_type_": kind, "_n_slots": n_slots, "_fields": fields}
    return type(kind.name, (View,), {"__slots__": (), **members, **fields})


class _Field:
    """Reads a field that its view does not remember, and writes one."""

    def __init__(self, name: str, kind: Any, slot: int) -> None:
        self.name = name
        self.kind = kind
        self.slot = slot

    def __get__(self, view: View, owner: type) -> Any:
        remembered = view.__dict__
        if not remembered:
            _thread.remembering.append(remembered)
        value = remembered[self.name] = self.read(view)
        return value

    def read(self, view: View) -> Any:
        """The field's value in memory."""
        raise NotImplementedError

    def write(self, view: View, value: Any) -> Any:
        """Store a value in memory, and return it as it would be read back."""
        raise NotImplementedError


class _Int(_Field):
    def read(self, view: View) -> Any:
        return np.int64(view._words[self.slot])

    def write(self, view: View, value: Any) -> Any:
        if type(value) is not np.int64:
            value = np.int64(value)
        view._words[self.slot] = value
        return value


class _Float(_Field):
    def read(self, view: View) -> Any:
        return np.float64(view._floats[self.slot])

    def write(self, view: View, value: Any) -> Any:
        if type(value) is not np.float64:
            value = np.float64(value)
        view._floats[self.slot] = value
        return value


class _Nested(_Field):
    @functools.cached_property
    def _view_class(self) -> type[View]:
        return view_class(self.kind)

    def read(self, view: View) -> Any:
        return view_at(self._view_class, view._words[self.slot])

    def write(self, view: View, value: Any) -> Any:
        view._words[self.slot] = value.address
        return value


class _Array(_Field):
    def read(self, view: View) -> Any:
        address, *shape = view._words[self.slot : self.slot + 1 + self.kind.ndim]
        return _remembered_array(address, self.kind.dtype.name, *shape)

    def write(self, view: View, value: Any) -> Any:
        words, slot = view._words, self.slot
        words[slot] = _addresses.get(id(value)) or address_of_array(value)
        words[slot + 1] = len(value)
        if value.ndim == 2:
            words[slot + 2] = value.shape[1]
        return value


def _field(name: str, kind: Any, slot: int) -> _Field:
    if isinstance(kind, StructType):
        return _Nested(name, kind, slot)
    if isinstance(kind, types.Array):
        return _Array(name, kind, slot)
    return (_Float if kind == types.float64 else _Int)(name, kind, slot)
