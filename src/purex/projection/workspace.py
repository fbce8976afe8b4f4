"""The question put to a projector, and the elementary moves from which it builds its reply."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, IntTable, Matrix, ints
from purex.families.divergence import GAUSSIAN, CompiledFamily, derivatives, divergence
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct


class Projection(Struct):
    """One projection: its inputs, and the closest point as a list of moved arms."""

    model: CompiledFamily
    mu: Floats  # the arm means
    weights: Floats
    theta: Floats  # with features: the parameter, and the inverse of Σ w_k a_k a_kᵀ/σ_k²
    inverse: Matrix
    cutoff: float  # a projector may stop at any relaxation of the piece whose value reaches this

    rows: IntTable  # what a closed form stored: a row for each piece, a table, a few numbers
    data: Matrix
    constants: Floats
    normal: Floats  # scratch, as long as θ

    piece: int
    value: float  # never above the true minimum, but for rounding; infinite if the piece is empty
    size: int  # how many arms the value depends on
    arms: Ints
    point: Floats  # their means at the closest point
    gradient: Floats  # and their divergences
    shift: Floats  # with features: the closest θ, minus `theta`
    separable: bool  # the piece is a box, so any of the arms alone gives a valid bound


def new_projection(model: CompiledFamily) -> Projection:
    """A workspace with room for any reply."""
    n_arms = len(model.scale)
    return Projection(
        model=model,
        cutoff=math.inf,
        arms=ints(n_arms),
        point=np.zeros(n_arms),
        gradient=np.zeros(n_arms),
        normal=np.zeros(model.dimension),
        shift=np.zeros(model.dimension),
    )


@inline
def clear(p: Projection) -> None:
    """Start again from the point `mu` itself."""
    p.value, p.size, p.separable = 0.0, 0, False
    for i in range(p.model.dimension):
        p.shift[i] = 0.0


@inline
def move(p: Projection, arm: int, mean: float) -> None:
    """Put an arm at `mean` in the closest point. Move each arm at most once."""
    n = p.size
    if n >= len(p.arms) or not 0 <= arm < len(p.arms):
        raise IndexError("a closed form moved an arm twice, or one that does not exist")
    cost = divergence(p.model, arm, p.mu[arm], mean)
    p.arms[n], p.point[n], p.gradient[n] = arm, mean, cost
    p.size = n + 1
    if p.weights[arm] > 0.0:
        p.value += p.weights[arm] * cost


@inline
def swap(p: Projection, upper: int, lower: int, margin: float) -> None:
    """Project on {λ[lower] ≥ λ[upper] + margin}."""
    top, bottom = p.mu[upper], p.mu[lower]
    gap = (top - bottom) + margin
    if gap <= 0.0:
        return
    if margin != 0.0 and p.model.kind != GAUSSIAN:
        _swap_apart(p, upper, lower, margin)
        return
    pull_up = p.weights[upper] * p.model.scale[upper]
    pull_down = p.weights[lower] * p.model.scale[lower]
    total = pull_up + pull_down
    if pull_up >= pull_down:  # measure from the arm that moves less
        level = top - gap * (pull_down / total if total > 0.0 else 0.5)
    else:
        level = bottom - margin + gap * (pull_up / total)
    move(p, upper, level)
    move(p, lower, level + margin)


@kernel
def _swap_apart(p: Projection, upper: int, lower: int, margin: float) -> None:
    """A swap with a margin: the root of an increasing function, by guarded Newton steps."""
    model, top, bottom = p.model, p.mu[upper], p.mu[lower]
    if margin > model.high - model.low:
        p.value = math.inf
        return
    left = max(bottom - margin, model.low)
    right = min(top, model.high - margin)
    if left > right:  # The means are outside the piece only by rounding.
        return
    span = right - left
    level = left + 0.5 * span
    for _ in range(200):
        slope_a, bend_a = derivatives(model, upper, top, level)
        slope_b, bend_b = derivatives(model, lower, bottom, level + margin)
        slope = p.weights[upper] * slope_a + p.weights[lower] * slope_b
        step = slope / (p.weights[upper] * bend_a + p.weights[lower] * bend_b)
        if slope > 0.0:
            right = level
        else:
            left = level
        room = min(span, level - model.low, model.high - margin - level)
        if abs(step) <= 1e-9 * room or right - left <= 1e-15 * span:
            break
        level = level - step if left < level - step < right else 0.5 * (left + right)
    move(p, upper, level)
    move(p, lower, min(level + margin, model.high))


@inline
def half_space(p: Projection, level: float) -> None:
    """With features, project on {θ: p.normal·θ ≥ level}."""
    normal, shift, inverse, hidden = p.normal, p.shift, p.inverse, p.model.hidden
    d = len(normal)
    gap = level
    is_zero = True
    for i in range(d):
        gap -= normal[i] * p.theta[i]
        is_zero = is_zero and normal[i] == 0.0
    if gap <= 0.0:
        return
    for h in range(len(hidden)):
        along, error = 0.0, 0.0
        for i in range(d):
            along += hidden[h, i] * normal[i]
            error += p.model.hidden_error[h, i] * abs(normal[i])
        if abs(along) > error:  # θ can cross unseen by any arm.
            for i in range(d):
                shift[i] = hidden[h, i] * gap / along
            return
    if is_zero:
        p.value = math.inf
        return
    for i in range(d):
        if normal[i] != 0.0:
            for j in range(d):
                shift[j] += inverse[i, j] * normal[i]
    spread = 0.0
    for i in range(d):
        spread += shift[i] * normal[i]
    step = gap / spread
    for i in range(d):
        shift[i] *= step
    p.value = 0.5 * gap * step


@kernel
def list_arms(p: Projection) -> None:
    """With features, fill in the arms' means and divergences from `shift`."""
    features, shift, scale = p.model.features, p.shift, p.model.scale
    arms, point, gradient, mu = p.arms, p.point, p.gradient, p.mu
    for arm in range(len(features)):
        change = 0.0
        for i in range(len(shift)):
            change += features[arm, i] * shift[i]
        arms[arm], point[arm] = arm, mu[arm] + change
        gradient[arm] = 0.5 * change * change * scale[arm]
    p.size = len(features)
