"""The best arm, when nearby arms have nearby means.

Write ℓ for the Lipschitz constant and D for the distance between two arms. In the closest model in
which a rival catches up with the leader, the two meet at some level s. Every other mean is then
clipped to [s − ℓ·D(k, rival), s + ℓ·D(k, leader)], so the projection is a search for s alone.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from purex import limits
from purex.arrays import IntTable, Matrix, as_array, as_count, as_flag, as_number
from purex.compiled import ClosedForm, Projection, clear, kernel, move, swap
from purex.errors import InputError
from purex.families import Family
from purex.families.distributions import distribution_of
from purex.families.divergence import derivatives
from purex.structures.best_arm import Best, BestArm

# These are places in the kernels' constants. The Lipschitz constant in force is the stated one,
# unless `_inflate` has raised it. The edges follow, each as (arm, arm, 1/distance).
_CONSTANT_IN_FORCE = 0
_STATED_CONSTANT = 1
_FIRST_EDGE = 2
_NUMBERS_PER_EDGE = 3

# Bisection alone would exhaust the digits of a double in far fewer steps than this.
_MAX_STEPS = 200
# The search ends at a step of this share of the first bracket, or of the distance from the level
# to the end of the family's range if that is less.
_STEP_TOLERANCE = 1e-10
# A mean touches its bound if it is within this share of the first bracket of it.
_TOUCH_TOLERANCE = 1e-9
# An arm lies between two others if going by it is longer by only this share, which is rounding.
_DETOUR_TOLERANCE = 1e-14


@kernel
def _slope_and_curvature(
    p: Projection, leader: int, rival: int, level: float
) -> tuple[float, float]:
    """The first two derivatives of Σ w_k·d(μ_k, λ_k) in the level at which the two arms meet."""
    mu = p.mu
    weights = p.weights
    scale = p.model.scale
    gaussian = p.model.is_quadratic
    constant = p.constants[_CONSTANT_IN_FORCE]
    from_leader = p.data[leader]
    from_rival = p.data[rival]
    slope = 0.0
    curvature = 0.0
    for k in range(len(mu)):
        mean = min(max(mu[k], level - constant * from_rival[k]), level + constant * from_leader[k])
        # Only an arm that is clipped moves with the level.
        if mean != mu[k]:
            first = (mean - mu[k]) * scale[k]
            second = scale[k]
            if not gaussian:
                first, second = derivatives(p.model, k, mu[k], mean)
            slope += weights[k] * first
            curvature += weights[k] * second
    return slope, curvature


@kernel
def _project(p: Projection, piece: int) -> None:
    """Project on {s − ℓ·D(k, rival) ≤ λ_k ≤ s + ℓ·D(k, leader) for some level s}.

    That set holds the piece, and has the same closest point when `mu` is in the domain. A row is
    (leader, rival), and the data are the distances.
    """
    leader = p.rows[piece, 0]
    rival = p.rows[piece, 1]
    mu = p.mu
    model = p.model

    # Moving the two arms alone gives a lower bound, which may be enough, and a first level.
    swap(p, leader, rival, 0.0)
    if p.value >= p.cutoff:
        return
    level = p.point[0] if p.size else mu[leader]
    clear(p)

    # A level below `left` raises no arm, and one above `right` lowers none. So the best level is
    # between them, and if they cross then no arm has to move.
    constant = p.constants[_CONSTANT_IN_FORCE]
    from_leader = p.data[leader]
    from_rival = p.data[rival]
    left = math.inf
    right = -math.inf
    for k in range(len(mu)):
        left = min(left, mu[k] + constant * from_rival[k])
        right = max(right, mu[k] - constant * from_leader[k])
    if right <= left:
        return
    span = right - left
    if not left < level < right:
        level = left + 0.5 * span

    # The value is convex in the level. Newton's method finds the zero of its slope, and bisection
    # takes over whenever a step would leave the bracket.
    for _ in range(_MAX_STEPS):
        slope, curvature = _slope_and_curvature(p, leader, rival, level)
        step = slope / curvature if slope != 0.0 else 0.0
        if slope > 0.0:
            right = level
        else:
            left = level
        if abs(step) <= _STEP_TOLERANCE * min(span, level - model.low, model.high - level):
            break
        trial = level - step if left < level - step < right else 0.5 * (left + right)
        if not left < trial < right:
            break
        level = trial

    for k in range(len(mu)):
        low = level - constant * from_rival[k]
        high = level + constant * from_leader[k]
        mean = min(max(mu[k], low), high)
        # An arm at the end of its range can stop the level without itself moving. The value then
        # depends on it, so it is listed with the arms that move.
        touches_bound = min(mean - low, high - mean) <= _TOUCH_TOLERANCE * span
        stops_level = touches_bound and not model.low < mean < model.high
        if mean != mu[k] or stops_level:
            move(p, k, mean)


@kernel
def _inflate(p: Projection, _: int) -> int:
    """Put in force the estimate's steepest slope, or the stated constant if that is larger.

    Returns 1 if the constant in force grew, −1 if it shrank, and otherwise 0.
    """
    constants = p.constants
    mu = p.mu
    previous = constants[_CONSTANT_IN_FORCE]
    steepest = constants[_STATED_CONSTANT]
    for edge in range(_FIRST_EDGE, len(constants), _NUMBERS_PER_EDGE):
        rise = abs(mu[int(constants[edge])] - mu[int(constants[edge + 1])])
        inverse_distance = constants[edge + 2]
        steepest = max(steepest, rise * inverse_distance)
    constants[_CONSTANT_IN_FORCE] = steepest
    return int(steepest > previous) - int(steepest < previous)


class LipschitzBestArm(Best):
    """The best arm, given |μ_k − μ_l| ≤ lipschitz_constant · the max-norm distance of k and l.

    An answer is the index of an arm.

    Parameters
    ----------
    positions : array_like of shape (n_arms,) or (n_arms, d)
        Where each arm is. No two may be at the same position.
    lipschitz_constant : float
        The most by which the means change in one unit of distance.
    family : Family, optional
        The distribution of the rewards; by default `Gaussian()`. It cannot be `Exponential`.
    inflate : bool, default False
        An estimate that breaks the bound is normally fitted to it. With `inflate`, the constant is
        instead raised to the estimate's steepest slope, as in Appendix F of the paper.

    Examples
    --------
    >>> import purex
    >>> structure = purex.LipschitzBestArm([0.0, 0.5, 1.0], lipschitz_constant=1.0)
    >>> structure.answer([0.1, 0.5, 0.3])
    1
    """

    def __init__(
        self,
        positions: Any,
        lipschitz_constant: float,
        family: Family | None = None,
        *,
        inflate: bool = False,
    ) -> None:
        positions = as_array("positions", positions, 1, 2)
        self.positions: Matrix = positions.reshape(len(positions), -1)
        as_count("The number of positions", len(positions), 2, limits.MAX_POSITIONS)
        super().__init__(len(positions), family, features=None, epsilon=0.0, minimize=False)
        self.lipschitz_constant = as_number("lipschitz_constant", lipschitz_constant, least=0)
        self.inflate = as_flag("inflate", inflate)
        if distribution_of(self.family).in_rates:
            raise InputError(
                "A Lipschitz bound cannot be used with exponential rewards: the projection is "
                "not convex, so no safe statistic exists."
            )
        if len(np.unique(self.positions, axis=0)) < self.n_arms:
            raise InputError("Two arms have the same position, so they always tie. Merge them.")

    def domain(self, lam: Any) -> list[Any]:
        a, b = self._edges.T
        reach = self.lipschitz_constant * self._distances[a, b]
        return [lam[a] - lam[b] <= reach, lam[b] - lam[a] <= reach]

    def answers(self) -> range:
        return range(self.n_candidates)

    def closed_form(self) -> ClosedForm:
        a, b = self._edges.T
        edges = np.column_stack([a, b, 1 / self._distances[a, b]]).ravel()
        return ClosedForm(
            project=_project,
            rows=self._rivals,
            constants=[self.lipschitz_constant, self.lipschitz_constant, *edges],
            data=self._distances,
            valid_outside_domain=True,
            widen=_inflate if self.inflate else None,
        )

    # Said again here, since a subclass that defines `domain` does not inherit this promise.
    declared_podium = Best.declared_podium

    def relaxation(self) -> BestArm:
        return BestArm(self.n_arms, self.family)

    @functools.cached_property
    def _distances(self) -> Matrix:
        """The max-norm distance between each two arms."""
        return np.array([np.abs(self.positions - each).max(axis=1) for each in self.positions])

    @functools.cached_property
    def _edges(self) -> IntTable:
        """The pairs with no third arm between them; their bounds imply all the others."""
        distances = self._distances
        edges = []
        for a, from_a in enumerate(distances):
            # Going outwards from a, each edge implies the bounds of the arms that lie beyond it.
            implied = np.zeros(self.n_arms, dtype=bool)
            for b in np.argsort(from_a, kind="stable")[1:].tolist():
                if not implied[b]:
                    implied |= from_a[b] + distances[b] <= from_a * (1 + _DETOUR_TOLERANCE)
                    edges.append((min(a, b), max(a, b)))
        return np.unique(np.array(edges, dtype=np.int64), axis=0)
