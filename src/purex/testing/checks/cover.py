"""Assumption 1: that the answer map and the pieces describe the same question."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from hypothesis import strategies as st

from purex.arrays import Floats
from purex.testing.claim import Claim, own_claim
from purex.testing.findings import Violation
from purex.testing.subject import Question, Subject, choices

# The answer is tested for constancy on the way to this many other models. It must change at all
# the points tried, and they must be at least this many, before that counts as a failure.
_DIRECTIONS = 6
_MIN_DIRECTIONS = 3
# Those points are multiples of this fraction of the way, which no round boundary is likely to be.
_ODD_FRACTION = 0.0137
_SLIGHTEST_CHANGE = 1e-9
# One walk pushes a single arm up or down by one of these amounts.
_PUSHES = (4.0, -4.0, 100.0, -100.0)
# Where models are rare or sampled, up to this many pairs of a model and another's answer are tested
# one by one, at an effort of one.
_CROSSED_PAIRS = 1500
# An answer is strictly right if it stays right this many lengths away, along each axis and along
# some random directions.
_CLEARANCE = 1e-4
_RANDOM_DIRECTIONS = 8
# It must also stay right this many lengths toward the projections of this many other models.
_INWARD_STEP = 1e-3
_INWARD_MODELS = 12


def answer_is_correct(subject: Subject) -> str:
    """is_correct accepts the answer of every model."""
    space = subject.space

    def holds(mu: Floats) -> bool:
        answer = space.answer(mu)
        if not space.is_correct(answer, mu):
            raise Violation(
                "is_correct(answer(mu), mu) is false.",
                "answer and is_correct rank in different ways, or disagree on a tie.",
                answer=answer,
                mu=mu,
            )
        return True

    return subject.search(holds, subject.models, examples=60, wanted="a model")


def answer_is_locally_constant(subject: Subject) -> str:
    """Assumption 1: the answer is constant near a model that is off the boundaries."""
    space = subject.space
    pool = subject.pool

    def holds(mu: Floats, first: int) -> bool:
        # A model may well sit on a boundary, but not every point on the way to several others.
        tried = []
        for turn in range(_DIRECTIONS):
            step = pool.models[(first + 7 * turn) % len(pool.models)] - mu
            here = mu + _ODD_FRACTION * (turn + 1) * step
            # Rare models may have no others around them, but the estimates of a run will be there.
            if step.any() and (pool.rare or space.is_model(here)):
                tried.append((here, here + _SLIGHTEST_CHANGE * step))
        if len(tried) < _MIN_DIRECTIONS:
            return False
        if all(space.answer(here) != space.answer(nearby) for here, nearby in tried):
            raise Violation(
                "The answer changes under the slightest change of the means.",
                "it holds a mean or another real number. There must be finitely many answers.",
                mu=tried[0][0],
                nearby=tried[0][1],
            )
        return True

    wanted = "a model with other models around it"
    return subject.search(holds, subject.models, choices, examples=30, wanted=wanted)


def pieces_cover_alternative(subject: Subject) -> str:
    """Assumption 1: the pieces of an answer cover every model in which it is wrong."""
    pool = subject.pool
    claim = own_claim(pool)
    if pool.rare or pool.sampler is not None:
        pairs = list(itertools.product(pool.answers, pool.models))
        order = np.random.default_rng(subject.seed).permutation(len(pairs))
        for index in order[: subject.scaled(_CROSSED_PAIRS)]:
            claim.test(*pairs[index])
    seen: set[Hashable] = set()
    tried = search_for_gaps(subject, claim, subject.space.answer, seen, examples=120)
    pool.require_variety(seen)
    return f"{tried}, {len(seen.union(pool.answers))} answers"


def search_for_gaps(
    subject: Subject,
    claim: Claim,
    answer_of: Callable[[Floats], Any],
    seen: set[Hashable],
    examples: int,
) -> str:
    """Test a claim along segments between drawn models, and add their answers to `seen`."""
    space = subject.space

    def holds(mu: Floats, other: Floats, estimate: Floats, arm: int, push: float) -> bool:
        noise = push * (np.arange(len(mu)) == arm)
        pushed = space.into_domain(np.where(noise, space.shift(mu, noise), mu), depth=0.01)
        if subject.pool.flat and not subject.pool.accepts(pushed):
            pushed = mu
        seen.update(space.answer(each) for each in (mu, other, pushed) if space.is_model(each))
        answer = answer_of(claim.to_means(mu))
        walks = [
            claim.walk(answer, mu, other),
            claim.walk(answer, mu, pushed),
            claim.walk(answer_of(claim.to_means(other)), other, mu),
            # A run also tests the answers of estimates that are not models.
            claim.walk(answer_of(claim.to_means(estimate)), mu, other),
        ]
        return any(walks)

    return subject.search(
        holds,
        subject.models,
        subject.models,
        subject.estimates,
        st.integers(0, subject.structure.dimension - 1),
        st.sampled_from(_PUSHES),
        examples=examples,
        wanted="two models with different answers",
    )


def pieces_exclude_right_models(subject: Subject) -> str:
    """Assumption 1: no piece holds a model in which its answer is strictly right."""

    def holds(question: Question) -> bool:
        point = subject.by_constraints(question.at(subject.geometry.even)).point
        if point is not None and _is_strictly_right(subject, question, point):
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

    return subject.ask(holds, examples=50, points=subject.models)


def _is_strictly_right(subject: Subject, question: Question, point: Floats) -> bool:
    """Whether a point of the question's piece, and all around it, are models with its answer."""
    space = subject.space
    geometry = subject.geometry

    def is_right(mu: Floats) -> bool:
        usable = geometry.in_range(mu) and space.is_model(mu)
        return usable and space.is_correct(question.answer, mu)

    slanted = np.random.default_rng(0).normal(size=(_RANDOM_DIRECTIONS, len(point)))
    steps = _CLEARANCE * geometry.length(point) * np.vstack([np.eye(len(point)), slanted])
    if not all(map(is_right, (point, *(point + steps), *(point - steps)))):
        return False
    # At a corner, the only way to be wrong may be a narrow one: further into the piece.
    inner = [
        geometry.project(question.answer, question.piece, geometry.even, mu).point
        for mu in subject.pool.models[:_INWARD_MODELS]
    ]
    step = np.mean([each for each in inner if each is not None], axis=0) - point
    reach = max(geometry.apart(point, point + step), _INWARD_STEP)
    return is_right(point + step * (_INWARD_STEP / reach))
