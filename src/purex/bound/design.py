"""The optimal design for a list of half-spaces, by a primal-dual interior-point method.

With V(u) = Σ u_k a_k a_kᵀ and q_j(u) = n_jᵀV(u)⁻¹n_j, the problem is min Σu subject to
−log q_j(u) ≥ 0 for every normal n_j, and u ≥ 0. Nothing that is computed here is trusted: the
caller measures the design, and the bound that the mixture gives, with the projector.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from purex.arrays import Floats, Matrix

_MOST_STEPS = 100
# The method gives up after this many steps in a row that do not improve on the best gap.
_MOST_IDLE = 10
# A step goes at most this fraction of the way to where a variable would be zero.
_TO_THE_EDGE = 0.9
# A step aims at no less than this fraction of the true gap. If the barrier fell faster than that
# gap does, the point would reach the boundary too soon, and stick there.
_LEAST_CENTRING = 0.1
# Newton's system is singular along arms that are alike, so its diagonal grows by this fraction.
_RIDGE = 1e-14


class Design(NamedTuple):
    """Shares for the arms and a mixture of the half-spaces, each optimal against the other."""

    shares: Floats
    mixture: Floats
    gap: float


def optimal_design(features: Matrix, normals: Matrix, aim: float) -> Design:
    """The design, to a relative gap of `aim` if rounding allows. The features have full rank."""
    n = len(features)
    # The primal variables are u, and then each constraint's slack. Each has its dual variable.
    primal = np.ones(n + len(normals))
    variances = _at(features, normals, primal[:n])[2]
    normals = normals / math.sqrt(math.e * variances.max())
    primal[n:] += np.log(variances.max() / variances)
    dual = 1 / primal
    best = Design(primal[:n] / n, dual[n:] / dual[n:].sum(), math.inf)
    n_idle = 0
    for _ in range(_MOST_STEPS):
        spent, multipliers = primal[:n], dual[n:]
        white, directions, variances = _at(features, normals, spent)
        gradients = (directions @ white.T) ** 2
        mixture = multipliers * variances
        ceiling = (multipliers @ gradients).max() / mixture.sum()
        gap = float(1 - 1 / (variances.max() * spent.sum() * ceiling))
        n_idle += 1
        if gap < best.gap:
            best, n_idle = Design(spent / spent.sum(), mixture / mixture.sum(), gap), 0
        if best.gap < aim or n_idle > _MOST_IDLE:
            break
        try:
            primal, dual = _step(primal, dual, white, directions, gradients, variances, gap)
        except linalg.LinAlgError:  # Rounding has taken over.
            break
    return best


def root_of_design(features: Matrix, spent: Floats) -> Matrix:
    """The triangular R with RᵀR = V. An optimal V is often singular, so forming it loses digits."""
    return np.asarray(np.linalg.qr(np.sqrt(spent)[:, None] * features, mode="r"))


def _at(features: Matrix, normals: Matrix, spent: Floats) -> tuple[Matrix, Matrix, Floats]:
    """The features and the unit normals, in coordinates where V is the identity; and each q_j."""
    root = root_of_design(features, spent)
    both = linalg.solve_triangular(root, np.vstack([features, normals]).T, trans="T").T
    white, directions = both[: len(features)], both[len(features) :]
    variances = (directions**2).sum(axis=1)
    return white, directions / np.sqrt(variances)[:, None], variances


def _step(
    primal: Floats,
    dual: Floats,
    white: Matrix,
    directions: Matrix,
    gradients: Matrix,
    variances: Floats,
    gap: float,
) -> tuple[Floats, Floats]:
    """The next point, by Mehrotra's predictor and corrector."""
    n = len(white)
    slacks, multipliers = primal[n:], dual[n:]
    stiffness = dual / primal
    moments = directions.T @ (multipliers[:, None] * directions)
    system = 2 * (white @ white.T) * (white @ moments @ white.T)
    system += gradients.T @ ((stiffness[n:] - multipliers)[:, None] * gradients)
    system[np.diag_indices(n)] += stiffness[:n] + _RIDGE * system.diagonal()
    factor = linalg.cho_factor(system, overwrite_a=True, check_finite=False)
    excess = -np.log(variances) - slacks

    def toward(products: Floats) -> tuple[Floats, Floats, float]:
        """Newton's step toward these products of primal and dual, and how much of it is safe."""
        wanted = products / primal
        pull = wanted[:n] - 1 + (wanted[n:] - stiffness[n:] * excess) @ gradients
        more = linalg.cho_solve(factor, pull, check_finite=False)
        in_primal = np.append(more, gradients @ more + excess)
        in_dual = wanted - dual - stiffness * in_primal
        fall = max((-in_primal / primal).max(), (-in_dual / dual).max())
        return in_primal, in_dual, _TO_THE_EDGE / max(fall, _TO_THE_EDGE)

    barrier = primal @ dual
    in_primal, in_dual, length = toward(np.zeros(len(primal)))
    predicted = (primal + length * in_primal) @ (dual + length * in_dual)
    least = min(barrier, _LEAST_CENTRING * gap * primal[:n].sum())
    target = max(predicted**3 / barrier**2, least) / len(primal)
    in_primal, in_dual, length = toward(target - length**2 * in_primal * in_dual)
    return primal + length * in_primal, dual + length * in_dual
