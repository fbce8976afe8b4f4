"""The nearest point of a polyhedron, by the dual active-set method of Goldfarb and Idnani.

With λ = centre + S·z the problem is: minimise |z|²/2 subject to n_i·z ≤ slack_i, for unit n_i.
Every iterate is optimal for the rows that are active so far, so last round's rows give a start.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import add_multiple, dot, fill
from purex.projection.constraints.shapes import Shape


class Solver(Struct):
    """Inputs, results and scratch space, shared by all the polyhedra of a structure."""

    centre: Floats
    spread: Floats  # S, when it is diagonal
    root: Matrix  # S, lower triangular, when `dense`
    dense: bool

    n_active: int
    active: Ints  # rows
    multiplier: Floats
    step: Floats  # S·z
    primal: float
    dual: float

    z: Floats
    slack: Floats
    length: Floats  # of each whitened row
    basis: Matrix  # the active normals are basisᵀ·triangle
    triangle: Matrix
    residual: Floats
    inside: Floats
    ratio: Floats


def new_solver(n: int, dense: bool) -> Solver:
    vectors = {name: np.zeros(n) for name in ("centre", "spread", "step", "z", "residual")}
    return Solver(dense=dense, root=np.zeros((n, n) if dense else (0, 0)), **vectors)


def reserve(solver: Solver, n_rows: int) -> None:
    """Make room for a polyhedron with this many rows."""
    if n_rows > len(solver.slack):
        n = len(solver.centre)
        most = min(n, n_rows) + 1
        solver.slack, solver.length = np.zeros(n_rows), np.zeros(n_rows)
        solver.basis, solver.triangle = np.zeros((most, n)), np.zeros((most, most))
        solver.multiplier, solver.inside, solver.ratio = np.zeros((3, most))
        solver.active, solver.n_active = ints(most), 0


@inline
def room(shape: Shape, row: int, point: Floats) -> float:
    """How far a point is inside a row. Rounding counts as inside, which can only lower a value."""
    slack, size = shape.bound[row], abs(shape.bound[row])
    for i in range(shape.start[row], shape.start[row + 1]):
        term = shape.coefficient[i] * point[shape.column[i]]
        slack -= term
        size += abs(term)
    return float(slack + 4e-16 * size)


@kernel
def _accumulate(s: Solver, shape: Shape, row: int, factor: float) -> None:
    """Add a multiple of a whitened row to `residual`."""
    residual = s.residual
    for i in range(shape.start[row], shape.start[row + 1]):
        k, value = shape.column[i], factor * shape.coefficient[i]
        if s.dense:
            for j in range(k + 1):
                residual[j] += value * s.root[k, j]
        else:
            residual[k] += value * s.spread[k]


@kernel
def _measure(s: Solver, shape: Shape) -> None:
    for row in range(len(shape.bound)):
        square = 0.0
        if s.dense:
            fill(s.residual, 0.0)
            _accumulate(s, shape, row, 1.0)
            square = dot(s.residual, s.residual)
        else:
            for i in range(shape.start[row], shape.start[row + 1]):
                square += (shape.coefficient[i] * s.spread[shape.column[i]]) ** 2
        s.length[row] = math.sqrt(square)
        s.slack[row] = room(shape, row, s.centre) / s.length[row]


@kernel
def _decompose(s: Solver, shape: Shape, row: int) -> float:
    """Split a normal into `inside` the active span and `residual`; return |residual|²."""
    residual, inside = s.residual, s.inside
    fill(residual, 0.0)
    fill(inside[: s.n_active], 0.0)
    _accumulate(s, shape, row, 1.0 / s.length[row])
    square = 1.0
    for _ in range(2):  # Gram-Schmidt needs a second pass after cancellation
        for i in range(s.n_active):
            along = dot(s.basis[i], residual)
            if along != 0.0:
                inside[i] += along
                add_multiple(residual, -along, s.basis[i])
        square = dot(residual, residual)
        if square > 0.1:
            break
    return square if square > 1e-22 and s.n_active < len(residual) else 0.0


@kernel
def _append(s: Solver, row: int, square: float) -> None:
    m, length = s.n_active, math.sqrt(square)
    for k in range(len(s.residual)):
        s.basis[m, k] = s.residual[k] / length
    for i in range(m):
        s.triangle[i, m] = s.inside[i]
    s.triangle[m, m], s.active[m], s.n_active = length, row, m + 1


@kernel
def _drop(s: Solver, place: int) -> None:
    """Remove an active row, and restore the triangle by plane rotations."""
    triangle, basis = s.triangle, s.basis
    m = s.n_active = s.n_active - 1
    for j in range(place, m):
        s.active[j], s.multiplier[j] = s.active[j + 1], s.multiplier[j + 1]
        for i in range(j + 2):
            triangle[i, j] = triangle[i, j + 1]
    for i in range(place, m):
        radius = math.sqrt(triangle[i, i] ** 2 + triangle[i + 1, i] ** 2)
        cos, sin = triangle[i, i] / radius, triangle[i + 1, i] / radius
        for j in range(i, m):
            a, b = triangle[i, j], triangle[i + 1, j]
            triangle[i, j], triangle[i + 1, j] = cos * a + sin * b, cos * b - sin * a
        for k in range(basis.shape[1]):
            a, b = basis[i, k], basis[i + 1, k]
            basis[i, k], basis[i + 1, k] = cos * a + sin * b, cos * b - sin * a


@kernel
def _back_substitute(s: Solver, out: Floats) -> None:
    for i in range(s.n_active - 1, -1, -1):
        rest = s.inside[i]
        for j in range(i + 1, s.n_active):
            rest -= s.triangle[i, j] * out[j]
        out[i] = rest / s.triangle[i, i]


@kernel
def _settle(s: Solver) -> None:
    """Solve with the active rows as equalities, dropping any that pull the wrong way."""
    while True:
        fill(s.z, 0.0)
        for i in range(s.n_active):
            rest = -s.slack[s.active[i]]
            for j in range(i):
                rest -= s.triangle[j, i] * s.inside[j]
            s.inside[i] = rest / s.triangle[i, i]
            add_multiple(s.z, -s.inside[i], s.basis[i])
        _back_substitute(s, s.multiplier)
        worst = -1
        for i in range(s.n_active):
            if s.multiplier[i] < (0.0 if worst < 0 else s.multiplier[worst]):
                worst = i
        if worst < 0:
            return
        _drop(s, worst)


@kernel
def _most_violated(s: Solver, shape: Shape) -> int:
    """Update `step`, and find the row that it breaks most, or −1."""
    step, z = s.step, s.z
    for k in range(len(step)):
        step[k] = dot(s.root[k, : k + 1], z) if s.dense else s.spread[k] * z[k]
    worst, most = -1, 1e-11 * math.sqrt(dot(z, z))
    for row in range(len(shape.bound)):
        along = 0.0
        for i in range(shape.start[row], shape.start[row + 1]):
            along += shape.coefficient[i] * step[shape.column[i]]
        if along > (most + s.slack[row]) * s.length[row]:
            worst, most = row, along / s.length[row] - s.slack[row]
    return worst


@kernel
def _activate(s: Solver, shape: Shape, row: int) -> bool:
    """Move until a violated row holds, dropping rows on the way. False if it never can."""
    gained = 0.0
    while True:
        fill(s.residual, 0.0)
        _accumulate(s, shape, row, 1.0 / s.length[row])
        violation = dot(s.residual, s.z) - s.slack[row]
        square = _decompose(s, shape, row)
        _back_substitute(s, s.ratio)
        distance, blocking = (violation / square if square > 0.0 else math.inf), -1
        for i in range(s.n_active):
            if s.ratio[i] > 1e-13 and s.multiplier[i] < distance * s.ratio[i]:
                distance, blocking = s.multiplier[i] / s.ratio[i], i
        if not distance < math.inf:
            return False
        if square > 0.0:
            add_multiple(s.z, -distance, s.residual)
        add_multiple(s.multiplier[: s.n_active], -distance, s.ratio)
        gained += distance
        if blocking < 0:
            s.multiplier[s.n_active] = gained
            _append(s, row, square)
            return True
        _drop(s, blocking)


@kernel
def solve(s: Solver, shape: Shape) -> bool:
    """Start from the rows in `active`. True if the result is feasible and the dual confirms it."""
    _measure(s, shape)
    n_warm, s.n_active = s.n_active, 0
    for i in range(n_warm):
        row = s.active[i]
        square = _decompose(s, shape, row)
        if square > 1e-14:
            _append(s, row, square)
    _settle(s)
    for _ in range(20 * len(s.z) + 2 * len(shape.bound) + 50):
        row = _most_violated(s, shape)
        if row < 0:
            fill(s.residual, 0.0)
            s.dual = 0.0
            for i in range(s.n_active):
                row, s.multiplier[i] = s.active[i], max(s.multiplier[i], 0.0)
                _accumulate(s, shape, row, s.multiplier[i] / s.length[row])
                s.dual -= s.multiplier[i] * s.slack[row]
            s.dual -= 0.5 * dot(s.residual, s.residual)
            s.primal = 0.5 * dot(s.z, s.z)
            return abs(s.primal - s.dual) <= 1e-8 * s.primal
        if not _activate(s, shape, row):
            break
    return False
