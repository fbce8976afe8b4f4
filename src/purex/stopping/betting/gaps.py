"""How large to expect a gap to be, supposing that it is positive. This affects only samples."""

from __future__ import annotations

import math

from purex.arrays import Floats
from purex.native.kernels import inline, kernel
from purex.projection.workspace import Projection, has_features

# The prior's typical gap, in standard errors of one pull of each arm that the piece moves. With
# features that is every arm, so the standard error is smaller.
_TYPICAL_GAP = 0.08
_TYPICAL_GAP_WITH_FEATURES = 0.2
# Three square roots give the ratio of one node to the next.
_NODES = 8
# The posterior is summed over this many standard errors on each side of the estimate.
_REACH = 4.0
# For an estimate far below zero the posterior is nearly exponential, and this many of its means.
_TAIL = 6.0


@kernel
def typical_gap(p: Projection, distance: float, precision: Floats) -> float:
    """The prior's typical gap, in standard errors of which the reply in `p` is `distance` away."""
    at_one_pull = 0.0
    for i in range(p.size):
        at_one_pull += 2.0 * p.gradient[i] * precision[p.arms[i]]
    typical = _TYPICAL_GAP_WITH_FEATURES if has_features(p) else _TYPICAL_GAP
    return typical * distance / math.sqrt(at_one_pull)


@inline
def remembered_gap(memory: Floats, estimate: float, typical: float) -> float:
    """`_expected_gap`, unless `memory` holds the same arguments and their result."""
    if memory[0] != estimate or memory[1] != typical:
        memory[2] = _expected_gap(estimate, typical)
        memory[0], memory[1] = estimate, typical
    return float(memory[2])


@kernel
def _expected_gap(estimate: float, typical: float) -> float:
    """The posterior mean of a gap T > 0, under the prior density c/(c + T)², where c is `typical`.

    All three are in standard errors of the estimate. The rule is the midpoint rule in log(c + T).
    """
    lowest = max(0.0, estimate - _REACH)
    highest = estimate + _REACH if estimate > -1.0 else _TAIL / (1.0 - estimate)
    ratio = math.sqrt(math.sqrt(math.sqrt((typical + highest) / (typical + lowest))))
    node = (typical + lowest) * math.sqrt(ratio)
    offset = 0.5 * min(estimate, 0.0) ** 2  # It keeps the weights from underflowing.
    weighted = 0.0
    total = 0.0
    for _ in range(_NODES):
        gap = node - typical
        weight = math.exp(offset - 0.5 * (gap - estimate) ** 2) / node
        weighted += weight * gap
        total += weight
        node *= ratio
    return weighted / total if total > 0.0 else max(estimate, 0.0)
