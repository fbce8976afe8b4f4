"""The link between a structure's features and its arms' means."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from purex.arrays import brief
from purex.errors import InputError
from purex.families import Bernoulli, Family
from purex.families.distributions import distribution_of, is_mixed
from purex.families.mixed import Families, as_family

if TYPE_CHECKING:
    from purex.structure import Structure

#: This is the one value of `link`.
LOGISTIC = "logistic"


def link_of(structure: Structure) -> str | None:
    """The `link` that a structure was given. Only a link lets features go with other rewards."""
    is_linear = structure.features is None or distribution_of(structure.family).is_quadratic
    return None if is_linear else LOGISTIC


def family_for_link(link: Any, family: Families, features: Any, n_arms: int) -> Family:
    """The family of a structure with a link, if the two can go together."""
    if not (isinstance(link, str) and link == LOGISTIC):
        raise InputError(f"link must be {LOGISTIC!r} or None; got {brief(link)}.")
    if features is None:
        raise InputError("A link needs features: the log odds of the arms are features @ θ.")
    made = as_family(Bernoulli() if family is None else family, n_arms)
    is_bounded = not is_mixed(made) and distribution_of(made).limits_variance
    if not is_bounded or (made.scales(n_arms) != 1).any():
        raise InputError(f"A logistic link needs Bernoulli rewards, or one Bounded; got {made!r}.")
    return made
