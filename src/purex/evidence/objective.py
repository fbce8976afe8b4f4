"""The paper's F(ω, μ̂) = min over j of f_j(ω, μ̂), at weights that a sampling rule owns.

A piece's value f_j is its distance from the fitted model, and its gradient in ω is each arm's
divergence at the closest point (Proposition 1). The *active* pieces are those near the minimum.

Most pieces need not be projected on each round. A piece's last closest point gives a half-space
that holds the piece and involves only the arms that moved. So while weights only grow, its value
cannot have fallen unless one of those means changed. For a quadratic divergence, the root of the
value falls by at most the weighted length of that change. A piece whose lower bound is too high is
skipped.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, ints
from purex.estimation.weighting import (
    Weighting,
    add_weight,
    mark_stale,
    new_weighting,
    set_inputs_at_weights,
)
from purex.evidence.active_pieces import (
    LARGEST_GRADIENT,
    ActivePieces,
    drop_above,
    has_room,
    new_active_pieces,
)
from purex.evidence.answer_test import AnswerTest, update_leader
from purex.native.callbacks import Callback, call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import fill
from purex.projection.calls import project
from purex.projection.dependence import overlap_of_reply
from purex.projection.workspace import list_arms

# There is room for two active pieces an arm and this many more, and for this many dense gradients.
_SPARE_PIECES = 256
# Pieces are in groups of this many, so that a group of far and unchanged ones is skipped whole.
_GROUP = 32
_LOW_HALF = 2**32 - 1
# A bound is loosened by these factors, so that rounding never decides whether a piece is skipped.
_BOUND_MARGIN = 1.0 - 1e-9
_CUTOFF_MARGIN = 1.000001
# This is as good as infinite, but can still be subtracted from infinity.
_UNBOUNDED = 1e300


class Objective(Struct):
    test: AnswerTest  # It has the leading answer, the estimate and the projector.
    weighting: Weighting
    per_threshold: bool  # Each piece is scaled by the level over its own threshold.

    # What `find_active_pieces` last found.
    active: ActivePieces
    least: float  # F itself.
    hardest_piece: int
    hardest_place: int  # In `active`.

    # What lets it skip pieces.
    epoch: int  # That of the test, for which the bounds hold. It is −1 if they hold for none.
    last_means: Floats
    root_lower_bounds: Floats  # Under the square root of each piece's value.
    masks: Ints  # For each piece, the `_mask_of` all the arms that its bound depends on.
    least_of_group: Floats  # The least of each group's bounds, or less.
    mask_of_group: Ints  # The union of its masks.

    find: Callback  # `find_for_callback`, so that a baseline does not compile the search again.


def new_objective(test: AnswerTest, weights: Floats, per_threshold: bool) -> Objective:
    """An objective with no room yet for the pieces' bounds. `make_room` adds that."""
    n_arms = len(weights)
    return Objective(
        test=test,
        weighting=new_weighting(test.fit.estimator, weights),
        per_threshold=per_threshold,
        active=new_active_pieces(2 * n_arms + _SPARE_PIECES, _SPARE_PIECES * n_arms),
        last_means=np.zeros(n_arms),
        epoch=-1,
    )


def make_room(objective: Objective, n_pieces: int) -> None:
    """Give the objective room for this many pieces, each with the lower bound zero."""
    n_groups = n_pieces // _GROUP + 1
    objective.root_lower_bounds = np.zeros(n_pieces)
    objective.masks = ints(n_pieces)
    objective.least_of_group = np.zeros(n_groups)
    objective.mask_of_group = ints(n_groups)


@inline
def invalidate(objective: Objective) -> None:
    """Call this after any weight has fallen."""
    objective.epoch = -1
    mark_stale(objective.weighting)


@kernel
def find_active_pieces(objective: Objective, slack: float) -> bool:
    """Gather the pieces whose value is within `slack` of the least.

    False if there is no gradient to follow: the estimate is undetermined, or is on a boundary
    between answers, or every piece is empty.
    """
    test, active = objective.test, objective.active
    estimator = test.fit.estimator
    while True:
        if not (estimator.ready and test.leader.n_pieces):
            return False
        if not set_inputs_at_weights(objective.weighting, estimator):
            return False
        _visit_pieces_within_reach(objective, slack)
        if objective.least > 0.0:
            break
        # The estimate is in a piece, so another answer may lead now.
        if not update_leader(test):
            return False
    objective.hardest_place = 0
    if active.count > 1:
        drop_above(active, objective.least + slack)
        while active.pieces[objective.hardest_place] != objective.hardest_piece:
            objective.hardest_place += 1
    return objective.least < math.inf


@inline
def _visit_pieces_within_reach(objective: Objective, slack: float) -> None:
    test, bounds, masks = objective.test, objective.root_lower_bounds, objective.masks
    least_of_group, mask_of_group = objective.least_of_group, objective.mask_of_group
    family = test.evidence.p.model
    n_pieces = test.leader.n_pieces
    n_groups = (n_pieces + _GROUP - 1) // _GROUP

    # See which means have changed, and by how much that can lower the root of a value.
    means, last_means = test.fit.estimator.fitted_means, objective.last_means
    weights, scale = objective.weighting.weights, family.scale
    changed = 0
    fall = 0.0
    for arm in range(len(means)):
        if means[arm] != last_means[arm]:
            changed |= _mask_of(arm)
            change = means[arm] - last_means[arm]
            fall += 0.5 * weights[arm] * scale[arm] * change * change
            last_means[arm] = means[arm]
    fall = math.sqrt(fall) if family.is_quadratic else _UNBOUNDED

    # New pieces, new thresholds or a wider domain void every bound.
    epoch = test.epoch + test.fit.times_grown
    if objective.epoch != epoch or not test.screen.enabled:
        if objective.hardest_piece >= n_pieces or objective.epoch < 0:
            objective.hardest_piece = 0
        objective.epoch = epoch
        fill(bounds[:n_pieces], 0.0)
        fill(least_of_group[:n_groups], 0.0)

    # The last round's hardest piece goes first, since it sets a low bar for the others.
    first = objective.hardest_piece
    objective.active.count = 0
    objective.least = math.inf
    _visit(objective, first, slack)
    least_of_group[first // _GROUP] = 0.0  # Its bound and its mask are new.
    reach = math.sqrt(objective.least + slack)
    for group in range(n_groups):
        start, end = group * _GROUP, min((group + 1) * _GROUP, n_pieces)
        if _may_overlap(mask_of_group[group], changed):
            least_of_group[group] = _lower(bounds[start:end], masks[start:end], changed, fall)
        if least_of_group[group] > reach:
            continue
        least, mask = math.inf, 0
        for piece in range(start, end):
            if bounds[piece] <= reach and piece != first:
                _visit(objective, piece, slack)
                reach = math.sqrt(objective.least + slack)
            least = min(least, bounds[piece])
            mask |= masks[piece]
        least_of_group[group] = least
        mask_of_group[group] = mask


@kernel
def _visit(objective: Objective, piece: int, slack: float) -> None:
    """Project on a piece, renew its bound, and make it active if it is near the least so far."""
    test, active = objective.test, objective.active
    p = test.evidence.p
    factor = 1.0
    widest = test.evidence.dependence.widest
    divides = False  # Dependent rewards count for less. A piece's threshold has that in it already.
    if objective.per_threshold and test.status.has_thresholds:
        factor = test.evidence.level / test.status.thresholds[piece]
    elif widest > 1:
        factor = 1.0 / widest
        divides = True
    p.cutoff = math.inf
    if test.screen.enabled:
        p.cutoff = (objective.least + slack) / factor * _CUTOFF_MARGIN
    value = project(p, test.piece_test.project_in_domain, piece) * factor

    mask = 0 if p.size else -1  # A reply that lists no arms may depend on any.
    for i in range(p.size):
        mask |= _mask_of(p.arms[i])
    objective.masks[piece] = mask
    objective.root_lower_bounds[piece] = math.sqrt(value) * _BOUND_MARGIN
    if divides and not test.leader.on_demand:
        factor = 1.0 / overlap_of_reply(test.evidence.dependence, p)
        value = p.value * factor
    if value > objective.least + slack or value == math.inf:
        return
    if value < objective.least:
        objective.least = value
        objective.hardest_piece = piece

    list_arms(p)
    if not has_room(active, p.size):
        drop_above(active, objective.least + slack)
    while not has_room(active, p.size):  # With this many ties, only the hardest must be kept.
        if objective.hardest_piece != piece:
            return
        active.count -= 1
    at = active.start[active.count]
    arms, entries, moved, gradient = active.arms, active.entries, p.arms, p.gradient
    for i in range(p.size):
        arms[at + i] = moved[i]
        entries[at + i] = gradient[i] * factor
    active.pieces[active.count] = piece
    active.values[active.count] = value
    active.count += 1
    active.start[active.count] = at + p.size


@inline
def _mask_of(arm: int) -> int:
    """One bit for each of the last two digits of the arm's index in base 32."""
    return (1 << (arm & 31)) | (1 << (32 + ((arm >> 5) & 31)))


@inline
def _may_overlap(mask: int, other: int) -> bool:
    """Two sets of arms can have one in common only if their masks share a bit in each half."""
    shared = mask & other
    return (shared & _LOW_HALF != 0) & (shared & ~_LOW_HALF != 0)


@inline
def _lower(bounds: Floats, masks: Ints, changed: int, fall: float) -> float:
    """Lower the bounds that may depend on a changed mean, and return the least of all."""
    least = math.inf
    for i in range(len(bounds)):
        bounds[i] -= fall if _may_overlap(masks[i], changed) else 0.0
        least = min(least, bounds[i])
    return least


@kernel
def find_for_callback(objective: Objective, wants_all: int) -> int:
    return 1 if find_active_pieces(objective, math.inf if wants_all else 0.0) else 0


@inline
def find_hardest(objective: Objective) -> bool:
    """Find the hardest piece, however the weights have changed. False if there is none."""
    invalidate(objective)
    return call(objective.find, 0) > 0


@inline
def find_all(objective: Objective) -> bool:
    """The same, but make every piece active."""
    invalidate(objective)
    return call(objective.find, 1) > 0


@inline
def find_hardest_at(objective: Objective, pulls: Floats) -> bool:
    """Find the hardest piece at the pulls. While they only grow, far pieces are skipped."""
    weights = objective.weighting.weights
    for arm in range(len(pulls)):
        if pulls[arm] > weights[arm]:
            add_weight(objective.weighting, arm, pulls[arm] - weights[arm])
        elif pulls[arm] < weights[arm]:
            weights[arm] = pulls[arm]
            invalidate(objective)
    return call(objective.find, 0) > 0


@inline
def hardest_gradient(objective: Objective, gradient: Floats) -> None:
    """Write out the gradient of the hardest piece that was found, with an entry for each arm."""
    active, place = objective.active, objective.hardest_place
    fill(gradient, 0.0)
    for j in range(active.start[place], active.start[place + 1]):
        gradient[active.arms[j]] = min(active.entries[j], LARGEST_GRADIENT)
