"""Finding a structure's models with no help from its author.

Projections lead to where answers change, however far away that is. A fit leads into the domain,
however thin. A walk, one coordinate at a time, leads through what `is_model` allows.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special

from purex.arrays import Floats
from purex.errors import PurexError
from purex.structure import Structure, defines
from purex.testing.findings import NoExample
from purex.testing.geometry import Geometry

_EDGE = 7.0  # on the logit scale: rates down to about 0.001


class Space:
    """The models of one structure. `around` holds models that the caller cares about."""

    def __init__(self, structure: Structure, around: Sequence[Floats] = ()) -> None:
        self.structure, self.around = structure, list(around)
        self.geometry = Geometry(structure)
        self._selective = defines(structure, "is_model")

    def is_model(self, mu: Floats) -> bool:
        """For a point of the domain."""
        return not self._selective or bool(self.structure.is_model(mu.copy()))

    def answer(self, mu: Floats) -> Any:
        return self.structure.answer(mu.copy())

    def is_correct(self, answer: Any, mu: Floats) -> bool:
        return bool(self.structure.is_correct(answer, mu.copy()))

    def shift(self, mu: Floats, noise: Floats) -> Floats:
        """Means moved by `noise`, on a scale where they cannot leave the family's range."""
        geometry = self.geometry
        if geometry.kind == "gaussian":
            return mu + geometry.unit * noise
        if geometry.kind == "bernoulli":
            start = special.logit(np.clip((mu - geometry.low) / geometry.unit, 1e-6, 1 - 1e-6))
            edge = np.maximum(_EDGE, np.abs(start))
            moved = special.expit(np.clip(start + _soften(noise), -edge, edge))
            return np.asarray(geometry.low + geometry.unit * moved)
        return np.asarray(np.maximum(mu, 1e-3 * (mu.max() or 1.0)) * np.exp(_soften(noise)))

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
            depth = max(4 * depth, 1e-3)
        return middle

    def into_models(self, target: Floats, start: Floats) -> Floats:
        """`target`, of the domain, if it is a model; else a model that shares many of its means."""
        if self.is_model(target):
            return target
        mu = start
        for _ in range(2):
            for k in np.flatnonzero(mu != target):
                trial = mu.copy()
                trial[k] = target[k]
                if self.is_model(trial) and self.geometry.in_domain(trial):
                    mu = trial
        for step in (0.5, 0.1, 0.01):
            if self.is_model(trial := mu + step * (target - mu)):
                return trial
        return mu

    @functools.cached_property
    def origin(self) -> Floats:
        geometry = self.geometry
        level = {"gaussian": 0.0, "bernoulli": geometry.low + geometry.unit[0] / 2}
        return np.full(self.structure.dimension, level.get(geometry.kind, 1.0))

    @functools.cached_property
    def middle(self) -> Floats:
        """A point well inside the domain."""
        rng, centre = np.random.default_rng(0), self._fit(self.origin)
        noise = rng.standard_normal((16 + 2 * len(centre), len(centre)))
        return np.asarray(np.mean([self._fit(self.shift(centre, each)) for each in noise], axis=0))

    @functools.cached_property
    def landmarks(self) -> list[Floats]:
        """Points at which answers change, and constant means at the levels found there."""
        rng, found = np.random.default_rng(1), [self.origin, *self.around]
        for turn in range(12):
            start = found[-1 if turn % 2 else int(rng.integers(len(found)))]
            mu = self.into_domain(self.shift(start, rng.standard_normal(len(start))), 0.1)
            # A broken piece only costs a landmark here; the checks will say what is wrong with it.
            with contextlib.suppress(PurexError):
                answer = self.answer(mu)
                if labels := self.geometry.labels(answer, mu):
                    piece = labels[rng.integers(len(labels))]
                    point = self.geometry.project(answer, piece, self.geometry.even, mu).point
                    if point is not None:
                        level = point[np.argmax(np.abs(point - mu))]
                        found += [point, np.full(len(mu), level)]
        return found

    @functools.cached_property
    def pool(self) -> list[Floats]:
        """Models of many kinds, from which the strategies start."""
        rng, landmarks = np.random.default_rng(2), self.landmarks
        first = next((mu for mu in self._guesses(rng) if self.is_model(mu)), None)
        if first is None:
            raise NoExample(
                "No valid example was found: is_model refused every point of the domain that was "
                "tried. Pass one model as around=[mu]."
            )
        pool, mu = [], first
        for _ in range(40):
            for _ in range(8 if self._selective else 1):
                target = self.shift(
                    landmarks[rng.integers(len(landmarks))], rng.standard_normal(len(mu))
                )
                mu = self.into_models(self.into_domain(target, rng.random()), mu)
            pool.append(mu)
        return pool

    def _guesses(self, rng: np.random.Generator) -> Iterator[Floats]:
        yield from self.around
        for turn in range(500):
            centre = self.landmarks[turn % len(self.landmarks)]
            mu = self.shift(centre, rng.standard_normal(len(centre)) * 10 ** rng.uniform(-2, 1))
            for guess in (mu, np.sort(mu), np.sort(mu)[::-1], np.full(len(mu), mu[0])):
                yield self.into_domain(guess.copy(), rng.random())

    def _fit(self, mu: Floats) -> Floats:
        fitted = self.geometry.fit(mu)
        if fitted is None:
            raise NoExample("No valid example was found: no means obey the domain.")
        return fitted


def last_true(holds: Callable[[float], bool], start: float, end: float, within: float) -> float:
    """Where a property that is true at `start`, and false at `end`, changes."""
    while end - start > within:
        middle = (start + end) / 2
        start, end = (middle, end) if holds(middle) else (start, middle)
    return start


def _soften(noise: Floats) -> Floats:
    return np.asarray(np.arcsinh(noise))
