"""That `candidates` gives exactly the right answers, and that each has pieces that cover."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from typing import Any

from purex.arrays import Floats, brief
from purex.stopping.betting.terms import listed_answers
from purex.structure import defines_method
from purex.testing.checks.cover import search_for_gaps
from purex.testing.checks.hooks import require_label, require_pure
from purex.testing.claim import own_claim
from purex.testing.findings import NotApplicable, Violation
from purex.testing.geometry import INSIDE
from purex.testing.subject import Subject

# No more than this many candidates of one model are read.
_MOST_CANDIDATES = 2000
# Each model is tried with up to this many answers that it may have left out.
_MOST_OTHERS = 200


def candidates_are_right(subject: Subject) -> str:
    """candidates gives the answer, every other right answer, and no wrong one."""
    _require_candidates(subject)
    structure = subject.structure
    space = subject.space
    models = subject.pool.models

    def candidates_of(mu: Floats) -> list[Hashable]:
        return list(itertools.islice(structure.candidates(mu), _MOST_CANDIDATES))

    def checked_candidates(mu: Floats) -> list[Hashable]:
        require_pure("candidates", candidates_of, mu=mu)
        candidates = candidates_of(mu.copy())
        for candidate in candidates:
            require_label("candidates", candidate, mu=mu)
        if (answer := space.answer(mu)) not in candidates:
            raise Violation(
                f"The answer {brief(answer)} is not among the candidates {brief(candidates)}.",
                "the two hooks disagree on a tie, or give an answer in different forms.",
                mu=mu,
            )
        return candidates

    met = [candidate for mu in models for candidate in checked_candidates(mu)[:_MOST_OTHERS]]
    others = list(dict.fromkeys([*met, *(listed_answers(structure) or [])]))[:_MOST_OTHERS]

    def test_model(mu: Floats) -> None:
        candidates = checked_candidates(mu)
        for candidate in candidates:
            if not space.is_correct(candidate, mu):
                raise Violation(
                    f"is_correct rejects the candidate {brief(candidate)}.",
                    "the two hooks have different tolerances, or rank in different ways.",
                    mu=mu,
                )
        for other in others if len(candidates) < _MOST_CANDIDATES else ():
            if other not in candidates and _can_be_certified(subject, other, mu):
                raise Violation(
                    f"The answer {brief(other)} is right, and is not among the candidates "
                    f"{brief(candidates)}. T* would be overstated if it is the cheapest.",
                    "candidates is stricter than is_correct, or stops at the first few.",
                    mu=mu,
                )

    def holds(mu: Floats, estimate: Floats) -> bool:
        checked_candidates(estimate)
        test_model(mu)
        return True

    tried = subject.search(holds, subject.models, subject.estimates, examples=60, wanted="a model")
    for mu in models:
        test_model(mu)
    return f"{tried}, {len(others)} answers"


def _can_be_certified(subject: Subject, answer: Any, mu: Floats) -> bool:
    """Whether an answer is right, and by more than a tie."""
    geometry = subject.geometry
    return subject.space.is_correct(answer, mu) and all(
        geometry.distance(answer, piece, mu) > INSIDE for piece in geometry.candidates(answer, mu)
    )


def pieces_cover_for_candidates(subject: Subject) -> str:
    """Assumption 1: the pieces of each candidate cover every model in which it is wrong."""
    _require_candidates(subject)
    space = subject.space
    claim = own_claim(subject.pool)
    tried: set[Hashable] = set()

    def candidate_of(mu: Floats) -> Any:
        # The choice rests on a low byte of the means, which a replay repeats.
        candidate = space.candidate(mu, sum(mu.tobytes()[1::8]))
        tried.add(candidate)
        return candidate

    # `answer` may never give a candidate that comes late, so those are tried on purpose.
    for mu, other in itertools.pairwise(subject.pool.models[: subject.scaled(40)]):
        claim.test(space.candidates(mu)[-1], other)
    examples = search_for_gaps(subject, claim, candidate_of, seen=set(), examples=80)
    return f"{examples}, {len(tried)} candidates"


def _require_candidates(subject: Subject) -> None:
    if not defines_method(subject.structure, "candidates"):
        raise NotApplicable("there is no candidates")
