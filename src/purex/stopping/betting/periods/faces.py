"""Half-spaces that hold a piece. A bet against one is a bet against the piece.

Projecting any model on a piece gives one. The models are the estimate from earlier periods and, for
when there is none or it lies in the piece, some fixed *probes*.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from purex.arrays import Floats, Ints
from purex.estimation.domain_fit import new_domain_fit, refit
from purex.estimation.tally import clear_tally, new_tally, record_rows
from purex.native.kernels import kernel
from purex.projection.calls import project_once
from purex.projection.inputs import closest_point, set_inputs
from purex.projection.projector import Projector
from purex.projection.workspace import Projection, list_arms
from purex.stopping.betting.bets import PROJECTION_ERROR, RIDGE
from purex.stopping.betting.periods.table import PeriodTable

# Probes are drawn at these sizes in turn: as log odds within a range, or else as powers of ten.
_SPREADS = ((1.0, 0), (2.0, 1), (4.0, 3), (8.0, 6), (12.0, 9), (12.0, 12))
_PROBES_PER_SPREAD = 16
# A piece keeps at most this many probes, whose faces are further apart than this cosine.
_MOST_FACES = 6
_PARALLEL = 0.95
# With features, an arm that a period leaves out may have this part of a normal, from rounding.
_NEGLIGIBLE = 1e-7


class Face(NamedTuple):
    """The half-space Σ normal·λ[arms] ≤ bound."""

    arms: Ints
    normal: Floats
    bound: float


class FaceFinder:
    """Projects on the pieces of any answer, with a projector of its own."""

    def __init__(self, projector: Projector, table: PeriodTable) -> None:
        self.projector = projector
        self._table = table
        #: Whether each piece is itself a half-space, whatever the weights.
        self.are_comparisons = projector.comparisons is not None
        self._project = projector.in_domain if self.are_comparisons else projector.anywhere
        self._tally = new_tally(projector.p.model)
        self._fit = new_domain_fit(self._tally, projector)
        self._ones = np.ones(len(table.lows))
        self._probes: dict[int, list[Floats]] = {}
        self.estimate = functools.cache(self._estimate)

    def comparison(self, answer: Hashable, piece: int) -> Face | None:
        """The half-space that a promised comparison is; None if it is empty, or holds all."""
        for spread in range(len(_SPREADS)):
            for probe in self._probes_at(spread):
                if (reply := self._reply(answer, piece, self._ones, probe)) is not None:
                    arms, point, _ = reply
                    normal = np.sign(probe[arms] - point)
                    if normal.all() and (len(arms) == 1 or (len(arms) == 2 and not normal.sum())):
                        order = np.argsort(arms)
                        return Face(arms[order], normal[order], float(normal @ point))
        return None

    def probes_for(self, answer: Hashable, piece: int) -> list[Floats]:
        """A few probes that lie outside the piece in different directions, the simplest first."""
        found: list[tuple[int, Floats, Floats]] = []
        for spread in range(len(_SPREADS)):
            for probe in self._probes_at(spread):
                if (face := self.face(answer, piece, self._ones, probe)) is not None:
                    direction = np.zeros(len(self._ones))
                    direction[face.arms] = face.normal / np.linalg.norm(face.normal)
                    found.append((len(face.arms), direction, probe))
            if found:
                break
        kept: list[tuple[Floats, Floats]] = []
        for _, direction, probe in sorted(found, key=lambda each: each[0]):
            if all(direction @ other < _PARALLEL for other, _ in kept):
                kept.append((direction, probe))
        return [probe for _, probe in kept[:_MOST_FACES]]

    def face(self, answer: Hashable, piece: int, weights: Floats, model: Floats) -> Face | None:
        """The half-space through the closest point to a model. None if it cannot be bet against."""
        shares = np.maximum(weights / weights.sum(), RIDGE / len(weights))
        if (reply := self._reply(answer, piece, shares, model)) is None:
            return None
        arms, point, divergences = reply
        p, table = self.projector.p, self._table
        terms = float(shares[arms] @ divergences)
        error = max(terms - p.value, 0.0)
        closest = p.mu.copy()
        closest[arms] = point
        variances = (table.distribution.variance(closest) / table.scales)[arms]
        if not (error <= PROJECTION_ERROR * terms and (variances > 0).all()):
            return None
        normal = shares[arms] * (p.mu[arms] - point) / variances
        size = np.abs(normal).max()
        is_kept = (weights[arms] > 0) & (normal != 0)
        if not 0 < size < math.inf or (np.abs(normal[~is_kept]) > _NEGLIGIBLE * size).any():
            return None
        allowance = PROJECTION_ERROR * terms + 2.0 * math.sqrt(terms * error)
        bound = float(normal[is_kept] @ point[is_kept]) + allowance
        return Face(arms[is_kept], normal[is_kept] / size, bound / size)

    def just_inside(self, answer: Hashable, piece: int) -> Floats | None:
        """A model a little way into the piece, from the estimate of all the periods."""
        table = self._table
        model = self.estimate(len(table))
        if model is None or self._reply(answer, piece, table.counts.sum(axis=0), model) is None:
            return None
        closest = closest_point(self.projector.p)
        assert closest is not None
        inside = closest + 0.05 * (closest - model)
        has_features = self.projector.structure.features is not None
        return inside if has_features else np.clip(inside, table.lows, table.highs)

    def _reply(
        self, answer: Hashable, piece: int, weights: Floats, model: Floats
    ) -> tuple[Ints, Floats, Floats] | None:
        """The arms that the closest point moves, their means there, and their divergences."""
        projector, p = self.projector, self.projector.p
        projector.load(answer)
        set_inputs(projector.structure, weights, model, p)
        if not 0.0 < projector.run(project_once, p, self._project, piece) < math.inf:
            return None
        if projector.structure.features is not None:
            _list_arms(p)
        return p.arms[: p.size].copy(), p.point[: p.size].copy(), p.gradient[: p.size].copy()

    def _estimate(self, end: int) -> Floats | None:
        """The model that fits the periods before this one; None if they determine none."""
        table = self._table
        counts = table.counts[:end].sum(axis=0)
        if not counts.any():
            return None
        # Half a reward at each end of the range keeps a mean off it, and places an unseen arm.
        means = table.estimate(end)
        middle = np.where(np.isfinite(table.lows), 0.5, means)
        bounded = table.is_bounded
        middle[bounded] = 0.5 * (table.lows[bounded] + table.highs[bounded])
        return self._fitted(np.maximum(counts, RIDGE), means + (middle - means) / (counts + 1.0))

    def _fitted(self, counts: Floats, means: Floats) -> Floats | None:
        clear_tally(self._tally)
        rows = np.column_stack([np.arange(len(counts)), counts, means, np.zeros(len(counts))])
        record_rows(self._tally, rows)
        self.projector.run(refit, self._fit)
        estimator = self._fit.estimator
        if not estimator.ready:
            return None
        model: Floats = estimator.fitted_model.copy()
        return model if estimator.pools_arms else model.clip(self._table.lows, self._table.highs)

    def _probes_at(self, spread: int) -> list[Floats]:
        if spread not in self._probes:
            probes = list(self._draw(spread))
            if not self.are_comparisons:
                fitted = (self._fitted(self._ones, probe) for probe in probes)
                probes = [probe for probe in fitted if probe is not None]
            self._probes[spread] = probes
        return self._probes[spread]

    def _draw(self, spread: int) -> Iterator[Floats]:
        """Means in pairs of opposites. The seed is fixed, so that every replay bets alike."""
        table, (odds, power) = self._table, _SPREADS[spread]
        bounded = table.is_bounded
        draws = np.random.RandomState(spread).standard_normal(
            (_PROBES_PER_SPREAD // 2, len(bounded))
        )
        for draw in (sign * row for row in draws for sign in (1, -1)):
            means = draw * 10.0**power / np.sqrt(table.scales)
            means = np.where(np.isfinite(table.lows), np.exp(odds * draw), means)
            places = 1.0 / (1.0 + np.exp(-odds * draw[bounded]))
            lows, highs = table.lows[bounded], table.highs[bounded]
            means[bounded] = np.minimum(lows + (highs - lows) * places, highs)
            yield means


@kernel
def _list_arms(p: Projection) -> None:
    list_arms(p)
