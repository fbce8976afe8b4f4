"""`min` and `max` of numbers, written straight into the kernel that calls them.

numba compiles a function for each of these, for every mix of argument types, and calls it. purex's
kernels use them in hundreds of places, where that would take a tenth of all the compiling.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin


def least(*numbers: Any) -> Any:
    """`min`, for compiled code."""
    return min(numbers)


def greatest(*numbers: Any) -> Any:
    """`max`, for compiled code."""
    return max(numbers)


def _teach_numba(choose: Callable[..., Any], is_better: Callable[[Any, Any], bool]) -> None:
    """Have `choose` keep its first argument until a later one is better, as Python does."""

    @infer_global(choose)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, keywords: Any) -> Any:
            kinds = [types.unliteral(argument) for argument in arguments]
            if keywords or not all(isinstance(k, types.Number | types.Boolean) for k in kinds):
                return None
            kind = self.context.unify_types(*kinds)
            return signature(kind, *[kind] * len(kinds))

    @lower_builtin(choose, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def generate(context: Any, builder: Any, called_as: Any, values: Any) -> Any:
        kind = called_as.return_type
        compare = context.get_function(is_better, signature(types.boolean, kind, kind))
        best, *others = values
        for other in others:
            best = builder.select(compare(builder, (other, best)), other, best)
        return best


_teach_numba(least, operator.lt)
_teach_numba(greatest, operator.gt)

#: What purex's own kernels are compiled with, in place of each of these built-in functions.
REPLACEMENTS = {"min": least, "max": greatest}
