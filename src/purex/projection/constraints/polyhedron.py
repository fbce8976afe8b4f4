"""A polyhedron with its warm start, and the steps that all of its solvers share."""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats, Ints, ints
from purex.native.callbacks import Callback
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.constraints.active_set import Solver, new_solver, room
from purex.projection.constraints.shapes import Shape
from purex.projection.workspace import Projection, clear, has_features, move

#: A solver needs positive weights, so this fraction of the largest stands in for a weight of zero.
LEAST_WEIGHT = 1e-12


class Scratch(Struct):
    """The space in which a projection is solved. All the polyhedra of a structure share it."""

    solver: Solver
    run: int  # Warm starts from an earlier run are ignored, so that runs are independent.
    weights: Floats  # These are the weights of the inputs, with a stand-in for each zero.
    lam: Floats  # This is the closest point so far.
    multiplier_on_arm: Floats  # This is Aᵀy, for the polyhedron's rows A and their multipliers y.
    involved: Ints  # This is 1 for each arm in a row whose multiplier is positive.


class Polyhedron(Struct):
    """The state of a callback that projects on one polyhedron."""

    shape: Shape
    scratch: Scratch
    n_own: int  # Any rows after this many only keep the means in the family's range.

    # The first `n_warm` of `warm` are the rows that were active last time, in the run `run`.
    warm: Ints
    n_warm: int
    run: int

    fallback: Callback  # This decides whatever the solver cannot certify, emptiness included.
    accepts_loose_bound: bool  # Set this if the caller judges for itself how tight a value is.


def new_scratch(p: Projection, dimension: int) -> Scratch:
    """Room to project the inputs in `p`, whose centre has this many coordinates."""
    return Scratch(
        solver=new_solver(dimension, dense=has_features(p)),
        run=1,
        weights=np.zeros(len(p.arms)),
        lam=np.zeros(dimension),
        multiplier_on_arm=np.zeros(dimension),
        involved=ints(dimension),
    )


@kernel
def begin(polyhedron: Polyhedron, point: Floats) -> bool:
    """False if the point is already inside. Otherwise load the warm start and the weights."""
    scratch = polyhedron.scratch
    weights = polyhedron.shape.p.weights
    row = 0
    while row < polyhedron.n_own and room(polyhedron.shape, row, point) >= 0.0:
        row += 1
    if row == polyhedron.n_own:
        return False
    scratch.solver.n_active = polyhedron.n_warm if polyhedron.run == scratch.run else 0
    for i in range(scratch.solver.n_active):
        scratch.solver.active[i] = polyhedron.warm[i]
    stand_in = 0.0
    for weight in weights:
        stand_in = max(stand_in, LEAST_WEIGHT * weight)
    for arm in range(len(weights)):
        scratch.weights[arm] = weights[arm] if weights[arm] > 0.0 else (stand_in or 1.0)
    return True


@kernel
def record_active_rows(polyhedron: Polyhedron) -> None:
    """Keep the active rows for next time. Note the arms in them, and the multiplier on each."""
    shape = polyhedron.shape
    scratch = polyhedron.scratch
    solver = scratch.solver
    polyhedron.n_warm = solver.n_active
    polyhedron.run = scratch.run
    for k in range(len(scratch.involved)):
        scratch.involved[k] = 0
        scratch.multiplier_on_arm[k] = 0.0
    for i in range(solver.n_active):
        row = polyhedron.warm[i] = solver.active[i]
        if row < polyhedron.n_own and solver.multiplier[i] > 0.0:
            # The solver's multiplier is for the row divided by its length.
            for j in range(shape.start[row], shape.start[row + 1]):
                scratch.involved[shape.column[j]] = 1
                scratch.multiplier_on_arm[shape.column[j]] += (
                    solver.multiplier[i] / solver.length[row] * shape.coefficient[j]
                )


@kernel
def reply(polyhedron: Polyhedron, bound: float) -> None:
    """Reply with the involved arms of `scratch.lam`, and a value no higher than a dual bound."""
    p = polyhedron.shape.p
    scratch = polyhedron.scratch
    clear(p)
    for arm in range(len(p.mu)):
        if scratch.involved[arm]:
            move(p, arm, scratch.lam[arm])
            if p.weights[arm] == 0.0:  # The bound used a stand-in weight, so it proves nothing.
                bound = 0.0
    p.value = min(p.value, bound) if bound > 0.0 else 0.0
