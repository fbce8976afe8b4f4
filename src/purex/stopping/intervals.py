"""Anytime-valid intervals, from the one-arm mixtures (docs/guarantee.md, section 5)."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.families.divergence import CompiledFamily, divergence, variance
from purex.native.kernels import kernel
from purex.stopping.mixture.tilts import arm_cost, size_cost


@kernel
def _rejects(
    model: CompiledFamily, arm: int, count: float, mean: float, other: float, level: float
) -> bool:
    cost, tilt = arm_cost(model, arm, count, mean, other, True)
    cost += size_cost(int(tilt >= 0.0), tilt)
    return bool(count * divergence(model, arm, mean, other) - cost > level)


@kernel
def _search(
    model: CompiledFamily, counts: Floats, means: Floats, level: float, end: float, out: Floats
) -> None:
    """For each arm, a mean on the way to `end` such that all beyond it are rejected."""
    for arm in range(len(counts)):
        count, mean = counts[arm], means[arm]
        near, far = mean, end
        if count > 0.0 and abs(end) == math.inf:
            step = math.sqrt(max(variance(model, arm, mean), 1e-300) / count)
            for _ in range(1000):
                if _rejects(model, arm, count, mean, mean + math.copysign(step, end), level):
                    far = mean + math.copysign(step, end)
                    break
                step *= 4.0
        if count > 0.0 and mean != end and abs(far) < math.inf:
            for _ in range(60):
                middle = 0.5 * (near + far)
                if abs(far - near) < 1e-7 * abs(far - mean):
                    break
                if _rejects(model, arm, count, mean, middle, level):
                    far = middle
                else:
                    near = middle
        out[arm] = far


def intervals(model: CompiledFamily, counts: Floats, means: Floats, delta: float) -> Floats:
    """Intervals that hold all the means at all times, with probability 1 − δ."""
    ends, level = np.zeros((2, len(counts))), math.log(2 * len(counts)) - math.log(delta)
    _search(model, counts, means, level, model.low, ends[0])
    _search(model, counts, means, level, model.high, ends[1])
    return ends.T.copy()
