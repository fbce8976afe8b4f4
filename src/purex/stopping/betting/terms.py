"""Which accounts a structure's promises allow, and so how many of them share δ."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from purex.actions import hides_rewards
from purex.arrays import Ints
from purex.errors import InputError, PurexError, blaming
from purex.families.distributions import distribution_of
from purex.projection.catalogue import Catalogue
from purex.projection.closed_form import Comparisons
from purex.projection.pieces import list_pieces
from purex.stopping.betting.answer_weights import log_inverse_weight
from purex.stopping.betting.backstop import share_of_bets
from purex.stopping.betting.spread import follows_spread
from purex.structure import Structure, defines_method, link_of, shortcut_applies

# A longer list of answers is ignored.
_MOST_ANSWERS = 100_000
# Where bets pay only for the number of answers, mixture pays about this many nats for each further
# arm that a piece moves, and for the number of sets of arms.
_MIXTURE_COST_OF_ARM = 2.0
# In a race among more arms than this, the leader changes too often for bets on its comparisons.
_MOST_ARMS_IN_RACE = 10


@dataclass(frozen=True)
class Terms:
    """One row of the table of accounts in docs/guarantee.md, section 6."""

    n_arms: int
    #: The share of δ that the backstop leaves to the bets.
    share: float
    #: How many accounts divide that share. It is one for cells. With None, each answer has a part
    #: that depends on its form.
    n_parts: int | None
    #: Every answer, if the accounts rest on that list.
    answers: list[Hashable] | None = None
    has_cells: bool = False

    def overhead(self, answer: Hashable) -> float:
        """By how much more than log(1/δ) the log wealths of an answer's pieces must rise."""
        if self.n_parts is None:
            return log_inverse_weight(answer, self.n_arms) - math.log(self.share)
        return math.log(self.n_parts / self.share)


def required_terms(projector: Catalogue) -> Terms:
    """The best terms for a structure. It raises if there can be no betting."""
    if reason := obstacle_to_betting(projector.structure):
        raise InputError(
            f"The stopping rule 'betting' cannot serve {projector.structure!r}: {reason}. "
            "Use 'mixture'."
        )
    structure, form = projector.structure, projector.closed_form
    terms = functools.partial(Terms, structure.n_arms, share_of_bets(projector))
    options = []
    if form is not None and form.comparisons is not None:
        options.append(terms(max(form.comparisons.count, 1)))
    if form is not None and form.shared_pieces is not None:
        options.append(terms(max(form.shared_pieces, 1)))
    if answers := listed_answers(structure):
        if not projector.on_demand and promises_cells(structure, answers):
            return terms(1, answers, has_cells=True)
        options.append(terms(max(len(answers) - 1, 1), answers))
    return min(options, key=lambda each: each.overhead(None)) if options else terms(None)


def beats_mixture(projector: Catalogue) -> bool:
    """Whether betting is likely to need fewer samples than mixture. No reward has a say."""
    structure, form = projector.structure, projector.closed_form
    # A domain that widens allows for the stated one being wrong, and bets cannot.
    if obstacle_to_betting(structure) or (form is not None and form.widen is not None):
        return False
    terms = required_terms(projector)
    if terms.has_cells:
        return True
    if form is not None and form.comparisons is not None:
        return _bets_gain_on_comparisons(projector, form.comparisons)
    overhead = terms.overhead(_some_answer(structure) if terms.n_parts is None else None)
    if projector.on_demand:
        return overhead < _MIXTURE_COST_OF_ARM * structure.n_arms
    return overhead < 2 * math.log(structure.n_arms) + _MIXTURE_COST_OF_ARM


def _bets_gain_on_comparisons(projector: Catalogue, promise: Comparisons) -> bool:
    """Both rules pay for the number of comparisons, so bets must save something else."""
    structure = projector.structure
    has_actions = defines_method(structure, "actions")
    if structure.features is not None or has_actions or follows_spread(projector):
        return True
    if promise.arms == 1:  # One tilt has no ratio to pay for.
        return False
    if promise.count < structure.n_arms <= _MOST_ARMS_IN_RACE:
        return True
    # A bet needs both its arms in the same blocks, and so a pair that matters all through the run.
    # That is likely if an answer has only a few of the comparisons, as a ranking has of neighbours.
    try:
        return projector.load(_some_answer(structure)) < promise.count
    except PurexError:
        return False


def obstacle_to_betting(structure: Structure) -> str:
    """Why there can be no betting; or an empty text."""
    if structure.family.estimates_variance or distribution_of(structure.family).in_rates:
        return "it takes neither exponential rewards nor unknown variances"
    if link_of(structure):
        return "under a logistic link a piece is not convex in the means, so no bet is safe"
    if hides_rewards(structure):
        return "a pull may leave rewards unseen, so the counts of a block cannot be planned"
    return ""


def _some_answer(structure: Structure) -> Hashable:
    """The answer for one fixed model, to show what form the answers have."""
    model = np.linspace(0.0, 1.0, structure.dimension + 2)[1:-1]
    if structure.features is None:
        lows, highs = distribution_of(structure.family).ranges(structure.n_arms)
        start = np.where(np.isfinite(lows), lows, 0.0)
        model = start + model * np.where(np.isfinite(highs), highs - start, 1.0)
    try:
        answer = structure.answer(model)
        hash(answer)
    except Exception:
        # The run itself will report a faulty hook, with the means that it failed on.
        return object()
    # None is the answer of many structures when no arm qualifies, and says nothing of the others.
    if isinstance(answer, tuple) and len(answer) in (0, structure.n_arms):
        # Likewise, sets of arms are typically neither empty nor full.
        return answer[: structure.n_arms // 2] or tuple(range(structure.n_arms // 2))
    return 0 if answer is None else answer


def listed_answers(structure: Structure) -> list[Hashable] | None:
    """The distinct answers that the hook gives; None if there is no hook, or they are too many."""
    # A structure may have an attribute of this name that was never meant as the hook.
    if not (shortcut_applies(structure, "answers") and defines_method(structure, "answers")):
        return None
    with blaming(f"{type(structure).__name__}.answers"):
        if (given := structure.answers()) is None:
            return None
        answers = list(dict.fromkeys(itertools.islice(given, _MOST_ANSWERS + 1)))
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
    places = dict(zip(answers, itertools.count()))
    return cells_of_pieces(places, answer, list_pieces(structure, answer)) is not None


def cells_of_pieces(
    places: dict[Hashable, int], answer: Hashable, labels: list[Hashable]
) -> Ints | None:
    """The place of each label among the answers; None unless they are just the other answers."""
    if len(labels) != len(places) - 1:
        return None
    try:
        cells = np.fromiter(map(places.__getitem__, labels), np.int64, len(labels))
        own = places[answer]
    except (KeyError, TypeError):
        return None
    is_met = np.zeros(len(places), dtype=bool)
    is_met[cells] = is_met[own] = True
    return cells if is_met.all() else None
