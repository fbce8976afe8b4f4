"""How the arms of some structures derive from items: as their duels, or their objectives."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING

from purex.arrays import brief
from purex.errors import StructureError

if TYPE_CHECKING:
    from purex.structure import Structure

#: These are the values of `Structure.arm_layout`.
DUELS = "duels"
OBJECTIVES = "objectives"
#: What stands between the two parts of an arm's name, in each layout.
JOINS = {DUELS: " vs ", OBJECTIVES: ": "}


def layout_of(structure: object) -> str | None:
    """The `arm_layout` of a structure, or of what makes one."""
    layout = getattr(structure, "arm_layout", None)
    return layout if isinstance(layout, str) and layout in JOINS else None


def count_items(structure: Structure) -> int:
    """The number of items of a structure that has a layout, if its arms fit them."""
    n = getattr(structure, "n_items", None)
    n_arms, layout = structure.n_arms, layout_of(structure)
    if isinstance(n, numbers.Integral) and (n_items := int(n)) > 0:
        fits = n_items * (n_items - 1) == 2 * n_arms if layout == DUELS else n_arms % n_items == 0
        if fits:
            return n_items
    raise StructureError(
        f"{type(structure).__name__} has arm_layout = {layout!r}, so it must set an n_items that "
        f"fits its {n_arms} arms; got {brief(n)}."
    )


def name_items(structure: Structure, names: Sequence[str]) -> list[str]:
    """`Structure.item_names`, which a subclass may hide by using that name for something else."""
    layout = layout_of(structure)
    if layout is None:
        return list(names)
    n_items = count_items(structure)
    if layout == DUELS:
        # The first n − 1 arms are the duels of item 0 with each of the others.
        duels = [name.partition(JOINS[DUELS]) for name in names[: n_items - 1]]
        items = [duels[0][0], *(right for _, _, right in duels)]
        agree = all(left == items[0] for left, _, _ in duels)
    else:
        d = structure.n_arms // n_items
        owners = [name.rpartition(JOINS[OBJECTIVES])[0] for name in names]
        items = owners[::d]
        agree = all(owner == items[arm // d] for arm, owner in enumerate(owners))
    if agree and all(items) and len(set(items)) == n_items:
        return items
    return [f"item {item}" for item in range(n_items)]
