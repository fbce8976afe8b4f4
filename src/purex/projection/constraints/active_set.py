"""The nearest point of a polyhedron, by the dual active-set method of Goldfarb and Idnani.

With λ = centre + S·z the problem is: minimise |z|²/2 subject to n_i·z ≤ slack_i, for unit n_i. A
row in these coordinates is *whitened*. The *active* rows are held as equalities. Every iterate is
optimal for the rows that are active so far, so last round's rows give a start.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import add_multiple, dot, fill
from purex.projection.constraints.shapes import Shape

# The rounding of a row's slack is taken as this fraction of the sizes of its terms.
_ROUNDING = 4e-16
# These three are squared lengths of what is left of a unit normal outside the active span. Over the
# first, one pass of Gram-Schmidt has lost no digits. Under the second, the normal is in the span.
# Under the third, it is too near the span to be worth taking from a warm start.
_NO_CANCELLATION = 0.1
_IN_THE_SPAN = 1e-22
_NEAR_THE_SPAN = 1e-14
# A row counts as violated if z is outside it by this fraction of its own length.
_VIOLATED = 1e-11
# A multiplier that falls more slowly than this is taken to be constant.
_LEAST_RATIO = 1e-13
# The dual confirms the solution if their values agree to this fraction.
_AGREEMENT = 1e-8
# Rounding could make the method cycle, so rows are activated at most this many times in all.
_STEPS_PER_UNKNOWN = 20
_STEPS_PER_ROW = 2
_SPARE_STEPS = 50


class Solver(Struct):
    """Inputs, results and scratch space, shared by all the polyhedra of a structure."""

    # These are the inputs. S is the lower triangle `root` if `dense`, and else diagonal.
    centre: Floats
    spread: Floats  # This is the diagonal of S, unless it is dense.
    root: Matrix
    dense: bool

    # These are the results. The active rows are an input too, as the warm start.
    n_active: int
    active: Ints
    multiplier: Floats  # There is one for each active row, in the order of `active`.
    step: Floats  # This is S·z, the closest point minus the centre.
    primal: float  # This is |z|²/2.
    dual: float  # This is the lower bound on the value that the multipliers prove.

    z: Floats
    slack: Floats
    length: Floats  # This is the length of each whitened row, by which it is divided to give n_i.

    # The active normals are the columns of basisᵀ·triangle, where the basis has orthonormal rows.
    basis: Matrix
    triangle: Matrix

    # A normal is split as basisᵀ·inside + residual. Its first part is Σ ratio_i·(active normal i).
    inside: Floats
    residual: Floats
    ratio: Floats


def new_solver(n: int, dense: bool) -> Solver:
    """A solver for `n` coordinates. It has no room for rows until `reserve` is called."""
    vectors = {name: np.zeros(n) for name in ("centre", "spread", "step", "z", "residual")}
    return Solver(dense=dense, root=np.zeros((n, n) if dense else (0, 0)), **vectors)


def reserve(solver: Solver, n_rows: int) -> None:
    """Make room for a polyhedron with this many rows."""
    if n_rows > len(solver.slack):
        n = len(solver.centre)
        most_active = min(n, n_rows) + 1
        solver.slack = np.zeros(n_rows)
        solver.length = np.zeros(n_rows)
        solver.basis = np.zeros((most_active, n))
        solver.triangle = np.zeros((most_active, most_active))
        solver.multiplier = np.zeros(most_active)
        solver.inside = np.zeros(most_active)
        solver.ratio = np.zeros(most_active)
        solver.active = ints(most_active)
        solver.n_active = 0


@inline
def room(shape: Shape, row: int, point: Floats) -> float:
    """How far a point is inside a row. Rounding counts as inside, which can only lower a value."""
    slack = shape.bound[row]
    size = abs(shape.bound[row])
    for i in range(shape.start[row], shape.start[row + 1]):
        term = shape.coefficient[i] * point[shape.column[i]]
        slack -= term
        size += abs(term)
    return float(slack + _ROUNDING * size)


@kernel
def solve(solver: Solver, shape: Shape) -> bool:
    """Start from the rows in `active`. True if the result is feasible and the dual confirms it."""
    _measure_rows(solver, shape)
    n_warm = solver.n_active
    solver.n_active = 0
    for i in range(n_warm):
        row = solver.active[i]
        square = _decompose(solver, shape, row)
        if square > _NEAR_THE_SPAN:
            _append(solver, row, square)
    _settle(solver)
    n_steps = _STEPS_PER_UNKNOWN * len(solver.z) + _STEPS_PER_ROW * len(shape.bound) + _SPARE_STEPS
    for _ in range(n_steps):
        row = _most_violated(solver, shape)
        if row < 0:
            # For any y ≥ 0, the value is at least −Σ y_i·slack_i − |Σ y_i·n_i|²/2. This is computed
            # from the rows themselves, so that no error in the factors can raise it.
            fill(solver.residual, 0.0)
            solver.dual = 0.0
            for i in range(solver.n_active):
                row = solver.active[i]
                solver.multiplier[i] = max(solver.multiplier[i], 0.0)
                _accumulate(solver, shape, row, solver.multiplier[i] / solver.length[row])
                solver.dual -= solver.multiplier[i] * solver.slack[row]
            solver.dual -= 0.5 * dot(solver.residual, solver.residual)
            solver.primal = 0.5 * dot(solver.z, solver.z)
            return abs(solver.primal - solver.dual) <= _AGREEMENT * solver.primal
        if not _activate(solver, shape, row):
            break
    return False


@kernel
def _measure_rows(solver: Solver, shape: Shape) -> None:
    """Set the `length` and the `slack` of every row."""
    for row in range(len(shape.bound)):
        square = 0.0
        if solver.dense:
            fill(solver.residual, 0.0)
            _accumulate(solver, shape, row, 1.0)
            square = dot(solver.residual, solver.residual)
        else:
            for i in range(shape.start[row], shape.start[row + 1]):
                square += (shape.coefficient[i] * solver.spread[shape.column[i]]) ** 2
        solver.length[row] = math.sqrt(square)
        solver.slack[row] = room(shape, row, solver.centre) / solver.length[row]


@kernel
def _settle(solver: Solver) -> None:
    """Solve with the active rows as equalities, dropping any that pull the wrong way."""
    while True:
        fill(solver.z, 0.0)
        for i in range(solver.n_active):
            rest = -solver.slack[solver.active[i]]
            for j in range(i):
                rest -= solver.triangle[j, i] * solver.inside[j]
            solver.inside[i] = rest / solver.triangle[i, i]
            add_multiple(solver.z, -solver.inside[i], solver.basis[i])
        _back_substitute(solver, solver.multiplier)
        worst = -1
        for i in range(solver.n_active):
            if solver.multiplier[i] < (0.0 if worst < 0 else solver.multiplier[worst]):
                worst = i
        if worst < 0:
            return
        _drop(solver, worst)


@kernel
def _most_violated(solver: Solver, shape: Shape) -> int:
    """Update `step`, and find the row that it breaks most, or −1."""
    step = solver.step
    z = solver.z
    for k in range(len(step)):
        step[k] = dot(solver.root[k, : k + 1], z) if solver.dense else solver.spread[k] * z[k]
    worst = -1
    violation = _VIOLATED * math.sqrt(dot(z, z))
    for row in range(len(shape.bound)):
        along = 0.0
        for i in range(shape.start[row], shape.start[row + 1]):
            along += shape.coefficient[i] * step[shape.column[i]]
        if along > (violation + solver.slack[row]) * solver.length[row]:
            worst = row
            violation = along / solver.length[row] - solver.slack[row]
    return worst


@kernel
def _activate(solver: Solver, shape: Shape, row: int) -> bool:
    """Move until a violated row holds, dropping rows on the way. False if it never can.

    As the row's multiplier grows by t, z moves by −t·residual, which keeps the active rows tight,
    and their multipliers fall by t·ratio. One whose multiplier reaches zero first is dropped.
    """
    multiplier = 0.0
    while True:
        fill(solver.residual, 0.0)
        _accumulate(solver, shape, row, 1.0 / solver.length[row])
        violation = dot(solver.residual, solver.z) - solver.slack[row]
        square = _decompose(solver, shape, row)
        _back_substitute(solver, solver.ratio)
        t = violation / square if square > 0.0 else math.inf
        blocking = -1
        for i in range(solver.n_active):
            if solver.ratio[i] > _LEAST_RATIO and solver.multiplier[i] < t * solver.ratio[i]:
                t = solver.multiplier[i] / solver.ratio[i]
                blocking = i
        if not t < math.inf:
            return False
        if square > 0.0:
            add_multiple(solver.z, -t, solver.residual)
        add_multiple(solver.multiplier[: solver.n_active], -t, solver.ratio)
        multiplier += t
        if blocking < 0:
            solver.multiplier[solver.n_active] = multiplier
            _append(solver, row, square)
            return True
        _drop(solver, blocking)


@kernel
def _accumulate(solver: Solver, shape: Shape, row: int, factor: float) -> None:
    """Add a multiple of a whitened row to `residual`."""
    residual = solver.residual
    for i in range(shape.start[row], shape.start[row + 1]):
        k = shape.column[i]
        value = factor * shape.coefficient[i]
        if solver.dense:
            for j in range(k + 1):
                residual[j] += value * solver.root[k, j]
        else:
            residual[k] += value * solver.spread[k]


@kernel
def _decompose(solver: Solver, shape: Shape, row: int) -> float:
    """Split a normal into `inside` the active span and `residual`.

    Returns |residual|², or zero if the normal is in that span.
    """
    residual = solver.residual
    inside = solver.inside
    fill(residual, 0.0)
    fill(inside[: solver.n_active], 0.0)
    _accumulate(solver, shape, row, 1.0 / solver.length[row])
    square = 1.0
    for _ in range(2):  # Gram-Schmidt needs a second pass after cancellation.
        for i in range(solver.n_active):
            along = dot(solver.basis[i], residual)
            if along != 0.0:
                inside[i] += along
                add_multiple(residual, -along, solver.basis[i])
        square = dot(residual, residual)
        if square > _NO_CANCELLATION:
            break
    return square if square > _IN_THE_SPAN and solver.n_active < len(residual) else 0.0


@kernel
def _append(solver: Solver, row: int, square: float) -> None:
    """Make active the row that `_decompose` has just split, and for which it returned `square`."""
    place = solver.n_active
    length = math.sqrt(square)
    for k in range(len(solver.residual)):
        solver.basis[place, k] = solver.residual[k] / length
    for i in range(place):
        solver.triangle[i, place] = solver.inside[i]
    solver.triangle[place, place] = length
    solver.active[place] = row
    solver.n_active = place + 1


@kernel
def _drop(solver: Solver, place: int) -> None:
    """Remove the active row at this place, and restore the triangle by plane rotations."""
    triangle = solver.triangle
    basis = solver.basis
    n_active = solver.n_active = solver.n_active - 1
    for j in range(place, n_active):
        solver.active[j] = solver.active[j + 1]
        solver.multiplier[j] = solver.multiplier[j + 1]
        for i in range(j + 2):
            triangle[i, j] = triangle[i, j + 1]
    for i in range(place, n_active):
        radius = math.sqrt(triangle[i, i] ** 2 + triangle[i + 1, i] ** 2)
        cos, sin = triangle[i, i] / radius, triangle[i + 1, i] / radius
        for j in range(i, n_active):
            a, b = triangle[i, j], triangle[i + 1, j]
            triangle[i, j], triangle[i + 1, j] = cos * a + sin * b, cos * b - sin * a
        for k in range(basis.shape[1]):
            a, b = basis[i, k], basis[i + 1, k]
            basis[i, k], basis[i + 1, k] = cos * a + sin * b, cos * b - sin * a


@kernel
def _back_substitute(solver: Solver, out: Floats) -> None:
    """Solve triangle·out = inside."""
    for i in range(solver.n_active - 1, -1, -1):
        rest = solver.inside[i]
        for j in range(i + 1, solver.n_active):
            rest -= solver.triangle[i, j] * out[j]
        out[i] = rest / solver.triangle[i, i]
