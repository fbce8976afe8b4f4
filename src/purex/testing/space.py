"""Moving among a structure's means: within the family's range, the domain and `is_model`.

Projections lead to where answers change, however far away that is. A fit leads into the domain,
however thin. A walk, one coordinate at a time, leads through what `is_model` allows.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from purex.arrays import Floats
from purex.errors import PurexError
from purex.structure import Structure, defines, defines_method
from purex.testing.findings import NoExample
from purex.testing.geometry import Geometry

# A shift keeps rates within this distance of 1/2 on the logit scale, so above about 0.001.
_MAX_LOGIT = 7.0
# A rate of exactly 0 or 1 has no logit, so a shift starts this far from either.
_MIN_RATE = 1e-6
# A count of zero cannot be scaled, so a shift starts from this fraction of the largest mean.
_MIN_FRACTION_OF_LARGEST = 1e-3
# A fit that rounding leaves outside the domain moves at least this far toward its middle.
_MIN_DEPTH = 1e-3
# Where a target is not a model, these fractions of the way to it are tried.
_PARTIAL_STEPS = (0.5, 0.1, 0.01)
_LANDMARK_PROJECTIONS = 12
_MOST_CANDIDATES = 32
# A step across a piece overshoots its closest point by these fractions of the distance to it.
_OVERSHOOTS = (0.01, 0.3, 1.5)


class Space:
    """The means of one structure. `around` holds models that the caller cares about."""

    def __init__(self, structure: Structure, around: Sequence[Floats] = ()) -> None:
        self.structure = structure
        self.around = list(around)
        self.geometry = Geometry(structure)
        #: Whether `is_model` may refuse a point of the domain.
        self.selective = defines(structure, "is_model")
        self._has_candidates = defines_method(structure, "candidates")

    def is_model(self, mu: Floats) -> bool:
        """Whether a point of the domain is a model."""
        return not self.selective or bool(self.structure.is_model(mu.copy()))

    def admits(self, mu: Floats) -> bool:
        """Whether any means at all are a model."""
        return self.geometry.in_range(mu) and self.is_model(mu) and self.geometry.in_domain(mu)

    def answer(self, mu: Floats) -> Any:
        return self.structure.answer(mu.copy())

    def candidates(self, mu: Floats) -> list[Any]:
        """What a run may test at these means: the answer, then some other candidates."""
        answer = self.answer(mu)
        if not self._has_candidates:
            return [answer]
        others = itertools.islice(self.structure.candidates(mu.copy()), _MOST_CANDIDATES)
        return list(dict.fromkeys([answer, *others]))

    def candidate(self, mu: Floats, choice: int) -> Any:
        """One of the `candidates`. The choice 0 gives the answer."""
        candidates = self.candidates(mu)
        return candidates[choice % len(candidates)]

    def is_correct(self, answer: Any, mu: Floats) -> bool:
        return bool(self.structure.is_correct(answer, mu.copy()))

    def shift(self, mu: Floats, noise: Floats) -> Floats:
        """Means moved by `noise`, on a scale where they cannot leave the family's range."""
        geometry = self.geometry
        moved = np.empty(len(mu))
        for kind, own in geometry.groups:
            moved[own] = _shifted(kind, mu[own], noise[own], geometry.low[own], geometry.unit[own])
        return moved

    def scatter(self, mu: Floats, rng: np.random.Generator, spread: float = 1.0) -> Floats:
        """A random point of the domain around `mu`."""
        moved = self.shift(mu, spread * rng.standard_normal(len(mu)))
        return self.into_domain(moved, min(spread, 1.0) * rng.random())

    def anywhere(self, rng: np.random.Generator) -> Floats:
        """A random point of the domain around one of the landmarks."""
        return self.scatter(self.landmarks[rng.integers(len(self.landmarks))], rng)

    def into_domain(self, mu: Floats, depth: float) -> Floats:
        """`mu` if it is in the domain; else its fit, moved by `depth` toward the middle."""
        fitted = self._fit(mu)
        if fitted is mu or np.array_equal(fitted, mu):
            return mu
        # Most domains bound only differences, so the middle can often be had at the fit's level.
        middle = self.middle + float(fitted.mean() - self.middle.mean())
        if not self.geometry.in_domain(middle):
            middle = self.middle
        while depth < 1:
            inside = fitted + depth * (middle - fitted)
            if self.geometry.in_domain(inside):
                return inside
            depth = max(4 * depth, _MIN_DEPTH)
        return middle

    def into_models(self, target: Floats, start: Floats) -> Floats:
        """`target`, of the domain, if it is a model; else a model that shares many of its means."""
        if self.is_model(target):
            return target
        mu = start
        # A coordinate that is refused in the first pass may be allowed once others have moved.
        for _ in range(2):
            for coordinate in np.flatnonzero(mu != target):
                trial = mu.copy()
                trial[coordinate] = target[coordinate]
                if self.is_model(trial) and self.geometry.in_domain(trial):
                    mu = trial
        for step in _PARTIAL_STEPS:
            trial = mu + step * (target - mu)
            if self.is_model(trial):
                return trial
        return mu

    def across(self, answer: Any, piece: Any, weights: Floats, mu: Floats) -> list[Floats]:
        """The point of a piece that is closest to `mu`, then points of the domain further on.

        The list is empty if the piece is. The first point may lie at an end of the family's range.
        """
        closest = self.geometry.project(answer, piece, weights, mu).point
        if closest is None:
            return []
        further = (closest + overshoot * (closest - mu) for overshoot in _OVERSHOOTS)
        inside = filter(self.geometry.in_range, further)
        return [closest, *(self.into_domain(point, _MIN_DEPTH) for point in inside)]

    @functools.cached_property
    def origin(self) -> Floats:
        """Means in the thick of their ranges, which are equal if the arms are alike."""
        geometry = self.geometry
        origin = np.empty(self.structure.dimension)
        for kind, own in geometry.groups:
            level = {"gaussian": 0.0, "bernoulli": geometry.low[own] + geometry.unit[own] / 2}
            origin[own] = level.get(kind, 1.0)
        return origin

    @functools.cached_property
    def middle(self) -> Floats:
        """A point well inside the domain: the average of fits from every direction."""
        centre = self._fit(self.origin)
        noises = np.random.default_rng(0).standard_normal((16 + 2 * len(centre), len(centre)))
        fits = [self._fit(self.shift(centre, noise)) for noise in noises]
        return np.asarray(np.mean(fits, axis=0))

    @functools.cached_property
    def landmarks(self) -> list[Floats]:
        """Points at which answers change, and constant means at the levels found there."""
        rng = np.random.default_rng(1)
        found = [self.origin, *self.around]
        for turn in range(_LANDMARK_PROJECTIONS):
            start = found[-1 if turn % 2 else int(rng.integers(len(found)))]
            mu = self.into_domain(self.shift(start, rng.standard_normal(len(start))), depth=0.1)
            # A broken piece only costs a landmark here; the checks will say what is wrong with it.
            with contextlib.suppress(PurexError):
                answer = self.answer(mu)
                if labels := self.geometry.labels(answer, mu):
                    piece = labels[rng.integers(len(labels))]
                    point = self.geometry.project(answer, piece, self.geometry.even, mu).point
                    if point is not None:
                        found.append(point)
                    # The coordinates of θ have different units, so they share no level.
                    if point is not None and self.structure.features is None:
                        furthest = np.argmax(np.abs(point - mu) / self.geometry.unit)
                        alike = next(own for _, own in self.geometry.groups if furthest in own)
                        found.append(point.copy())
                        found[-1][alike] = point[furthest]
        return found

    def _fit(self, mu: Floats) -> Floats:
        fitted = self.geometry.fit(mu)
        if fitted is None:
            raise NoExample("No valid example was found: no means obey the domain.")
        return fitted


def _shifted(kind: str, mu: Floats, noise: Floats, low: Floats, unit: Floats) -> Floats:
    """`Space.shift`, for means that share a distribution."""
    if kind == "gaussian":
        return mu + unit * noise
    softened = np.arcsinh(noise)
    if kind == "bernoulli":
        start = special.logit(np.clip((mu - low) / unit, _MIN_RATE, 1 - _MIN_RATE))
        edge = np.maximum(_MAX_LOGIT, np.abs(start))
        return np.asarray(low + unit * special.expit(np.clip(start + softened, -edge, edge)))
    least = _MIN_FRACTION_OF_LARGEST * (mu.max() or 1.0)
    return np.asarray(np.maximum(mu, least) * np.exp(softened))


def last_true(holds: Callable[[float], bool], start: float, end: float, within: float) -> float:
    """Where a property that is true at `start`, and false at `end`, changes."""
    while end - start > within:
        middle = (start + end) / 2
        if middle in (start, end):
            # No number lies between the two, however fine a precision was asked for.
            break
        if holds(middle):
            start = middle
        else:
            end = middle
    return start
