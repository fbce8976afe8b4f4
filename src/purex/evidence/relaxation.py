"""The relaxation of a structure: the same question about the raw means, with less assumed."""

from __future__ import annotations

import copy

from purex.arrays import brief
from purex.errors import StructureError, blaming
from purex.projection.projector import Projector
from purex.structure import Structure, shortcut_applies


def relaxation_of(projector: Projector) -> Structure | None:
    """The structure's own relaxation; failing that, a copy with no domain, if it has one."""
    structure = projector.structure
    where = f"{type(structure).__name__}.relaxation"
    with blaming(where):
        own = structure.relaxation() if shortcut_applies(structure, "relaxation") else None
    if own is not None:
        if not isinstance(own, Structure) or getattr(own, "n_arms", None) != structure.n_arms:
            raise StructureError(
                f"{where} must return a structure with the same arms, or None; got {brief(own)}."
            )
        return own
    if projector.fit is None:
        return None
    relaxed = copy.copy(structure)
    relaxed.domain = lambda lam: []  # type: ignore[method-assign]
    return relaxed
