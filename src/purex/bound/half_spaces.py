"""The search for T in a large linear model, where every cut is dense and so cuts are slow.

Each round replaces a few pieces by the half-spaces that touch them at their closest points, and
finds the optimal design for those on a few arms. The projector then measures that design on all
the pieces, and its mixture of cuts on all the arms. This gives both ends of the bracket, and shows
which pieces and arms must join. An optimal design needs few of either.

A piece lies within its half-space, and is usually all of it. If it is not, the rounds may stall.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import linalg
from threadpoolctl import threadpool_limits

from purex.arrays import Floats, Ints, Matrix
from purex.bound.bracket import Bracket
from purex.bound.cuts import Cuts
from purex.bound.design import optimal_design, root_of_design
from purex.bound.menu import Menu
from purex.projection.projector import Projector

# A design's memory grows with the square of its arms and pieces, so there are at most this many.
_MOST_IN_DESIGN = 6000
_MOST_ROUNDS = 200
# In a round, this many arms may join, and as many pieces; or else this fraction of those in use.
_JOINING = 40
_JOINING_FRACTION = 0.3
# A design is found to this fraction of the bracket's gap.
_AIM_PER_GAP = 0.01
# A round is idle if nothing joins and it leaves more than this fraction of the gap. The search ends
# at one idle round once it has kept its promise, and after a few in a row in any case.
_IDLE_FRACTION = 0.8
_MOST_IDLE = 3


def narrow_by_half_spaces(projector: Projector, cuts: Cuts, menu: Menu, bracket: Bracket) -> None:
    """Narrow the bracket until it is closed, or the rounds stall. Action k must be arm k."""
    # The matrices are small, and numpy and scipy each have a pool of threads. The two pools would
    # fight over the cores, and make the search twenty times slower.
    with threadpool_limits(1, "blas"):
        _narrow(projector, cuts, menu, bracket)


def _narrow(projector: Projector, cuts: Cuts, menu: Menu, bracket: Bracket) -> None:
    features, to_basis = _orthonormal_features(projector, menu)
    # These arms determine θ. None ever leaves, and a design gives some weight to each of its arms.
    arms = linalg.qr(features.T, mode="r", pivoting=True)[1][: features.shape[1]]
    shares = bracket.best
    values = cuts.values(menu.weights(shares))
    pieces = _joining(np.zeros(0, dtype=np.int64), values, math.inf)
    shifts, gains, _ = _project(projector, pieces, (values.min() / values[pieces]) ** 2)
    arms = np.append(arms, _joining(arms, -gains / menu.costs, 0.0))
    n_idle = 0
    for _ in range(_MOST_ROUNDS):
        previous_gap = bracket.gap
        normals = _normals(features, shares, shifts @ to_basis)
        if not np.isfinite(normals).all():
            return
        aim = max(_AIM_PER_GAP * previous_gap, bracket.aim / 2)
        design = optimal_design(features[arms], normals, aim)
        shares = np.zeros(len(menu))
        shares[arms] = design.shares
        values = cuts.values(menu.weights(shares))
        new_pieces = _joining(pieces, values, values[pieces].min())
        pieces = np.append(pieces, new_pieces)
        mixture = np.append(design.mixture, np.zeros(len(new_pieces)))
        shifts, gains, least = _project(projector, pieces, mixture)
        bracket.raise_value(shares, min(least, float(values.min())))
        bracket.lower_ceiling(menu.most_gained(gains, math.inf))
        gains /= menu.costs
        new_arms = _joining(arms, -gains, -gains[arms].max())
        arms = np.append(arms, new_arms)
        is_idle = bracket.gap > _IDLE_FRACTION * previous_gap
        n_idle = n_idle + 1 if is_idle and not (len(new_arms) or len(new_pieces)) else 0
        is_enough = n_idle > (0 if bracket.gap < bracket.tolerance else _MOST_IDLE)
        if bracket.is_closed or is_enough or len(arms) + len(pieces) > _MOST_IN_DESIGN:
            return


def _orthonormal_features(projector: Projector, menu: Menu) -> tuple[Matrix, Matrix]:
    """Features with orthonormal columns, and the matrix that takes a shift of θ to their basis.

    A unit of cost spent on an arm then gives a shift s the divergence (a·s)², whatever the units.
    """
    model = projector.p.model
    weighted = np.sqrt(model.scale / menu.costs / 2)[:, None] * model.features
    rank = model.dimension - len(model.hidden)
    basis = np.linalg.svd(weighted / model.feature_sizes, full_matrices=False)[0][:, :rank]
    return basis, weighted.T @ basis


def _project(projector: Projector, pieces: Ints, mixture: Floats) -> tuple[Matrix, Floats, float]:
    """The shift of θ to each of these pieces, this mixture of their cuts, and their least value."""
    shifts = np.zeros((len(pieces), projector.structure.dimension))
    gains = np.zeros(projector.structure.n_arms)
    least = math.inf
    for place, piece in enumerate(pieces.tolist()):
        projected = projector.solve(piece)
        shifts[place] = projector.p.shift
        gains += mixture[place] * projected.gradient
        # A nearly singular design leaves rounding in the value, and far less in the distance of the
        # closest point. A value above that distance is made to err low by as much.
        distance = float(projector.p.weights @ projected.gradient)
        least = min(least, projected.value, 2 * distance - projected.value)
    return shifts, gains, least


def _normals(features: Matrix, shares: Floats, shifts: Matrix) -> Matrix:
    """For each shift, the n for which it is the closest point of {s: n·s ≥ 1} at these shares."""
    used = np.flatnonzero(shares)
    root = root_of_design(features[used], shares[used])
    changes = shifts @ root.T
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(changes @ root / (changes**2).sum(axis=1)[:, None])


def _joining(members: Ints, scores: Floats, limit: float) -> Ints:
    """A few that are not members and score under the limit, the lowest first."""
    is_wanted = scores < limit
    is_wanted[members] = False
    wanted = np.flatnonzero(is_wanted)
    most = max(_JOINING, int(_JOINING_FRACTION * len(members)))
    return wanted[np.argsort(scores[wanted], kind="stable")[:most]]
