"""AdaHedge (de Rooij, van Erven, Grünwald and Koolen 2014): exponential weights, self-tuned."""

from __future__ import annotations

import math

from purex.arrays import Floats
from purex.native.kernels import inline
from purex.native.vectors import largest, normalise

FIRST_GAP = 0.01
_LEAST = 1e-9  # of the largest weight: an arm with none would let any piece be reached for free


@inline
def play(gains: Floats, rate: float, weights: Floats) -> float:
    """Set the weights for these cumulative gains, and return log Σ exp(rate·gain)."""
    top, mass = largest(gains), 0.0
    for i in range(len(gains)):
        weight = math.exp(rate * (gains[i] - top))
        weights[i], mass = max(weight, _LEAST), mass + weight
    normalise(weights)
    return rate * top + math.log(mass)


@inline
def learn(gains: Floats, rate: float, weights: Floats, fresh: Floats) -> tuple[float, float]:
    """Add a round's gains. Returns the new log Σ exp(rate·gain), and the gain of the weights."""
    earned, mass = 0.0, 0.0
    for i in range(len(gains)):
        gains[i] += fresh[i]
        earned += weights[i] * fresh[i]
    top = largest(gains)
    for gain in gains:
        mass += math.exp(rate * (gain - top))
    return rate * top + math.log(mass), earned
