"""How much of a projection's value could be due to rounding in the means."""

from __future__ import annotations

from purex.native.kernels import kernel
from purex.projection.workspace import Projection

# A mean is known to within this fraction of its size, at best.
_MEAN_ROUNDING = 4.5e-16


@kernel
def rounding_charge(p: Projection) -> float:
    """All that rounding in the means could have added to the value of the listed arms."""
    family = p.model
    charge = 0.0
    for i in range(p.size):
        arm = p.arms[i]
        size = abs(p.mu[arm])
        for j in range(family.dimension):
            size += abs(family.features[arm, j] * p.theta[j])
        if p.weights[arm] > 0.0 and p.point[i] != p.mu[arm]:
            # The term is about quadratic in the arm's move, so its slope is twice it over the move.
            term = p.weights[arm] * p.gradient[i]
            charge += 2.0 * term * min(_MEAN_ROUNDING * size / abs(p.point[i] - p.mu[arm]), 1.0)
    return charge
