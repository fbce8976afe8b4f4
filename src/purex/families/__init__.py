"""Reward distributions."""

from purex.families.base import Family
from purex.families.builtin import Bernoulli, Bounded, Exponential, Gaussian, Poisson

__all__ = ["Bernoulli", "Bounded", "Exponential", "Family", "Gaussian", "Poisson"]
