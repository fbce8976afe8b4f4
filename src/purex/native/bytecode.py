"""What a function's bytecode reads from outside itself."""

from __future__ import annotations

import dis
import functools
import sys
from collections.abc import Iterator
from types import CodeType

#: A name with the attributes taken from it at once: `np.linalg.norm` is ("np", "linalg", "norm").
DottedName = tuple[str, ...]

# The lowest bit of some instructions' arguments is a flag, and the rest indexes `co_names`.
_GLOBAL_FLAG_BITS = 1
_ATTRIBUTE_FLAG_BITS = 1 if sys.version_info >= (3, 12) else 0

# Python 3.11 alone has an instruction of its own for a method.
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")

# The engine has a few hundred compiled functions.
_REMEMBERED_FUNCTIONS = 1024


@functools.lru_cache(maxsize=_REMEMBERED_FUNCTIONS)
def globals_read(code: CodeType) -> tuple[DottedName, ...]:
    """The global and built-in names that the code reads, in alphabetical order."""
    found: list[list[str]] = []
    for each in nested_codes(code):
        dotted: list[str] | None = None
        for operation, argument in _instructions(each):
            if operation == "LOAD_GLOBAL":
                dotted = [each.co_names[argument >> _GLOBAL_FLAG_BITS]]
                found.append(dotted)
            elif dotted is not None and operation in _ATTRIBUTE_LOADS:
                dotted.append(each.co_names[argument >> _ATTRIBUTE_FLAG_BITS])
            else:
                dotted = None
    return tuple(sorted({tuple(dotted) for dotted in found}))


def all_names(code: CodeType) -> set[str]:
    """Every global name and attribute name in the code."""
    return {name for each in nested_codes(code) for name in each.co_names}


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    """The code, then that of the functions and comprehensions defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def _instructions(code: CodeType) -> Iterator[tuple[str, int]]:
    """Each operation with its argument. `dis.get_instructions` would slow every start."""
    raw = code.co_code
    high_bits = 0
    for opcode, byte in zip(raw[::2], raw[1::2], strict=True):
        operation = dis.opname[opcode]
        if operation == "EXTENDED_ARG":
            high_bits = (high_bits | byte) << 8
        elif operation != "CACHE":
            yield operation, high_bits | byte
            high_bits = 0
