"""What a sampling rule that is written in plain Python sees of a run."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from purex.actions import best_place, count_actions
from purex.actions.hooks import best_action_of
from purex.arrays import Floats, Ints, as_array
from purex.errors import InputError
from purex.evidence.leading_answer import select_answer
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, find_hardest, hardest_gradient
from purex.native.kernels import kernel
from purex.sampling.action_tracking import Tracker, count_rewards, new_tracker, restart_tracker
from purex.structure import Structure


@kernel
def _write_gradient(objective: Objective, gradient: Floats) -> bool:
    """Write out the hardest piece's gradient at the objective's weights. False if there is none."""
    found = find_hardest(objective)
    if found:
        hardest_gradient(objective, gradient)
    return found


@kernel
def _renew_rewards(tracker: Tracker) -> None:
    count_rewards(tracker)


class Round:
    """What `SamplingRule.choose` sees. The arrays are copies.

    Parameters
    ----------
    monitor
        The run's evidence. purex makes this object from it, and passes it to the rule.

    Attributes
    ----------
    structure : Structure
        The problem that is being solved.
    delta : float
        The largest acceptable probability of a wrong answer.
    t : int
        The number of pulls so far.
    pulls : ndarray of int
        The pulls of each action, including those whose rewards have not come yet. Unless the
        structure defines `actions`, those are the arms, and each has at least 1.
    costs : ndarray of float
        What a pull of each action costs. Neither this nor `pulls` can be read if the actions are
        too many to list.
    counts : ndarray of int
        The number of rewards of each arm.
    means : ndarray of float
        The mean reward of each arm, or NaN if it has none.
    estimate : ndarray of float, or None
        The means, or θ, fitted to the structure. It is None until every arm has a reward.
    answer : hashable
        The leading answer. It is None while there is no estimate.
    rng : numpy.random.Generator
        The only randomness that a rule should use. The run seeds it.

    Examples
    --------
    >>> import purex
    >>> class Talkative(purex.SamplingRule):
    ...     def choose(self, now):
    ...         print(now.t, now.pulls, now.means, now.answer)
    ...         return 0
    >>> experiment = purex.Experiment(purex.BestArm(2), sampling=Talkative())
    >>> for ticket, reward in zip(experiment.ask(2), [0.0, 1.0]):
    ...     experiment.tell(ticket, reward)
    >>> tickets = experiment.ask(2)
    2 [1 1] [0. 1.] 1
    3 [2 1] [0. 1.] 1
    """

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._objective = monitor.free_objective()
        self.structure: Structure = monitor.structure
        self.rng = np.random.default_rng(0)
        self._tracker = new_tracker(monitor)

    def _restart(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        if not self._monitor.actions.reveal_own_arm:
            restart_tracker(self._tracker, seed)

    def _require_list(self, what: str) -> None:
        if self._monitor.actions.is_pool:
            raise InputError(
                f"{type(self.structure).__name__} has too many actions to list their {what}. Use "
                "now.counts, now.gradient() and now.best_action()."
            )

    def _per_arm(self, name: str, given: Any) -> Floats:
        values = as_array(name, given, 1)
        if len(values) != self.structure.n_arms or values.min() < 0:
            raise InputError(f"{name} must be {self.structure.n_arms} numbers, none negative.")
        return values

    @property
    def t(self) -> int:
        """The number of pulls so far."""
        return int(self._monitor.pulls.sum())

    @property
    def pulls(self) -> Ints:
        """The pulls of each action, including those whose rewards have not come yet."""
        self._require_list("pulls")
        return self._monitor.pulls.astype(np.int64)

    @property
    def costs(self) -> Floats:
        """What a pull of each action costs."""
        self._require_list("costs")
        return self._monitor.actions.cost.copy()

    @property
    def counts(self) -> Ints:
        """The number of rewards of each arm."""
        return self._monitor.tally.counts.astype(np.int64)

    @property
    def means(self) -> Floats:
        """The mean reward of each arm; NaN if it has none."""
        tally = self._monitor.tally
        return np.where(tally.counts > 0, tally.means, np.nan)

    @property
    def delta(self) -> float:
        """The largest acceptable probability of a wrong answer."""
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
        """The gradient of the hardest piece, which is the one of least value at these weights.

        Parameters
        ----------
        weights
            A number for each arm, none negative. The default is the rewards of each arm, with
            those that are still to come.

        Returns
        -------
        ndarray of float
            Each arm's divergence from the estimate to the closest point of the piece. Its product
            with the weights is the piece's value. It is all zero on a tie, and while there is no
            estimate.

        Examples
        --------
        >>> import purex
        >>> class Steepest(purex.SamplingRule):
        ...     def choose(self, now):
        ...         print(now.gradient(), now.gradient([3, 1]))
        ...         return now.gradient().argmax()
        >>> experiment = purex.Experiment(purex.BestArm(2), sampling=Steepest())
        >>> for ticket, reward in zip(experiment.ask(2), [0.0, 2.0]):
        ...     experiment.tell(ticket, reward)
        >>> tickets = experiment.ask(1)
        [0.5 0.5] [0.125 1.125]
        """
        if weights is None and not self._monitor.actions.reveal_own_arm:
            _renew_rewards(self._tracker)
        given = self._tracker.rewards if weights is None else self._per_arm("weights", weights)
        self._objective.weighting.weights[:] = given
        gradient = np.zeros(len(given))
        self._monitor.run(_write_gradient, self._objective, gradient)
        return gradient

    def best_action(self, gains: Any) -> int:
        """The action that is expected to gain most for its cost.

        Parameters
        ----------
        gains
            For each arm, what one reward of it is worth, such as `gradient()`. None is negative.

        Returns
        -------
        int
            The index of the action with the largest Σ chance·gain over its arms, over its cost.

        Examples
        --------
        >>> import purex
        >>> class Thrifty(purex.SamplingRule):
        ...     def choose(self, now):
        ...         return now.best_action(now.gradient())
        >>> rule, structure = Thrifty(), purex.BestArm(2)
        >>> found = purex.simulate(structure, [0, 1], runs=9, seed=0, sampling=rule, costs=[1, 16])
        >>> found.allocation.round(1).tolist()
        [0.8, 0.2]
        """
        actions, worth = self._monitor.actions, self._per_arm("gains", gains)
        if actions.is_pool:
            n_actions = count_actions(self.structure)
            return best_action_of(self.structure, worth, actions.means, n_actions)
        actions.gains[:] = worth
        return best_place(actions)
