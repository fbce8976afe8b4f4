"""EB-TC and EB-TCI (Jourdan, Degenne, Baudry, de Heide and Kaufmann 2022), and EB-TCε (Jourdan,
Degenne and Kaufmann 2023).

The leader is the empirical best arm. The challenger has the least *transportation cost*: the value,
at the pulls, of the models in which it beats the leader by the slack. Each pair of the two tracks
the leader's share of its pulls, as in EB-TCε. No exploration is forced.
"""

from __future__ import annotations

import math

import numpy as np

from purex import limits
from purex.arrays import Floats, Matrix, as_flag, as_number
from purex.errors import InputError
from purex.estimation.tally import Tally
from purex.evidence.active_pieces import CLEARLY_MORE
from purex.evidence.monitor import Monitor
from purex.families.distributions import distribution_of
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.native.vectors import fill
from purex.projection.workspace import Projection, clear, new_projection, swap
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.standings import require_podium
from purex.sampling.requirements import unsupported
from purex.sampling.tracking import least_pulled


class EBTCState(Struct):
    tally: Tally
    p: Projection  # Its inputs are the arms' own means, and the pulls.
    sign: int
    slack: float
    beta: float  # It is zero for information-directed selection.
    is_improved: bool
    owed: Matrix  # By leader and challenger: the challenger's share so far, less its pulls.


@kernel
def _start(state: EBTCState, seed: int) -> None:
    for leader in range(len(state.owed)):
        fill(state.owed[leader], 0.0)


@kernel
def _transportation_cost(state: EBTCState, leader: int, arm: int) -> float:
    upper, lower = (leader, arm) if state.sign > 0 else (arm, leader)
    clear(state.p)
    swap(state.p, upper, lower, state.slack)
    return state.p.value


@kernel
def _choose(state: EBTCState, _: int) -> int:
    """The challenger if the pair owes it a pull, and otherwise the leader."""
    p = state.p
    means, pulls = p.mu, p.weights
    if state.tally.unseen:
        return least_pulled(pulls)
    leader = 0
    for arm in range(len(means)):
        if state.sign * means[arm] > state.sign * means[leader]:
            leader = arm
    challenger = -1
    least = math.inf
    for arm in range(len(means)):
        if arm != leader:
            cost = _transportation_cost(state, leader, arm)
            cost += math.log(pulls[arm]) if state.is_improved else 0.0
            is_tied = challenger >= 0 and cost <= least * CLEARLY_MORE
            is_less = cost * CLEARLY_MORE < least
            if challenger < 0 or is_less or (is_tied and pulls[arm] < pulls[challenger]):
                challenger, least = arm, cost
    share = 1.0 - state.beta
    if state.beta == 0.0:
        # This is the challenger's part of the cost, which for equal variances is the first value.
        share = pulls[leader] / (pulls[leader] + pulls[challenger])
        if 0.0 < _transportation_cost(state, leader, challenger) < math.inf:
            share = pulls[challenger] * p.gradient[0 if p.arms[0] == challenger else 1] / p.value
    state.owed[leader, challenger] += share
    if state.owed[leader, challenger] < 0.0:
        return leader
    state.owed[leader, challenger] -= 1.0
    return challenger


class EBTC(SamplingRule):
    """The empirical best arm, or the challenger that is cheapest to put above it; for best arm.

    These are the top-two rules of Jourdan and others (2022, 2023). No exploration is forced, so
    with no slack and no improvement, an unlucky best arm can wait very long for its next pull.

    Parameters
    ----------
    beta
        The leader's share of the pulls, strictly between 0 and 1. With None, each of the two arms
        gets its share of the transportation cost, which is information-directed selection.
    slack
        The ε of EB-TCε: how far the challenger must pass the leader. By default it is the
        structure's `epsilon`.
    improved
        Whether the logarithm of an arm's pulls is added to its cost, as in EB-TCI.

    Examples
    --------
    >>> import purex
    >>> rule = purex.EBTC(beta=None, slack=0.1)
    >>> purex.simulate(purex.BestArm(3), [0, 1, 0], runs=5, seed=0, sampling=rule).errors
    0
    """

    name = "eb-tc"

    def __init__(
        self, *, beta: float | None = 0.5, slack: float | None = None, improved: bool = False
    ) -> None:
        self.beta = None if beta is None else as_number("beta", beta)
        if self.beta is not None and not 0 < self.beta < 1:
            raise InputError(f"beta must lie strictly between 0 and 1; got {self.beta:g}.")
        self.slack = None if slack is None else as_number("slack", slack, least=0)
        self.improved = as_flag("improved", improved)

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        sign, _, epsilon = require_podium(self, monitor, single=True)
        slack = epsilon if self.slack is None else self.slack
        n_arms = monitor.structure.n_arms
        if n_arms**2 > limits.MAX_PAIRS:
            need = f"at most {math.isqrt(limits.MAX_PAIRS):,} arms"
            raise unsupported(self, need, "'top-two' takes any number.")
        if slack and distribution_of(monitor.structure.family).in_rates:
            raise unsupported(self, "a slack of 0 with exponential rewards", "Use 'eb-tci'.")
        p = new_projection(monitor.tally.family)
        p.mu, p.weights = monitor.tally.means, monitor.pulls
        state = EBTCState(
            tally=monitor.tally,
            p=p,
            sign=sign,
            slack=slack,
            beta=self.beta or 0.0,
            is_improved=self.improved,
            owed=np.zeros((n_arms, n_arms)),
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))


class ImprovedEBTC(EBTC):
    """EB-TC with a penalty on challengers that have had many pulls (EB-TCI); for best arm."""

    name = "eb-tci"

    def __init__(self) -> None:
        super().__init__(improved=True)


class EpsilonEBTC(EBTC):
    """EB-TC with information-directed shares (EB-TCε); for best arm with an epsilon."""

    name = "eb-tc-epsilon"

    def __init__(self) -> None:
        super().__init__(beta=None)

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        if not require_podium(self, monitor, single=True).epsilon:
            advice = "Use 'eb-tci', or give a slack to purex.EBTC(beta=None, slack=...)."
            raise unsupported(self, "a question with an epsilon", advice)
        return super().compile(monitor, truth)
