"""Anytime-valid intervals, from the one-arm mixtures (docs/guarantee.md, section 5)."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.families.divergence import CompiledFamily, divergence, variance
from purex.native.kernels import kernel
from purex.stopping.mixture.tilts import arm_cost, size_cost

# Where the range has no end, the search steps out from one standard error, by this factor each
# time. So many steps cross the whole range of floats.
_STEP_GROWTH = 4.0
_MOST_STEPS_OUT = 1000
# A variance of zero is raised to this, so that the first step has a length to grow from.
_LEAST_VARIANCE = 1e-300
# Bisection stops once the bracket is this fraction of the distance from the mean, or after more
# halvings than a float has bits.
_RELATIVE_TOLERANCE = 1e-7
_MOST_BISECTIONS = 60


@kernel
def _rejects(
    family: CompiledFamily, arm: int, count: float, mean: float, other: float, level: float
) -> bool:
    """Whether the arm's rewards rule out the mean `other`, and so the half-line beyond it."""
    overhead, tilt = arm_cost(family, arm, count, mean, other, True)
    n_finite = int(tilt >= 0.0)
    overhead += size_cost(n_finite, tilt)
    return bool(count * divergence(family, arm, mean, other) - overhead > level)


@kernel
def _find_ends(
    family: CompiledFamily, counts: Floats, means: Floats, level: float, ends: Floats, out: Floats
) -> None:
    """For each arm, a mean on the way to the range's end such that all beyond it are rejected."""
    for arm in range(len(counts)):
        end = ends[arm]
        is_unbounded = abs(end) == math.inf
        count = counts[arm]
        mean = means[arm]
        # The end of the interval lies between these two. Nothing beyond `far` is plausible.
        near = mean
        far = end
        if count > 0.0 and is_unbounded:
            step = math.sqrt(max(variance(family, arm, mean), _LEAST_VARIANCE) / count)
            for _ in range(_MOST_STEPS_OUT):
                trial = mean + math.copysign(step, end)
                if _rejects(family, arm, count, mean, trial, level):
                    far = trial
                    break
                step *= _STEP_GROWTH
        if count > 0.0 and mean != end and abs(far) < math.inf:
            for _ in range(_MOST_BISECTIONS):
                middle = 0.5 * (near + far)
                if abs(far - near) < _RELATIVE_TOLERANCE * abs(far - mean):
                    break
                if _rejects(family, arm, count, mean, middle, level):
                    far = middle
                else:
                    near = middle
        out[arm] = far


def intervals(family: CompiledFamily, counts: Floats, means: Floats, delta: float) -> Floats:
    """Intervals that hold all the means at all times, with probability 1 − δ."""
    # δ is shared among the two ends of every arm's interval.
    level = math.log(2 * len(counts)) - math.log(delta)
    ends = np.zeros((2, len(counts)))
    _find_ends(family, counts, means, level, family.lows, ends[0])
    _find_ends(family, counts, means, level, family.highs, ends[1])
    return ends.T.copy()
