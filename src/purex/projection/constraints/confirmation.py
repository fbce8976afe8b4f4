"""Driving the cone solver until a verified half-space confirms its value.

The reply is never the solver's own point. It is the projection on a half-space that is proven to
hold the set, so its value cannot be too high. The solver's value only tells whether it is too low.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from purex.errors import SolverError
from purex.native.callbacks import call_from_python, run_kernel
from purex.projection.constraints.certificate import HalfSpace
from purex.projection.constraints.cone import Cone, ProvenEmpty
from purex.projection.constraints.cones import TINY
from purex.projection.constraints.rows import Rows
from purex.projection.constraints.simplest import PolyhedralSolvers
from purex.projection.constraints.warm_newton import follow
from purex.projection.constraints.whitening import Closest
from purex.projection.inputs import centre_of
from purex.projection.workspace import Projection, clear

# These are relative differences between the solver's value and the verified one. Under the first,
# no further solve is tried. Over the second, the gradient could mislead, so there is an error.
_ACCURATE = 3e-7
_USABLE = 1e-3
# A value under this, for each unit of weight, is too small to be worth an accurate solve.
_NEGLIGIBLE = 1e-14
# A value goes as the square of a distance, so it loses twice the fraction that the distance does.
# This factor leaves some room beyond that.
_LOSS_PER_MOVE = 3
# With more unknowns than this, Newton steps all the way from the centre cost more than a solve.
_MOST_UNKNOWNS_FROM_CENTRE = 20


class ConfirmedProjection:
    """A Python callback that projects the inputs in `p` on one set, through Clarabel.

    `make_cone` returns the set, and `where` names it in error messages.
    """

    def __init__(
        self, p: Projection, make_cone: Callable[[], Cone], polyhedra: PolyhedralSolvers, where: str
    ) -> None:
        self._p = p
        self._make_cone = make_cone
        self._polyhedra = polyhedra
        self._where = where
        self._is_empty = False  # A proof of this holds for all inputs, so it is kept.

    @functools.cached_property
    def cone(self) -> Cone:
        """The set. It is made on first use, since a polyhedron's own solver seldom fails."""
        return self._make_cone()

    def __call__(self, piece: int) -> None:
        try:
            if not self._is_empty:
                self._project(self.cone, piece)
        except ProvenEmpty:
            self._is_empty = True
        except SolverError as error:
            raise SolverError(
                f"{self._where} could not be projected on: {error}. Rescale the constraints so "
                "that their numbers are of similar size, or override project()."
            ) from error
        if self._is_empty:
            clear(self._p)
            self._p.value = math.inf

    def _project(self, cone: Cone, piece: int) -> None:
        """Reply with the projection on a verified half-space, once it matches the solver's."""
        p = self._p
        if self._follows_cheap_start(cone):
            return
        trouble = SolverError("its dual solution proves nothing")
        best: tuple[float, HalfSpace] | None = None
        # After a solve that is not confirmed, the next is in a sharper frame or starts afresh.
        for prepare_next in (cone.refocus, cone.refocus, cone.forget, cone.refocus):
            try:
                found = cone.closest()
            except SolverError as error:
                trouble = error
                cone.forget()
                continue
            clear(p)
            cone.start_warm_solver(found)
            if found.value == 0:
                return
            if cone.in_rates:  # The divergence is not convex on a general half-space.
                raise SolverError("the active-set solver failed")
            if cone.warm_solver is not None:
                if follow(cone.warm_solver):
                    return
                # The failed steps have spoilt the start, which may still serve the next inputs.
                cone.start_warm_solver(found)
            for half in cone.half_spaces(found):
                mismatch = self._mismatch(half, found, piece)
                if mismatch < _ACCURATE:
                    return
                if best is None or mismatch < best[0]:
                    best = mismatch, half
                    trouble = SolverError(
                        f"the solver's value {found.value:g} and the verified {p.value:g} differ"
                    )
            prepare_next()
        if best is None or not best[0] < _USABLE:
            raise trouble
        self._project_on_half_space(best[1], piece)

    def _follows_cheap_start(self, cone: Cone) -> bool:
        """Try to reply by compiled Newton steps, which are far cheaper than those of Clarabel."""
        # A weight of zero would relax the set. If the set is empty, the reply would then depend on
        # whether an earlier run had proved that.
        if cone.warm_solver is None or not self._p.weights.all():
            return False
        if len(cone.warm_solver.v) <= _MOST_UNKNOWNS_FROM_CENTRE:
            cone.start_warm_solver_at_centre()
            clear(self._p)
            if follow(cone.warm_solver):
                return True
        if self._p.model.is_quadratic:
            return False
        try:
            found = cone.closest(roughly=True)
        except SolverError:
            cone.forget()
            return False
        clear(self._p)
        cone.start_warm_solver(found)
        return found.value == 0 or follow(cone.warm_solver)

    def _mismatch(self, half: HalfSpace, found: Closest, piece: int) -> float:
        """Project on a half-space. Returns the relative distance of its value from the solver's."""
        p = self._p
        try:
            self._project_on_half_space(half, piece)
        except SolverError:
            return math.inf
        if not p.weights.all():  # The solver used stand-in weights, so the two are not comparable.
            return 0.0
        # The allowance for rounding moves the half-space, and no other solve could win that back.
        moved = half.allowance / max(abs(half.level - half.allowance), TINY)
        excused = min(_LOSS_PER_MOVE * moved, 1.0) * found.value + _NEGLIGIBLE * p.weights.min()
        return max(abs(p.value - found.value) - excused, 0.0) / found.value

    def _project_on_half_space(self, half: HalfSpace, piece: int) -> None:
        """Reply with the projection on a half-space. Raises SolverError if it seems to be empty."""
        p = self._p
        clear(p)
        if not half.level < 0:  # The centre is in the half-space.
            return
        # The certificate has shown that the normal has only rounding in any unseen direction of θ.
        # That is removed, or θ would seem able to cross the half-space unseen.
        hidden = p.model.hidden
        whole = half.normal
        if len(hidden):
            whole = whole - (hidden @ whole) @ (hidden * p.model.feature_sizes**2)
        if not whole.any():
            _give_up(piece)
        columns = np.flatnonzero(whole)
        largest = np.abs(whole).max()
        normal = whole[columns] / largest
        bound = np.array([half.level / largest + normal @ centre_of(p)[columns]])
        rows = Rows(np.array([0, len(columns)]), columns, normal, bound)
        # Any dual bound will do here, because `_mismatch` compares it with the solver's value.
        _, callback = self._polyhedra.choose(rows, fallback=_give_up, accepts_loose_bound=True)
        run_kernel(call_from_python, callback, piece)
        if p.value == math.inf:
            _give_up(piece)


def _give_up(piece: int) -> NoReturn:
    raise SolverError("its supporting half-space could not be projected on")
