"""The compiled form of a family: its divergence and variance."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from purex.arrays import Floats, Matrix, as_array
from purex.errors import InputError
from purex.families.base import Family
from purex.families.features import directions_of
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

GAUSSIAN, BERNOULLI, POISSON, EXPONENTIAL = range(4)
_KINDS = {
    "gaussian": GAUSSIAN,
    "bernoulli": BERNOULLI,
    "poisson": POISSON,
    "exponential": EXPONENTIAL,
}


class CompiledFamily(Struct):
    """How rewards depend on the unknown."""

    kind: int
    low: float
    high: float
    scale: Floats  # the factor on each arm's divergence; 1/variance for Gaussians
    dimension: int  # of θ; 0 without features
    features: Matrix
    feature_sizes: Floats
    hidden: Matrix  # A row for each direction of θ that no arm sees.
    hidden_error: Matrix  # A bound on the error in each of its entries.


def compile_family(family: Family, n_arms: int, features: Matrix | None = None) -> CompiledFamily:
    """Describe a family to the kernels."""
    kind = _KINDS.get(getattr(family, "divergence_name", ""))
    if kind is None:
        raise InputError(f"{family!r} must set divergence_name to one of: {', '.join(_KINDS)}.")
    scale = as_array(f"The scales of {family!r}", family.scales(n_arms), 1)
    if scale.shape != (n_arms,) or scale.min() <= 0:
        raise InputError(f"{family!r} must give one positive scale for each arm.")
    if kind == BERNOULLI and not math.isfinite(family.high - family.low):
        raise InputError(f"{family!r} must set a finite low and high.")
    low = {GAUSSIAN: -math.inf, BERNOULLI: family.low}.get(kind, 0.0)
    model = CompiledFamily(
        kind=kind, low=low, high=family.high if kind == BERNOULLI else math.inf, scale=scale
    )
    if features is not None:
        model.dimension, model.features = features.shape[1], np.array(features, order="C")
        directions = directions_of(features)
        model.feature_sizes = directions.sizes
        model.hidden = directions.hidden
        model.hidden_error = directions.error
    return model


@inline
def _deviance(x: float, y: float, gap: float) -> float:
    """x log(x/y) − x + y, given gap = x − y, without cancellation when x is near y."""
    if x <= 0.0:
        return y if y >= 0.0 else math.inf
    if y <= 0.0:
        return math.inf
    v = gap / (x + y)
    if abs(v) > 0.15:
        return x * math.log(x / y) - gap
    s = v * v
    s2 = s * s
    head = 1 / 3 + s * (1 / 5) + s2 * (1 / 7 + s * (1 / 9))
    tail = 1 / 11 + s * (1 / 13) + s2 * (1 / 15 + s * (1 / 17) + s2 * (1 / 19))
    return v * (gap + 2.0 * x * s * (head + s2 * s2 * tail))


@kernel
def _skewed_divergence(model: CompiledFamily, x: float, y: float) -> float:
    if model.kind == BERNOULLI:
        low, high = model.low, model.high
        both = _deviance(x - low, y - low, x - y) + _deviance(high - x, high - y, y - x)
        return both / (high - low)
    if model.kind == POISSON:
        return _deviance(x, y, x - y)
    return _deviance(y, x, y - x) / y if y > 0.0 else math.inf


@inline
def divergence(model: CompiledFamily, arm: int, x: float, y: float) -> float:
    """d(x, y) for one arm; infinite if y is out of range."""
    if model.kind == GAUSSIAN:
        return float(0.5 * (x - y) * (x - y) * model.scale[arm])
    return float(_skewed_divergence(model, x, y) * model.scale[arm])


@inline
def variance(model: CompiledFamily, arm: int, y: float) -> float:
    """V(y), such that the slope of d(x, y) in y is (y − x)/V(y)."""
    unit = 1.0
    if model.kind == BERNOULLI:
        unit = (y - model.low) * (model.high - y)
    elif model.kind == POISSON:
        unit = y
    elif model.kind == EXPONENTIAL:
        unit = y * y
    return float(unit / model.scale[arm])


@kernel
def derivatives(model: CompiledFamily, arm: int, x: float, y: float) -> tuple[float, float]:
    """The slope and curvature of d(x, y) in y, with one-sided limits at the ends of the range."""
    scale = model.scale[arm]
    if model.kind == GAUSSIAN:
        return scale * (y - x), scale
    if model.kind == EXPONENTIAL:
        return scale * (y - x) / (y * y), scale * (2.0 * x - y) / (y * y * y)
    low, high = model.low, model.high
    below = (x - low) / (y - low) if x > low else 0.0
    bend = below / (y - low) if x > low else 0.0
    if model.kind == POISSON:
        return scale * ((y - x) / y if x > low else 1.0), scale * bend
    above = (high - x) / (high - y) if x < high else 0.0
    bend += above / (high - y) if x < high else 0.0
    if low < x < high:
        return (y - x) / variance(model, arm, y), scale * bend / (high - low)
    return scale * (above - below) / (high - low), scale * bend / (high - low)


@kernel
def _each_divergence(model: CompiledFamily, mu: Floats, lam: Floats, out: Floats) -> None:
    for arm in range(len(mu)):
        out[arm] = divergence(model, arm, mu[arm], lam[arm])


def divergences(family: Family, mu: Any, lam: Any) -> Floats:
    """d(mu_k, lam_k) for each arm k."""
    x, y = np.broadcast_arrays(as_array("mu", mu, 0, 1), as_array("lam", lam, 0, 1))
    out = np.empty(x.size)
    _each_divergence(compile_family(family, x.size), x.flatten(), y.flatten(), out)
    return out.reshape(x.shape)
