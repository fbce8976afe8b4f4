"""What other people have taught numba, read from its registries."""

from __future__ import annotations

import operator
from types import FunctionType
from typing import Any

from numba.core import entrypoints, imputils
from numba.core.typing import templates


class Extensions:
    """The extensions of numba that are registered now, other than numba's and purex's own.

    A `register_jitable` function is compiled from its own code, so purex can follow it. Any other
    extension runs arbitrary Python to choose its code, so purex cannot tell what it depends on.
    """

    def __init__(self) -> None:
        entrypoints.init_all()
        self._jitable: dict[int, dict[str, Any]] = {}
        self._overloaded: set[int] = set()
        #: The names of the methods and attributes that extensions define.
        self.attributes: set[str] = set()
        self._read_typing()
        self._read_lowering()

    def jitable_options(self, function: FunctionType) -> dict[str, Any] | None:
        """The options given to `register_jitable`, or None if the function was not given to it."""
        return self._jitable.get(id(function))

    def overloads(self, value: object) -> bool:
        """Whether an extension chooses the code for calls to this value."""
        return id(value) in self._overloaded

    def overloads_an_operator(self) -> bool:
        """Whether an extension defines an operator, which code can use without naming it."""
        return any(self.overloads(each) for each in vars(operator).values() if callable(each))

    def _read_typing(self) -> None:
        for value, numba_type in templates.builtin_registry.globals:
            for template in getattr(numba_type, "templates", ()):
                chooser = getattr(template, "_overload_func", template)
                if chooser.__qualname__.startswith("register_jitable."):
                    self._jitable[id(value)] = {
                        **template._jit_options,
                        "inline": template._inline.value,
                    }
                elif _is_foreign(chooser):
                    self._overloaded.add(id(value))
        for template in templates.builtin_registry.attributes:
            if _is_foreign(getattr(template, "_overload_func", template)):
                self.attributes.add(getattr(template, "_attr", ""))

    def _read_lowering(self) -> None:
        for implementation, value, _ in imputils.builtin_registry.functions:
            if _is_foreign(implementation):
                self._overloaded.add(id(value))


def _is_foreign(definition: Any) -> bool:
    """Whether a function or a template class was written outside numba and this package."""
    if isinstance(definition, FunctionType):
        # A wrapper's `__module__` is that of the function it wraps.
        module = definition.__globals__.get("__name__")
    else:
        module = getattr(definition, "__module__", None)
    # numba makes its template classes with `type`, which files them under the module `abc`.
    return not f"{module}.".startswith(("numba.", "purex.native.", "abc."))
