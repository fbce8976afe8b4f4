"""Where a structure's domain and pieces lie, according to its constraints."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from purex import limits
from purex.arrays import Floats
from purex.errors import InputError
from purex.families import Gaussian
from purex.projection.constraints.canonical import collect
from purex.projection.constraints.compiler import name_piece
from purex.projection.inputs import closest_point
from purex.projection.projector import Projected, Projector
from purex.structure import Structure, defines, shortcut_applies

_SAMPLED = 64  # pieces of one answer, when they come on demand


class TooLarge(InputError):
    """The checks would take too long."""


class _Pair(NamedTuple):
    answer: Any
    piece: Any

    def __repr__(self) -> str:
        return repr(self.answer)  # errors name the piece separately


class _Chosen(Structure):
    """The constraints of another structure, with each (answer, piece) as an answer of one piece."""

    def __init__(self, original: Structure, with_domain: bool, euclidean: bool) -> None:
        self.fenced = euclidean and original.family.divergence_name != "gaussian"
        family = Gaussian() if self.fenced else original.family
        super().__init__(original.n_arms, family, original.features)
        self.original, self.with_domain = original, with_domain

    def pieces(self, answer: tuple[Any, Any]) -> list[Hashable]:
        return [answer[1]]

    def constraints(self, answer: tuple[Any, Any], piece: Any, lam: Any) -> list[Any]:
        where = name_piece(self.original, *answer)
        return collect(lambda: self.original.constraints(*answer, lam), where)

    def domain(self, lam: Any) -> list[Any]:
        where = f"{type(self.original).__name__}.domain"
        own = collect(lambda: self.original.domain(lam), where) if self.with_domain else []
        if own and self.fenced:
            low, high = self.original.family.low, self.original.family.high
            own += [lam >= (low if low > -math.inf else 0.0)]
            own += [lam <= high] if high < math.inf else []
        return own


class Geometry:
    """Measures against the constraints, whatever shortcuts the structure has."""

    def __init__(self, structure: Structure) -> None:
        self.structure, self.even = structure, np.ones(structure.n_arms)
        self.on_demand = shortcut_applies(structure, "pieces_within")
        self._labels: dict[Hashable, tuple[list[Hashable], bool]] = {}
        self._projectors: dict[tuple[str, bool, bool], Projector] = {}
        family, features = structure.family, structure.features
        self.kind, self.low, self.high = family.divergence_name, family.low, family.high
        if self.kind in ("poisson", "exponential"):
            self.low, self.high = 0.0, math.inf
        #: For each coordinate, a change that one reward might reveal.
        self.unit: Floats = np.full(structure.dimension, 1.0)
        if self.kind == "gaussian":
            self.low, self.high = -math.inf, math.inf
            self.unit /= math.sqrt(np.median(family.scales(structure.n_arms)))
        elif self.kind == "bernoulli":
            self.unit *= self.high - self.low
        if features is not None:
            reach = np.abs(features).max(axis=0)
            self.unit /= np.where(reach > 0, reach, 1.0)

    def length(self, mu: Floats) -> Floats:
        """The scale on which each coordinate matters near `mu`, and is not lost in rounding."""
        if self.kind in ("poisson", "exponential"):
            return np.full(len(mu), mu.max() or 1.0)
        return np.asarray(self.unit + 1e-4 * self.unit * np.abs(mu / self.unit).max())

    def apart(self, mu: Floats, lam: Floats | None) -> float:
        """The largest difference of two models, in lengths."""
        return math.inf if lam is None else float(np.abs((lam - mu) / self.length(mu)).max())

    def labels(self, answer: Any, near: Floats) -> list[Hashable]:
        """The pieces of an answer; just some, if they come on demand and are many."""
        if answer not in self._labels:
            structure = self.structure
            most = _SAMPLED if self.on_demand else limits.MAX_CHECKED_PIECES
            if self.on_demand and not defines(structure, "pieces"):
                pieces = structure.pieces_within(answer, self.even.copy(), near.copy(), math.inf)
            else:
                pieces = structure.pieces(answer)
            labels = list(itertools.islice(pieces, most + 1))
            if len(labels) > most and not self.on_demand:
                raise TooLarge(
                    f"{type(structure).__name__} has more than {most:,} pieces for the answer "
                    f"{answer!r}. If they are finite, check a smaller instance of it."
                )
            self._labels[answer] = labels[:most], len(labels) <= most
        return self._labels[answer][0]

    def candidates(self, answer: Any, mu: Floats) -> Iterable[Hashable]:
        """Pieces among which are all those that hold `mu`."""
        labels = self.labels(answer, mu)
        if self._labels[answer][1]:
            return labels
        return self.structure.pieces_within(answer, self.even.copy(), mu.copy(), 1e-9)

    def projector(
        self, method: str = "constraints", *, with_domain: bool = True, euclidean: bool = False
    ) -> Projector:
        """A projector whose answers are pairs (answer, piece).

        Whether a point is in a set does not depend on the family, and least squares is the
        quickest and surest way to tell.
        """
        key = method, with_domain, euclidean
        if key not in self._projectors:
            named = type(type(self.structure).__name__, (_Chosen,), {})  # errors name the class
            self._projectors[key] = Projector(named(self.structure, with_domain, euclidean), method)
        return self._projectors[key]

    def project(
        self, answer: Any, piece: Any, weights: Floats, mu: Floats, method: str = "constraints"
    ) -> Projected:
        """The closest point of a piece cut with the domain."""
        return _solve(self.projector(method), _Pair(answer, piece), weights, mu)

    def kind_of(self, answer: Any, piece: Any, with_domain: bool = True) -> str:
        """The kind of projector that a piece compiles to."""
        projector = self.projector(with_domain=with_domain)
        projector.load(_Pair(answer, piece))
        return next(iter(projector.kinds()))

    def distance(self, answer: Any, piece: Any, mu: Floats) -> float:
        """From a point of the domain to a piece, in lengths. The domain seldom needs solving."""
        projector = self.projector(with_domain=self._shares_variables, euclidean=True)
        return self.apart(mu, _solve(projector, _Pair(answer, piece), self.even, mu).point)

    @property
    def restricts(self) -> bool:
        """Whether the domain rules anything out."""
        return self.projector().fit is not None

    def fit(self, mu: Floats) -> Floats | None:
        """The closest point of the domain; None if it is empty."""
        projector = self.projector(euclidean=True)
        if projector.fit is None:
            return mu
        projector.forget()
        fitter = copy.copy(projector)
        fitter.in_domain = projector.fit
        fitter.set_inputs(self.even, mu)
        fitter.solve(0)
        fitted = closest_point(fitter.p)
        return None if fitted is None else np.clip(fitted, self.low, self.high)

    def in_domain(self, mu: Floats) -> bool:
        return self.in_range(mu) and self.apart(mu, self.fit(mu)) <= 1e-11

    def in_range(self, mu: Floats) -> bool:
        """Whether the means are strictly inside the family's range."""
        return bool(self.low < mu.min() and mu.max() < self.high)

    @functools.cached_property
    def _shares_variables(self) -> bool:
        """Whether the domain keeps auxiliary variables between calls, for pieces to use."""
        lam = cp.Variable(self.structure.dimension)
        first, second = (
            {v.id for c in self.projector().structure.domain(lam) for v in c.variables()}
            for _ in range(2)
        )
        return bool((first & second) - {lam.id})


def _solve(projector: Projector, key: Hashable, weights: Floats, mu: Floats) -> Projected:
    projector.forget()  # so that a counterexample does not depend on what came before it
    projector.load(key)
    projector.set_inputs(weights, mu)
    return projector.solve(0)
