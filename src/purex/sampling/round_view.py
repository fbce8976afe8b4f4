"""What a sampling rule that is written in plain Python sees of a run."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from purex.arrays import Floats, Ints, as_array
from purex.errors import InputError
from purex.evidence.leading_answer import select_answer
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, find_hardest, hardest_gradient
from purex.native.kernels import kernel
from purex.structure import Structure


@kernel
def _gradient(objective: Objective, gradient: Floats) -> bool:
    found = find_hardest(objective)
    if found:
        hardest_gradient(objective, gradient)
    return found


class Round:
    """What `SamplingRule.choose` sees. The arrays are copies."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._objective = monitor.free_objective()
        self.structure: Structure = monitor.structure
        #: The only randomness that a rule should use.
        self.rng = np.random.default_rng(0)

    @property
    def t(self) -> int:
        """The number of pulls so far."""
        return int(self._monitor.pulls.sum())

    @property
    def pulls(self) -> Ints:
        """Of each arm, including those whose reward has not come yet; at least 1."""
        return self._monitor.pulls.astype(np.int64)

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
        estimator = self._monitor.estimator
        if self._monitor.tally.unseen or not estimator.ready:
            return None
        return estimator.fitted_model.copy()

    @property
    def answer(self) -> Hashable:
        """The leading answer; None while there is no estimate."""
        estimate = self.estimate
        return None if estimate is None else select_answer(self.structure, estimate)

    def gradient(self, weights: Any = None) -> Floats:
        """The gradient of the hardest piece at these weights; by default, at the pulls.

        Its product with the weights is the piece's value. It is all zero on a tie, and while there
        is no estimate.
        """
        given = self._monitor.pulls if weights is None else as_array("weights", weights, 1)
        if len(given) != self.structure.n_arms or given.min() < 0:
            raise InputError(f"weights must be {self.structure.n_arms} numbers, none negative.")
        self._objective.weighting.weights[:] = given
        gradient = np.zeros(len(given))
        self._monitor.run(_gradient, self._objective, gradient)
        return gradient
