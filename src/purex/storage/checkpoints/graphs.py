"""Any objects of an experiment as bytes, and back, with all that they refer to.

It is pickle, taught about closures, structs and views of arrays, and kept to the code that `names`
allows. No class lists its fields for it, so a new field is saved without anyone's thinking of it.
What it does not know how to save, it refuses.
"""

from __future__ import annotations

import functools
import gc
import io
import itertools
import pickle
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from purex.native.structs import Struct
from purex.storage.checkpoints import UnusableError
from purex.storage.checkpoints.memory import Memory, apply_patches
from purex.storage.checkpoints.names import Names, is_kernel, look_up

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_PROTOCOL = 5
_FASTEST_COMPRESSION = 1
# No object lies at a lower address than this.
_LEAST_ADDRESS = 1 << 16
# cvxpy is slow to import, and most experiments never need it.
_CVXPY_VARIABLES = "cvxpy.expressions.variable"
_CACHED_FUNCTION = type(functools.cache(len))


@dataclass(frozen=True)
class Apart:
    """Marks objects that share nothing changeable with the rest. They come back as `Unloaded`."""

    value: Any


@dataclass(frozen=True)
class Unloaded:
    """Objects that were saved `Apart`, and cost nothing until they are wanted."""

    codec: Codec
    content: bytes

    def load(self) -> Any:
        return self.codec.loads(self.content)


class Codec:
    """Saves and loads objects. Both raise `UnusableError`, whatever went wrong.

    Parameters
    ----------
    given
        Objects that whoever loads will have too, by name. They are referred to, and not saved.
    packages
        The packages whose classes and functions the objects may use.
    """

    def __init__(self, given: Mapping[str, Any], packages: Collection[str]) -> None:
        self.names = Names(packages)
        self.given = {**given, "codec": self, "names": self.names}

    def dumps(self, value: Any) -> bytes:
        content = io.BytesIO()
        try:
            with zstd.ZstdFile(content, "w", level=_FASTEST_COMPRESSION) as file:
                _Saver(file, self).save_all(value)
        except Exception as error:
            raise UnusableError(str(error)) from error
        return content.getvalue()

    def loads(self, content: bytes) -> Any:
        """The objects. Kernels trust their indices, so the bytes must be known to be our own."""
        try:
            with zstd.ZstdFile(io.BytesIO(content)) as file:
                loader = _Loader(file, self)
                value = loader.load()
                apply_patches(loader.load())
        except Exception as error:
            raise UnusableError(str(error)) from error
        return value


class _Saver(pickle.Pickler):
    def __init__(self, file: Any, codec: Codec) -> None:
        super().__init__(file, _PROTOCOL)
        self._codec = codec
        self._memory = Memory()
        self._references: dict[int, Any] = dict(codec.names.constants())
        self._references |= {id(v): name for name, v in codec.given.items() if v is not None}
        self._ids: set[int] = set()
        self._integers: set[int] = set()

    def save_all(self, value: Any) -> None:
        self.dump(value)
        if self._integers & (self._ids | self._memory.addresses()):
            raise UnusableError("an object keeps the id or the address of another")
        self.dump(self._memory.patches())

    def persistent_id(self, value: Any) -> Any:
        """The name of an object that is not to be saved. Pickle asks this about every object."""
        if type(value) is not int:
            return self._references.get(id(value))
        if value >= _LEAST_ADDRESS:
            self._integers.add(value)
        return None

    def reducer_override(self, value: Any) -> Any:
        """How to make an object again. Pickle asks this about all but the plainest."""
        self._ids.add(id(value))
        if isinstance(value, Struct):
            return self._memory.reduce_struct(value)
        if type(value) is np.ndarray:
            return self._memory.reduce_array(value)
        if isinstance(value, type | FunctionType | BuiltinFunctionType) or is_kernel(value):
            return self._reduce_code(value)
        if isinstance(value, MethodType):
            return _method, (value.__func__, value.__self__)
        if isinstance(value, CellType):
            return _cell, (), _contents_of(value), None, None, _fill_cell
        if isinstance(value, _CACHED_FUNCTION):
            return _reduce_cached(value)
        if isinstance(value, itertools.count):
            return itertools.count, (int(repr(value).removeprefix("count(").removesuffix(")")),)
        if type(value).__module__ == _CVXPY_VARIABLES and not any(value.attributes.values()):
            # Expressions are refused, so nothing that is saved can tell a new variable from it.
            return _variable, (value.shape, value.name())
        if isinstance(value, Apart):
            return Unloaded, (self._codec, self._codec.dumps(value.value))
        is_marker = type(value) is object or self._codec.names.is_users_marker(value)
        if is_marker or isinstance(value, ModuleType):
            raise UnusableError(f"a copy of {value!r} would not be the same thing")
        return NotImplemented

    def _reduce_code(self, value: Any) -> Any:
        module, name = value.__module__, value.__qualname__
        if look_up(sys.modules.get(module), name) is value:
            # What the loader would refuse is refused now.
            self._codec.names.find(module, name)
            return NotImplemented
        if not isinstance(value, FunctionType) or vars(value):
            raise UnusableError(f"{name} cannot be found by its name")
        place = self._codec.names.place_of(value)
        defaults = value.__defaults__, value.__kwdefaults__
        arguments = self._codec.names, *place, value.__closure__
        return Names.function_at, arguments, defaults, None, None, _set_defaults


class _Loader(pickle.Unpickler):
    def __init__(self, file: Any, codec: Codec) -> None:
        super().__init__(file)
        self._codec = codec

    def persistent_load(self, reference: Any) -> Any:
        if isinstance(reference, str):
            return self._codec.given[reference]
        return self._codec.names.constant(*reference)

    def find_class(self, module: str, name: str) -> Any:
        return self._codec.names.find(module, name)


def _method(function: Any, owner: Any) -> MethodType:
    return MethodType(function, owner)


def _variable(shape: tuple[int, ...], name: str) -> Any:
    import cvxpy

    return cvxpy.Variable(shape, name=name)


def _set_defaults(function: FunctionType, defaults: Any) -> None:
    function.__defaults__, function.__kwdefaults__ = defaults


def _cell() -> CellType:
    return CellType()


def _contents_of(cell: CellType) -> tuple[Any, ...]:
    """What a closure's variable holds: one value, or none if it was never set."""
    try:
        return (cell.cell_contents,)
    except ValueError:
        return ()


def _fill_cell(cell: CellType, contents: tuple[Any, ...]) -> None:
    if contents:
        [cell.cell_contents] = contents


def _reduce_cached(function: Any) -> tuple[Any, ...]:
    """A function with a cache. One that may forget a value cannot depend on keeping it."""
    settings = function.cache_parameters()
    values = _cache_of(function) if settings["maxsize"] is None else {}
    return _cached, (function.__wrapped__, settings), values or None, None, None, _fill_cache


def _cached(function: Any, settings: dict[str, Any]) -> Any:
    return functools.lru_cache(**settings)(function)


def _fill_cache(function: Any, values: dict[Any, Any]) -> None:
    _cache_of(function).update(values)


def _cache_of(function: Any) -> dict[Any, Any]:
    """The values in a `functools.cache`, which shows them only to the garbage collector."""
    parts = gc.get_referents(function)
    [cache] = (part for part in parts if type(part) is dict and part is not vars(function))
    return cache
