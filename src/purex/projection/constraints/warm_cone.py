"""The state in which a curved piece's closest point is followed from round to round.

For second-order cones, Newton's method on the optimality conditions converges in a few steps from
last round's solution (`warm_newton.py`). Its result is used only if it is feasible and its dual
half-space confirms the value (`warm_certificate.py`). Otherwise `confirmation.py` finds a new
start, by Clarabel if need be. The family's range is not among the rows: `warm_divergence.py` keeps
to it.

Each block has a slack (t, x), and says that ‖x‖ − t ≤ 0. A linear row is a block with no x.
"""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.native.callbacks import Callback
from purex.native.structs import Struct
from purex.projection.constraints.cones import SecondOrderCone
from purex.projection.constraints.forms import ConeForm, from_rotated
from purex.projection.constraints.frame import Frame
from purex.projection.workspace import Projection

# The algebra is dense, so a larger set is left to Clarabel.
_MOST_UNKNOWNS = 120
_MOST_ROWS = 1000


class WarmCone(Struct):
    """The set bound − matrix·(λ − origin, extra) ∈ cones, in the frame of its last start."""

    p: Projection
    fallback: Callback  # This solves afresh.

    # These describe the set.
    matrix: Matrix
    bound: Floats
    origin: Floats
    bound_size: Floats  # This is the sum of the sizes of the terms rounded into each bound.
    is_coarse: bool  # No solution was known when the frame was made, so it may lose digits.
    start: Ints  # This holds the first row of each block, and then the number of rows.
    n_equalities: int
    # Whether a larger set may stand in for this one while an arm has no weight. The value is then
    # seldom lower than Clarabel's, but the point need not be in the set.
    may_relax: bool

    # These describe the last solution, if `has_start`.
    has_start: bool
    point: Floats  # This is (λ − origin, extra).
    multiplier: Floats  # There is one for each block.
    active: Ints  # This is 1 for each block that is held as an equality.
    moved: Ints  # This is 1 for each arm that is not at its mean.

    # For the present inputs, λ = centre + root·z, and the set is room − whitened·v ∈ cones, where
    # v = (z, extra). If the divergence is quadratic, the cost is |z|²/2.
    weights: Floats  # These have a stand-in for each zero.
    ignored: Ints  # This is 1 for each curved block that holds an arm with no weight.
    root: Matrix
    whitened: Matrix
    room: Floats
    room_size: Floats  # This is to `room` as `bound_size` is to `bound`.
    v: Floats

    # If it is not, these describe each arm at v.
    lam: Floats
    slope: Floats  # This and `bend` are the first and second derivatives of the cost in z.
    bend: Floats
    pinned: Ints  # This is 1 for each arm that is held at the end of its range.

    # These describe each block at v.
    violation: Floats  # This is ‖x‖ − t, or zero if rounding could account for it.
    normal: Matrix  # This is the gradient of the violation in v.
    curvature: Floats  # This is 1/‖x‖, or zero if x is.
    direction: Floats  # This is (1, −x/‖x‖), in the block's rows: the direction of its dual vector.

    system: Matrix  # This holds the Newton equations, with their right-hand side as a last column.
    step: Floats  # This is their solution for the change in v.
    dual: Floats  # These are the multipliers that the half-space rests on.
    pull: Floats  # This is the half-space's normal, in λ, if the divergence is not quadratic.


def new_warm_cone(form: ConeForm, p: Projection) -> WarmCone | None:
    """None if the set is too large, or has other cones."""
    n_rows, n = form.on_lam.shape
    n_unknowns = n + form.on_extra.shape[1]
    n_blocks = len(form.block_starts)
    if not all(isinstance(c, SecondOrderCone) for c in form.cones):
        return None
    if n_unknowns > _MOST_UNKNOWNS or n_rows > _MOST_ROWS:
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
        moved=ints(n),
        weights=np.zeros(len(p.arms)),
        ignored=ints(n_blocks),
        root=np.zeros((n, n)),
        whitened=np.zeros((n_rows, n_unknowns)),
        room=np.zeros(n_rows),
        room_size=np.zeros(n_rows),
        v=np.zeros(n_unknowns),
        lam=np.zeros(n),
        slope=np.zeros(n),
        bend=np.zeros(n),
        pinned=ints(n),
        violation=np.zeros(n_blocks),
        normal=np.zeros((n_blocks, n_unknowns)),
        curvature=np.zeros(n_blocks),
        direction=np.zeros(n_rows),
        system=np.zeros((n_equations, n_equations + 1)),
        step=np.zeros(n_unknowns),
        dual=np.zeros(n_blocks),
        pull=np.zeros(n),
    )


def adopt_frame(cone: WarmCone, form: ConeForm, frame: Frame, own: Ints) -> None:
    """Write the set in a frame. `own` lists the rows of `form` that are not the family's range."""
    unrotate = from_rotated(form.cones, len(form.bound), dense=True)[own]
    cone.matrix[:] = unrotate @ np.hstack([frame.form.on_lam, frame.form.on_extra])
    cone.bound[:] = unrotate @ frame.form.bound
    cone.origin[:] = frame.lam
    terms = (
        abs(form.bound) + abs(form.on_lam) @ abs(frame.lam) + abs(form.on_extra) @ abs(frame.extra)
    )
    cone.bound_size[:] = abs(unrotate) @ (abs(frame.rows) @ terms)


def start_at(cone: WarmCone, centre: Floats) -> None:
    """Take the inputs themselves as the next start, with no inequality active."""
    point, active = cone.point, cone.active
    point[: len(centre)], point[len(centre) :] = centre - cone.origin, 0.0
    active[: cone.n_equalities], active[cone.n_equalities :] = 1, 0
    cone.multiplier[:] = 0.0
    cone.moved[:] = 0
    cone.is_coarse = cone.has_start = True


def start_from(cone: WarmCone, frame: Frame, point: Floats, dual: Floats, value: float) -> None:
    """Take an interior-point solution, in the adopted frame, as the next start.

    `point` is λ and then the auxiliary variables, and `value` is its cost. `dual` is for the set's
    own rows in the solver's form, in which the cones are not rotated.
    """
    n = len(cone.origin)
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
