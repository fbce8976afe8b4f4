"""The compiled form of a family: its divergence, and the formulas that go with it.

A quadratic divergence is written out here, because it is in the innermost loops. Every other goes
through the addresses of its distribution's own formulas. If the arms have different distributions,
those addresses and the ranges are looked up by arm.
"""

from __future__ import annotations

import functools
import math
from typing import Any, Protocol

import numpy as np

from purex.arrays import Floats, Ints, IntTable, Matrix, as_array
from purex.errors import InputError
from purex.families.distributions import distribution_of
from purex.families.distributions.base import Formulas
from purex.families.distributions.mixed import MixedDistribution
from purex.families.features import directions_of
from purex.native.formulas import address_of_formula, apply, apply_for_pair
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

# These are the columns of `CompiledFamily.formulas`, in the order of `Formulas`.
(
    _DIVERGENCE,
    _VARIANCE,
    _DERIVATIVES,
    _TILTED_MEAN,
    _STANDARD_MEANS,
    _STANDARD_VARIANCE,
    _STANDARD_TILT,
    _REGRET,
) = range(len(Formulas._fields))


class _HasScales(Protocol):
    def scales(self, n_arms: int) -> Floats: ...


class CompiledFamily(Struct):
    """How the rewards of each arm depend on the unknown. Kernels reach it as `p.model`."""

    # These four are as in `Distribution`, and hold for the arms together: all are quadratic, some
    # are in rates, and the range spans every arm's. For one arm, see `low_of` and its like.
    is_quadratic: bool
    in_rates: bool
    low: float
    high: float
    scale: Floats  # The factor on each arm's divergence; for Gaussians it is 1/variance.

    is_mixed: bool  # The arms have different distributions.
    lows: Floats
    highs: Floats

    # If the arms share a distribution, these are the addresses of its `Formulas`.
    divergence: int
    variance: int
    derivatives: int
    tilted_mean: int
    standard_means: int
    standard_variance: int
    standard_tilt: int
    regret: int

    # If they do not, each of these has an entry for each arm.
    kinds: Ints  # Two arms have the same number here just when they share a distribution.
    arms_in_rates: Ints
    formulas: IntTable  # The row of a quadratic arm is zero.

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
    kinds = distribution.kinds if isinstance(distribution, MixedDistribution) else [distribution]
    if any(kind.limits_variance and not math.isfinite(kind.high - kind.low) for kind in kinds):
        raise InputError(f"{family!r} must set a finite low and high.")
    lows, highs = distribution.ranges(n_arms)
    compiled = CompiledFamily(
        is_quadratic=distribution.is_quadratic,
        in_rates=distribution.in_rates,
        low=lows.min(),
        high=highs.max(),
        scale=scale,
        lows=lows,
        highs=highs,
        **_addresses(distribution.formulas),
    )
    if isinstance(distribution, MixedDistribution):
        rows = [[_addresses(k.formulas).get(name, 0) for name in Formulas._fields] for k in kinds]
        rates = [kind.in_rates for kind in kinds]
        compiled.is_mixed = True
        compiled.kinds = distribution.kind_of
        compiled.arms_in_rates = np.array(rates, dtype=np.int64)[distribution.kind_of]
        compiled.formulas = np.array(rows, dtype=np.int64)[distribution.kind_of]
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
def low_of(model: CompiledFamily, arm: int) -> float:
    """The least mean that an arm can have, for use in a kernel.

    Parameters
    ----------
    model
        The family, which a closed form has as `p.model`.
    arm
        The arm's index, since arms may differ in family.

    Returns
    -------
    float
        The lower end of the arm's range, which may be minus infinity.

    Examples
    --------
    >>> import purex
    >>> from purex.compiled import kernel, low_of
    >>> @kernel
    ... def room_below(p, arm):
    ...     return p.mu[arm] - low_of(p.model, arm)
    """
    return float(model.lows[arm]) if model.is_mixed else model.low


@inline
def high_of(model: CompiledFamily, arm: int) -> float:
    """The greatest mean that an arm can have, for use in a kernel.

    Parameters
    ----------
    model
        The family, which a closed form has as `p.model`.
    arm
        The arm's index, since arms may differ in family.

    Returns
    -------
    float
        The upper end of the arm's range, which may be infinity.

    Examples
    --------
    >>> import purex
    >>> from purex.compiled import high_of, kernel
    >>> @kernel
    ... def room_above(p, arm):
    ...     return high_of(p.model, arm) - p.mu[arm]
    """
    return float(model.highs[arm]) if model.is_mixed else model.high


@inline
def is_quadratic(model: CompiledFamily, arm: int) -> bool:
    """Whether an arm's divergence is a Gaussian's, for use in a kernel.

    Parameters
    ----------
    model
        The family, which a closed form has as `p.model`.
    arm
        The arm's index, since arms may differ in family.

    Returns
    -------
    bool
        True if d(x, y) is (x − y)²/2 times `model.scale[arm]`.

    Examples
    --------
    >>> import purex
    >>> from purex.compiled import is_quadratic, kernel
    >>> @kernel
    ... def both_quadratic(p, a, b):
    ...     return is_quadratic(p.model, a) and is_quadratic(p.model, b)
    """
    if model.is_quadratic:
        return True
    return bool(model.formulas[arm, _DIVERGENCE] == 0) if model.is_mixed else False


@inline
def in_rates(model: CompiledFamily, arm: int) -> bool:
    """Whether an arm's divergence is convex in its rate, and not in its mean."""
    return bool(model.arms_in_rates[arm] if model.is_mixed else model.in_rates)


@inline
def is_count(model: CompiledFamily, arm: int) -> bool:
    """Whether an arm's divergence is Poisson's, which grows only linearly as its mean rises."""
    is_unbounded = high_of(model, arm) == math.inf
    return is_unbounded and not (is_quadratic(model, arm) or in_rates(model, arm))


@inline
def are_alike(model: CompiledFamily, arm: int, other: int) -> bool:
    """Whether two arms' divergences differ only in scale, so that they meet at a weighted mean."""
    return bool(model.kinds[arm] == model.kinds[other]) if model.is_mixed else True


@inline
def _formula(model: CompiledFamily, arm: int, column: int, shared: int) -> int:
    """The address of one of an arm's formulas. `shared` is that address if the arms are alike."""
    return int(model.formulas[arm, column]) if model.is_mixed else shared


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
    if is_quadratic(model, arm):
        return float(0.5 * (x - y) * (x - y) * model.scale[arm])
    formula = _formula(model, arm, _DIVERGENCE, model.divergence)
    return float(apply(formula, low_of(model, arm), high_of(model, arm), x, y) * model.scale[arm])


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
    if is_quadratic(model, arm):
        return float(1.0 / model.scale[arm])
    formula = _formula(model, arm, _VARIANCE, model.variance)
    return float(apply(formula, low_of(model, arm), high_of(model, arm), y, 0.0) / model.scale[arm])


@inline
def derivatives(model: CompiledFamily, arm: int, x: float, y: float) -> tuple[float, float]:
    """The slope and curvature of d(x, y) in y, with one-sided limits at the ends of the range."""
    scale = model.scale[arm]
    if is_quadratic(model, arm):
        return scale * (y - x), scale
    formula = _formula(model, arm, _DERIVATIVES, model.derivatives)
    slope, curvature = apply_for_pair(formula, low_of(model, arm), high_of(model, arm), x, y)
    return scale * slope, scale * curvature


@inline
def tilted_mean(model: CompiledFamily, arm: int, mean: float, tilt: float) -> float:
    """The y that minimises d(mean, y) − tilt·y at unit scale, where (y − mean)/V(y) = tilt."""
    if is_quadratic(model, arm):
        return mean + tilt
    formula = _formula(model, arm, _TILTED_MEAN, model.tilted_mean)
    return apply(formula, low_of(model, arm), high_of(model, arm), mean, tilt)


@inline
def standard_form(
    model: CompiledFamily, arm: int, count: float, mean: float, other: float
) -> tuple[float, float, float]:
    """(n, x, y) such that an arm counts as n draws of mean x, tested against y, at unit scale.

    docs/guarantee.md, section 1, has the table. Unless the divergence is quadratic, x = 0 is the
    nearer end of the range.
    """
    scale = model.scale[arm]
    if is_quadratic(model, arm):
        return count, 0.0, (other - mean) * math.sqrt(scale)
    formula = _formula(model, arm, _STANDARD_MEANS, model.standard_means)
    x, y = apply_for_pair(formula, low_of(model, arm), high_of(model, arm), mean, other)
    return count * scale * (mean if in_rates(model, arm) else 1.0), x, y


@inline
def standard_variance_of(model: CompiledFamily, arm: int, x: float) -> float:
    """V(x) in an arm's standard form."""
    if is_quadratic(model, arm):
        return 1.0
    return apply(
        _formula(model, arm, _STANDARD_VARIANCE, model.standard_variance), 0.0, 1.0, x, 0.0
    )


@inline
def standard_tilt_of(model: CompiledFamily, arm: int, x: float, y: float) -> float:
    """The size of the exponential tilt that moves the mean y to x, in an arm's standard form."""
    if is_quadratic(model, arm):
        return abs(x - y)
    return apply(_formula(model, arm, _STANDARD_TILT, model.standard_tilt), 0.0, 1.0, x, y)


@inline
def regret(model: CompiledFamily, arm: int, count: float, mean: float) -> float:
    """The best log-likelihood of an arm's rewards, less the log marginal under a fixed prior.

    A quadratic divergence has no such prior (docs/guarantee.md, section 3), so it has no bound.
    """
    n = count * float(model.scale[arm])
    if n <= 0.0:
        return 0.0
    if is_quadratic(model, arm):
        return math.inf
    formula = _formula(model, arm, _REGRET, model.regret)
    return apply(formula, low_of(model, arm), high_of(model, arm), n, mean)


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
