"""Asking a structure for all the answers that are right under a model."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from purex.arrays import Floats
from purex.errors import StructureError, blaming
from purex.evidence.leading_answer import require_usable, select_answer
from purex.structure import Structure, defines_method

# These hooks say which answers are right. A domain does not: it only rules models out.
_QUESTION = ("answer", "is_correct", "pieces", "constraints")
# A longer list of candidates is presumed to hold the structure's own answer somewhere.
_MOST_SEARCHED = 10_000

Hook = TypeVar("Hook", bound=Callable[..., Any])


def first_is_nearly_cheapest(hook: Hook) -> Hook:
    """Mark a `candidates` whose later answers seldom save much, unless there are actions or costs.

    A run then weighs them only now and then, which keeps its rounds fast.
    """
    hook.first_is_nearly_cheapest = True  # type: ignore[attr-defined]
    return hook


def depth_of(structure: Structure, hook: str) -> int:
    """How far up the class tree a hook is defined. The object itself is at zero."""
    owners = (structure, *type(structure).__mro__)
    return next(depth for depth, owner in enumerate(owners) if hook in vars(owner))


def is_written_for_the_question(structure: Structure, hook: str) -> bool:
    """Whether a hook is defined, and no subclass has since changed which answers are right."""
    depth = depth_of(structure, hook)
    if any(depth_of(structure, other) < depth for other in _QUESTION):
        return False
    return defines_method(structure, hook)


def denies_tolerance(structure: Structure) -> bool:
    """Whether `is_tolerant` is false, and no subclass has since said what else is right."""
    if structure.is_tolerant():
        return False
    hooks = ["is_correct", *(["candidates"] if defines_method(structure, "candidates") else [])]
    return depth_of(structure, "is_tolerant") <= min(depth_of(structure, hook) for hook in hooks)


def has_candidates(structure: Structure) -> bool:
    """Whether several answers can be right, and `candidates` lists them."""
    return is_written_for_the_question(structure, "candidates") and not denies_tolerance(structure)


def first_candidates(structure: Structure, model: Floats, most: int) -> list[Hashable]:
    """The distinct answers among the first `most` that are right under the model.

    A list that lacks the structure's own answer is not one of the right answers, and is ignored.
    """
    where = f"{type(structure).__name__}.candidates"
    with blaming(where):
        answers = list(itertools.islice(structure.candidates(model.copy()), most))
    if not answers:
        raise StructureError(
            f"{where} gave no answer. Some answer is always right: if there is no such arm, it "
            "may be None. If this method is not meant to list the right answers, rename it."
        )
    for answer in answers:
        require_usable(structure, "candidates", answer)
    own, distinct = select_answer(structure, model), dict.fromkeys(answers)
    if own not in distinct:
        with blaming(where):
            more = list(itertools.islice(structure.candidates(model.copy()), _MOST_SEARCHED))
            if len(more) < _MOST_SEARCHED and own not in set(more):
                return [own]
    return list(distinct)


def is_candidate(structure: Structure, model: Floats, answer: Hashable, most: int) -> bool:
    """Whether the answer is among the first `most` that are right under the model."""
    with blaming(f"{type(structure).__name__}.candidates"):
        return answer in itertools.islice(structure.candidates(model.copy()), most)
