"""The five built-in families."""

from __future__ import annotations

from typing import Any

import numpy as np

from purex.arrays import Floats, Ints, as_array, as_number
from purex.errors import InputError
from purex.families.base import Family


class Gaussian(Family):
    """Normal rewards; with known variances, any sub-Gaussian rewards.

    `variances` is one number, one for each arm, or "unknown". With "unknown", `true_variances`
    serve only to draw simulated rewards and to compute the lower bound.
    """

    divergence_name = "gaussian"

    def __init__(self, variances: Any = 1.0, *, true_variances: Any = None) -> None:
        self.estimates_variance = isinstance(variances, str) and variances == "unknown"
        if true_variances is not None and not self.estimates_variance:
            raise InputError('true_variances goes only with variances="unknown".')
        if self.estimates_variance:
            variances = 1.0 if true_variances is None else true_variances
        known = as_array("variances", variances, 0, 1)
        if not ((known > 1e-300) & (known < 1e300)).all():
            raise InputError(f"variances must be positive; got {known.tolist()}.")
        self.true_variances: float | Floats = known if known.ndim else float(known)
        self.variances = "unknown" if self.estimates_variance else self.true_variances

    def scales(self, n_arms: int) -> Floats:
        if np.ndim(self.true_variances) and np.size(self.true_variances) != n_arms:
            raise InputError(
                f"There are {np.size(self.true_variances)} variances for {n_arms} arms."
            )
        return np.ones(n_arms) / self.true_variances

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        variances = self.true_variances
        spread = np.sqrt(variances if isinstance(variances, float) else variances[arms])
        return np.asarray(means + spread * rng.standard_normal(means.shape))

    def assumption(self) -> str:
        if self.estimates_variance:
            return "Rewards are normally distributed; their variances are estimated."
        return "Rewards are normal (or sub-Gaussian), with variances no larger than those stated."

    def __repr__(self) -> str:
        return f"Gaussian(variances={np.asarray(self.variances).tolist()!r})"


class Bounded(Family):
    """Any distribution on [low, high]. Simulation draws the hardest: only the two ends."""

    divergence_name = "bernoulli"

    def __init__(self, low: float = 0.0, high: float = 1.0) -> None:
        self.low, self.high = as_number("low", low), as_number("high", high)
        if self.low >= self.high:
            raise InputError(f"low must be below high; got {self.low:g} and {self.high:g}.")

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        at_top = rng.random(means.shape) * (self.high - self.low) < means - self.low
        return np.where(at_top, self.high, self.low)

    def assumption(self) -> str:
        return f"Rewards lie between {self.low:g} and {self.high:g}."

    def __repr__(self) -> str:
        return f"Bounded(low={self.low!r}, high={self.high!r})"


class Bernoulli(Family):
    """Rewards of 0 or 1."""

    divergence_name = "bernoulli"
    low, high, integral = 0.0, 1.0, True

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        return (rng.random(means.shape) < means).astype(np.float64)

    def assumption(self) -> str:
        return "Rewards are 0 or 1."


class Poisson(Family):
    """Counts."""

    divergence_name = "poisson"
    low, integral = 0.0, True

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        return np.asarray(rng.poisson(means), dtype=np.float64)

    def assumption(self) -> str:
        return "Rewards are Poisson counts: their variance equals their mean."


class Exponential(Family):
    """Waiting times."""

    divergence_name = "exponential"
    low = 0.0

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        return means * rng.standard_exponential(means.shape)

    def assumption(self) -> str:
        return "Rewards are exponentially distributed."
