"""The four distributions that a family may name, each with all the formulas that differ by it."""

from __future__ import annotations

from collections.abc import Sequence

from purex.errors import InputError
from purex.families.distributions.base import Distribution
from purex.families.distributions.bernoulli import BernoulliDistribution
from purex.families.distributions.exponential import ExponentialDistribution
from purex.families.distributions.gaussian import GaussianDistribution
from purex.families.distributions.mixed import MIXED, MixedDistribution
from purex.families.distributions.poisson import PoissonDistribution

__all__ = ["Distribution", "distribution_of", "is_mixed"]

_BY_NAME: dict[str, type[Distribution]] = {
    "gaussian": GaussianDistribution,
    "bernoulli": BernoulliDistribution,
    "poisson": PoissonDistribution,
    "exponential": ExponentialDistribution,
}


def distribution_of(family: object) -> Distribution:
    """The distribution that a `Family` names, on that family's range."""
    name = getattr(family, "divergence_name", "")
    if name == MIXED and hasattr(family, "families"):
        return _of_each(family.families)
    kind = _BY_NAME.get(name)
    if kind is None:
        raise InputError(f"{family!r} must set divergence_name to one of: {', '.join(_BY_NAME)}.")
    return kind(family.low, family.high)  # type: ignore[attr-defined]


def _of_each(families: Sequence[object]) -> Distribution:
    """The distribution of arms with these families. Families that differ may name the same one."""
    kinds: list[Distribution] = []
    place_by_formula: dict[tuple[type, float, float], int] = {}
    place_by_id = {}
    for key, family in {id(family): family for family in families}.items():
        kind = distribution_of(family)
        place_by_id[key] = place_by_formula.setdefault(
            (type(kind), kind.low, kind.high), len(kinds)
        )
        if place_by_id[key] == len(kinds):
            kinds.append(kind)
    if len(kinds) == 1:
        return kinds[0]
    return MixedDistribution(kinds, [place_by_id[id(family)] for family in families])


def is_mixed(family: object) -> bool:
    """Whether the arms' divergences differ by more than their scales."""
    if getattr(family, "divergence_name", "") != MIXED:
        return False
    return isinstance(distribution_of(family), MixedDistribution)
