"""Following a curved piece's closest point from round to round, without Clarabel.

For Gaussian rewards and second-order cones, Newton's method on the optimality conditions converges
in a step or two from last round's solution. Its result is used only if it is feasible and its dual
half-space confirms the value. Otherwise Clarabel solves afresh, and provides the next start.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.families.divergence import GAUSSIAN
from purex.native.callbacks import Callback, call
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.constraints.canonical import ConeForm, rotation
from purex.projection.constraints.certificate import CANCELLED
from purex.projection.constraints.cones import ROUNDING, SecondOrderCone
from purex.projection.constraints.frame import Frame, is_small
from purex.projection.design_matrix import cholesky
from purex.projection.workspace import Projection, move

_MOST_UNKNOWNS, _MOST_ROWS = 120, 1000  # the algebra is dense


class WarmCone(Struct):
    """The set bound − matrix·(λ − origin, extra) ∈ cones, in the frame of the last full solve."""

    p: Projection
    fallback: Callback
    matrix: Matrix
    bound: Floats
    origin: Floats
    bound_size: Floats  # The sum of the sizes of the terms that were rounded into each bound.
    start: Ints  # of each block
    n_equalities: int

    warm: bool
    point: Floats  # (λ − origin, extra), with its blocks' multipliers, and which are active
    multiplier: Floats
    active: Ints
    dual: Floats  # The multipliers that the half-space rests on.

    root: Matrix  # λ = centre + root·z
    whitened: Matrix
    room: Floats  # bound − matrix·(centre − origin, 0)
    room_size: Floats
    v: Floats  # (z, extra)
    direction: Floats  # for each row: its share of its block's dual vector
    violation: Floats
    curvature: Floats
    normal: Matrix  # of each block
    system: Matrix


def new_warm_cone(form: ConeForm, p: Projection) -> WarmCone | None:
    """None if the set is too large, or has other cones, or the rewards are not Gaussian."""
    n_rows, n = form.on_lam.shape
    n_all = n + form.on_extra.shape[1]
    n_blocks = len(form.block_starts)
    if p.model.kind != GAUSSIAN or not all(isinstance(c, SecondOrderCone) for c in form.cones):
        return None
    if n_all > _MOST_UNKNOWNS or n_rows > _MOST_ROWS or not is_small(form):
        return None
    per_block = ("multiplier", "dual", "violation", "curvature")
    return WarmCone(
        p=p,
        matrix=np.zeros((n_rows, n_all)),
        bound=np.zeros(n_rows),
        origin=np.zeros(n),
        bound_size=np.zeros(n_rows),
        start=np.append(form.block_starts, n_rows),
        n_equalities=form.n_equalities,
        point=np.zeros(n_all),
        active=ints(n_blocks),
        root=np.zeros((n, n)),
        whitened=np.zeros((n_rows, n_all)),
        room=np.zeros(n_rows),
        room_size=np.zeros(n_rows),
        v=np.zeros(n_all),
        direction=np.zeros(n_rows),
        normal=np.zeros((n_blocks, n_all)),
        system=np.zeros((2 * n_all + 1, 2 * n_all + 2)),
        **{name: np.zeros(n_blocks) for name in per_block},
    )


def start_from(
    c: WarmCone, form: ConeForm, frame: Frame, point: Floats, dual: Floats, value: float
) -> None:
    """Take an interior-point solution (λ, v) as the next start, and its frame as the coordinates.

    `dual` is for the frame's rows in the solver's form, in which the cones are not rotated.
    """
    n = len(c.origin)
    unrotate = rotation(form.cones, len(c.bound), 0.5, True)
    c.matrix[:] = unrotate @ np.hstack([frame.form.on_lam, frame.form.on_extra])
    c.bound[:] = unrotate @ frame.form.bound
    c.origin[:] = frame.lam
    terms = (
        abs(form.bound) + abs(form.on_lam) @ abs(frame.lam) + abs(form.on_extra) @ abs(frame.extra)
    )
    c.bound_size[:] = abs(unrotate) @ (abs(frame.rows) @ terms)

    point = np.append(point[:n] - frame.lam, (point[n:] - frame.extra) / frame.extra_scale)
    slack, first = c.bound - c.matrix @ point, c.start[:-1]
    squares = np.add.reduceat(slack**2, first) - slack[first] ** 2
    inside = slack[first] - np.sqrt(np.maximum(squares, 0))
    size = np.add.reduceat(np.abs(c.matrix) @ np.abs(point) + np.abs(c.bound), first) + 1.0
    c.active[:] = (dual[first] * size > value * inside / size) & (value > 0)
    c.active[: c.n_equalities] = 1
    c.point[:], c.multiplier[:], c.warm = point, dual[first] * c.active, True


@kernel
def _whiten(c: WarmCone, centre: Floats) -> bool:
    p, root, n = c.p, c.root, len(centre)
    for i in range(n):
        if p.model.dimension:
            for j in range(i + 1):
                root[i, j] = p.inverse[i, j]
        else:
            root[i, i] = 1.0 / (p.weights[i] * p.model.scale[i])
    if not cholesky(root):
        return False
    for row in range(len(c.bound)):
        c.room[row] = c.bound[row]
        c.room_size[row] = c.bound_size[row]
        for k in range(len(c.v)):
            c.whitened[row, k] = c.matrix[row, k] if k >= n else 0.0
        for k in range(n):
            if c.matrix[row, k] != 0.0:
                term = c.matrix[row, k] * (centre[k] - c.origin[k])
                c.room[row] -= term
                c.room_size[row] += abs(term)
                for j in range(k + 1):
                    c.whitened[row, j] += c.matrix[row, k] * root[k, j]
    for k in range(len(c.v)):
        c.v[k] = c.point[k]
        if k < n:
            c.v[k] -= centre[k] - c.origin[k]
            for j in range(k):
                c.v[k] -= root[k, j] * c.v[j]
            c.v[k] /= root[k, k]
    return True


@kernel
def _linearise(c: WarmCone) -> None:
    """Each block's violation beyond rounding, its gradient and its dual direction, at `v`."""
    for block in range(len(c.active)):
        first, end, length, size = c.start[block], c.start[block + 1], 0.0, 0.0
        for row in range(first, end):
            slack = c.room[row]
            for k in range(len(c.v)):
                slack -= c.whitened[row, k] * c.v[k]
                size += abs(c.whitened[row, k] * c.v[k])
            c.direction[row], size = slack, size + abs(c.room[row])
            length += slack * slack if row > first else 0.0
        length = math.sqrt(length)
        violation = length - c.direction[first]
        c.violation[block] = violation if abs(violation) > 2e-15 * size else 0.0
        c.curvature[block] = 1.0 / length if length > 0.0 else 0.0
        for row in range(first, end):
            c.direction[row] = -c.direction[row] * c.curvature[block] if row > first else 1.0
        for k in range(len(c.v)):
            c.normal[block, k] = 0.0
            for row in range(first, end):
                c.normal[block, k] += c.direction[row] * c.whitened[row, k]


@kernel
def _eliminate(system: Matrix, size: int) -> bool:
    """Gauss-Jordan with partial pivoting; the solution replaces column `size`."""
    for i in range(size):
        best = i
        for row in range(i + 1, size):
            if abs(system[row, i]) > abs(system[best, i]):
                best = row
        pivot = system[best, i]
        if not abs(pivot) > 0.0:
            return False
        for k in range(i, size + 1):
            entry = system[best, k]
            system[best, k] = system[i, k]
            system[i, k] = entry / pivot
        for row in range(size):
            factor = system[row, i]
            if row != i and factor != 0.0:
                for k in range(i, size + 1):
                    system[row, k] -= factor * system[i, k]
    return True


@kernel
def _step(c: WarmCone, n: int) -> bool:
    """One Newton step with the active blocks as equalities; then drop one that pulls inward."""
    system, m, size = c.system, len(c.v), len(c.v)
    for block in range(len(c.active)):
        size += c.active[block]
    if size > len(system):
        return False
    for i in range(size):
        for k in range(size + 1):
            system[i, k] = 0.0
    for k in range(m):  # a slight pull keeps in place the extras that nothing determines
        system[k, k], system[k, size] = (1.0, -c.v[k]) if k < n else (1e-9, 0.0)
    place = m
    for block in range(len(c.active)):
        if c.active[block]:
            first, bend = c.start[block], max(c.multiplier[block], 0.0) * c.curvature[block]
            for i in range(m):
                system[place, i] = system[i, place] = c.normal[block, i]
                along = c.normal[block, i] - c.whitened[first, i]
                for k in range(m if bend > 0.0 else 0):
                    second = -along * (c.normal[block, k] - c.whitened[first, k])
                    for row in range(first + 1, c.start[block + 1]):
                        second += c.whitened[row, i] * c.whitened[row, k]
                    system[i, k] += bend * second
            system[place, size] = -c.violation[block]
            place += 1
    if not _eliminate(system, size):
        return False
    for k in range(m):
        c.v[k] += system[k, size]
    place, worst = m, -1
    for block in range(len(c.active)):
        c.multiplier[block] = system[place, size] if c.active[block] else 0.0
        place += c.active[block]
        if block >= c.n_equalities and c.multiplier[block] < (
            -1e-7 if worst < 0 else c.multiplier[worst]
        ):
            worst = block
    if worst >= 0:
        c.active[worst], c.multiplier[worst] = 0, 0.0
    return True


@kernel
def _pull(c: WarmCone, k: int) -> tuple[float, float]:
    """The coefficient of one unknown in the dual half-space, and the sum of its terms' sizes."""
    pull, size = 0.0, 0.0
    for block in range(len(c.active)):
        if c.dual[block] != 0.0:
            for row in range(c.start[block], c.start[block + 1]):
                term = c.dual[block] * c.direction[row] * c.whitened[row, k]
                pull += term
                size += abs(term)
    return pull, size


@kernel
def _choose_dual(c: WarmCone, n: int) -> None:
    """The multipliers, less any block that holds an auxiliary variable which fails to cancel."""
    for block in range(len(c.active)):
        free = block < c.n_equalities
        c.dual[block] = c.multiplier[block] if free else max(c.multiplier[block], 0.0)
    k = n
    while k < len(c.v):
        pull, size = _pull(c, k)
        if not abs(pull) > CANCELLED * size:
            k += 1
            continue
        for block in range(len(c.active)):
            for row in range(c.start[block], c.start[block + 1]):
                if c.whitened[row, k] != 0.0:
                    c.dual[block] = 0.0
        k = n


@kernel
def _confirmed_value(c: WarmCone, n: int) -> float:
    """The distance to the dual half-space, if that matches `v`; otherwise −1.

    This is the check of `certificate.py`, for the compiled loop. Each block's dual vector is its
    multiplier times its `direction`, which lies in the dual cone by construction.
    """
    primal = 0.0
    for block in range(len(c.active)):
        if c.violation[block] > 0.0 or (block < c.n_equalities and c.violation[block] < 0.0):
            return -1.0
    for k in range(n):
        primal += 0.5 * c.v[k] ** 2
    if primal < 1e-24:
        return 0.0
    _choose_dual(c, n)
    level, square, allowance = 0.0, 0.0, 0.0
    for block in range(len(c.active)):
        for row in range(c.start[block], c.start[block + 1]):
            level += c.dual[block] * c.direction[row] * c.room[row]
            allowance += ROUNDING * abs(c.dual[block] * c.direction[row]) * c.room_size[row]
    for k in range(len(c.v)):
        pull, size = _pull(c, k)
        if k < n:
            square += pull * pull
        else:
            allowance += (2.0 * abs(pull) + ROUNDING * size) * (1.0 + abs(c.v[k]))
    if not abs(0.5 * min(level, 0.0) ** 2 / square - primal) <= 1e-8 * primal:
        return -1.0
    return min(0.5 * min(level + allowance, 0.0) ** 2 / square, primal)


@kernel
def project_warm(c: WarmCone, piece: int) -> None:
    if not follow(c):
        call(c.fallback, piece)


@kernel
def follow(c: WarmCone) -> bool:
    """Reply by Newton steps from the last solution. False if they reach no confirmed value."""
    p = c.p
    centre = p.theta if p.model.dimension else p.mu
    n, value = len(centre), -1.0
    if c.warm and _whiten(c, centre):
        _linearise(c)
        for _ in range(20):
            if not _step(c, n):
                break
            _linearise(c)
            value, worst = _confirmed_value(c, n), -1
            if value >= 0.0:
                break
            for block in range(len(c.active)):
                if not c.active[block] and c.violation[block] > (
                    0.0 if worst < 0 else c.violation[worst]
                ):
                    worst = block
            if worst >= 0:
                c.active[worst] = 1
    if not value >= 0.0:
        c.warm = False
        return False
    for k in range(len(c.v)):
        c.point[k] = c.v[k]
        if k < n:
            shift = 0.0
            for j in range(k + 1 if value > 0.0 else 0):
                shift += c.root[k, j] * c.v[j]
            c.point[k] = centre[k] - c.origin[k] + shift
            if p.model.dimension:
                p.shift[k] = shift
            elif value > 0.0 and c.v[k] ** 2 > 1e-20 * value:
                move(p, k, centre[k] + shift)
    p.value = value
    return True
