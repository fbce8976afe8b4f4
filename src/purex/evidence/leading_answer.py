"""The leading answer: the one that is tested, and sampled for.

It is the answer of the fit, unless several are right. `pursuit.py` then chooses among them.
"""

from __future__ import annotations

from collections.abc import Hashable

from purex.arrays import Floats, brief
from purex.errors import StructureError, blaming
from purex.estimation.base import Estimator
from purex.native.callbacks import Callback, call
from purex.native.kernels import inline
from purex.native.structs import Struct
from purex.structure import Structure


def select_answer(structure: Structure, model: Floats) -> Hashable:
    """The structure's own answer if the truth is `model`: the paper's i*(μ)."""
    try:
        answer = structure.answer(model.copy())
    except Exception:
        # This is called in many rounds, and entering `blaming` costs more than most answers do.
        with blaming(f"{type(structure).__name__}.answer"):
            raise
    require_usable(structure, "answer", answer)
    return answer


def require_usable(structure: Structure, hook: str, answer: Hashable) -> None:
    """Refuse an answer that cannot be looked up."""
    try:
        hash(answer)
    except TypeError:
        raise StructureError(
            f"{type(structure).__name__}.{hook} returned {brief(answer)}, which is not hashable. "
            "Return an int, or a sorted tuple of ints."
        ) from None
    if answer != answer:
        raise StructureError(
            f"{type(structure).__name__}.{hook} returned {brief(answer)}, which does not equal "
            "itself. Return None to say that there is no such arm."
        )


class LeadingAnswer(Struct):
    """What kernels know of the leading answer. Python keeps the answer itself, in the projector.

    While every piece is at a positive distance from the estimate, the answer is still right for the
    estimate. So Python is asked again only when a piece's value is zero.
    """

    estimator: Estimator
    select: Callback  # Calls `select_answer`. If that is new, it sets `id` and `n_pieces`.
    selected_at: int  # The version of the estimate that the answer was selected for.
    id: int  # It counts the changes of answer in this run, and is zero before the first answer.
    n_pieces: int
    # With a tolerance or a domain, a better answer can appear while no value is zero. So the answer
    # is also selected again whenever all the pieces are evaluated.
    can_be_overtaken: bool
    # With several right answers, `Pursuit.review` is due at this many rewards. Otherwise never.
    review_at: float
    review: Callback

    on_demand: bool  # The structure has too many pieces to list, so only some are known.
    generate: Callback  # Adds pieces until they include the hardest. Given 1, it solves anywhere.
    # The stopping rule has a `passing_value`. The callback lists all the pieces under it, and
    # returns 0 if they are too many.
    needs_near_pieces: bool
    list_near_pieces: Callback


@inline
def reselect(leader: LeadingAnswer) -> bool:
    """Select the answer again, unless the estimate is as it was. True if the answer changed."""
    if leader.selected_at == leader.estimator.version:
        return False
    leader.selected_at = leader.estimator.version
    before = leader.id
    call(leader.select, 0)
    return leader.id != before
