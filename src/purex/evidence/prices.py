"""Quick estimates of what the loaded answer would cost to certify, and of how far it has come.

They decide which of several right answers is sampled for. No verdict rests on them.
"""

from __future__ import annotations

import math

import numpy as np

from purex.actions import gain_of
from purex.arrays import Floats
from purex.estimation.base import set_inputs_at_counts
from purex.estimation.weighting import Weighting, mark_stale, new_weighting, set_inputs_at_weights
from purex.evidence.answer_test import AnswerTest
from purex.evidence.pulls import add_rewards
from purex.native.callbacks import call
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import fill, normalise
from purex.projection.calls import project
from purex.projection.dependence import overlap_of_reply
from purex.projection.workspace import list_arms

# The search takes this many steps. Each counts a piece by a negative power of its value, and that
# power grows by the second number, so that in the end only the hardest pieces count.
_STEPS = 20
_POWER_GROWTH = 0.5
# Pieces on demand are sought at one step in this many.
_STEPS_PER_GENERATION = 4
# All the actions together keep at least this share, so that every arm has some weight.
_LEAST_SHARE = 1e-4
# These two keep the gains finite.
_LARGEST_GRADIENT = 1e100
_LARGEST_LOG_WEIGHT = 200.0


class Pricer(Struct):
    test: AnswerTest
    weighting: Weighting  # The rewards of each arm that `shares` of a unit of cost would give.
    shares: Floats
    gains: Floats  # For each arm, how much one more reward would raise the hardest pieces.


def new_pricer(test: AnswerTest) -> Pricer:
    n_arms = len(test.evidence.tally.counts)
    return Pricer(
        test=test,
        weighting=new_weighting(test.fit.estimator, np.zeros(n_arms)),
        shares=np.zeros(len(test.evidence.actions.cost)),
        gains=np.zeros(n_arms),
    )


@kernel
def least_value(test: AnswerTest) -> float:
    """The least value of a piece at the counts, over its overlap, as measured from the fit."""
    p = test.evidence.p
    set_inputs_at_counts(test.fit.estimator, True)
    least = math.inf
    for piece in range(test.leader.n_pieces):
        value = project(p, test.piece_test.project_in_domain, piece)
        least = min(least, value / overlap_of_reply(test.evidence.dependence, p))
    return least


@kernel
def price(pricer: Pricer) -> float:
    """About the answer's T* if the fit is true: the cost of raising `least_value` by one."""
    leader = pricer.test.leader
    shares = pricer.shares[: pricer.test.evidence.actions.count]
    fill(shares, 1.0 / len(shares))
    best = 0.0
    least = 1.0
    for step in range(_STEPS):
        if not _spend(pricer, shares):
            break
        if leader.on_demand and step % _STEPS_PER_GENERATION == 0:
            listed = leader.n_pieces
            call(leader.generate, 0)
            best = best if leader.n_pieces == listed else 0.0
        power = 1.0 + _POWER_GROWTH * step
        least = _find_gains(pricer, least, power)
        best = max(best, least)
        if not (0.0 < least < math.inf and _follow_gains(pricer, shares, 1.0 / (power + 1.0))):
            break
    return 1.0 / best if best > 0.0 else math.inf


@inline
def _spend(pricer: Pricer, shares: Floats) -> bool:
    """Ask for projections at the weights that these shares buy. False if those are too few."""
    actions, weights = pricer.test.evidence.actions, pricer.weighting.weights
    fill(weights, 0.0)
    for action in range(len(shares)):
        add_rewards(weights, actions, action, shares[action] / actions.cost[action])
    mark_stale(pricer.weighting)
    return set_inputs_at_weights(pricer.weighting, pricer.test.fit.estimator)


@kernel
def _find_gains(pricer: Pricer, unit: float, power: float) -> float:
    """Set the arms' gains, and return the least value. `unit` keeps the powers in range."""
    test, p = pricer.test, pricer.test.evidence.p
    fill(pricer.gains, 0.0)
    least = math.inf
    for piece in range(test.leader.n_pieces):
        value = project(p, test.piece_test.project_in_domain, piece)
        divided = value / overlap_of_reply(test.evidence.dependence, p)
        least = min(least, divided)
        if 0.0 < value < math.inf:
            list_arms(p)
            weight = math.exp(min(power * math.log(unit / divided), _LARGEST_LOG_WEIGHT)) / value
            for i in range(p.size):
                pricer.gains[p.arms[i]] += weight * min(p.gradient[i], _LARGEST_GRADIENT)
    return least


@kernel
def _follow_gains(pricer: Pricer, shares: Floats, power: float) -> bool:
    """Multiply each share by this power of its action's gain. False if none gains."""
    total = 0.0
    for action in range(len(shares)):
        shares[action] *= gain_of(pricer.test.evidence.actions, action, pricer.gains) ** power
        total += shares[action]
    if not 0.0 < total < math.inf:
        return False
    for action in range(len(shares)):
        shares[action] = max(shares[action] / total, _LEAST_SHARE / len(shares))
    normalise(shares)
    return True
