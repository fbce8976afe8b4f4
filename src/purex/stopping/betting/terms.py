"""Which accounts a structure's promises allow, and so how many of them share δ."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from dataclasses import dataclass

from purex.errors import blaming
from purex.families.distributions import distribution_of
from purex.projection.pieces import list_pieces
from purex.projection.projector import Projector
from purex.structure import Structure, shortcut_applies

# A longer list of answers is ignored.
_MOST_ANSWERS = 100_000


@dataclass(frozen=True)
class Terms:
    """One row of the table of accounts in docs/guarantee.md, section 6."""

    #: How many accounts share δ. It is one for cells.
    n_shares: int
    #: Every answer, if the accounts rest on that list.
    answers: list[Hashable] | None = None
    has_cells: bool = False


def terms_for(projector: Projector) -> Terms | str:
    """The best terms for a structure, or the reason why there can be no betting."""
    structure = projector.structure
    if structure.family.estimates_variance or distribution_of(structure.family).in_rates:
        return "it takes neither exponential rewards nor unknown variances"
    if projector.on_demand:
        return "its pieces come on demand"
    form = projector.closed_form
    if form is not None and form.widen is not None:
        return "its domain widens with the rewards, and a bet must be against a fixed set"

    options = []
    if form is not None and form.comparisons is not None:
        options.append(Terms(max(form.comparisons.count, 1)))
    if answers := listed_answers(structure):
        if promises_cells(structure, answers):
            return Terms(1, answers, has_cells=True)
        options.append(Terms(max(len(answers) - 1, 1), answers))
    if not options:
        return "it neither lists its answers nor promises comparisons"
    return min(options, key=lambda terms: terms.n_shares)


def listed_answers(structure: Structure) -> list[Hashable] | None:
    """The distinct answers that the hook gives; None if there is no hook, or they are too many."""
    # A structure may have an attribute of this name that was never meant as the hook.
    if not (shortcut_applies(structure, "answers") and callable(structure.answers)):
        return None
    with blaming(f"{type(structure).__name__}.answers"):
        answers = list(dict.fromkeys(itertools.islice(structure.answers(), _MOST_ANSWERS + 1)))
    return answers if len(answers) <= _MOST_ANSWERS else None


def promises_cells(structure: Structure, answers: list[Hashable]) -> bool:
    """Whether the structure promises that each piece holds the cell of its label."""
    # In a subclass that inherits the list, `is_tolerant` is only a hint about speed.
    if structure.is_tolerant() or not shortcut_applies(structure, "answers", "is_tolerant"):
        return False
    # One answer's labels may match by accident, so three are tried. The rest are checked when met.
    tried = [*answers[:2], answers[-1]]
    return all(is_labelled_by_the_others(structure, answers, answer) for answer in tried)


def is_labelled_by_the_others(
    structure: Structure, answers: list[Hashable], answer: Hashable
) -> bool:
    """Whether an answer has one piece for each other answer, labelled by it."""
    labels = list_pieces(structure, answer)
    return len(labels) == len(answers) - 1 and {*labels, answer} == set(answers)
