"""The compiled form of a family: its divergence, and the formulas that go with it.

A quadratic divergence is written out here, because it is in the innermost loops. Every other goes
through the addresses of its distribution's own formulas.
"""

from __future__ import annotations

import functools
import math
from typing import Any, Protocol

import numpy as np

from purex.arrays import Floats, Matrix, as_array
from purex.errors import InputError
from purex.families.distributions import distribution_of
from purex.families.distributions.base import Formulas
from purex.families.features import directions_of
from purex.native.formulas import address_of_formula, apply, apply_for_pair
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct


class _HasScales(Protocol):
    def scales(self, n_arms: int) -> Floats: ...


class CompiledFamily(Struct):
    """How the rewards of each arm depend on the unknown. Kernels reach it as `p.model`."""

    # These four are as in `Distribution`.
    is_quadratic: bool
    in_rates: bool
    low: float
    high: float
    scale: Floats  # The factor on each arm's divergence; for Gaussians it is 1/variance.

    # The address of each of the distribution's `Formulas`.
    divergence: int
    variance: int
    derivatives: int
    tilted_mean: int
    standard_means: int
    standard_variance: int
    standard_tilt: int
    regret: int

    # With features, the means are features·θ. Without, the dimension is zero and these are empty.
    dimension: int
    features: Matrix
    feature_sizes: Floats
    hidden: Matrix  # A row for each direction of θ that no arm sees.
    hidden_error: Matrix  # A bound on the error in each of its entries.


def compile_family(
    family: _HasScales, n_arms: int, features: Matrix | None = None
) -> CompiledFamily:
    """Describe a `Family` to the kernels."""
    distribution = distribution_of(family)
    scale = as_array(f"The scales of {family!r}", family.scales(n_arms), 1)
    if scale.shape != (n_arms,) or scale.min() <= 0:
        raise InputError(f"{family!r} must give one positive scale for each arm.")
    if distribution.limits_variance and not math.isfinite(distribution.high - distribution.low):
        raise InputError(f"{family!r} must set a finite low and high.")
    compiled = CompiledFamily(
        is_quadratic=distribution.is_quadratic,
        in_rates=distribution.in_rates,
        low=distribution.low,
        high=distribution.high,
        scale=scale,
        **_addresses(distribution.formulas),
    )
    if features is not None:
        directions = directions_of(features)
        compiled.dimension = features.shape[1]
        compiled.features = np.array(features, order="C")
        compiled.feature_sizes = directions.sizes
        compiled.hidden = directions.hidden
        compiled.hidden_error = directions.error
    return compiled


@functools.cache
def _addresses(formulas: Formulas | None) -> dict[str, int]:
    named = {} if formulas is None else formulas._asdict()
    return {name: address_of_formula(formula) for name, formula in named.items()}


@inline
def divergence(model: CompiledFamily, arm: int, x: float, y: float) -> float:
    """The Kullback-Leibler divergence d(x, y) of one arm, for use in a kernel.

    Parameters
    ----------
    model
        The family, which a closed form has as `p.model`.
    arm
        The arm's index, since arms may differ in scale.
    x, y
        The estimated mean, and the mean that it is tested against.

    Returns
    -------
    float
        The divergence. It is infinite if `y` is outside the family's range.

    Examples
    --------
    >>> import purex
    >>> from purex.compiled import divergence, kernel
    >>> @kernel
    ... def cost_of_zero(p, arm):
    ...     return p.weights[arm] * divergence(p.model, arm, p.mu[arm], 0.0)
    """
    if model.is_quadratic:
        return float(0.5 * (x - y) * (x - y) * model.scale[arm])
    return float(apply(model.divergence, model.low, model.high, x, y) * model.scale[arm])


@inline
def variance(model: CompiledFamily, arm: int, y: float) -> float:
    """The variance V(y) of one arm's rewards at the mean y, for use in a kernel.

    Parameters
    ----------
    model
        The family, which a closed form has as `p.model`.
    arm
        The arm's index, since arms may differ in scale.
    y
        The mean.

    Returns
    -------
    float
        V(y). The slope of d(x, y) in y is (y − x)/V(y).

    Examples
    --------
    >>> import purex
    >>> from purex.compiled import kernel, variance
    >>> @kernel
    ... def slope_at(p, arm, y):
    ...     return p.weights[arm] * (y - p.mu[arm]) / variance(p.model, arm, y)
    """
    unit = 1.0 if model.is_quadratic else apply(model.variance, model.low, model.high, y, 0.0)
    return float(unit / model.scale[arm])


@inline
def derivatives(model: CompiledFamily, arm: int, x: float, y: float) -> tuple[float, float]:
    """The slope and curvature of d(x, y) in y, with one-sided limits at the ends of the range."""
    scale = model.scale[arm]
    if model.is_quadratic:
        return scale * (y - x), scale
    slope, curvature = apply_for_pair(model.derivatives, model.low, model.high, x, y)
    return scale * slope, scale * curvature


@inline
def tilted_mean(model: CompiledFamily, mean: float, tilt: float) -> float:
    """The y that minimises d(mean, y) − tilt·y at unit scale, where (y − mean)/V(y) = tilt."""
    if model.is_quadratic:
        return mean + tilt
    return apply(model.tilted_mean, model.low, model.high, mean, tilt)


@inline
def standard_form(
    model: CompiledFamily, arm: int, count: float, mean: float, other: float
) -> tuple[float, float, float]:
    """(n, x, y) such that an arm counts as n draws of mean x, tested against y, at unit scale.

    docs/guarantee.md, section 1, has the table. Unless the divergence is quadratic, x = 0 is the
    nearer end of the range.
    """
    scale = model.scale[arm]
    if model.is_quadratic:
        return count, 0.0, (other - mean) * math.sqrt(scale)
    x, y = apply_for_pair(model.standard_means, model.low, model.high, mean, other)
    return count * scale * (mean if model.in_rates else 1.0), x, y


@inline
def standard_variance(model: CompiledFamily, x: float) -> float:
    """V(x) in the standard form."""
    return 1.0 if model.is_quadratic else apply(model.standard_variance, 0.0, 1.0, x, 0.0)


@inline
def standard_tilt(model: CompiledFamily, x: float, y: float) -> float:
    """The size of the exponential tilt that moves the mean y to x, in the standard form."""
    return abs(x - y) if model.is_quadratic else apply(model.standard_tilt, 0.0, 1.0, x, y)


@inline
def regret(model: CompiledFamily, arm: int, count: float, mean: float) -> float:
    """The best log-likelihood of an arm's rewards, less the log marginal under a fixed prior.

    A quadratic divergence has no such prior (docs/guarantee.md, section 3).
    """
    n = count * float(model.scale[arm])
    return apply(model.regret, model.low, model.high, n, mean) if n > 0.0 else 0.0


@kernel
def _each_divergence(model: CompiledFamily, mu: Floats, lam: Floats, out: Floats) -> None:
    for arm in range(len(mu)):
        out[arm] = divergence(model, arm, mu[arm], lam[arm])


def divergences(family: _HasScales, mu: Any, lam: Any) -> Floats:
    """d(mu_k, lam_k) for each arm k."""
    x, y = np.broadcast_arrays(as_array("mu", mu, 0, 1), as_array("lam", lam, 0, 1))
    out = np.empty(x.size)
    _each_divergence(compile_family(family, x.size), x.flatten(), y.flatten(), out)
    return out.reshape(x.shape)
