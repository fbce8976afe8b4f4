"""Curved pieces. Clarabel proposes a dual vector, and `certificate.py` says what it proves."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from purex.arrays import Floats
from purex.errors import SolverError
from purex.projection.constraints import polishing
from purex.projection.constraints.certificate import (
    CANCELLED,
    HalfSpace,
    half_space_from,
    proves_empty,
)
from purex.projection.constraints.cones import Flags
from purex.projection.constraints.forms import ConeForm, form_of, from_rotated, to_rotated
from purex.projection.constraints.frame import Frame, is_small, new_frame
from purex.projection.constraints.rows import Rows
from purex.projection.constraints.warm_cone import adopt_frame, new_warm_cone, start_at, start_from
from purex.projection.constraints.whitening import (
    ATTEMPTS,
    LONGEST_STEP,
    Closest,
    best_attempt,
    closest,
    shift_of,
    spread_of,
    typical_step,
)
from purex.projection.inputs import centre_of
from purex.projection.workspace import Projection, has_features

# An arm is left out of a half-space if its part in it is under this fraction of the largest.
_NEGLIGIBLE_PULL = 1e-7
# A frame allows for each coordinate to move by at least this fraction of what it could.
_LEAST_MOVE = 1e-2
# The solver's barrier may move an arm by this fraction of what it could, when it should stay.
_NEGLIGIBLE_MOVE = 1e-6
# The frame of a start with no solve has its steps rounded up to a power of this, and its origin to
# a multiple of the second number of those steps.
_GRID_OF_STEPS = 16.0
_GRID_OF_ORIGINS = 4.0


def _settings(options: dict[str, Any]) -> Any:
    """Clarabel's settings with these options, and with nothing printed."""
    settings = clarabel.DefaultSettings()
    for name, value in {"verbose": False, **options}.items():
        setattr(settings, name, value)
    return settings


_SETTINGS = [_settings(options) for options in ATTEMPTS]


def _by_columns(matrix: Any) -> Any:
    """A matrix in the compressed form that Clarabel reads."""
    if sparse.issparse(matrix):
        return sparse.csc_array(matrix).sorted_indices()
    # This is several times quicker than scipy's own conversion of a small dense matrix.
    columns, rows = matrix.T.nonzero()
    starts = np.searchsorted(columns, np.arange(matrix.shape[1] + 1))
    return sparse.csc_array((matrix[rows, columns], rows, starts), shape=matrix.shape)


def _cones_for_clarabel(form: ConeForm) -> list[Any]:
    return [
        clarabel.ZeroConeT(form.n_equalities),
        clarabel.NonnegativeConeT(form.n_linear - form.n_equalities),
        *(cone.for_clarabel() for cone in form.cones),
    ]


class ProvenEmpty(Exception):
    """A verified certificate shows that the set has no point in the family's range."""


@dataclass(frozen=True)
class _Solution:
    """What Clarabel returned. The dual and the slack are in the frame's rows."""

    frame: Frame
    lam: Floats
    extra: Floats
    dual: Floats
    slack: Floats


class Cone:
    """Finds the half-space that supports a convex set at its closest point.

    It keeps the last solution and its frame, since the next inputs are usually close to the last.
    `warm_solver` can follow that solution in compiled code, if the set allows it.
    """

    def __init__(self, form: ConeForm, p: Projection) -> None:
        self._p = p
        self._n = form.on_lam.shape[1]
        #: Whether the set is about exponential arms, whose divergence is not convex in λ.
        self.in_rates = bool(p.model.in_rates)
        if p.model.is_mixed:
            self.in_rates = bool(p.model.arms_in_rates[form.on_lam.nonzero()[1]].any())
        own = form
        # The family's range is added to the set, so that the solver's point stays inside it.
        range_rows = Rows.range_of(p.model.lows, p.model.highs)
        self._range_rows = slice(form.n_linear, form.n_linear + len(range_rows))
        if len(range_rows):
            form = form.cut_with(form_of(range_rows, self._n))
        self._form = form.dense() if is_small(form) else form
        self._own_rows = np.delete(np.arange(len(form.bound)), self._range_rows)
        self._rotate = to_rotated(form.cones, len(form.bound), dense=is_small(form))
        self._unrotate = from_rotated(form.cones, len(form.bound), dense=is_small(form))
        # The objective is |z|²/2, in which the auxiliary variables cost nothing.
        is_lam = np.arange(self._n + form.on_extra.shape[1]) < self._n
        self._objective = sparse.csc_array(sparse.diags_array(is_lam.astype(float)))
        # Its algebra is dense, and it needs a divergence that is convex in λ.
        can_follow = is_small(form) and not self.in_rates
        self.warm_solver = new_warm_cone(own, p) if can_follow else None
        self._rounded_inputs = b""  # The warm solver's frame was made from these, if from any.
        self.forget()

    def forget(self) -> None:
        """Drop all that earlier solutions taught."""
        self._value_per_weight = 0.0  # The last value gives a guess at the next.
        self._frame: Frame | None = None
        self._solution: _Solution | None = None
        if self.warm_solver is not None:
            self.warm_solver.has_start = False

    def refocus(self) -> None:
        """Have the next solve magnify the neighbourhood of the last solution."""
        if self._solution is not None:
            self._frame = self._frame_at_solution(self._solution.frame.step)

    @property
    def extra(self) -> Floats:
        """The auxiliary variables of the last solution."""
        unknown = np.zeros(self._form.on_extra.shape[1])
        return unknown if self._solution is None else self._solution.extra

    def closest(self, roughly: bool = False) -> Closest:
        """The solver's closest point, not yet verified. Raises ProvenEmpty if there is none.

        `roughly` asks only for a start for the warm solver, which takes fewer solves.
        """
        total = float(self._p.weights.sum())
        with np.errstate(all="ignore"):  # A frame that overflows fails like any other poor one.
            guess = self._value_per_weight * total
            found = closest(self._step, self._p, guess, self.in_rates, roughly)
        if found.value > 0:
            self._value_per_weight = found.value / (total or 1.0)
        return found

    def start_warm_solver(self, found: Closest) -> None:
        """Have the compiled Newton steps go on from the last solution."""
        if self.warm_solver is not None and (last := self._solution) is not None:
            dual = self._rotate @ last.dual * found.unit
            point = np.append(centre_of(self._p) + found.shift, last.extra)
            self._rounded_inputs = b""
            adopt_frame(self.warm_solver, self._form, last.frame, self._own_rows)
            start_from(self.warm_solver, last.frame, point, dual[self._own_rows], found.value)
            self.warm_solver.moved[:] = np.abs(found.shift) > _NEGLIGIBLE_MOVE * found.spread
            self.warm_solver.is_coarse = False

    def start_warm_solver_at_centre(self) -> None:
        """Have the compiled Newton steps start from the inputs themselves, with no solve.

        Making the frame costs more than the steps. It is made from rounded inputs, so that one
        frame serves many runs, and yet no run depends on those before it.
        """
        assert self.warm_solver is not None
        centre = centre_of(self._p)
        with np.errstate(all="ignore"):
            powers = np.ceil(np.log2(typical_step(self._p)) / np.log2(_GRID_OF_STEPS))
            step = _GRID_OF_STEPS**powers
            spacing = _GRID_OF_ORIGINS * step
            origin = np.floor(centre / spacing + 0.5) * spacing
            if (rounded := step.tobytes() + origin.tobytes()) != self._rounded_inputs:
                self._rounded_inputs = b""  # The frame may be left half written by an interrupt.
                frame = new_frame(self._form, origin, step, None, None)
                adopt_frame(self.warm_solver, self._form, frame, self._own_rows)
                self._rounded_inputs = rounded
            start_at(self.warm_solver, centre)

    def half_spaces(self, found: Closest) -> list[HalfSpace]:
        """Verified half-spaces near the last solution. The first has the fewest arms in it."""
        last = self._solution
        assert last is not None
        dual = polishing.without_idle_blocks(last.frame.form, last.dual, last.slack)
        dual[self._range_rows] = 0.0  # The projection on the half-space keeps to the range itself.
        pull = np.abs(dual @ last.frame.form.on_lam) * found.spread
        # With features every arm is in the half-space anyway, so none is worth leaving out.
        none = np.zeros(self._n, dtype=bool)
        faint = (pull < _NEGLIGIBLE_PULL * pull.max()) & (not has_features(self._p))
        return [
            half_space_from(
                self._form,
                self._polished(last, dual, unused),
                unused,
                centre_of(self._p),
                np.abs(last.extra) + last.frame.extra_scale,
            )
            for unused in ([faint, none] if pull[faint].any() else [none])
        ]

    def _polished(self, solution: _Solution, dual: Floats, unused: Flags) -> Floats:
        """A dual vector in which `unused` should cancel, for the rows as they were given."""
        frame = solution.frame
        dual = polishing.cancelled(frame.form, dual, solution.slack, unused)
        given = dual @ frame.rows
        given[np.abs(given) < CANCELLED * (np.abs(dual) @ abs(frame.rows))] = 0.0
        return np.asarray(given)

    def _step(self, centre: Floats, root: Floats, slope: Floats) -> Floats | None:
        """The `Step` of `whitening.py`. It tries other frames before it gives up."""
        step = spread_of(root)
        frame = self._frame
        if frame is not None and not frame.suits(centre, step):
            frame = None if self._solution is None else self._frame_at_solution(step)
        z = None
        if frame is not None and frame.suits(centre, step):
            try:
                z = self._solve(frame, centre, root, slope)
            except SolverError:
                z = None
        if z is None:
            z = self._solve(new_frame(self._form, centre, step, None, None), centre, root, slope)
        assert self._frame is not None
        if z is None or self._frame.sharp or np.linalg.norm(z) > LONGEST_STEP:
            return z
        # The frame was too coarse for an accurate solution, so one more solve magnifies this one.
        try:
            sharper = self._solve(self._frame_at_solution(step), centre, root, slope)
        except SolverError:
            return z
        return z if sharper is None else sharper

    def _frame_at_solution(self, step: Floats) -> Frame:
        """A frame that magnifies the neighbourhood of the last solution."""
        last = self._solution
        assert last is not None
        # A coordinate with little weight could move far, but the set may well not let it.
        moved = np.clip(np.abs(last.lam - centre_of(self._p)), _LEAST_MOVE * step, step)
        frame = new_frame(self._form, last.lam, moved, last.extra, last.frame.extra_scale)
        return replace(frame, step=step)

    def _solve(self, frame: Frame, centre: Floats, root: Floats, slope: Floats) -> Floats | None:
        """One solve. None if Clarabel finds no point, and cannot prove that there is none."""
        self._frame = frame
        on_lam = frame.form.on_lam @ root if root.ndim == 2 else frame.form.on_lam * root
        if sparse.issparse(frame.form.on_lam):
            whole = sparse.hstack([sparse.coo_array(on_lam), frame.form.on_extra])
        else:
            whole = np.hstack([on_lam, frame.form.on_extra])
        matrix = _by_columns(self._unrotate @ whole)
        bound = self._unrotate @ frame.bound_at(centre)
        if not (np.isfinite(matrix.data).all() and np.isfinite(bound).all()):
            raise SolverError("its numbers overflow")
        linear = np.append(slope, np.zeros(len(frame.extra)))
        problem = (self._objective, linear, matrix, bound, _cones_for_clarabel(self._form))
        raw = best_attempt(lambda i: clarabel.DefaultSolver(*problem, _SETTINGS[i]).solve())

        z, scaled_extra = np.split(np.array(raw.x), [self._n])
        solution = _Solution(
            frame=frame,
            lam=centre + shift_of(root, z),
            extra=frame.extra + frame.extra_scale * scaled_extra,
            dual=np.array(raw.z) @ self._unrotate,
            slack=self._rotate @ np.array(raw.s),
        )
        if "Infeasible" not in str(raw.status):
            self._solution = solution
            return z
        # The dual vector may prove that the set is empty, most likely without its faint blocks.
        everything = np.ones(self._n, dtype=bool)
        pruned = polishing.without_idle_blocks(frame.form, solution.dual, np.abs(solution.dual) + 1)
        for dual in (pruned, solution.dual):
            if proves_empty(self._form, self._polished(solution, dual, everything)):
                raise ProvenEmpty
        return None
