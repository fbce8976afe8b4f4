"""How a checkpoint refers to code, of which it holds none, and what it may refer to."""

from __future__ import annotations

import enum
import functools
import importlib
import sys
from collections.abc import Collection
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from purex.families import Family
from purex.native.structs import Struct
from purex.storage.checkpoints import UnusableError
from purex.structure import Structure

# From other libraries, a checkpoint may name these containers and the functions that rebuild them.
_FOREIGN_NAMES = {
    "array": {"array", "_array_reconstructor"},
    "builtins": {
        *("bool", "complex", "float", "int", "range", "slice", "str"),
        *("dict", "frozenset", "list", "set", "tuple"),
    },
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "datetime": {"date"},
    "fractions": {"Fraction"},
    "functools": {"partial"},
    "itertools": {"count"},
    "numpy": {"dtype", "ndarray"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
}
# It may also name the classes of this package.
_SPARSE_MATRICES = "scipy.sparse."
# These are saved as values, or by their own names, even if a module has them as a global.
_NEVER_CONSTANTS = (
    *(type(None), int, float, str, bytes, tuple, frozenset, list, dict, set),
    *(np.ndarray, np.generic, Struct, ModuleType, type, FunctionType),
)
# These come back as themselves, or are never compared.
_NEVER_MARKERS = (enum.Enum, Structure, Family)


class Names:
    """The names that may be in a checkpoint. `packages` are those whose source it is tied to."""

    def __init__(self, packages: Collection[str]) -> None:
        self._packages = packages

    def find(self, module: str, name: str) -> Any:
        """The class or the function with this name, if it is allowed."""
        if name in _FOREIGN_NAMES.get(module, ()):
            return getattr(importlib.import_module(module), name)
        is_own = self._is_own(module)
        if is_own or module.startswith(_SPARSE_MATRICES):
            found = look_up(importlib.import_module(module), name)
            # A module's globals include all that it has imported, which it must not pass on.
            is_defined_there = getattr(found, "__module__", None) == module
            if is_defined_there and (is_own or isinstance(found, type)):
                return found
        raise UnusableError(f"a checkpoint may not name {module}.{name}")

    def constants(self) -> dict[int, tuple[str, str]]:
        """The module and the name of each object that is a global, by its id.

        Kernels and markers are among them. A copy of one would not be the same thing. Of a user's
        globals only kernels are, since a script's variable may stand for another object next time.
        """
        found: dict[int, tuple[str, str]] = {}
        # A module is listed after those that it imports, so each object is found where it was made.
        for module_name, module in list(sys.modules.items()):
            if self._is_own(module_name):
                is_users = _is_users(module_name)
                for name, value in list(vars(module).items()):
                    is_fixed = not is_users or (is_kernel(value) and value.__name__ == name)
                    if is_fixed and not isinstance(value, _NEVER_CONSTANTS):
                        found.setdefault(id(value), (module_name, name))
        return found

    def constant(self, module: str, name: str) -> Any:
        """One of the `constants`."""
        value = getattr(self.own_module(module), name)
        if isinstance(value, _NEVER_CONSTANTS):
            raise UnusableError(f"{module}.{name} is not a constant")
        return value

    def place_of(self, function: FunctionType) -> tuple[str, int]:
        """The module of a function that has no name of its own, and where its code is in that."""
        name = function.__globals__.get("__name__", "")
        module = self.own_module(name)
        if vars(module) is not function.__globals__:
            raise UnusableError(f"{function.__qualname__} is not of the module {name}")
        return name, _codes_of(module).index(function.__code__)

    def function_at(self, module_name: str, place: int, cells: Any) -> FunctionType:
        """A function with the code at a place, and this closure."""
        module = self.own_module(module_name)
        return FunctionType(_codes_of(module)[place], vars(module), closure=cells)

    def own_module(self, name: str) -> ModuleType:
        """A module of one of the packages."""
        if not self._is_own(name):
            raise UnusableError(f"a checkpoint may not refer to the module {name}")
        return importlib.import_module(name)

    def is_users_marker(self, value: Any) -> bool:
        """Whether this is an object of a user's class that is equal only to itself."""
        kind: Any = type(value)
        is_users = self._is_own(kind.__module__) and _is_users(kind.__module__)
        return is_users and kind.__eq__ is object.__eq__ and not isinstance(value, _NEVER_MARKERS)

    def _is_own(self, module: str) -> bool:
        return module.partition(".")[0] in self._packages


def is_kernel(value: Any) -> bool:
    return hasattr(type(value), "py_func")


def _is_users(module: str) -> bool:
    return module.partition(".")[0] != "purex"


def look_up(module: ModuleType | None, dotted: str) -> Any:
    """What a module has under a qualified name; None if there is nothing."""
    return functools.reduce(
        lambda owner, name: getattr(owner, name, None), dotted.split("."), module
    )


@functools.cache
def _codes_of(module: ModuleType) -> list[CodeType]:
    """The code of a module, and of everything defined within it at any depth."""
    loader: Any = module.__loader__
    codes = [loader.get_code(module.__name__)]
    for code in codes:
        codes.extend(constant for constant in code.co_consts if isinstance(constant, CodeType))
    return codes
