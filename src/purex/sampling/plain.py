"""Sampling rules written in plain Python."""

from __future__ import annotations

import copy
from collections.abc import Hashable
from typing import Any

import numpy as np

from purex.arrays import Floats, Ints, as_array, brief
from purex.errors import InputError, blaming
from purex.evidence.monitor import Monitor
from purex.native.callbacks import bind_python
from purex.native.kernels import kernel
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.sight import Sight, find_hardest, hardest_gradient, new_sight
from purex.structure import Structure


@kernel
def _gradient(sight: Sight, gradient: Floats) -> bool:
    found = find_hardest(sight)
    if found:
        hardest_gradient(sight, gradient)
    return found


class Round:
    """What `SamplingRule.choose` sees. The arrays are copies."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._sight = monitor, new_sight(monitor)
        self.structure: Structure = monitor.structure
        #: The only randomness that a rule should use.
        self.rng = np.random.default_rng(0)

    @property
    def t(self) -> int:
        """The number of pulls so far."""
        return int(self._monitor.tally.pulls.sum())

    @property
    def pulls(self) -> Ints:
        """Of each arm, including those whose reward has not come yet; at least 1."""
        return self._monitor.tally.pulls.astype(np.int64)

    @property
    def counts(self) -> Ints:
        """The rewards of each arm."""
        return self._monitor.tally.counts.astype(np.int64)

    @property
    def means(self) -> Floats:
        """The mean reward of each arm; NaN if it has none."""
        tally = self._monitor.tally
        return np.where(tally.counts > 0, tally.means, np.nan)

    @property
    def delta(self) -> float:
        return self._monitor.delta

    @property
    def estimate(self) -> Floats | None:
        """The means, or θ, fitted to the structure; None until every arm has a reward."""
        fit = self._monitor.lanes[0].estimate
        if self._monitor.tally.unseen or not fit.usable:
            return None
        return (fit.fitted if self.structure.features is None else fit.fitted_theta).copy()

    @property
    def answer(self) -> Hashable:
        """The leading answer; None while there is no estimate."""
        estimate = self.estimate
        return None if estimate is None else self.structure.answer(estimate)

    def gradient(self, weights: Any = None) -> Floats:
        """The gradient of the hardest piece at these weights; by default, at the pulls.

        Its product with the weights is the piece's value. It is all zero on a tie, and while there
        is no estimate.
        """
        given = self._monitor.tally.pulls if weights is None else as_array("weights", weights, 1)
        if len(given) != self.structure.n_arms or given.min() < 0:
            raise InputError(f"weights must be {self.structure.n_arms} numbers, none negative.")
        self._sight.weights[:], gradient = given, np.zeros(len(given))
        self._monitor.run(_gradient, self._sight, gradient)
        return gradient


def compile_plain(rule: SamplingRule, monitor: Monitor) -> CompiledSamplingRule:
    """Each run gets its own deep copy of the rule, so whatever it keeps on itself starts afresh."""
    name, now, n_arms = type(rule).__name__, Round(monitor), monitor.structure.n_arms
    try:
        pristine = player = copy.deepcopy(rule)
    except Exception as error:
        raise InputError(f"{name} is copied for each run, and cannot be: {error}.") from error

    def start(seed: int) -> None:
        nonlocal player
        player, now.rng = copy.deepcopy(pristine), np.random.default_rng(seed)

    def choose(_: int) -> int:
        with blaming(f"{name}.choose", InputError):
            arm: Any = player.choose(now)
        if isinstance(arm, bool) or not isinstance(arm, int | np.integer) or not 0 <= arm < n_arms:
            raise InputError(
                f"{name}.choose must return an arm from 0 to {n_arms - 1}; got {brief(arm)}."
            )
        return int(arm)

    return CompiledSamplingRule(start=bind_python(start), choose=bind_python(choose))
