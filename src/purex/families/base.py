"""What the engine needs to know about a kind of reward."""

from __future__ import annotations

import math
import numbers
from typing import Any, ClassVar

import numpy as np

from purex.arrays import Floats, Ints, brief
from purex.errors import InputError
from purex.families.distributions import distribution_of
from purex.families.distributions.base import LARGEST_REWARD
from purex.families.divergence import divergences

# The plain types come first, since asking the abstract one is slow.
_NUMBERS = (float, int, numbers.Real, np.bool_)


class Family:
    """A kind of reward.

    A family names one of four divergences, and may rescale it. The guarantee holds for any rewards
    whose moment generating function is at most that of the named distribution with the same mean.
    A binomial(n) reward, for one, is "bernoulli" on [0, n] with `scales` of n.

    A subclass must set `divergence_name`. It needs `sample` only to be simulated.

    Attributes
    ----------
    divergence_name
        "gaussian", "bernoulli", "poisson" or "exponential".
    low, high
        The range of rewards and means.
    integral
        Whether rewards are whole numbers.
    estimates_variance
        Whether `scales` is unknown to the experimenter, and estimated from the rewards.

    Examples
    --------
    >>> import purex
    >>> import numpy as np
    >>> class TenTrials(purex.Family):
    ...     divergence_name = "bernoulli"
    ...     low = 0.0
    ...     high = 10.0
    ...     integral = True
    ...     def scales(self, n_arms):
    ...         return np.full(n_arms, 10.0)
    >>> round(float(TenTrials().divergence(2, 5) / purex.Bernoulli().divergence(0.2, 0.5)), 6)
    10.0
    """

    divergence_name: ClassVar[str]
    low: float = -math.inf
    high: float = math.inf
    integral: bool = False
    estimates_variance: bool = False

    def of_arm(self, arm: int) -> Family:
        """The family of one arm. Call this; do not override it.

        Parameters
        ----------
        arm
            The arm's index.

        Returns
        -------
        Family
            This family; or, if a structure was given a list of families, that arm's entry.

        Examples
        --------
        >>> import purex
        >>> structure = purex.BestArm(2, [purex.Bernoulli(), purex.Poisson()])
        >>> structure.family.of_arm(1)
        Poisson()
        """
        return self

    def scales(self, n_arms: int) -> Floats:
        """The factor on each arm's divergence.

        Parameters
        ----------
        n_arms
            The number of arms.

        Returns
        -------
        numpy.ndarray
            A positive number for each arm. By default, each is 1.
        """
        return np.ones(n_arms)

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        """Draw rewards for a simulation.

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
        raise NotImplementedError(f"{type(self).__name__} does not define sample().")

    def assumption(self) -> str:
        """What the guarantee assumes of the rewards.

        Returns
        -------
        str
            A sentence for `Result.assumptions`.
        """
        return f"Rewards follow the family {self!r}."

    def divergence(self, mu: Any, lam: Any) -> Floats:
        """The Kullback-Leibler divergence d(mu_k, lam_k) of each arm.

        Parameters
        ----------
        mu, lam
            Each a mean for every arm, or one mean for all.

        Returns
        -------
        numpy.ndarray
            The divergences, with `scales` applied.
        """
        return divergences(self, mu, lam)

    def check_reward(self, reward: Any, arm: object) -> float:
        """Refuse a reward that the family cannot give.

        Parameters
        ----------
        reward
            The value to check.
        arm
            What the error is to call the arm.

        Returns
        -------
        float
            The reward.

        Raises
        ------
        InputError
            If it is not a finite number in the family's range, or is a fraction where rewards are
            whole. The message names the arm and the value.
        """
        if isinstance(reward, np.ndarray) and reward.ndim == 0:
            reward = reward.item()
        if not isinstance(reward, _NUMBERS):
            problem = "is not a number"
        elif not abs(reward) <= LARGEST_REWARD:  # type: ignore[operator]
            problem = f"is not a finite number of size at most {LARGEST_REWARD:g}"
        elif not distribution_of(self).allows(value := float(reward)):
            problem = f"is outside the range of {self!r}, {distribution_of(self).range_in_words()}"
        elif self.integral and not value.is_integer():
            problem = f"is not a whole number, as {self!r} requires"
        else:
            return value
        # The repr of a NumPy scalar would show its type as well as its value.
        plain = reward.item() if isinstance(reward, np.generic) else reward
        raise InputError(f"The reward {brief(plain)} for arm {arm} {problem}.")

    def check_means(self, means: Floats) -> None:
        """Refuse means that no distribution of the family has.

        Parameters
        ----------
        means
            An array with a mean for each arm.

        Raises
        ------
        InputError
            If a mean is outside the family's range.
        """
        distribution = distribution_of(self)
        for arm, mean in enumerate(means.tolist()):
            if not distribution.allows(mean):
                self._check_mean(mean, arm)

    def _check_mean(self, mean: float, arm: int) -> None:
        """Refuse the mean of one arm, if it is outside the range."""
        distribution = distribution_of(self)
        if not distribution.allows(mean):
            raise InputError(
                f"The mean {mean:g} of arm {arm} is outside the range of {self!r}, "
                f"{distribution.range_in_words()}."
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __eq__(self, other: object) -> bool:
        if type(self) is not type(other) or vars(self).keys() != vars(other).keys():
            return False
        return all(np.array_equal(value, vars(other)[key]) for key, value in vars(self).items())

    def __hash__(self) -> int:
        return hash(type(self))
