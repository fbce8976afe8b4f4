"""The answers that are right under the true means, and how sure it is that there are no others."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Hashable, Iterator

import numpy as np

from purex import limits
from purex.arrays import Floats
from purex.errors import blaming
from purex.evidence.candidates import (
    denies_tolerance,
    first_candidates,
    has_candidates,
    is_written_for_the_question,
)
from purex.evidence.leading_answer import select_answer
from purex.families.distributions import distribution_of
from purex.projection.projector import Projector
from purex.structure import Structure, defines

# Each answer takes a search whose time grows with the arms. So the answers that are tried, times
# the arms, are kept under the first number; but the second number of answers is always tried.
_MOST_ANSWERS_BY_ARMS = 2_000
_FEWEST_ANSWERS = 4
# A longer list from `answers` is not read.
_MOST_LISTED = 100_000
# Other right answers are sought on the way to this many pieces, at these fractions of the way.
_PROBED_PIECES = 200
_PROBED_FRACTIONS = (0.5, 0.99, 1.01)


class Coverage(enum.Enum):
    """Whether a list holds every right answer."""

    WHOLE = enum.auto()
    #: The structure does not list them, and a search found only one.
    PRESUMED = enum.auto()
    #: The structure does not list them, and there are several.
    UNLISTED = enum.auto()
    TOO_MANY = enum.auto()


def pursued_answers(structure: Structure, mu: Floats) -> list[Hashable]:
    """The right answers that a run would choose among, or the first few of them."""
    if not has_candidates(structure):
        return [select_answer(structure, mu)]
    return first_candidates(structure, mu, _most_answers(structure))


def right_answers(projector: Projector, mu: Floats) -> tuple[list[Hashable], Coverage]:
    """The right answers, as far as they can be found and tried."""
    structure = projector.structure
    own = select_answer(structure, mu)
    most = _most_answers(structure)
    coverage = Coverage.WHOLE
    if denies_tolerance(structure):
        return [own], coverage
    if has_candidates(structure):
        found = first_candidates(structure, mu, limits.MAX_CANDIDATES + 1)
        if defines(structure, "is_correct"):  # It has the last word on what is right.
            found = _right_among(structure, mu, found, most + 1) or [own]
    elif (listed := _listed_answers(structure)) is not None:
        found = _right_among(structure, mu, [own, *listed], most + 1) or [own]
    else:
        found = _right_among(structure, mu, [own, *_neighbours(projector, mu, own)], most) or [own]
        coverage = Coverage.PRESUMED if len(found) == 1 else Coverage.UNLISTED
    return found[:most], Coverage.TOO_MANY if len(found) > most else coverage


def _most_answers(structure: Structure) -> int:
    affordable = max(_MOST_ANSWERS_BY_ARMS // structure.n_arms, _FEWEST_ANSWERS)
    return min(affordable, limits.MAX_CANDIDATES)


def _listed_answers(structure: Structure) -> list[Hashable] | None:
    if not is_written_for_the_question(structure, "answers"):
        return None
    with blaming(f"{type(structure).__name__}.answers"):
        if (given := structure.answers()) is None:
            return None
        listed = list(itertools.islice(given, _MOST_LISTED + 1))
    return listed if len(listed) <= _MOST_LISTED else None


def _right_among(
    structure: Structure, mu: Floats, answers: list[Hashable], most: int
) -> list[Hashable]:
    with blaming(f"{type(structure).__name__}.is_correct"):
        right = (each for each in dict.fromkeys(answers) if structure.is_correct(each, mu.copy()))
        return list(itertools.islice(right, most))


def _neighbours(projector: Projector, mu: Floats, answer: Hashable) -> Iterator[Hashable]:
    """The answers of models between `mu` and the nearest pieces, and just inside those."""
    structure = projector.structure
    projector.set_inputs(np.ones(structure.n_arms), mu)
    count = projector.load(answer)
    if projector.on_demand:
        count = projector.generate(projector.in_domain)
    lows, highs = distribution_of(structure.family).ranges(structure.n_arms)
    for piece in _nearest_pieces(projector, count):
        if (closest := projector.solve(piece).point) is None:
            continue
        for fraction in _PROBED_FRACTIONS:
            model = mu + fraction * (closest - mu)
            if structure.features is None:
                model = np.clip(model, lows, highs)
            yield select_answer(structure, model)


def _nearest_pieces(projector: Projector, count: int) -> list[int]:
    pieces = list(range(min(count, _MOST_LISTED)))
    if count > _PROBED_PIECES:
        pieces.sort(key=lambda piece: projector.solve(piece).value)
    return pieces[:_PROBED_PIECES]
