"""Which of a structure's own projections, if any, may stand in for solving its constraints."""

from __future__ import annotations

from purex.arrays import brief
from purex.errors import StructureError, blaming
from purex.projection.closed_form import ClosedForm
from purex.structure import Structure, shortcut_applies


def has_compiled_projection(structure: Structure) -> bool:
    """Whether `closed_form` was written for this structure's pieces, and was not replaced."""
    return shortcut_applies(structure, "closed_form") and not _replaces_closed_form(structure)


def has_python_projection(structure: Structure) -> bool:
    """Whether `project` is the author's own Python, written for this structure's pieces."""
    return shortcut_applies(structure, "project") and not _project_runs_closed_form(structure)


def closed_form_of(structure: Structure) -> ClosedForm | None:
    """What the structure's `closed_form` returns, once its type is checked."""
    where = f"{type(structure).__name__}.closed_form"
    with blaming(where):
        form = structure.closed_form()
    if form is not None and not isinstance(form, ClosedForm):
        raise StructureError(
            f"{where} must return a purex.compiled.ClosedForm, or None; got {brief(form)}."
        )
    return form


def _project_runs_closed_form(structure: Structure) -> bool:
    """Whether `project` merely runs the compiled closed form, as a built-in structure's does."""
    return hasattr(structure.project, "runs_closed_form")


def _replaces_closed_form(structure: Structure) -> bool:
    """Whether a subclass replaced an inherited compiled projection with its own in Python."""
    for owner in (structure, *type(structure).__mro__):
        if "closed_form" in vars(owner):
            return False
        if "project" in vars(owner):
            return not _project_runs_closed_form(structure)
    return False
