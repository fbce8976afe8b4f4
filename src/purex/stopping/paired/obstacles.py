"""Which questions shared items can serve, and how δ is divided among their pieces."""

from __future__ import annotations

import copy
import dataclasses

from purex.actions import hides_rewards
from purex.errors import InputError, blaming
from purex.families import Gaussian
from purex.families.mixed import members_of
from purex.projection.projector import Projector
from purex.stopping.betting.terms import Terms, required_terms
from purex.stopping.paired.inequalities import InequalityReader, refusal
from purex.stopping.paired.laws import neutral_means, new_laws
from purex.structure import Structure, defines


def obstacle(structure: Structure) -> str:
    """Why the structure cannot be asked on shared items; or an empty text."""
    try:
        require_suitable(structure)
        means = neutral_means(new_laws(structure.family, structure.n_arms))
        with blaming(f"{type(structure).__name__}.answer"):
            answer = structure.answer(means)
        InequalityReader(structure).pieces_of(answer)
    except InputError as error:
        return str(error)
    return ""


def require_suitable(structure: Structure) -> None:
    """Refuse what can be refused without reading a piece."""
    if structure.features is not None:
        raise refusal(structure, "means over a set of items are not exactly linear in features")
    if hides_rewards(structure):
        raise refusal(structure, "a pull may leave rewards unseen, so arms would not share items")
    if not defines(structure, "constraints"):
        raise refusal(structure, "it defines no constraints, from which the inequalities are read")
    for family, _ in members_of(structure.family, structure.n_arms):
        if family.divergence_name not in ("bernoulli", "gaussian"):
            raise InputError(
                f"Shared items need bounded or Gaussian rewards; got {family!r}. Use "
                "Bounded(0, limit) if the rewards have a limit, or leave out items."
            )


def terms_on_items(structure: Structure, projector: Projector) -> Terms:
    """How δ is shared. There is no backstop, so the bets have all of it."""
    if structure.family.estimates_variance:
        # The promises are about the pieces, and do not depend on the variances.
        structure = copy.copy(structure)
        structure.family = Gaussian()
        projector = Projector(structure, projector.method)
    return dataclasses.replace(required_terms(projector), share=1.0)
