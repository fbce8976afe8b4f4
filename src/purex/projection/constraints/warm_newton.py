"""Following a curved piece's closest point by Newton steps from the last one, without Clarabel.

`warm_cone.py` defines the notation. In each function, `n` is the number of coordinates of λ.
"""

from __future__ import annotations

import math

from purex.arrays import Floats, Matrix
from purex.native.callbacks import call
from purex.native.kernels import kernel
from purex.projection.constraints.warm_certificate import UNCONFIRMED, confirmed_value
from purex.projection.constraints.warm_cone import WarmCone
from purex.projection.constraints.warm_divergence import (
    curvature_for_step,
    expand,
    repin,
    start_in_range,
    step_within_range,
)
from purex.projection.design_matrix import cholesky, factor_inverse
from purex.projection.workspace import has_features, move

# A good start needs two or three steps, and one more for each block that joins or leaves.
_MOST_STEPS = 20
# Near an end of the range a step may only double a mean's distance from it, so more are allowed.
_MOST_STEPS_IN_RANGE = 40
# One step's equations are solved at most this many times, as arms are pinned and released.
_MOST_SOLVES = 5
# A violation under this fraction of the sizes of the block's terms is rounding.
_ROUNDED_VIOLATION = 2e-15
# This slight curvature keeps in place the auxiliary variables that nothing determines.
_AUXILIARY_CURVATURE = 1e-9
# An active block is dropped once its multiplier is under minus this, which is more than noise.
_NEGATIVE_MULTIPLIER = 1e-7
# The reply leaves out an arm if the squares of its z and of its pull are under this fraction of the
# value. Its part in the half-space is then under 10⁻¹⁰.
_NEGLIGIBLE_COST = 1e-20
# This fraction of the least positive weight stands in for a weight of zero.
_STAND_IN = 1e-4


@kernel
def project_warm(cone: WarmCone, piece: int) -> None:
    """Project by Newton steps if they succeed, and otherwise afresh."""
    if not follow(cone):
        call(cone.fallback, piece)


@kernel
def follow(cone: WarmCone) -> bool:
    """Reply by Newton steps from the last solution. False if they reach no confirmed value."""
    p = cone.p
    centre = p.theta if has_features(p) else p.mu
    n = len(centre)
    value = UNCONFIRMED
    if cone.has_start and _weigh(cone) and _whiten(cone, centre):
        _linearise(cone)
        for _ in range(_MOST_STEPS if p.model.is_quadratic else _MOST_STEPS_IN_RANGE):
            if not _step(cone, n):
                break
            _linearise(cone)
            value = confirmed_value(cone, n)
            if value >= 0.0:
                break
            # The most violated of the other blocks becomes active.
            worst = -1
            for block in range(len(cone.active)):
                if not cone.active[block] and cone.violation[block] > (
                    0.0 if worst < 0 else cone.violation[worst]
                ):
                    worst = block
            if worst >= 0:
                cone.active[worst] = 1
    if not value >= 0.0:
        cone.has_start = False
        return False

    # The solution is kept as the next start, and λ = centre + root·z is the reply.
    rests_on_stand_in = False
    for k in range(len(cone.v)):
        cone.point[k] = cone.v[k]
        if k < n:
            shift = 0.0
            for j in range(k + 1 if value > 0.0 else 0):
                shift += cone.root[k, j] * cone.v[j]
            cone.point[k] = centre[k] - cone.origin[k] + shift
            cone.moved[k] = shift != 0.0
            # An arm at the end of its range may be holding the others back without moving.
            pull = 0.0 if p.model.is_quadratic else cone.pull[k] * cone.root[k, k]
            if has_features(p):
                p.shift[k] = shift
            elif value > 0.0 and max(cone.v[k] ** 2, pull**2) > _NEGLIGIBLE_COST * value:
                move(p, k, centre[k] + shift)
                rests_on_stand_in = rests_on_stand_in or p.weights[k] == 0.0
    p.value = 0.0 if rests_on_stand_in else value
    return True


@kernel
def _weigh(cone: WarmCone) -> bool:
    """Set `weights` and `ignored`. False if an arm has no weight, and the set cannot be relaxed.

    A stand-in weight proves nothing about a half-space that holds its arm, and a curved block puts
    all its arms in the half-space. So such a block is given up, and the rest may give a value.
    """
    p = cone.p
    least = math.inf
    for weight in p.weights:
        least = min(least, weight) if weight > 0.0 else least
    for block in range(len(cone.ignored)):
        cone.ignored[block] = 0
    for arm in range(0 if has_features(p) else len(p.weights)):
        cone.weights[arm] = p.weights[arm] or _STAND_IN * least
        if p.weights[arm] == 0.0:
            if not cone.may_relax:
                return False
            for block in range(len(cone.ignored)):
                first, end = cone.start[block], cone.start[block + 1]
                for row in range(first, end if end > first + 1 else first):
                    if cone.matrix[row, arm] != 0.0:
                        cone.ignored[block] = 1
                        cone.active[block] = 0
    return True


@kernel
def _whiten(cone: WarmCone, centre: Floats) -> bool:
    """Write the set and the last solution in terms of v. False if the weights do not allow it."""
    p = cone.p
    root = cone.root
    n = len(centre)
    if not p.model.is_quadratic:
        start_in_range(cone)
    elif not has_features(p):
        for i in range(n):
            root[i, i] = 1.0 / (cone.weights[i] * p.model.scale[i])
    if not (factor_inverse(p, root) if has_features(p) else cholesky(root)):
        return False
    for row in range(len(cone.bound)):
        cone.room[row] = cone.bound[row]
        cone.room_size[row] = cone.bound_size[row]
        for k in range(len(cone.v)):
            cone.whitened[row, k] = cone.matrix[row, k] if k >= n else 0.0
        for k in range(n):
            if cone.matrix[row, k] != 0.0:
                term = cone.matrix[row, k] * (centre[k] - cone.origin[k])
                cone.room[row] -= term
                cone.room_size[row] += abs(term)
                for j in range(k + 1):
                    cone.whitened[row, j] += cone.matrix[row, k] * root[k, j]
    # Forward substitution solves root·z = λ − centre.
    for k in range(len(cone.v)):
        cone.v[k] = cone.point[k]
        if k < n:
            cone.v[k] -= centre[k] - cone.origin[k]
            for j in range(k):
                cone.v[k] -= root[k, j] * cone.v[j]
            cone.v[k] /= root[k, k]
    return True


@kernel
def _linearise(cone: WarmCone) -> None:
    """Set each block's violation, normal, curvature and direction, at `v`."""
    if not cone.p.model.is_quadratic:
        expand(cone)
    for block in range(len(cone.active)):
        first = cone.start[block]
        end = cone.start[block + 1]
        square = 0.0
        size = 0.0
        for row in range(first, end):
            slack = cone.room[row]
            for k in range(len(cone.v)):
                slack -= cone.whitened[row, k] * cone.v[k]
                size += abs(cone.whitened[row, k] * cone.v[k])
            size += abs(cone.room[row])
            square += slack * slack if row > first else 0.0
            cone.direction[row] = slack  # The slack waits here until its length is known.
        length = math.sqrt(square)
        violation = length - cone.direction[first]
        counts = abs(violation) > _ROUNDED_VIOLATION * size and not cone.ignored[block]
        cone.violation[block] = violation if counts else 0.0
        curvature = 1.0 / length if length > 0.0 else 0.0
        cone.curvature[block] = curvature
        for row in range(first, end):
            cone.direction[row] = -cone.direction[row] * curvature if row > first else 1.0
        for k in range(len(cone.v)):
            cone.normal[block, k] = 0.0
            for row in range(first, end):
                cone.normal[block, k] += cone.direction[row] * cone.whitened[row, k]


@kernel
def _step(cone: WarmCone, n: int) -> bool:
    """One Newton step with the active blocks as equalities. False if it has no solution."""
    system = cone.system
    n_unknowns = len(cone.v)
    size = n_unknowns
    for block in range(len(cone.active)):
        size += cone.active[block]
    for _ in range(_MOST_SOLVES):
        if size > len(system) or not _solve_equations(cone, n, size):
            return False
        if cone.p.model.is_quadratic or not repin(cone):
            break
    if cone.p.model.is_quadratic:
        for k in range(n_unknowns):
            cone.v[k] += cone.step[k]
    else:
        step_within_range(cone)

    # The inequality with the most negative multiplier is holding the point back, so it is dropped.
    place = n_unknowns
    worst = -1
    for block in range(len(cone.active)):
        cone.multiplier[block] = system[place, size] if cone.active[block] else 0.0
        place += cone.active[block]
        if block >= cone.n_equalities and cone.multiplier[block] < (
            -_NEGATIVE_MULTIPLIER if worst < 0 else cone.multiplier[worst]
        ):
            worst = block
    if worst >= 0:
        cone.active[worst] = 0
        cone.multiplier[worst] = 0.0
    return True


@kernel
def _solve_equations(cone: WarmCone, n: int, size: int) -> bool:
    """Find `step`, and leave the new multipliers under it in column `size` of `system`.

    With H the Hessian of the Lagrangian, g the gradient of the cost and N the active normals, the
    step s and the new multipliers y solve H·s + Nᵀy = −g and N·s = −violation.
    """
    system = cone.system
    n_unknowns = len(cone.v)
    for i in range(size):
        for k in range(size + 1):
            system[i, k] = 0.0
    for k in range(n_unknowns):
        if k >= n:
            system[k, k] = _AUXILIARY_CURVATURE
        elif cone.p.model.is_quadratic:
            system[k, k] = 1.0
            system[k, size] = -cone.v[k]
        else:
            system[k, k] = curvature_for_step(cone, k)
            system[k, size] = -cone.slope[k]
    place = n_unknowns
    for block in range(len(cone.active)):
        if cone.active[block]:
            # With W the rows of x, and g the gradient of ‖x‖, its Hessian is (WᵀW − ggᵀ)/‖x‖.
            first = cone.start[block]
            factor = max(cone.multiplier[block], 0.0) * cone.curvature[block]
            for i in range(n_unknowns):
                system[place, i] = system[i, place] = cone.normal[block, i]
                gradient = cone.normal[block, i] - cone.whitened[first, i]
                for k in range(n_unknowns if factor > 0.0 else 0):
                    entry = -gradient * (cone.normal[block, k] - cone.whitened[first, k])
                    for row in range(first + 1, cone.start[block + 1]):
                        entry += cone.whitened[row, i] * cone.whitened[row, k]
                    system[i, k] += factor * entry
            system[place, size] = -cone.violation[block]
            place += 1
    if not _solve_in_place(system, size):
        return False
    for k in range(n_unknowns):
        cone.step[k] = system[k, size]
    return True


@kernel
def _solve_in_place(system: Matrix, size: int) -> bool:
    """Gauss-Jordan elimination with partial pivoting. False if the system is singular.

    The solution replaces the right-hand side, which is column `size`.
    """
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
