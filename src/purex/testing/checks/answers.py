"""That `answers` keeps the promises on which the stopping rule "betting" shares out δ."""

from __future__ import annotations

from collections.abc import Hashable

from purex.arrays import Floats, brief
from purex.stopping.betting.terms import is_labelled_by_the_others, listed_answers, promises_cells
from purex.testing.findings import NotApplicable, Violation
from purex.testing.geometry import INSIDE
from purex.testing.space import last_true
from purex.testing.subject import Subject, choices

# Each drawn model is tested against the pieces of at most this many other answers.
_OTHERS_PER_MODEL = 8
# A segment is followed to within this fraction of its length from where the answer changes.
_NEAR_BOUNDARY = 1e-7


def answers_keep_their_promises(subject: Subject) -> str:
    """answers lists every answer, and a piece labelled by an answer holds all its models."""
    listed = listed_answers(subject.structure)
    if listed is None:
        raise NotApplicable("there is no answers, or it lists too many to be used")
    space = subject.space
    pool = subject.pool
    places = {answer: place for place, answer in enumerate(listed)}
    has_cells = (
        bool(listed)
        and not subject.geometry.on_demand
        and promises_cells(subject.structure, listed)
    )

    def place_of(mu: Floats) -> int:
        candidates = space.candidates(mu)
        if unlisted := [answer for answer in candidates if answer not in places]:
            raise Violation(
                f"These means have the answer {brief(unlisted[0])}, which answers does not list.",
                "the list leaves out a rare answer, or gives it in another form than answer does.",
                mu=mu,
            )
        return places[candidates[0]]

    def test_model(mu: Floats, first: int) -> None:
        place = place_of(mu)
        if has_cells:
            others = listed[:place] + listed[place + 1 :]
            for turn in range(min(len(others), _OTHERS_PER_MODEL)):
                _require_in_piece(subject, listed, others[(first + turn) % len(others)], mu)

    def holds(mu: Floats, other: Floats, estimate: Floats, first: int) -> bool:
        # A run also bets on the answers of fits that are not models.
        place_of(space.into_domain(estimate, depth=0.01))
        test_model(mu, first)
        if has_cells and not pool.flat:
            # A piece that is slightly too small misses only the models at the edge of an answer.
            edge = _last_with_answer(subject, mu, other)
            if space.is_model(edge):
                test_model(edge, first)
        return True

    drawn = (subject.models, subject.models, subject.estimates, choices)
    tried = subject.search(holds, *drawn, examples=60, wanted="a model")
    # The search may draw only some of the answers that have been found.
    for turn, mu in enumerate(pool.models):
        test_model(mu, turn * _OTHERS_PER_MODEL)
    return f"{tried}, {len(listed)} answers" + (", which label the pieces" if has_cells else "")


def _require_in_piece(
    subject: Subject, listed: list[Hashable], wrong: Hashable, mu: Floats
) -> None:
    """Require a model to lie in the piece of a wrong answer that its own answer labels."""
    if not is_labelled_by_the_others(subject.structure, listed, wrong):
        raise Violation(
            f"The pieces of {brief(listed[0])} are labelled by all the other answers, but those of "
            f"{brief(wrong)} are not.",
            "a piece is missing, or the labels match the answers by chance. Label all the answers' "
            "pieces so, or none.",
            answer=wrong,
        )
    right = subject.space.answer(mu)
    if subject.geometry.distance(wrong, right, mu) > INSIDE:
        raise Violation(
            f"These means have the answer {brief(right)}, but the piece {brief(right)} of the "
            f"answer {brief(wrong)} does not hold them.",
            "the piece is too small, its label means something other than that answer, or "
            "is_tolerant denies a tolerance. Labels that are not answers promise nothing.",
            answer=wrong,
            piece=right,
            mu=mu,
        )


def _last_with_answer(subject: Subject, start: Floats, end: Floats) -> Floats:
    """A point of the segment that has the answer of its start, and is next to one that has not."""
    answer = subject.space.answer(start)

    def has_answer(fraction: float) -> bool:
        return bool(subject.space.answer(start + fraction * (end - start)) == answer)

    if has_answer(1.0):
        return end
    return start + last_true(has_answer, 0.0, 1.0, _NEAR_BOUNDARY) * (end - start)
