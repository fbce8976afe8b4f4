"""The state in which a curved piece's closest point is followed from round to round.

For Gaussian rewards and second-order cones, Newton's method on the optimality conditions converges
in a step or two from last round's solution (`warm_newton.py`). Its result is used only if it is
feasible and its dual half-space confirms the value (`warm_certificate.py`). Otherwise Clarabel
solves afresh, and provides the next start.

Each block has a slack (t, x), and says that ‖x‖ − t ≤ 0. A linear row is a block with no x.
"""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.native.callbacks import Callback
from purex.native.structs import Struct
from purex.projection.constraints.cones import SecondOrderCone
from purex.projection.constraints.forms import ConeForm, from_rotated
from purex.projection.constraints.frame import Frame, is_small
from purex.projection.workspace import Projection

# The algebra is dense, so a larger set is left to Clarabel.
_MOST_UNKNOWNS = 120
_MOST_ROWS = 1000


class WarmCone(Struct):
    """The set bound − matrix·(λ − origin, extra) ∈ cones, in the frame of the last full solve."""

    p: Projection
    fallback: Callback  # This solves afresh, by Clarabel.

    # These describe the set.
    matrix: Matrix
    bound: Floats
    origin: Floats
    bound_size: Floats  # This is the sum of the sizes of the terms rounded into each bound.
    start: Ints  # This holds the first row of each block, and then the number of rows.
    n_equalities: int

    # These describe the last solution, if `has_start`.
    has_start: bool
    point: Floats  # This is (λ − origin, extra).
    multiplier: Floats  # There is one for each block.
    active: Ints  # This is 1 for each block that is held as an equality.

    # For the present inputs, λ = centre + root·z costs |z|²/2, and the set is room − whitened·v ∈
    # cones, where v = (z, extra).
    root: Matrix
    whitened: Matrix
    room: Floats
    room_size: Floats  # This is to `room` as `bound_size` is to `bound`.
    v: Floats

    # These describe each block at v.
    violation: Floats  # This is ‖x‖ − t, or zero if rounding could account for it.
    normal: Matrix  # This is the gradient of the violation in v.
    curvature: Floats  # This is 1/‖x‖, or zero if x is.
    direction: Floats  # This is (1, −x/‖x‖), in the block's rows: the direction of its dual vector.

    system: Matrix  # This holds the Newton equations, with their right-hand side as a last column.
    dual: Floats  # These are the multipliers that the half-space rests on.


def new_warm_cone(form: ConeForm, p: Projection) -> WarmCone | None:
    """None if the set is too large, or has other cones, or the rewards are not Gaussian."""
    n_rows, n = form.on_lam.shape
    n_unknowns = n + form.on_extra.shape[1]
    n_blocks = len(form.block_starts)
    if not p.model.is_quadratic or not all(isinstance(c, SecondOrderCone) for c in form.cones):
        return None
    if n_unknowns > _MOST_UNKNOWNS or n_rows > _MOST_ROWS or not is_small(form):
        return None
    # There is an equation for each unknown, and room for one more active block than unknowns.
    n_equations = 2 * n_unknowns + 1
    return WarmCone(
        p=p,
        matrix=np.zeros((n_rows, n_unknowns)),
        bound=np.zeros(n_rows),
        origin=np.zeros(n),
        bound_size=np.zeros(n_rows),
        start=np.append(form.block_starts, n_rows),
        n_equalities=form.n_equalities,
        point=np.zeros(n_unknowns),
        multiplier=np.zeros(n_blocks),
        active=ints(n_blocks),
        root=np.zeros((n, n)),
        whitened=np.zeros((n_rows, n_unknowns)),
        room=np.zeros(n_rows),
        room_size=np.zeros(n_rows),
        v=np.zeros(n_unknowns),
        violation=np.zeros(n_blocks),
        normal=np.zeros((n_blocks, n_unknowns)),
        curvature=np.zeros(n_blocks),
        direction=np.zeros(n_rows),
        system=np.zeros((n_equations, n_equations + 1)),
        dual=np.zeros(n_blocks),
    )


def start_from(
    cone: WarmCone, form: ConeForm, frame: Frame, point: Floats, dual: Floats, value: float
) -> None:
    """Take an interior-point solution as the next start, and its frame as the coordinates.

    `point` is λ and then the auxiliary variables, and `value` is its cost. `dual` is for the
    frame's rows in the solver's form, in which the cones are not rotated.
    """
    n = len(cone.origin)
    unrotate = from_rotated(form.cones, len(cone.bound), dense=True)
    cone.matrix[:] = unrotate @ np.hstack([frame.form.on_lam, frame.form.on_extra])
    cone.bound[:] = unrotate @ frame.form.bound
    cone.origin[:] = frame.lam
    terms = (
        abs(form.bound) + abs(form.on_lam) @ abs(frame.lam) + abs(form.on_extra) @ abs(frame.extra)
    )
    cone.bound_size[:] = abs(unrotate) @ (abs(frame.rows) @ terms)

    point = np.append(point[:n] - frame.lam, (point[n:] - frame.extra) / frame.extra_scale)
    first = cone.start[:-1]
    slack = cone.bound - cone.matrix @ point
    squares = np.add.reduceat(slack**2, first) - slack[first] ** 2
    inside = slack[first] - np.sqrt(np.maximum(squares, 0))
    size = np.add.reduceat(np.abs(cone.matrix) @ np.abs(point) + np.abs(cone.bound), first) + 1.0
    # An interior-point solver leaves neither a block's multiplier nor its slack at zero. The block
    # is taken as active if the multiplier is the larger, once both are free of units.
    cone.active[:] = (dual[first] * size > value * inside / size) & (value > 0)
    cone.active[: cone.n_equalities] = 1
    cone.point[:] = point
    cone.multiplier[:] = dual[first] * cone.active
    cone.has_start = True
