"""Top-two Thompson sampling (Russo 2016).

The leader is the best arm of a draw from the posterior. The challenger is the best of a second
draw, given that some arm beats the leader in it, by epsilon if there is one. The posterior is
normal. That is exact for Gaussian rewards of known variance under a flat prior, and for other
rewards it is an approximation, which forced exploration keeps from starving an arm.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, as_number
from purex.errors import InputError
from purex.estimation.tally import Tally
from purex.evidence.monitor import Monitor
from purex.families.divergence import is_count, variance
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.random import uniform
from purex.native.structs import Struct
from purex.native.vectors import total
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.half_spaces import (
    HalfSpaces,
    draw_in_union,
    draw_normals,
    new_half_spaces,
)
from purex.sampling.baselines.standings import require_podium
from purex.sampling.tracking import least_pulled, needs_forced_exploration

# A posterior is at least this wide, so that its width can divide.
_LEAST_VARIANCE = 1e-300


class ThompsonState(Struct):
    tally: Tally
    pulls: Floats
    sign: int
    epsilon: float
    beta: float
    is_approximate: bool
    # The posterior of sign·mean is centres + widths·ξ, for standard normals ξ.
    centres: Floats
    widths: Floats
    spaces: HalfSpaces


@kernel
def _start(state: ThompsonState, seed: int) -> None:
    state.spaces.rng.state = seed


@kernel
def _set_posterior(state: ThompsonState) -> None:
    """A flat prior adds a reward at each end of a bounded range, or one event to a count."""
    tally, family = state.tally, state.tally.family
    for arm in range(len(state.pulls)):
        mean, low, high = tally.means[arm], family.lows[arm], family.highs[arm]
        if high - low < math.inf:
            mean += (low + high - 2.0 * mean) / (tally.counts[arm] + 2.0)
        elif is_count(family, arm):
            mean += 1.0 / (tally.counts[arm] * family.scale[arm])
        state.centres[arm] = state.sign * mean
        spread = variance(family, arm, mean) / state.pulls[arm]
        state.widths[arm] = math.sqrt(max(spread, _LEAST_VARIANCE))


@kernel
def _best_of_draw(state: ThompsonState, but_for: int) -> int:
    best = -1
    highest = -math.inf
    for arm in range(len(state.centres)):
        drawn = state.centres[arm] + state.widths[arm] * state.spaces.point[arm]
        if arm != but_for and (best < 0 or drawn > highest):
            best, highest = arm, drawn
    return best


@kernel
def _choose(state: ThompsonState, _: int) -> int:
    """The leader with probability β, and otherwise its challenger."""
    pulls, spaces, widths = state.pulls, state.spaces, state.widths
    is_forced = state.is_approximate and needs_forced_exploration(pulls, total(pulls))
    if is_forced or state.tally.unseen:
        return least_pulled(pulls)
    _set_posterior(state)
    draw_normals(spaces.rng, spaces.point)
    leader = _best_of_draw(state, -1)
    if uniform(spaces.rng) < state.beta:
        return leader
    for i in range(spaces.count):
        arm = i + (i >= leader)
        width = math.sqrt(widths[arm] ** 2 + widths[leader] ** 2)
        spaces.distances[i] = (state.centres[leader] - state.centres[arm] + state.epsilon) / width
        spaces.arms[2 * i], spaces.entries[2 * i] = arm, widths[arm] / width
        spaces.arms[2 * i + 1], spaces.entries[2 * i + 1] = leader, -widths[leader] / width
    draw_in_union(spaces)
    return _best_of_draw(state, leader)


class TopTwoThompson(SamplingRule):
    """The best arm of a posterior draw, or of a draw in which that arm loses; for best arm.

    This is the sampling rule of Russo (2016), with a normal posterior.

    Parameters
    ----------
    beta
        The probability of pulling the leader, strictly between 0 and 1.

    Examples
    --------
    >>> import purex
    >>> rule = purex.TopTwoThompson(beta=0.4)
    >>> purex.simulate(purex.BestArm(3), [0, 1, 0], runs=5, seed=0, sampling=rule).errors
    0
    """

    name = "top-two-thompson"

    def __init__(self, *, beta: float = 0.5) -> None:
        self.beta = as_number("beta", beta)
        if not 0 < self.beta < 1:
            raise InputError(f"beta must lie strictly between 0 and 1; got {self.beta:g}.")

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        sign, _, epsilon = require_podium(self, monitor, single=True)
        tally, n_arms = monitor.tally, monitor.structure.n_arms
        spaces = new_half_spaces(n_arms, n_arms - 1, 2 * (n_arms - 1))
        spaces.count = n_arms - 1
        spaces.start[:] = 2 * np.arange(n_arms)
        state = ThompsonState(
            tally=tally,
            pulls=monitor.pulls,
            sign=sign,
            epsilon=epsilon,
            beta=self.beta,
            is_approximate=tally.estimates_variance or not tally.family.is_quadratic,
            centres=np.zeros(n_arms),
            widths=np.zeros(n_arms),
            spaces=spaces,
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
