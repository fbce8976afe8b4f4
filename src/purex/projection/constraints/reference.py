"""Projection by the conic solver alone, for callers that want a whole model in return."""

from __future__ import annotations

from typing import Any

from purex.arrays import Floats
from purex.native.callbacks import run_kernel
from purex.projection.calls import project_once
from purex.projection.constraints.compiler import Compiler
from purex.projection.inputs import closest_point, set_inputs, workspace_for
from purex.projection.linked import quadratic_workspace, through_link
from purex.projection.workspace import has_link, has_unseen_directions
from purex.structure import Structure


class ConicProjection:
    """The closest model of one piece cut with the domain, or of the domain if no piece is given."""

    def __init__(
        self, structure: Structure, answer_and_piece: tuple[Any, Any] | None = None
    ) -> None:
        self._structure = structure
        self._p = workspace_for(structure)
        solved = quadratic_workspace(self._p) if has_link(self._p) else self._p
        compiler = Compiler(structure, solved)
        if answer_and_piece is None:
            self._callback, self._cone = compiler.domain_by_solver()
        else:
            self._callback, self._cone = compiler.piece_by_solver(*answer_and_piece)
        if has_link(self._p):
            self._callback = through_link(self._p, solved, self._callback)

    def closest(self, weights: Any, mu: Any) -> Floats | None:
        """The closest model to `mu`, or None if the set is empty."""
        self._cone.forget()
        set_inputs(self._structure, weights, mu, self._p)
        run_kernel(project_once, self._p, self._callback, 0)
        point = closest_point(self._p)
        if point is not None and has_unseen_directions(self._p):
            hidden = self._p.model.hidden
            # The directions of θ that no arm sees are the last of the auxiliary variables.
            point += self._cone.extra[-len(hidden) :] @ hidden
        return point


def project_with_cvxpy(
    structure: Structure, answer: Any, piece: Any, weights: Any, mu: Any
) -> Floats | None:
    """The default of `Structure.project`."""
    return ConicProjection(structure, (answer, piece)).closest(weights, mu)
