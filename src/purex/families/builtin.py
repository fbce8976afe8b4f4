"""The five built-in families."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from purex.arrays import Floats, Ints, as_array, as_number
from purex.errors import InputError
from purex.families.base import Family

# A variance lies strictly between these, so that both it and its reciprocal are finite.
_SMALLEST_VARIANCE = 1e-300
_LARGEST_VARIANCE = 1e300


class Gaussian(Family):
    """Normal rewards; with known variances, any sub-Gaussian rewards.

    Parameters
    ----------
    variances
        One number, one for each arm, or "unknown".
    true_variances
        With "unknown", one number or one for each arm; 1 by default. They serve only to draw
        simulated rewards and to compute the lower bound.

    Examples
    --------
    >>> import purex
    >>> purex.Gaussian([1.0, 4.0]).divergence([0.0, 0.0], [2.0, 2.0]).tolist()
    [2.0, 0.5]
    >>> purex.Gaussian("unknown").estimates_variance
    True
    """

    divergence_name = "gaussian"

    def __init__(self, variances: Any = 1.0, *, true_variances: Any = None) -> None:
        self.estimates_variance = isinstance(variances, str) and variances == "unknown"
        if true_variances is not None and not self.estimates_variance:
            raise InputError('true_variances goes only with variances="unknown".')
        if self.estimates_variance:
            variances = 1.0 if true_variances is None else true_variances
        known = as_array("variances", variances, 0, 1)
        if not ((known > _SMALLEST_VARIANCE) & (known < _LARGEST_VARIANCE)).all():
            raise InputError(f"variances must be positive; got {known.tolist()}.")
        self.true_variances: float | Floats = known if known.ndim else float(known)
        self.variances = "unknown" if self.estimates_variance else self.true_variances

    def scales(self, n_arms: int) -> Floats:
        """The factor on each arm's divergence, which is 1/σ².

        Parameters
        ----------
        n_arms
            The number of arms. If there is a variance for each arm, it must be their number.

        Returns
        -------
        numpy.ndarray
            The reciprocal of each arm's true variance.
        """
        if np.ndim(self.true_variances) and np.size(self.true_variances) != n_arms:
            raise InputError(
                f"There are {np.size(self.true_variances)} variances for {n_arms} arms."
            )
        return np.ones(n_arms) / self.true_variances

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        """Draw normal rewards with the true variances.

        Parameters
        ----------
        rng
            The only source of randomness.
        arms, means
            Arrays of one shape: the arm of each reward to draw, and that arm's mean.

        Returns
        -------
        numpy.ndarray
            The rewards, in the same shape.
        """
        variances = self.true_variances
        is_shared = isinstance(variances, float)
        spread = math.sqrt(variances) if is_shared else np.sqrt(np.take(variances, arms))
        return np.asarray(means + spread * rng.standard_normal(means.shape))

    def assumption(self) -> str:
        """That rewards are normal; or, if the variances are known, sub-Gaussian.

        Returns
        -------
        str
            A sentence for `Result.assumptions`.
        """
        if self.estimates_variance:
            return "Rewards are normally distributed; their variances are estimated."
        return "Rewards are normal (or sub-Gaussian), with variances no larger than those stated."

    def __repr__(self) -> str:
        return f"Gaussian(variances={np.asarray(self.variances).tolist()!r})"


class Bounded(Family):
    """Any distribution on [low, high]. Simulation draws the hardest: only the two ends.

    Parameters
    ----------
    low, high
        The least and the greatest that a reward can be; by default 0 and 1.
    cap
        In place of `high`, for rewards such as revenue that have no limit: one above the cap counts
        as the cap. The question is then about the means of the capped rewards.

    Examples
    --------
    >>> import purex
    >>> stars = purex.Bounded(1, 5)
    >>> stars.check_reward(3.5, arm=0)
    3.5
    >>> stars.assumption()
    'Rewards lie between 1 and 5.'
    >>> purex.Bounded(0, cap=200).check_reward(950, arm=0)
    200.0
    """

    divergence_name = "bernoulli"
    cap: float | None = None

    def __init__(
        self, low: float = 0.0, high: float | None = None, *, cap: float | None = None
    ) -> None:
        self.low = as_number("low", low)
        self.high = 1.0 if high is None else as_number("high", high)
        if cap is not None:
            if high is not None:
                raise InputError("Give high or cap, and not both: the cap is the highest reward.")
            self.high = self.cap = as_number("cap", cap)
        if self.low >= self.high:
            top = "high" if cap is None else "cap"
            raise InputError(f"low must be below {top}; got {self.low:g} and {self.high:g}.")

    def check_reward(self, reward: Any, arm: object) -> float:
        """Refuse a reward outside the range, unless it is above a cap.

        Parameters
        ----------
        reward
            The value to check.
        arm
            What the error is to call the arm.

        Returns
        -------
        float
            The reward, or the cap if that is less.
        """
        if self.cap is not None:
            is_number = isinstance(reward, numbers.Real)
            if is_number and self.cap < reward < math.inf:
                return self.cap
        return super().check_reward(reward, arm)

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        """Draw rewards that are `low` or `high`, which vary the most for their mean.

        Parameters
        ----------
        rng
            The only source of randomness.
        arms, means
            Arrays of one shape: the arm of each reward to draw, and that arm's mean.

        Returns
        -------
        numpy.ndarray
            The rewards, in the same shape.
        """
        at_top = rng.random(means.shape) * (self.high - self.low) < means - self.low
        return np.where(at_top, self.high, self.low)

    def assumption(self) -> str:
        """That rewards lie in the range, and nothing else.

        Returns
        -------
        str
            A sentence for `Result.assumptions`.
        """
        if self.cap is not None:
            return (
                f"Rewards are at least {self.low:g}, and any above {self.cap:g} counts as "
                f"{self.cap:g}: the result is about the capped rewards."
            )
        return f"Rewards lie between {self.low:g} and {self.high:g}."

    def __repr__(self) -> str:
        return f"Bounded(low={self.low!r}, {'high' if self.cap is None else 'cap'}={self.high!r})"


class Bernoulli(Family):
    """Rewards of 0 or 1.

    The divergence is d(x, y) = x·log(x/y) + (1 − x)·log((1 − x)/(1 − y)).

    Examples
    --------
    >>> import purex
    >>> round(float(purex.Bernoulli().divergence(0.5, 0.25)), 4)
    0.1438
    """

    divergence_name = "bernoulli"
    low = 0.0
    high = 1.0
    integral = True

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        """Draw rewards that are 1 with the probability of their mean, and otherwise 0.

        Parameters
        ----------
        rng
            The only source of randomness.
        arms, means
            Arrays of one shape: the arm of each reward to draw, and that arm's mean.

        Returns
        -------
        numpy.ndarray
            The rewards, in the same shape.
        """
        return (rng.random(means.shape) < means).astype(np.float64)

    def assumption(self) -> str:
        """That rewards are 0 or 1.

        Returns
        -------
        str
            A sentence for `Result.assumptions`.
        """
        return "Rewards are 0 or 1."


class Poisson(Family):
    """Counts.

    The divergence is d(x, y) = x·log(x/y) − x + y.

    Examples
    --------
    >>> import purex
    >>> round(float(purex.Poisson().divergence(2.0, 1.0)), 4)
    0.3863
    """

    divergence_name = "poisson"
    low = 0.0
    integral = True

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        """Draw Poisson counts.

        Parameters
        ----------
        rng
            The only source of randomness.
        arms, means
            Arrays of one shape: the arm of each reward to draw, and that arm's mean.

        Returns
        -------
        numpy.ndarray
            The rewards, in the same shape.
        """
        return np.asarray(rng.poisson(means), dtype=np.float64)

    def assumption(self) -> str:
        """That rewards are Poisson counts.

        Returns
        -------
        str
            A sentence for `Result.assumptions`.
        """
        return "Rewards are Poisson counts: their variance equals their mean."


class Exponential(Family):
    """Waiting times.

    An arm is given by its mean, not by its rate. The divergence is d(x, y) = x/y − 1 − log(x/y).

    Examples
    --------
    >>> import purex
    >>> round(float(purex.Exponential().divergence(2.0, 1.0)), 4)
    0.3069
    """

    divergence_name = "exponential"
    low = 0.0

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        """Draw exponential waiting times.

        Parameters
        ----------
        rng
            The only source of randomness.
        arms, means
            Arrays of one shape: the arm of each reward to draw, and that arm's mean.

        Returns
        -------
        numpy.ndarray
            The rewards, in the same shape.
        """
        return means * rng.standard_exponential(means.shape)

    def assumption(self) -> str:
        """That rewards are exponentially distributed.

        Returns
        -------
        str
            A sentence for `Result.assumptions`.
        """
        return "Rewards are exponentially distributed."
