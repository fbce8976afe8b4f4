"""The best arm, when nearby arms have nearby means."""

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
from purex.families.divergence import GAUSSIAN, derivatives
from purex.structures.best_arm import Best, BestArm

# The kernels' constants: the constant in force, the stated one, then (arm, arm, 1/distance) for
# each edge. Their data are the distances.
_FIRST_EDGE = 2


@kernel
def _balance(p: Projection, leader: int, rival: int, level: float) -> tuple[float, float]:
    """The slope and curvature of the value in the level at which the two arms meet."""
    mu, weights, scale, constant = p.mu, p.weights, p.model.scale, p.constants[0]
    from_leader, from_rival = p.data[leader], p.data[rival]
    slope, bend, gaussian = 0.0, 0.0, p.model.kind == GAUSSIAN
    for k in range(len(mu)):
        mean = min(max(mu[k], level - constant * from_rival[k]), level + constant * from_leader[k])
        if mean != mu[k]:
            first, second = (mean - mu[k]) * scale[k], scale[k]
            if not gaussian:
                first, second = derivatives(p.model, k, mu[k], mean)
            slope += weights[k] * first
            bend += weights[k] * second
    return slope, bend


@kernel
def _project(p: Projection, piece: int) -> None:
    """Project on {s − ℓ·D(k, rival) ≤ λ_k ≤ s + ℓ·D(k, leader) for some level s}.

    That set holds the piece, and has the same closest point when `mu` is in the domain.
    """
    leader, rival, mu = p.rows[piece, 0], p.rows[piece, 1], p.mu
    swap(p, leader, rival, 0.0)
    if p.value >= p.cutoff:
        return
    level = p.point[0] if p.size else mu[leader]
    clear(p)
    constant, from_leader, from_rival = p.constants[0], p.data[leader], p.data[rival]
    left, right = math.inf, -math.inf  # no arm is raised below `left`, or lowered above `right`
    for k in range(len(mu)):
        left = min(left, mu[k] + constant * from_rival[k])
        right = max(right, mu[k] - constant * from_leader[k])
    if right <= left:
        return
    span, model = right - left, p.model
    if not left < level < right:
        level = left + 0.5 * span
    for _ in range(200):
        slope, bend = _balance(p, leader, rival, level)
        step = slope / bend if slope != 0.0 else 0.0
        if slope > 0.0:
            right = level
        else:
            left = level
        if abs(step) <= 1e-10 * min(span, level - model.low, model.high - level):
            break
        trial = level - step if left < level - step < right else 0.5 * (left + right)
        if not left < trial < right:
            break
        level = trial
    for k in range(len(mu)):
        low, high = level - constant * from_rival[k], level + constant * from_leader[k]
        mean = min(max(mu[k], low), high)
        # An arm at the end of its range can stop the level without itself moving.
        stops = min(mean - low, high - mean) <= 1e-9 * span and not model.low < mean < model.high
        if mean != mu[k] or stops:
            move(p, k, mean)


@kernel
def _inflate(p: Projection, _: int) -> int:
    """Raise the constant to the steepest slope of the estimate."""
    constants, mu = p.constants, p.mu
    steepest, previous = constants[1], constants[0]
    for i in range(_FIRST_EDGE, len(constants), 3):
        rise = abs(mu[int(constants[i])] - mu[int(constants[i + 1])])
        steepest = max(steepest, rise * constants[i + 2])
    constants[0] = steepest
    return int(steepest > previous) - int(steepest < previous)


class LipschitzBestArm(Best):
    """The best arm, given |μ_k − μ_l| ≤ lipschitz_constant · the max-norm distance of k and l.

    An estimate that breaks the bound is fitted to it. With `inflate`, the constant is instead
    raised to the estimate's steepest slope, as in Appendix F of the paper.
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
        super().__init__(len(positions), family, None, 0.0, False)
        self.lipschitz_constant = as_number("lipschitz_constant", lipschitz_constant, least=0)
        self.inflate = as_flag("inflate", inflate)
        if self.family.divergence_name == "exponential":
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

    def relaxation(self) -> BestArm:
        return BestArm(self.n_arms, self.family)

    @functools.cached_property
    def _distances(self) -> Matrix:
        return np.array([np.abs(self.positions - each).max(axis=1) for each in self.positions])

    @functools.cached_property
    def _edges(self) -> IntTable:
        """The pairs with no third arm between them; their bounds imply all the others."""
        distances, edges = self._distances, []
        for a, from_a in enumerate(distances):
            implied = np.zeros(self.n_arms, dtype=bool)
            for b in np.argsort(from_a, kind="stable")[1:].tolist():
                if not implied[b]:
                    implied |= from_a[b] + distances[b] <= from_a * (1 + 1e-14)
                    edges.append((min(a, b), max(a, b)))
        return np.unique(np.array(edges, dtype=np.int64), axis=0)
