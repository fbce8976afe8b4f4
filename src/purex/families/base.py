"""What the engine needs to know about a kind of reward."""

from __future__ import annotations

import math
import numbers
from typing import Any, ClassVar

import numpy as np

from purex.arrays import Floats, Ints, brief
from purex.errors import InputError

LARGEST_REWARD = 1e150  # its square is still finite


class Family:
    """A kind of reward.

    A family names one of four divergences, and may rescale it. The guarantee holds for any rewards
    whose moment generating function is at most that of the named distribution with the same mean.
    A binomial(n) reward, for one, is "bernoulli" on [0, n] with `scales` of n.
    """

    #: "gaussian", "bernoulli", "poisson" or "exponential".
    divergence_name: ClassVar[str]
    #: The range of rewards and means.
    low: float = -math.inf
    high: float = math.inf
    #: Whether rewards are whole numbers.
    integral: bool = False
    #: Whether `scales` is unknown to the experimenter, and estimated from the rewards.
    estimates_variance: bool = False

    def scales(self, n_arms: int) -> Floats:
        """The factor on each arm's divergence."""
        return np.ones(n_arms)

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        """One reward for each entry of `arms`, whose mean is the same entry of `means`."""
        raise NotImplementedError(f"{type(self).__name__} does not define sample().")

    def assumption(self) -> str:
        """What the guarantee assumes of the rewards, as a sentence."""
        return f"Rewards follow the family {self!r}."

    def divergence(self, mu: Any, lam: Any) -> Floats:
        """The Kullback-Leibler divergence d(mu_k, lam_k) of each arm."""
        from purex.families.divergence import divergences

        return divergences(self, mu, lam)

    def check_reward(self, reward: Any, arm: object) -> float:
        """The reward as a float, or an error that names the arm and the value."""
        if isinstance(reward, np.ndarray) and reward.ndim == 0:
            reward = reward.item()
        if not isinstance(reward, float | numbers.Real | np.bool_):
            problem = "is not a number"
        elif not abs(reward) <= LARGEST_REWARD:  # type: ignore[operator]
            problem = f"is not a finite number of size at most {LARGEST_REWARD:g}"
        elif not self._holds(value := float(reward)):
            problem = f"is outside the range of {self!r}, {self._range()}"
        elif self.integral and not value.is_integer():
            problem = f"is not a whole number, as {self!r} requires"
        else:
            return value
        shown = reward.item() if isinstance(reward, np.generic) else reward
        raise InputError(f"The reward {brief(shown)} for arm {arm} {problem}.")

    def check_means(self, means: Floats) -> None:
        """Refuse means that no distribution of the family has."""
        for arm, mean in enumerate(means.tolist()):
            if not self._holds(mean):
                raise InputError(
                    f"The mean {mean:g} of arm {arm} is outside the range of {self!r}, "
                    f"{self._range()}."
                )

    def _holds(self, value: float) -> bool:
        if self.divergence_name == "exponential":  # a mean of 0 would be infinite evidence
            return 1 / LARGEST_REWARD < value <= LARGEST_REWARD
        return self.low <= value <= self.high and abs(value) <= LARGEST_REWARD

    def _range(self) -> str:
        if self.divergence_name == "exponential":
            return "which is positive"
        return f"which runs from {self.low:g} to {self.high:g}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __eq__(self, other: object) -> bool:
        if type(self) is not type(other) or vars(self).keys() != vars(other).keys():
            return False
        return all(np.array_equal(value, vars(other)[key]) for key, value in vars(self).items())

    def __hash__(self) -> int:
        return hash(type(self))
