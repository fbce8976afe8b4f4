"""Whether a question is about the arms with the highest means, as its hooks declare."""

from __future__ import annotations

import math
import numbers
from typing import Any, NamedTuple

from purex.arrays import brief
from purex.errors import StructureError, blaming
from purex.structure import Structure, defines_method, shortcut_applies


class Podium(NamedTuple):
    """The answer is the `size` arms with the largest sign·mean, to within `epsilon`."""

    sign: int
    size: int
    epsilon: float


def podium_of(structure: Structure) -> Podium | None:
    """What the structure declares by `declared_podium`, or else by `contest`."""
    name = type(structure).__name__
    if _declares(structure, "declared_podium"):
        with blaming(f"{name}.declared_podium"):
            declared = structure.declared_podium()
    elif _declares(structure, "contest"):
        with blaming(f"{name}.contest"):
            sign, items = structure.contest() or (None, None)
        declared = (sign, 1, 0.0) if sign and items is None else None
    else:
        return None
    if declared is None:
        return None
    if not _is_valid(declared, structure.n_arms):
        raise StructureError(
            f"{name}.declared_podium must return None or (sign, m, epsilon), with a sign of 1 or "
            f"-1, m from 1 to {structure.n_arms - 1} and an epsilon of at least 0; got "
            f"{brief(declared)}."
        )
    return Podium(int(declared[0]), int(declared[1]), float(declared[2]))


def indices_in(answer: Any, count: int) -> list[int] | None:
    """An answer as indices below `count`, if it is one index or a collection of them."""
    entries = list(answer) if isinstance(answer, tuple | frozenset) else [answer]
    are_indices = all(
        isinstance(entry, numbers.Integral) and not isinstance(entry, bool) for entry in entries
    )
    if not are_indices or not all(0 <= entry < count for entry in entries):
        return None
    return [int(entry) for entry in entries]


def _declares(structure: Structure, hook: str) -> bool:
    """A subclass that asks another question must not inherit its parent's declaration."""
    return defines_method(structure, hook) and shortcut_applies(
        structure, hook, "answer", "is_correct", "scores"
    )


def _is_valid(declared: Any, n_arms: int) -> bool:
    if not isinstance(declared, tuple) or len(declared) != len(Podium._fields):
        return False
    if not all(isinstance(entry, numbers.Real) for entry in declared):
        return False
    sign, size, epsilon = declared
    return bool(sign in (1, -1) and size in range(1, n_arms) and 0 <= epsilon < math.inf)
