"""Assumption 1: that the answer map and the pieces describe the same question."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from purex.arrays import Floats, brief
from purex.structure import Structure, shortcut_applies
from purex.testing.findings import NotApplicable, Violation
from purex.testing.geometry import Geometry
from purex.testing.space import Space, last_true
from purex.testing.subject import Question, Subject

# In lengths: how near a piece counts as in it, and the thinnest gap that a walk cannot step over.
_INSIDE, _STRIDE = 1e-8, 1e-6


def answer_is_correct(subject: Subject) -> str:
    """is_correct accepts the answer of every model."""
    space = subject.space

    def holds(mu: Floats) -> bool:
        if not space.is_correct(answer := space.answer(mu), mu):
            raise Violation(
                "is_correct(answer(mu), mu) is false.",
                "answer and is_correct rank in different ways, or disagree on a tie.",
                answer=answer,
                mu=mu,
            )
        return True

    return subject.search(holds, 60, "a model", subject.models)


def answer_is_locally_constant(subject: Subject) -> str:
    """Assumption 1: the answer is constant near a model that is off the boundaries."""
    space = subject.space

    def holds(mu: Floats, turn: int) -> bool:
        # A model may well sit on a boundary, but not every point on the way to several others.
        tried = []
        for i in range(6):
            step = space.pool[(turn + 7 * i) % len(space.pool)] - mu
            here = mu + 0.0137 * (i + 1) * step
            if step.any() and space.is_model(here):
                tried.append((here, here + 1e-9 * step))
        if len(tried) >= 3 and all(space.answer(a) != space.answer(b) for a, b in tried):
            raise Violation(
                "The answer changes under the slightest change of the means.",
                "it holds a mean or another real number. There must be finitely many answers.",
                mu=tried[0][0],
                nearby=tried[0][1],
            )
        return len(tried) >= 3

    wanted = "a model with other models around it"
    return subject.search(holds, 30, wanted, subject.models, st.integers(0, 255))


@dataclass(frozen=True)
class _Claim:
    """That the pieces of a geometry hold every model of a space in which their answer is wrong."""

    space: Space
    geometry: Geometry
    to_means: Callable[[Floats], Floats]
    distance: Callable[[Any, Any, Floats], float]
    cause: str

    def excused(self, answer: Any, mu: Floats) -> bool:
        return not self.space.is_model(mu) or self.space.is_correct(answer, mu)

    def holds(self, answer: Any, piece: Any, mu: Floats) -> bool:
        return self.distance(answer, piece, self.to_means(mu)) <= _INSIDE

    def holder(self, answer: Any, mu: Floats) -> Any:
        """A piece that holds a model in which the answer is wrong."""
        means, nearest = self.to_means(mu), np.inf
        for piece in self.geometry.candidates(answer, means):
            nearest = min(nearest, self.distance(answer, piece, means))
            if nearest <= _INSIDE:
                return piece
        right = self.space.answer(mu)
        raise Violation(
            f"These means have the answer {right!r}, but lie in no piece of the answer {answer!r}.",
            self.cause
            if nearest > 1e-4
            else f"a piece misses them by only {nearest:.1g} of the means' scale. Pieces must "
            "meet, with no margin. If the shortfall is a tolerance, say so in is_correct.",
            answer=answer,
            mu=mu,
        )

    def walk(self, answer: Any, start: Floats, end: Floats) -> bool:
        """Follow a segment from each stretch into the next; True if the answer was ever wrong.

        A piece is convex, so bisection finds where the segment leaves it. The very next point must
        be excused or in another piece, which exposes gaps that random points would never hit.
        """
        span = self.space.geometry.apart(start, end)
        stride, step = _STRIDE / max(span, _STRIDE), end - start
        tested = not self.excused(answer, end)
        if tested:  # first, as it makes the plainer counterexample
            self.holder(answer, end)
        at = 0.0
        for _ in range(8):
            if self.excused(answer, start + at * step):

                def stays(t: float) -> bool:
                    return self.excused(answer, start + t * step)
            else:
                piece, tested = self.holder(answer, start + at * step), True

                def stays(t: float, piece: Any = piece) -> bool:  # type: ignore[misc]
                    return self.holds(answer, piece, start + t * step)

            if stays(1.0):
                break
            at = min(1.0, last_true(stays, at, 1.0, stride / 2) + stride)
        return tested

    def search(self, subject: Subject, answer_of: Callable[[Floats], Any], examples: int) -> str:
        space = self.space

        def holds(mu: Floats, other: Floats, estimate: Floats, arm: int, push: float) -> bool:
            noise = push * (np.arange(len(mu)) == arm)
            pushed = space.into_domain(np.where(noise, space.shift(mu, noise), mu), 0.01)
            answer = answer_of(self.to_means(mu))
            walks = [
                self.walk(answer, mu, other),
                self.walk(answer, mu, pushed),
                self.walk(answer_of(self.to_means(other)), other, mu),
                # A run also tests the answers of estimates that are not models.
                self.walk(answer_of(self.to_means(estimate)), mu, other),
            ]
            return any(walks)

        return subject.search(
            holds,
            examples,
            "two models with different answers",
            subject.models,
            subject.models,
            subject.estimates,
            st.integers(0, subject.structure.dimension - 1),
            st.sampled_from([4.0, -4.0, 100.0, -100.0]),
        )


def pieces_cover_alternative(subject: Subject) -> str:
    """Assumption 1: the pieces of an answer cover every model in which it is wrong."""
    geometry = subject.geometry
    cause = "a piece is missing or too small, an inequality is reversed, or answer disagrees."
    claim = _Claim(subject.space, geometry, lambda mu: mu, geometry.distance, cause)
    return claim.search(subject, subject.space.answer, 120)


def pieces_exclude_right_models(subject: Subject) -> str:
    """Assumption 1: no piece holds a model in which its answer is strictly right."""
    space, geometry = subject.space, subject.geometry

    def strictly_right(question: Question, point: Floats) -> bool:
        length, size = geometry.length(point), len(point)
        directions = np.vstack([np.eye(size), np.random.default_rng(0).normal(size=(8, size))])
        for near in (point, *(point + 1e-4 * length * np.vstack([directions, -directions]))):
            usable = geometry.in_range(near) and space.is_model(near)
            if not usable or not space.is_correct(question.answer, near):
                return False
        # At a corner, the only way to be wrong may be a narrow one: further into the piece.
        inner = [
            geometry.project(question.answer, question.piece, geometry.even, mu).point
            for mu in space.pool[:12]
        ]
        step = np.mean([each for each in inner if each is not None], axis=0) - point
        near = point + min(1.0, 1e-3 / max(geometry.apart(point, point + step), 1e-300)) * step
        return space.is_model(near) and space.is_correct(question.answer, near)

    def holds(question: Question) -> bool:
        point = subject.by_constraints(question.at(geometry.even)).point
        if point is not None and strictly_right(question, point):
            raise Violation(
                f"The piece {question.piece!r} holds these means, yet the answer "
                f"{question.answer!r} is right for them and for all nearby. A run there would "
                "never stop.",
                "the piece is too large, an inequality is reversed, or is_correct is too lenient.",
                answer=question.answer,
                piece=question.piece,
                mu=point,
            )
        return point is not None

    return subject.ask(holds, 50, points=subject.models)


def relaxation_covers_alternative(subject: Subject) -> str:
    """The relaxation's pieces cover every model in which its answer is wrong."""
    relaxed = _relaxation(subject.structure)
    geometry = Geometry(relaxed)

    def distance(answer: Any, piece: Any, means: Floats) -> float:
        return geometry.apart(means, geometry.project(answer, piece, geometry.even, means).point)

    cause = "the relaxation asks another question, or assumes what the structure does not."
    claim = _Claim(subject.space, geometry, subject.structure.arm_means, distance, cause)
    noise = np.random.default_rng(subject.seed).standard_normal(relaxed.n_arms)
    rough = Space(relaxed)

    def answer_of(means: Floats) -> Any:
        # Raw means need not fit the features, and can have answers that no model has.
        return rough.answer(rough.shift(means, noise * (means.tobytes()[1] % 2)))

    return claim.search(subject, answer_of, 50)


def check_relaxation(subject: Subject, checks: Iterable[Callable[[Subject], str]]) -> str:
    """Run checks on the relaxation as a structure in its own right."""
    inner = Subject(_relaxation(subject.structure), subject.seed, subject.effort / 2)
    passed = 0
    for check in checks:
        try:
            with contextlib.suppress(NotApplicable):
                check(inner)
                passed += 1
        except Violation as found:
            what = f"{inner.structure!r} fails {check.__name__}. {found.what}"
            raise Violation(what, found.cause, **found.example) from found
    return f"{passed} checks"


def _relaxation(structure: Structure) -> Structure:
    relaxed = structure.relaxation() if shortcut_applies(structure, "relaxation") else None
    if relaxed is None:
        raise NotApplicable("there is no relaxation")
    if (
        not isinstance(relaxed, Structure)
        or relaxed.features is not None
        or (relaxed.n_arms, relaxed.family) != (structure.n_arms, structure.family)
    ):
        raise Violation(
            f"relaxation returned {brief(relaxed)}.",
            "it must be a structure with the same arms and family, and no features.",
        )
    return relaxed
