"""Where a structure's domain and pieces lie, according to its constraints."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import math
import warnings
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from purex import limits
from purex.arrays import Floats
from purex.errors import InputError
from purex.families import Gaussian
from purex.families.distributions import distribution_of
from purex.families.distributions.mixed import MIXED
from purex.projection.constraints.canonical import collect
from purex.projection.constraints.compiler import name_piece
from purex.projection.inputs import closest_point
from purex.projection.pieces import is_on_demand
from purex.projection.projector import Projected, Projector
from purex.structure import Structure, defines, link_of

#: A point this many lengths from a piece, or nearer, counts as in it.
INSIDE = 1e-8
# A point this many lengths from its fit, or nearer, counts as in the domain.
_IN_DOMAIN = 1e-11
# Before its constraints are evaluated, a point is rounded to this many lengths.
_SNAP = 1e-10
# Pieces that come on demand are listed only up to this many for an answer.
_MAX_LISTED_ON_DEMAND = 64
# With unit weights, every piece that holds a point has a value below this.
_VALUE_OF_A_HOLDER = 1e-9
# A length is at least this fraction of the largest mean, so that rounding cannot swamp it.
_MIN_RELATIVE_LENGTH = 1e-4


class TooLarge(InputError):
    """The checks would take too long."""


class _Pair(NamedTuple):
    answer: Any
    piece: Any

    def __repr__(self) -> str:
        # Errors name the piece separately.
        return repr(self.answer)


class _Chosen(Structure):
    """The constraints of another structure, with each (answer, piece) as an answer of one piece."""

    def __init__(self, geometry: Geometry, with_domain: bool, euclidean: bool) -> None:
        original = geometry.structure
        link = link_of(original)
        self.fenced = euclidean and (geometry.kind != "gaussian" or link is not None)
        self.range = geometry.low, geometry.high
        plain = Gaussian(geometry.unit**2 if geometry.kind == MIXED else 1.0)
        super().__init__(
            original.n_arms,
            plain if self.fenced else original.family,
            original.features,
            link=None if self.fenced else link,
        )
        self.original = original
        self.with_domain = with_domain

    def pieces(self, answer: tuple[Any, Any]) -> list[Hashable]:
        return [answer[1]]

    def constraints(self, answer: tuple[Any, Any], piece: Any, lam: Any) -> list[Any]:
        where = name_piece(self.original, *answer)
        return collect(lambda: self.original.constraints(*answer, lam), where)

    def domain(self, lam: Any) -> list[Any]:
        where = f"{type(self.original).__name__}.domain"
        own = collect(lambda: self.original.domain(lam), where) if self.with_domain else []
        if own and self.fenced:
            # Least squares knows nothing of the family's range, so the domain must state it.
            for sign, ends in zip((-1, 1), self.range, strict=True):
                if len(finite := np.flatnonzero(np.isfinite(ends))):
                    own.append(sign * lam[finite] <= sign * ends[finite])
        return own


class Geometry:
    """Measures against the constraints, whatever shortcuts the structure has."""

    #: Up to this many pieces of an answer are simply tried in turn.
    FEW_PIECES = 6

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        #: A weight of one for each arm.
        self.even = np.ones(structure.n_arms)
        self.on_demand = is_on_demand(structure)
        self._labels: dict[Hashable, tuple[list[Hashable], bool]] = {}
        self._projectors: dict[tuple[str, bool, bool], Projector] = {}
        # Under a link the coordinates are those of θ, which are as free as in a linear model.
        family = Gaussian() if link_of(structure) else structure.family
        size = structure.dimension
        # With features the coordinates are not the arms, but all the arms are Gaussian.
        arms = np.arange(size) if structure.features is None else np.zeros(size, dtype=int)
        #: Each coordinate's range.
        self.low, self.high = (
            end[arms] for end in distribution_of(family).ranges(structure.n_arms)
        )
        alike: dict[tuple[str, float, float], list[int]] = {}
        for k, arm in enumerate(arms):
            key = family.of_arm(int(arm)).divergence_name, self.low[k], self.high[k]
            alike.setdefault(key, []).append(k)
        #: The coordinates that share a distribution, with its name.
        self.groups = [(name, np.array(own)) for (name, _, _), own in alike.items()]
        self.kind = self.groups[0][0] if len(self.groups) == 1 else MIXED
        #: For each coordinate, the ends of its range that an estimate can reach.
        self.ends = [distribution_of(family.of_arm(int(arm))).ends for arm in arms]
        #: For each coordinate, a change that one reward might reveal.
        self.unit: Floats = np.full(size, 1.0)
        scales = family.scales(structure.n_arms)
        for kind, own in self.groups:
            if kind == "gaussian":
                self.unit[own] /= np.sqrt(scales[own] if self.kind == MIXED else np.median(scales))
            elif kind == "bernoulli":
                self.unit[own] = (self.high - self.low)[own]
        if structure.features is not None:
            reach = np.abs(structure.features).max(axis=0)
            self.unit /= np.where(reach > 0, reach, 1.0)

    def length(self, mu: Floats) -> Floats:
        """The scale on which each coordinate matters near `mu`, and is not lost in rounding."""
        length = np.empty(len(mu))
        for kind, own in self.groups:
            if kind in ("poisson", "exponential"):
                length[own] = mu[own].max() or 1.0
            else:
                largest = np.abs(mu[own] / self.unit[own]).max()
                length[own] = self.unit[own] * (1 + _MIN_RELATIVE_LENGTH * largest)
        return length

    def apart(self, mu: Floats, lam: Floats | None) -> float:
        """The largest difference of two models, in lengths."""
        return math.inf if lam is None else float(np.abs((lam - mu) / self.length(mu)).max())

    def labels(self, answer: Any, near: Floats) -> list[Hashable]:
        """The pieces of an answer; just some, if they come on demand and are many."""
        if answer not in self._labels:
            structure = self.structure
            most = _MAX_LISTED_ON_DEMAND if self.on_demand else limits.MAX_CHECKED_PIECES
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
        """Pieces among which are all those that hold `mu`, with the likeliest first."""
        labels = self.labels(answer, mu)
        _, complete = self._labels[answer]
        if not complete:
            weights = self.even.copy()
            return self.structure.pieces_within(answer, weights, mu.copy(), _VALUE_OF_A_HOLDER)
        if len(labels) <= self.FEW_PIECES:
            return labels
        return itertools.chain(self._likely(answer, self._snap(mu)), labels)

    def plainly_covered(self, answer: Any, mu: Floats) -> bool:
        """Whether a piece with linear constraints is seen to hold `mu`, without compiling any.

        False says nothing: a projection may still find the point in a piece.
        """
        if len(self.labels(answer, mu)) <= self.FEW_PIECES:
            return False
        lam = cp.Variable(len(mu))
        lam.value = self._snap(mu)

        def is_met(constraint: Any) -> bool:
            alone = all(variable is lam for variable in constraint.variables())
            linear = all(side.is_affine() for side in constraint.args)
            return alone and linear and not np.any(constraint.violation())

        likely = self._likely(answer, lam.value)
        return any(all(map(is_met, self.constraints(answer, piece, lam))) for piece in likely)

    def constraints(self, answer: Any, piece: Any, lam: Any) -> list[Any]:
        """The constraints of a piece, as a list that is known to be convex."""
        return self.projector().structure.constraints((answer, piece), piece, lam)

    def domain(self, lam: Any) -> list[Any]:
        """The constraints of the domain, as a list that is known to be convex."""
        return self.projector().structure.domain(lam)

    def projector(
        self, method: str = "constraints", *, with_domain: bool = True, euclidean: bool = False
    ) -> Projector:
        """A projector whose answers are pairs (answer, piece).

        Whether a point is in a set does not depend on the family, and least squares is the
        quickest and surest way to tell.
        """
        key = method, with_domain, euclidean
        if key not in self._projectors:
            # Errors name the class, so it takes the name of the author's.
            named = type(type(self.structure).__name__, (_Chosen,), {})
            self._projectors[key] = Projector(named(self, with_domain, euclidean), method)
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
        return self.in_range(mu) and self.apart(mu, self.fit(mu)) <= _IN_DOMAIN

    def in_range(self, mu: Floats) -> bool:
        """Whether the means are strictly inside the family's range."""
        return bool(((self.low < mu) & (mu < self.high)).all())

    def _snap(self, mu: Floats) -> Floats:
        """The point without its last digits, so that means equal but for rounding are equal."""
        grain = _SNAP * self.length(mu)
        return np.asarray(np.round(mu / grain) * grain)

    def _likely(self, answer: Any, mu: Floats) -> Iterator[Hashable]:
        labels = self.labels(answer, mu)
        return (piece for piece in labels if self._seems_to_hold(answer, piece, mu))

    def _seems_to_hold(self, answer: Any, piece: Any, mu: Floats) -> bool:
        """A guess that saves compiling most pieces: linear constraints also work on numbers.

        Nothing promises that they do, so the guess only decides which piece is tried first.
        """
        with contextlib.suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            truths = self.structure.constraints(answer, piece, mu.copy())
            return all(np.all(each) for each in truths)
        return False

    @functools.cached_property
    def _shares_variables(self) -> bool:
        """Whether the domain keeps auxiliary variables between calls, for pieces to use."""
        lam = cp.Variable(self.structure.dimension)

        def auxiliaries() -> set[int]:
            used = {variable.id for each in self.domain(lam) for variable in each.variables()}
            return used - {lam.id}

        return bool(auxiliaries() & auxiliaries())


def _solve(projector: Projector, key: Hashable, weights: Floats, mu: Floats) -> Projected:
    # A counterexample must not depend on the warm start that an earlier example left.
    projector.forget()
    projector.load(key)
    projector.set_inputs(weights, mu)
    return projector.solve(0)
