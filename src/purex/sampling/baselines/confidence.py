"""The optimistic rules' intervals, {q: N_k·d(m_k, q) ≤ log t}. They carry no guarantee."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.families.divergence import GAUSSIAN, CompiledFamily, divergence, variance
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import fill


class Confidence(Struct):
    model: CompiledFamily
    low: Floats
    high: Floats


def new_confidence(model: CompiledFamily) -> Confidence:
    return Confidence(model=model, low=np.zeros(len(model.scale)), high=np.zeros(len(model.scale)))


@kernel
def reset_confidence(confidence: Confidence) -> None:
    fill(confidence.low, math.nan)
    fill(confidence.high, math.nan)


@kernel
def _edge(
    model: CompiledFamily, arm: int, mean: float, level: float, end: float, guess: float
) -> float:
    """The point toward `end` at divergence `level`, by guarded Newton steps."""
    near, far, point = mean, end, guess
    for _ in range(200):
        if not min(near, far) < point < max(near, far):
            point = 0.5 * (near + far) if far < math.inf else 2.0 * near + level / model.scale[arm]
            if point in (near, far):
                return near
        excess = divergence(model, arm, mean, point) - level
        step = excess * variance(model, arm, point) / (point - mean)
        if abs(step) <= 1e-3 * min(abs(point - mean), abs(end - point)):
            return point - step
        near, far = (near, point) if excess > 0.0 else (point, far)
        point -= step
    return near


@kernel
def update_confidence(confidence: Confidence, means: Floats, pulls: Floats, log_t: float) -> None:
    model, low, high = confidence.model, confidence.low, confidence.high
    for arm in range(len(means)):
        mean, level = means[arm], log_t / pulls[arm]
        if model.kind == GAUSSIAN:
            width = math.sqrt(2.0 * level / model.scale[arm])
            low[arm], high[arm] = mean - width, mean + width
        else:
            low[arm] = _edge(model, arm, mean, level, model.low, low[arm])
            high[arm] = _edge(model, arm, mean, level, model.high, high[arm])
