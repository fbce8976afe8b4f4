"""Calls from one compiled kernel to another by its symbol, in place of a copy of its code.

Such a caller can be loaded from the cache only after its callees, since LLVM ends the process when
it meets a symbol that it does not know. So the cache keeps each kernel's callees beside it.
"""

from __future__ import annotations

import functools
import itertools
import weakref
from typing import Any, NamedTuple

# A kernel with more blocks of code than this is seldom merged into a caller, so it is not copied.
_MOST_BLOCKS_TO_COPY = 16


class Callee(NamedTuple):
    """One compiled form of a kernel, as another process can find it."""

    symbol: str
    digest: str
    takes: tuple[Any, ...]


# These are purex's own kernels, by their digests.
_kernels: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
# For the symbol of each compiled form, these give how to find it, and the library that holds it.
_callees: dict[str, Callee] = {}
_libraries: dict[str, Any] = {}
# This is the symbol of each of those libraries.
_symbols: dict[Any, str] = {}


def note_kernel(kernel: Any, digest: str) -> None:
    """Remember a kernel whose snapshot has been taken, so that a cached caller can ask for it."""
    _kernels.setdefault(digest, kernel)


def note_compiled(compiled: Any, digest: str) -> None:
    """Remember the code of a kernel, once it has been compiled or loaded."""
    symbol = compiled.fndesc.llvm_func_name
    _libraries[symbol] = compiled.library
    _callees[symbol] = Callee(symbol, digest, tuple(compiled.signature.args))
    _symbols[compiled.library] = symbol


def count_kernels() -> tuple[int, int]:
    """How many of the kernels that this process has met are compiled, and how many it has met."""
    kernels = list(_kernels.values())
    return sum(bool(kernel.overloads) for kernel in kernels), len(kernels)


def is_called_by_symbol(library: Any) -> bool:
    """Whether a library holds a kernel that its callers should not copy."""
    if library not in _symbols:
        return False
    blocks = library._get_module_for_linking().get_function(_symbols[library]).blocks
    return any(True for _ in itertools.islice(blocks, _MOST_BLOCKS_TO_COPY, None))


def callees_of(library: Any) -> list[Callee]:
    """The kernels that a freshly compiled library calls by symbol."""
    return [_callees[symbol] for symbol in _symbols_called(library._final_module)]


def offer_with_callees(compiled: Any) -> None:
    """Have a caller that numba compiles in its usual way copy all that this kernel calls.

    Such a caller may be kept in numba's own cache, which would load it without its callees.
    """
    if compiled.library in _symbols:
        libraries = _with_callees(compiled.library)
        compiled.target_context.insert_user_function(
            compiled.entry_point, compiled.fndesc, libraries
        )


@functools.cache
def _with_callees(library: Any) -> tuple[Any, ...]:
    """A library, and all those that it reaches by symbol."""
    found = [library]
    for symbol in _symbols_called(library._get_module_for_linking()):
        found += _with_callees(_libraries[symbol])
    return tuple(dict.fromkeys(found))


def _symbols_called(module: Any) -> list[str]:
    declared = (each.name for each in module.functions if each.is_declaration)
    return [symbol for symbol in declared if symbol in _callees]


def provide(callees: list[Callee]) -> bool:
    """Load or compile each callee. Returns whether all their symbols are now defined."""
    for callee in callees:
        if callee.symbol not in _callees and callee.digest in _kernels:
            _kernels[callee.digest].compile(callee.takes)
    return all(callee.symbol in _callees for callee in callees)
