"""A private copy of a function, with everything that it reads frozen and digested.

numba builds the values of globals and closure cells into the compiled code, along with every
function that is called. purex compiles a copy that holds those values itself. The copy's digest
is therefore true of the compiled code, whatever is changed or was compiled before.

The digest is also part of the copy's name. numba links by name, so without it, two closures that
were compiled in different processes could run each other's code.
"""

from __future__ import annotations

import builtins
import hashlib
from collections.abc import Iterable
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.compiler import Compiler
from numba.core.extending import _Intrinsic
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from purex.native.bytecode import DottedName, all_names, globals_read
from purex.native.constants import LIBRARIES, UntraceableError, describe
from purex.native.extensions import Extensions
from purex.native.pipeline import Helper
from purex.native.scalars import REPLACEMENTS

# numba lets a helper inherit these options from whichever caller is compiled first. Stating them
# makes the helper's code independent of that order.
_JITABLE_DEFAULTS = {"error_model": "numpy", "fastmath": False, "_nrt": False}
_NJIT_DEFAULTS = {"error_model": "numpy", "fastmath": False, "_nrt": True}

# This many hexadecimal digits of the digest go into a copy's name.
_DIGITS_IN_NAME = 20

# Each helper's copy is kept under its digest, so that it is compiled once for all its callers.
_helpers: dict[str, Any] = {}


class Snapshot(NamedTuple):
    """What to compile in place of a value, and a text that identifies it across processes."""

    value: Any
    identity: str


def snapshot(
    function: FunctionType, options: dict[str, Any], callers: tuple[FunctionType, ...] = ()
) -> Snapshot:
    """Copy a function that is to be compiled with these options, or raise `UntraceableError`."""
    if function in callers:
        raise UntraceableError("recursion")
    return _Copier(function, callers).copy(options)


def is_own(function: Any) -> bool:
    """Whether a function is part of purex."""
    return str(function.__module__).startswith("purex.")


class _Copier:
    """Copies one function, and notes the identity of each value that goes into the copy."""

    def __init__(self, function: FunctionType, callers: tuple[FunctionType, ...]) -> None:
        self._function = function
        self._callers = (*callers, function)
        self._notes: list[str] = []
        # purex's own functions use nobody's extensions, and reading the registries takes time.
        self._extensions = None if is_own(function) else Extensions()

    def copy(self, options: dict[str, Any]) -> Snapshot:
        function = self._function
        code = function.__code__
        self._refuse_unnamed_extensions()
        self._notes += [str(function.__module__), function.__qualname__, describe(code)]
        self._notes.append(describe(tuple(sorted(options.items()))))

        visible = vars(builtins) | function.__globals__
        namespace = self._freeze_names(visible, globals_read(code))
        if is_own(function):
            namespace |= {
                name: replacement
                for name, replacement in REPLACEMENTS.items()
                if namespace.get(name) is vars(builtins)[name]
            }
        cells = tuple(self._freeze_cell(cell) for cell in function.__closure__ or ())
        defaults = self._freeze(function.__defaults__)
        keyword_defaults = self._freeze(tuple((function.__kwdefaults__ or {}).items()))
        digest = hashlib.sha256(repr(self._notes).encode()).hexdigest()

        # Loading cached code imports the function's module, and this one can always be imported.
        namespace["__name__"] = __name__
        copy = FunctionType(code, namespace, function.__name__, defaults, cells)
        copy.__kwdefaults__ = dict(keyword_defaults)
        copy.__qualname__ = f"{function.__qualname__}_{digest[:_DIGITS_IN_NAME]}"
        return Snapshot(copy, digest)

    def _refuse_unnamed_extensions(self) -> None:
        if self._extensions is None:
            return
        if self._extensions.overloads_an_operator():
            raise UntraceableError("an overloaded operator")
        if self._extensions.attributes & all_names(self._function.__code__):
            raise UntraceableError("an overloaded attribute")

    def _freeze_names(self, visible: dict[str, Any], read: Iterable[DottedName]) -> dict[str, Any]:
        """Freeze the part of a namespace that is read."""
        attributes_read: dict[str, list[DottedName]] = {}
        for dotted in read:
            if not dotted:
                raise UntraceableError("a module that is passed around")
            attributes_read.setdefault(dotted[0], []).append(dotted[1:])
        frozen = {}
        for name, attributes in attributes_read.items():
            if name not in visible:
                raise UntraceableError(f"the undefined name {name}")
            self._notes.append(name)
            if isinstance(visible[name], ModuleType):
                frozen[name] = self._freeze_module(visible[name], attributes)
            else:
                frozen[name] = self._freeze(visible[name])
        return frozen

    def _freeze_module(self, module: ModuleType, read: Iterable[DottedName]) -> ModuleType:
        attributes = self._freeze_names(vars(module), read)
        if module in LIBRARIES:
            # numba knows some of these modules by identity, so they cannot be replaced.
            if any(value is not vars(module)[name] for name, value in attributes.items()):
                raise UntraceableError(f"an addition to {module.__name__}")
            return module
        stand_in = ModuleType(module.__name__)
        vars(stand_in).update(attributes)
        return stand_in

    def _freeze_cell(self, cell: CellType) -> CellType:
        try:
            value = cell.cell_contents
        except ValueError:
            raise UntraceableError("a variable that has no value yet") from None
        return CellType(self._freeze(value))

    def _freeze(self, value: Any) -> Any:
        """Note a value's identity, and return what the copy is to hold in its place."""
        frozen = self._snapshot_of(value)
        self._notes.append(frozen.identity)
        return frozen.value

    def _snapshot_of(self, value: Any) -> Snapshot:
        if self._extensions is not None and self._extensions.overloads(value):
            raise UntraceableError("an overloaded function")
        if isinstance(value, tuple):
            return self._snapshot_of_tuple(value)
        if isinstance(value, CPUDispatcher):
            return self._snapshot_of_dispatcher(value)
        if isinstance(value, FunctionType) and (options := self._jitable_options(value)):
            return self._snapshot_of_jitable(value, options)
        if isinstance(value, _Intrinsic) and str(value.__module__).startswith("purex.native."):
            # The source of this package is part of the cache's key.
            return Snapshot(value, f"intrinsic {value.__name__}")
        if type(value) is np.ndarray:
            value = value.copy(order="K")
        elif isinstance(value, np.void):
            # A record is a view of its array, so it could change later.
            value = value.copy()
        return Snapshot(value, describe(value))

    def _snapshot_of_tuple(self, value: tuple[Any, ...]) -> Snapshot:
        kind = type(value)
        items = [self._snapshot_of(item) for item in value]
        identity = f"{describe(kind)}{[item.identity for item in items]}"
        return Snapshot(tuple.__new__(kind, [item.value for item in items]), identity)

    def _jitable_options(self, function: FunctionType) -> dict[str, Any] | None:
        options: dict[str, Any] | None = getattr(function, "inline_options", None)
        if options is None:
            options = (self._extensions or Extensions()).jitable_options(function)
        return options

    def _snapshot_of_jitable(self, function: FunctionType, given: dict[str, Any]) -> Snapshot:
        options = _JITABLE_DEFAULTS | given
        copy, digest = snapshot(function, options, self._callers)
        identity = f"jitable {digest}"
        if identity not in _helpers and is_own(function):
            _helpers[identity] = Helper(copy, options)
        elif identity not in _helpers:
            _helpers[identity] = register_jitable(**options)(copy)
        return Snapshot(_helpers[identity], identity)

    def _snapshot_of_dispatcher(self, dispatcher: Any) -> Snapshot:
        if hasattr(dispatcher, "freeze"):
            # A kernel keeps its own snapshot.
            return Snapshot(dispatcher, f"kernel {dispatcher.freeze(self._callers)}")
        if not _is_plain_njit(dispatcher):
            raise UntraceableError("a function that is compiled in a way of its own")
        options = _NJIT_DEFAULTS | dispatcher.targetoptions
        copy, digest = snapshot(dispatcher.py_func, options, self._callers)
        identity = f"njit {digest}"
        if identity not in _helpers:
            _helpers[identity] = numba.jit(**options)(copy)
        return Snapshot(_helpers[identity], identity)


def _is_plain_njit(dispatcher: Any) -> bool:
    """Whether a function's code and options are all that decide how numba compiles it."""
    options = dispatcher.targetoptions
    has_declared_types = bool(dispatcher.locals) or not dispatcher._can_compile
    return (
        type(dispatcher) is CPUDispatcher
        and dispatcher._compiler.pipeline_class is Compiler
        and bool(options.get("nopython"))
        and not options.get("parallel")
        and not has_declared_types
    )
