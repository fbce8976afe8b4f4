"""That an estimate on a boundary between answers is evidence for none of them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from purex import limits
from purex.arrays import Floats
from purex.testing.findings import NotApplicable, Violation
from purex.testing.geometry import INSIDE
from purex.testing.space import last_true
from purex.testing.subject import Question, Route, Subject

# Estimates are tried from this many pairs of models, at an effort of one.
_PAIRS = 20
# A tie is tested as if after this many rewards in all, and after this many from each arm.
_FEW_REWARDS = 10.0
_MANY_REWARDS = 1e6
# A value is no evidence if it is below this multiple of what rounding can explain.
_ROUNDING_MARGIN = 10.0
# An answer that is wrong this many lengths from an estimate ties there.
_HAIR = 1e-12
# Discrete rewards are imitated by rounding the means to a multiple of one of these fractions.
_GRAINS = (1.0, 0.5, 0.25, 0.1)


def ties_are_never_decided(subject: Subject) -> str:
    """An estimate on a boundary between answers gives no evidence, however many the rewards."""
    rng = np.random.default_rng(subject.seed)
    space = subject.space
    models = subject.pool.models
    tested: set[tuple[Hashable, bytes]] = set()
    for _ in range(subject.scaled(_PAIRS)):
        start, end = (models[index] for index in rng.integers(len(models), size=2))
        discrete = _discrete_estimates(subject, start, rng)
        ties = [(space.answer(mu), mu) for mu in discrete if _is_tie(subject, mu)]
        # A run keeps its answer until the estimate is in a piece, even if another now leads.
        ties += [(space.answer(start), mu) for mu in _last_before_wrong(subject, start, end)]
        for answer, mu in ties:
            if (answer, mu.tobytes()) not in tested:
                tested.add((answer, mu.tobytes()))
                _require_undecided(subject, answer, mu, rng)
    if not tested:
        raise NotApplicable("no estimate was found on a boundary between answers")
    return f"{len(tested)} ties"


def _discrete_estimates(subject: Subject, mu: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """Points of the domain with equal or round means, as a few discrete rewards give."""
    geometry = subject.geometry
    has_ends = np.array([bool(ends) for ends in geometry.ends])
    grain = rng.choice(_GRAINS) * geometry.unit
    origin = np.where(has_ends, geometry.low, 0.0)
    rounded = origin + np.round((mu - origin) / grain) * grain
    levelled, constant = np.empty((2, len(mu)))
    for _, own in geometry.groups:
        levelled[own] = np.minimum(mu[own], np.sort(mu[own])[-2:][0])
        constant[own] = rng.choice([*geometry.ends[own[0]], mu[own[0]]])
    for estimate in (levelled, np.clip(rounded, geometry.low, geometry.high), constant):
        possible = (has_ends | ((geometry.low < estimate) & (estimate < geometry.high))).all()
        if possible and geometry.apart(estimate, geometry.fit(estimate)) <= _HAIR:
            yield estimate


def _is_tie(subject: Subject, mu: Floats) -> bool:
    """Whether the estimate is in a piece of its own answer, or a hair from where that is wrong."""
    space = subject.space
    geometry = subject.geometry
    answer = space.answer(mu)
    hairs = np.diag(_HAIR * geometry.length(mu))
    for near in (*(mu + hairs), *(mu - hairs)):
        is_model = geometry.in_range(near) and space.is_model(near)
        if is_model and not space.is_correct(answer, near) and geometry.in_domain(near):
            return True
    likeliest = itertools.islice(geometry.candidates(answer, mu), geometry.FEW_PIECES)
    return any(geometry.distance(answer, piece, mu) == 0 for piece in likeliest)


def _last_before_wrong(subject: Subject, start: Floats, end: Floats) -> Iterator[Floats]:
    """The point at which the answer of `start` turns wrong on the way to `end`, if there is one."""
    space = subject.space
    answer = space.answer(start)
    if subject.pool.flat or space.is_correct(answer, end):
        return
    step = end - start
    precision = max(_HAIR / subject.geometry.apart(start, end), 4 * np.finfo(float).eps)
    edge = last_true(lambda t: space.is_correct(answer, start + t * step), 0.0, 1.0, precision)
    before = start + edge * step
    after = start + (edge + precision) * step
    # A very long segment has too few digits to place its edge.
    is_sharp = subject.geometry.apart(before, after) <= INSIDE
    if is_sharp and space.is_model(after) and not space.is_correct(answer, after):
        yield before


def _require_undecided(subject: Subject, answer: Any, mu: Floats, rng: np.random.Generator) -> None:
    shares = rng.dirichlet(np.full(subject.structure.n_arms, 2.0))
    for weights in (_FEW_REWARDS * shares, _MANY_REWARDS * subject.geometry.even):
        limit = _ROUNDING_MARGIN * subject.negligible(Question(answer, None, weights, mu))
        for name, route in subject.routes.items():
            least = _least_value(subject, route, answer, weights, mu, limit)
            if least > limit:
                source = f"pieces_within and {name}" if subject.geometry.on_demand else name
                raise Violation(
                    f"These means are on a boundary, yet by {source} the closest piece of the "
                    f"answer {answer!r} has the value {least:.8g}, not 0. A run could declare it.",
                    "a strict inequality, a margin, or a special case for equal means. Pieces are "
                    "closed, so a tie lies in one and is its own closest point.",
                    answer=answer,
                    weights=weights,
                    mu=mu,
                )


def _least_value(
    subject: Subject, route: Route, answer: Any, weights: Floats, mu: Floats, limit: float
) -> float:
    """The least value among the pieces that a run would see, or the first that is below `limit`."""
    if subject.geometry.on_demand:
        within = subject.structure.pieces_within(answer, weights.copy(), mu.copy(), limit)
        pieces = list(itertools.islice(within, limits.MAX_CHECKED_PIECES))
    else:
        pieces = list(subject.geometry.candidates(answer, mu))
    least = math.inf
    for piece in pieces:
        least = min(least, route(Question(answer, piece, weights, mu)).value)
        if least <= limit:
            break
    return least
