"""The structs and arrays of a checkpoint, and the addresses by which they point to one another.

An address means nothing in another process. So each is saved as a *link*, which says what it is the
address of, and is written afresh once all the objects exist again.

A struct's type says which of its slots point to arrays and structs. Callbacks and formulas are also
kept as plain integers, in slots and in tables, and those are known by their values. If any other
integer is the address of something that is saved, there is no checkpoint.
"""

from __future__ import annotations

import bisect
import ctypes
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types

from purex.arrays import Ints
from purex.native.callbacks import Callback, bind, bind_python
from purex.native.formulas import address_of_formula, formula_at
from purex.native.lowering import StructType
from purex.native.structs import Struct
from purex.storage.checkpoints import UnusableError

#: The index of a word; what it has of the target; the target; and for "data", the offset in bytes.
Link = tuple[int, str, Any, int]
#: A struct with the bytes of its slots, or an array with None; and its links.
Patch = tuple[Any, bytes | None, list[Link]]


class Memory:
    """Reduces structs and arrays for a pickler, and then works out the links among them."""

    def __init__(self) -> None:
        self._structs: dict[int, Struct] = {}
        self._callbacks: dict[tuple[int, int], Callback] = {}
        # These are the arrays that are not views of others, by id.
        self._arrays: dict[int, np.ndarray] = {}

    def reduce_struct(self, struct: Struct) -> tuple[Any, ...]:
        """A struct with all that it keeps alive. Its slots come later, with `patches`."""
        self._structs[struct.address] = struct
        if isinstance(struct, Callback):
            self._callbacks[struct.function, struct.state] = struct
            if "python" in struct._held:
                return bind_python, (struct._held["python"],)
            return (bind, struct._held["bound"]) if struct._held else (Callback, ())
        own = vars(_blank(type(struct)))
        attributes = {name: value for name, value in vars(struct).items() if name not in own}
        for name, held in struct._held.items():
            if name not in struct._numba_type_.fields:
                raise UnusableError(f"a {type(struct).__name__} holds {name!r}, which is no field")
            value = held[0] if isinstance(held, tuple) else held
            if not (isinstance(value, np.ndarray) and _is_borrowed(_owner_of(value))):
                attributes[name] = value
        return _blank, (type(struct),), attributes, None, None, _set_attributes

    def reduce_array(self, array: np.ndarray) -> Any:
        """An array, so that it shares its memory with the same others as now."""
        owner = _owner_of(array)
        if _is_borrowed(owner):
            raise UnusableError("an array is kept that was read through a kernel's pointer")
        if owner is array or not array.size:
            self._arrays[id(array)] = array
            return NotImplemented
        if not owner.flags.forc or owner.dtype.hasobject:
            raise UnusableError("an array is a view of memory that cannot be laid out again")
        offset = _address_of(array) - _address_of(owner)
        layout = array.shape, array.dtype, offset, array.strides, array.flags.writeable
        return _view, (owner, *layout)

    def addresses(self) -> set[int]:
        """The addresses that only a link may stand for."""
        return {*self._structs, *itertools.chain(*self._callbacks), *formula_at} - {0}

    def patches(self) -> list[Patch]:
        """What `apply_patches` needs, once every struct and array has been reduced."""
        arrays = sorted((each for each in self._arrays.values() if each.size), key=_address_of)
        starts = [_address_of(array) for array in arrays]
        ends = [start + array.nbytes for start, array in zip(starts, arrays, strict=True)]
        if any(end > start for end, start in zip(ends, starts[1:], strict=False)):
            raise UnusableError("two arrays share memory in an unknown way")
        known = self.addresses()
        least = min(known, default=0)

        patches: list[Patch] = []
        for struct in self._structs.values():
            if isinstance(struct, Callback):
                continue
            words = struct._ints.tolist()
            links: list[Link] = []
            integers = []
            for kind, slot in struct._numba_type_.fields.values():
                address = words[slot]
                if kind == types.int64:
                    integers.append(slot)
                elif isinstance(kind, StructType) and address:
                    links.append((slot, "struct", self._structs.get(address), 0))
                elif isinstance(kind, types.Array) and address:
                    # A kernel's pointer keeps nothing alive, so its array may be gone.
                    i = bisect.bisect_right(starts, address) - 1
                    is_found = i >= 0 and address < ends[i]
                    owner, offset = (arrays[i], address - starts[i]) if is_found else (None, 0)
                    links.append((slot, "data", owner, offset))
            links += self._links_by_value({slot: words[slot] for slot in integers}, known)
            patches.append((struct, struct._ints.tobytes(), links))
        for array in arrays:
            if known and array.dtype == np.int64 and array.max() >= least:
                flat = _words_of(array)
                large = np.flatnonzero(flat >= least)
                by_index = dict(zip(large.tolist(), flat[large].tolist(), strict=True))
                if links := list(self._links_by_value(by_index, known)):
                    patches.append((array, None, links))
        return patches

    def _links_by_value(self, words: dict[int, int], known: set[int]) -> Iterator[Link]:
        """The links among integers. A callback is two in a row: its function and its state."""
        state_at = -1
        for index, word in words.items():
            if word not in known or index == state_at:
                continue
            if (callback := self._callbacks.get((word, words.get(index + 1, 0)))) is not None:
                state_at = index + 1
                yield index, "callback", callback, 0
            elif word in formula_at:
                yield index, "formula", formula_at[word], 0
            else:
                raise UnusableError("an integer is an address, and nothing says why")


def apply_patches(patches: list[Patch]) -> None:
    """Fill the slots of the structs, and write each link as an address of this process."""
    for holder, slots, links in patches:
        words = _words_of(holder) if slots is None else np.frombuffer(holder._ints, np.int64)
        if slots is not None:
            words[:] = np.frombuffer(slots, np.int64)
        for index, kind, target, offset in links:
            if target is None:
                words[index] = 0
            elif kind == "data":
                words[index] = _address_of(target) + offset
            elif kind == "struct":
                _point_at(holder, index, target)
            elif kind == "callback":
                words[index : index + 2] = target.function, target.state
            else:
                words[index] = address_of_formula(target)


def _point_at(struct: Struct, slot: int, target: Struct) -> None:
    """Set a field from Python, so that Python can follow it even if a kernel had set it."""
    name = _field_names(struct._numba_type_)[slot]
    if (held := struct._held.get(name, target)) is not target:
        # A kernel may still point to the struct that the field kept alive.
        vars(struct).setdefault("_displaced", {})[name] = held
    setattr(struct, name, target)


@functools.cache
def _field_names(kind: StructType) -> dict[int, str]:
    return {slot: name for name, (_, slot) in kind.fields.items()}


def _blank(kind: type[Struct]) -> Struct:
    struct = object.__new__(kind)
    Struct.__init__(struct)
    return struct


def _set_attributes(struct: Struct, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(struct, name, value)


def _view(
    owner: np.ndarray, shape: Any, dtype: Any, offset: int, strides: Any, is_writable: bool
) -> np.ndarray:
    view: np.ndarray = np.ndarray(shape, dtype, owner.ravel("K"), offset, strides)
    view.flags.writeable = is_writable
    return view


def _owner_of(array: np.ndarray) -> np.ndarray:
    """The array that this one is a view of, or else itself."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _is_borrowed(owner: np.ndarray) -> bool:
    """Whether an array was made from a bare address, as a struct's field is read."""
    base: Any = owner.base
    return isinstance(getattr(base, "obj", base), ctypes.Array)


def _words_of(array: np.ndarray) -> Ints:
    return array.ravel("K")


def _address_of(array: np.ndarray) -> int:
    return int(array.__array_interface__["data"][0])
