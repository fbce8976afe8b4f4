"""The pieces as a sampling rule sees them: values and gradients at the rule's own weights.

Screening. A piece's last closest point gives a half-space that holds the piece and involves only
the arms that moved. So while weights only grow, its value cannot have fallen unless one of those
means changed; and for Gaussian rewards the root of the value falls by at most the weighted length
of the change. A piece whose floor is beyond reach of the minimum is not projected.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, ints
from purex.evidence.answer_test import Lane, rename
from purex.families.divergence import GAUSSIAN
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.calls import project
from purex.projection.design_matrix import DesignMatrix, add, invert, new_design_matrix
from purex.projection.workspace import list_arms

_LOW_HALF = 2**32 - 1
_BLOCK = 64  # floors are lowered this many at a time, in a loop that vectorises


class ActivePieces(Struct):
    """Some pieces' values and sparse gradients: piece i has entries start[i] to start[i + 1]."""

    count: int
    pieces: Ints
    values: Floats
    start: Ints
    arms: Ints
    entries: Floats


class View(Struct):
    lane: Lane
    weights: Floats  # of any total; change them through `add_weight`, or call `forget`
    design: DesignMatrix
    updates: int  # of the design since it was inverted; −1 if it must be
    discounted: bool  # divide each piece by its threshold
    active: ActivePieces  # after `scan`: the pieces near the minimum
    hardest: int  # the place in `active` of the least
    least: float

    epoch: int
    first: int
    seen: Floats  # the means at the last scan
    floors: Floats  # under the root of each piece's value
    supports: Ints  # a two-level bit mask of the arms that each floor depends on


def new_active_pieces(n_pieces: int, n_entries: int) -> ActivePieces:
    return ActivePieces(
        pieces=ints(n_pieces),
        values=np.zeros(n_pieces),
        start=ints(n_pieces + 1),
        arms=ints(n_entries),
        entries=np.zeros(n_entries),
    )


def new_view(lane: Lane, weights: Floats, discounted: bool) -> View:
    """A view with no room yet for pieces: see `Monitor.view`."""
    n_arms = len(weights)
    most = 2 * n_arms + 256
    return View(
        lane=lane,
        weights=weights,
        design=new_design_matrix(lane.p.model),
        discounted=discounted,
        active=new_active_pieces(most, min(most, 256) * n_arms),
        seen=np.zeros(n_arms),
        updates=-1,
        epoch=-1,
    )


@inline
def forget(view: View) -> None:
    """Call this after changing the weights in any other way than by `add_weight`."""
    view.epoch, view.updates = -1, -1


@inline
def add_weight(view: View, arm: int, amount: float) -> None:
    view.weights[arm] += amount
    if view.updates >= 0 and len(view.design.column):
        add(view.design, arm, amount)
        view.updates = view.updates + 1 if view.updates < 4 * len(view.weights) + 256 else -1


@inline
def add_evenly(view: View, amount: float) -> None:
    weights = view.weights
    for arm in range(len(weights)):
        weights[arm] += amount
    view.updates = -1


@inline
def _bits(arm: int) -> int:
    return (1 << (arm & 31)) | (1 << (32 + ((arm >> 5) & 31)))


@inline
def ask_at_weights(view: View) -> bool:
    """Pose the question at the view's weights and the fitted estimate. False if there is none."""
    e, p = view.lane.estimate, view.lane.p
    p.weights, p.mu, p.cutoff = view.weights, e.fitted, math.inf
    if p.model.dimension:
        if view.updates < 0:
            invert(view.design, view.weights)
            view.updates = 0 if view.design.valid else -1
        p.theta, p.inverse = e.fitted_theta, view.design.inverse
        return bool(view.design.valid)
    return True


@kernel
def _prune(active: ActivePieces, limit: float) -> None:
    kept, at = 0, 0
    for i in range(active.count):
        if active.values[i] <= limit:
            begin, end = active.start[i], active.start[i + 1]
            active.pieces[kept], active.values[kept] = active.pieces[i], active.values[i]
            active.start[kept] = at
            for j in range(begin, end):
                active.arms[at], active.entries[at] = active.arms[j], active.entries[j]
                at += 1
            kept += 1
    active.count, active.start[kept] = kept, at


@inline
def _full(active: ActivePieces, size: int) -> bool:
    return active.count == len(active.pieces) or active.start[active.count] + size > len(
        active.arms
    )


@kernel
def _visit(view: View, piece: int, slack: float) -> None:
    """Project on a piece, reset its floor, and keep its gradient if it is near the minimum."""
    lane, active, p = view.lane, view.active, view.lane.p
    discount = lane.level / lane.prices[piece] if view.discounted and lane.priced else 1.0
    p.cutoff = (view.least + slack) / discount * 1.000001 if lane.screening else math.inf
    value = project(p, lane.inside, piece) * discount
    support = 0 if p.size else -1
    for i in range(p.size):
        support |= _bits(p.arms[i])
    view.floors[piece], view.supports[piece] = math.sqrt(value) * (1.0 - 1e-9), support
    if value > view.least + slack or value == math.inf:
        return
    if value < view.least:
        view.least, view.first = value, piece
    if p.model.dimension:
        list_arms(p)
    if _full(active, p.size):
        _prune(active, view.least + slack)
    while _full(active, p.size):  # more ties than there is room for: only the least must be kept
        if view.first != piece:
            return
        active.count -= 1
    at = active.start[active.count]
    for i in range(p.size):
        active.arms[at + i], active.entries[at + i] = p.arms[i], p.gradient[i] * discount
    active.pieces[active.count], active.values[active.count] = piece, value
    active.count += 1
    active.start[active.count] = at + p.size


@inline
def _lower(floors: Floats, supports: Ints, changed: int, drift: float, reach: float) -> int:
    """Lower the floors that depend on a changed mean, and count those within reach."""
    n_near = 0
    for i in range(len(floors)):
        shared = supports[i] & changed
        floors[i] -= drift if (shared & _LOW_HALF != 0) & (shared & ~_LOW_HALF != 0) else 0.0
        n_near += floors[i] <= reach
    return n_near


@inline
def _sweep(view: View, slack: float) -> None:
    lane, model = view.lane, view.lane.p.model
    means, seen, floors, supports = lane.estimate.fitted, view.seen, view.floors, view.supports
    changed, drift = 0, 0.0
    for arm in range(len(means)):
        if means[arm] != seen[arm]:
            changed |= _bits(arm)
            drift += 0.5 * view.weights[arm] * model.scale[arm] * (means[arm] - seen[arm]) ** 2
            seen[arm] = means[arm]
    drift = math.sqrt(drift) if model.kind == GAUSSIAN else 1e300
    epoch = lane.epoch + lane.estimate.growth
    if view.epoch != epoch or not lane.screening:
        view.first = view.first if view.first < lane.count and view.epoch >= 0 else 0
        view.epoch = epoch
        for piece in range(lane.count):
            floors[piece] = 0.0
    view.active.count, view.least, first = 0, math.inf, view.first
    _visit(view, first, slack)
    for start in range(0, lane.count, _BLOCK):
        end, reach = min(start + _BLOCK, lane.count), math.sqrt(view.least + slack)
        if _lower(floors[start:end], supports[start:end], changed, drift, reach):
            for piece in range(start, end):
                if floors[piece] <= reach and piece != first:
                    _visit(view, piece, slack)
                    reach = math.sqrt(view.least + slack)


@kernel
def scan(view: View, slack: float) -> bool:
    """Gather the pieces within `slack` of the least value.

    False if the estimate has no answer yet (it is undetermined, or on a boundary), so that there is
    no gradient to follow.
    """
    lane, active = view.lane, view.active
    while True:
        if not (lane.estimate.usable and lane.count and ask_at_weights(view)):
            return False
        _sweep(view, slack)
        if view.least > 0.0:
            break
        if not rename(lane):
            return False
    view.hardest = 0
    if active.count > 1:
        _prune(active, view.least + slack)
        while active.pieces[view.hardest] != view.first:
            view.hardest += 1
    return view.least < math.inf


@inline
def steepest(active: ActivePieces, place: int) -> int:
    """The arm with the largest gradient in one of the gathered pieces."""
    best = active.start[place]
    for j in range(best + 1, active.start[place + 1]):
        if active.entries[j] > active.entries[best] * (1.0 + 1e-12):  # rounding breaks no tie
            best = j
    return int(active.arms[best])
