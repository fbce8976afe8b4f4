"""The cover where a run will lean on it: between a model and the answers next to its own.

A run that errs nearly always gives an answer that is one piece away from the truth. Random models
seldom meet such a pair when there are many answers, so this probe goes to each in turn.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats
from purex.testing.claim import Claim, own_claim
from purex.testing.findings import NotApplicable
from purex.testing.subject import Subject

# Besides the given models, the probe starts from this many found ones at an effort of one, and
# steps across this many pieces of each.
_FOUND_MODELS = 6
_PIECES_OF_FOUND_MODELS = 8
# Around each start, it also tests one model at each of these spreads.
_NEARBY_SPREADS = (0.01, 0.1, 0.3)


def pieces_cover_neighbours(subject: Subject) -> str:
    """Assumption 1: a model lies in a piece of each wrong answer found across its own pieces."""
    claim = own_claim(subject.pool)
    rng = np.random.default_rng(subject.seed)
    starts = [(mu, _pieces_of(subject, mu)) for mu in subject.space.around]
    for mu in _found_starts(subject, rng):
        pieces = _pieces_of(subject, mu)
        chosen = rng.permutation(len(pieces))[:_PIECES_OF_FOUND_MODELS]
        starts.append((mu, [pieces[index] for index in chosen]))
    wrong = sum(_probe(subject, claim, mu, pieces, rng) for mu, pieces in starts)
    if wrong == 0:
        raise NotApplicable("no step across a piece led to a wrong answer")
    crossed = sum(len(pieces) for _, pieces in starts)
    return f"{crossed} pieces of {len(starts)} models, {wrong} answers across them"


def _pieces_of(subject: Subject, mu: Floats) -> list[Hashable]:
    return subject.geometry.labels(subject.space.answer(mu), mu)


def _found_starts(subject: Subject, rng: np.random.Generator) -> list[Floats]:
    """Half are the models with the most pieces, where one is most easily forgotten."""
    count = max(2, round(_FOUND_MODELS * subject.effort))
    models = [subject.pool.models[index] for index in rng.permutation(len(subject.pool.models))]
    richest = sorted(models, key=lambda mu: -len(_pieces_of(subject, mu)))
    return richest[: count // 2] + models[: count - count // 2]


def _probe(
    subject: Subject, claim: Claim, mu: Floats, pieces: Sequence[Any], rng: np.random.Generator
) -> int:
    """Step across these pieces of a model's answer; return the number of wrong answers met."""
    space = subject.space
    geometry = subject.geometry
    answer = space.answer(mu)
    # Uneven weights reach a piece at another point, which may have another answer.
    uneven = np.exp(rng.standard_normal(len(geometry.even)))
    neighbours: dict[Hashable, Floats] = {}
    for piece in pieces:
        for weights in (geometry.even, uneven):
            for point in reversed(space.across(answer, piece, weights, mu)):
                neighbours.setdefault(space.answer(point), point)
    neighbours.pop(answer, None)

    nearby = _nearby_models(subject, mu, rng)
    wrong = 0
    for other, point in neighbours.items():
        refuted = [claim.test(other, model) for model in (mu, *nearby)]
        wrong += any(refuted)
        # Flat models fill no segment toward such a point, so there is nothing to walk along.
        if not subject.pool.flat and geometry.in_domain(point):
            claim.walk(other, point, mu)
            claim.walk(answer, mu, point)
    return wrong


def _nearby_models(subject: Subject, mu: Floats, rng: np.random.Generator) -> list[Floats]:
    space = subject.space
    if subject.pool.flat:
        models = sorted(subject.pool.models, key=lambda other: subject.geometry.apart(mu, other))
        return models[: len(_NEARBY_SPREADS)]
    return [space.into_models(space.scatter(mu, rng, spread), mu) for spread in _NEARBY_SPREADS]
