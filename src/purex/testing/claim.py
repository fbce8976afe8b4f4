"""The claim that pieces cover every model in which their answer is wrong, and how to test it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from purex.arrays import Floats
from purex.testing.findings import Violation
from purex.testing.geometry import INSIDE, Geometry
from purex.testing.pool import Pool
from purex.testing.space import last_true

# The thinnest gap, in lengths, that a walk cannot step over.
_STRIDE = 1e-6
# A piece that misses a model by less than this many lengths was probably given a margin.
_NEAR_MISS = 1e-4
# A walk follows its segment through at most this many stretches.
_MAX_STRETCHES = 8
# Flat models are taken to fill a segment if these fractions of the way along it are models.
_WAYPOINTS = (0.31, 0.73)


@dataclass(frozen=True)
class Claim:
    """That the pieces of a geometry hold every model of a pool in which their answer is wrong."""

    pool: Pool
    geometry: Geometry
    #: Turns a model into a point of the geometry, which may be that of the relaxation.
    to_means: Callable[[Floats], Floats]
    distance: Callable[[Any, Any, Floats], float]
    cause: str

    def test(self, answer: Any, mu: Floats) -> bool:
        """Test one point of the domain; True if it is a model in which the answer is wrong."""
        if self._excused(answer, mu):
            return False
        # A relaxation's pieces are cut with a domain of its own, which a model need not obey.
        is_own = self.geometry is self.pool.space.geometry
        if not (is_own and self.geometry.plainly_covered(answer, mu)):
            self._holder(answer, mu)
        return True

    def walk(self, answer: Any, start: Floats, end: Floats) -> bool:
        """Follow a segment from each stretch into the next; True if the answer was ever wrong.

        A piece is convex, so bisection finds where the segment leaves it. The very next point must
        be excused or in another piece, which exposes gaps that random points would never hit.
        """
        space = self.pool.space
        step = end - start
        # The end comes first, as it makes the plainer counterexample.
        tested = self.test(answer, end)
        if self.pool.flat and not all(space.is_model(start + t * step) for t in _WAYPOINTS):
            return self.test(answer, start) or tested
        stride = _STRIDE / max(space.geometry.apart(start, end), _STRIDE)

        def is_excused(t: float) -> bool:
            return self._excused(answer, start + t * step)

        def is_held(piece: Any, t: float) -> bool:
            return self.distance(answer, piece, self.to_means(start + t * step)) <= INSIDE

        at = 0.0
        for _ in range(_MAX_STRETCHES):
            stays: Callable[[float], bool] = is_excused
            if not is_excused(at):
                stays = functools.partial(is_held, self._holder(answer, start + at * step))
                tested = True
            if stays(1.0):
                break
            at = min(1.0, last_true(stays, at, 1.0, stride / 2) + stride)
        return tested

    def _excused(self, answer: Any, mu: Floats) -> bool:
        space = self.pool.space
        return not space.is_model(mu) or space.is_correct(answer, mu)

    def _holder(self, answer: Any, mu: Floats) -> Any:
        """A piece that holds a model in which the answer is wrong."""
        means = self.to_means(mu)
        nearest = math.inf
        for piece in self.geometry.candidates(answer, means):
            nearest = min(nearest, self.distance(answer, piece, means))
            if nearest <= INSIDE:
                return piece
        cause = self.cause
        if nearest <= _NEAR_MISS:
            cause = (
                f"a piece misses them by only {nearest:.1g} of the means' scale. Pieces must "
                "meet, with no margin. If the shortfall is a tolerance, say so in is_correct."
            )
        right = self.pool.space.answer(mu)
        raise Violation(
            f"These means have the answer {right!r}, but lie in no piece of the answer {answer!r}.",
            cause,
            answer=answer,
            mu=mu,
        )


def own_claim(pool: Pool) -> Claim:
    """The claim about a structure's own pieces."""
    geometry = pool.space.geometry
    cause = "a piece is missing or too small, an inequality is reversed, or answer disagrees."
    return Claim(pool, geometry, lambda mu: mu, geometry.distance, cause)
