"""A check of a logistic model on all arms at once (docs/guarantee.md, "A logistic link")."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import scipy

from purex.arrays import Floats
from purex.families.divergence import CompiledFamily
from purex.projection.likelihood import fit, measure, new_likelihood, precision_for, take_rewards
from purex.projection.linked import LARGEST_LOG_ODDS

# The rival of the model draws each arm's mean on its own from Beta(a, a), for one of these a.
_CONCENTRATIONS = np.array([0.5, 2.0, 8.0, 32.0])
# The prior of the closest fit is far wider than that of an estimate, whose pull along a chain of
# one-sided duels would look like a misfit.
_PRIOR_SPREAD = 1000.0
# A fit whose last step moved some log odds by more than this is not trusted.
_SETTLED = 1e-4


class ClosestFit(NamedTuple):
    """The means of the model that is closest to the rewards, and a bound under any model's loss."""

    means: Floats
    least_loss: float


def closest_fit(family: CompiledFamily, counts: Floats, means: Floats) -> ClosestFit | None:
    """The most likely logistic model, with no domain; None if it cannot be found."""
    likelihood = new_likelihood(family)
    take_rewards(likelihood, counts, means)
    precision = precision_for(likelihood, _PRIOR_SPREAD)
    if not fit(likelihood, precision):
        return None
    if not (np.abs(family.features @ likelihood.step)[counts > 0] < _SETTLED).all():
        return None
    measure(likelihood)
    fitted = family.low + (family.high - family.low) * scipy.special.expit(
        family.features @ likelihood.theta
    )
    # No θ has less of loss and penalty together, and the true one has at most this penalty.
    return ClosestFit(fitted, likelihood.loss - precision * LARGEST_LOG_ODDS**2 / 2)


def loss_at(family: CompiledFamily, counts: Floats, means: Floats, fitted: Floats) -> float:
    """Half the deviance of some fitted means."""
    seen = counts > 0
    x, p = _shares(family, means[seen]), _shares(family, fitted[seen])
    return float(
        counts[seen] @ (scipy.special.rel_entr(x, p) + scipy.special.rel_entr(1 - x, 1 - p))
    )


def most_loss(family: CompiledFamily, counts: Floats, means: Floats, level: float) -> float:
    """What the loss of the true means ever exceeds with a probability of at most `level`."""
    seen = counts > 0
    n, x = counts[seen], _shares(family, means[seen])
    a = _CONCENTRATIONS[:, None]
    rivals = (scipy.special.betaln(a + n * x, a + n * (1 - x)) - scipy.special.betaln(a, a)).sum(
        axis=1
    )
    best = n @ (scipy.special.xlogy(x, x) + scipy.special.xlogy(1 - x, 1 - x))
    return float(best - np.logaddexp.reduce(rivals) + math.log(len(rivals)) - math.log(level))


def _shares(family: CompiledFamily, means: Floats) -> Floats:
    """The means as shares of the family's range."""
    shares: Floats = np.clip((means - family.low) / (family.high - family.low), 0.0, 1.0)
    return shares
