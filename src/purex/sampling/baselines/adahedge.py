"""AdaHedge (de Rooij, van Erven, Grünwald and Koolen 2014): exponential weights, self-tuned.

The weights of K experts are proportional to exp(η·G_k), where G_k is an expert's cumulative gain.
The *potential* is log Σ exp(η·G_k). A round's mixability gap is the rise in the potential over η,
less the gain that the weights earned. The learning rate η is log K over the cumulative gap.
"""

from __future__ import annotations

import math

from purex.arrays import Floats
from purex.native.kernels import inline
from purex.native.vectors import largest, normalise

#: The cumulative mixability gap starts here and not at zero, so that the first rate is finite.
INITIAL_MIXABILITY_GAP = 0.01
# No weight falls below this part of the largest. An arm with none could be moved at no cost.
_LEAST_WEIGHT = 1e-9


@inline
def set_weights(cumulative_gains: Floats, rate: float, weights: Floats) -> float:
    """Set the exponential weights for these cumulative gains, and return the potential."""
    # The largest gain is taken out of each exponent, so that none overflows.
    top = largest(cumulative_gains)
    mass = 0.0
    for i in range(len(cumulative_gains)):
        weight = math.exp(rate * (cumulative_gains[i] - top))
        weights[i] = max(weight, _LEAST_WEIGHT)
        mass += weight
    normalise(weights)
    return rate * top + math.log(mass)


@inline
def add_gains(
    cumulative_gains: Floats, rate: float, weights: Floats, gains: Floats
) -> tuple[float, float]:
    """Add a round's gains. Returns the new potential, and the gain that the weights earned."""
    earned = 0.0
    for i in range(len(cumulative_gains)):
        cumulative_gains[i] += gains[i]
        earned += weights[i] * gains[i]
    top = largest(cumulative_gains)
    mass = 0.0
    for gain in cumulative_gains:
        mass += math.exp(rate * (gain - top))
    return rate * top + math.log(mass), earned
