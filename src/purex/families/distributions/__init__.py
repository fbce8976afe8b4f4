"""The four distributions that a family may name, each with all the formulas that differ by it."""

from __future__ import annotations

from purex.errors import InputError
from purex.families.distributions.base import Distribution
from purex.families.distributions.bernoulli import BernoulliDistribution
from purex.families.distributions.exponential import ExponentialDistribution
from purex.families.distributions.gaussian import GaussianDistribution
from purex.families.distributions.poisson import PoissonDistribution

__all__ = ["Distribution", "distribution_of"]

_BY_NAME: dict[str, type[Distribution]] = {
    "gaussian": GaussianDistribution,
    "bernoulli": BernoulliDistribution,
    "poisson": PoissonDistribution,
    "exponential": ExponentialDistribution,
}


def distribution_of(family: object) -> Distribution:
    """The distribution that a `Family` names, on that family's range."""
    kind = _BY_NAME.get(getattr(family, "divergence_name", ""))
    if kind is None:
        raise InputError(f"{family!r} must set divergence_name to one of: {', '.join(_BY_NAME)}.")
    return kind(family.low, family.high)  # type: ignore[attr-defined]
