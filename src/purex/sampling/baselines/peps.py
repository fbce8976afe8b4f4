"""PEPS (Li, Jamieson and Jain 2024, "Optimal exploration is no harder than Thompson sampling").

A learner on the arms plays against draws from the posterior, given that the leading answer is
wrong. An arm gains the divergence from its estimated mean to its drawn one. The pull is drawn from
the learner's weights, or evenly with probability t^(−1/4).

A draw is made from a standard normal ξ_k for each arm: the noise in its mean, in standard errors. A
piece's closest point gives the half-space of ξ that holds it. That is the piece itself if it is one
linear constraint, and otherwise stands in for it.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.evidence.monitor import Monitor
from purex.evidence.objective import Objective, find_hardest_at, invalidate
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.random import uniform
from purex.native.structs import Struct
from purex.native.vectors import add_multiple, dot, fill, total
from purex.projection.calls import project
from purex.projection.workspace import list_arms
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.adahedge import INITIAL_MIXABILITY_GAP, add_gains, set_weights
from purex.sampling.baselines.half_spaces import HalfSpaces, draw_in_union, new_half_spaces
from purex.sampling.requirements import unsupported
from purex.sampling.tracking import least_pulled

# The share of even pulls falls as t to the minus this power.
_EXPLORATION_POWER = 0.25
# A piece is left out if its value exceeds the least by this much: it is e¹² times less likely.
_NEGLIGIBLE = 12.0


class PEPSState(Struct):
    pulls: Floats
    objective: Objective  # Its weights are the pulls.
    spaces: HalfSpaces
    # With features, these are Σ a_k·ξ_k·√N_k/σ_k, and the drawn θ less the estimate.
    noise: Floats
    shift: Floats

    gains: Floats
    cumulative_gains: Floats
    mixability_gap: float
    weights: Floats


@kernel
def _start(state: PEPSState, seed: int) -> None:
    invalidate(state.objective)
    state.spaces.rng.state = seed
    state.mixability_gap = INITIAL_MIXABILITY_GAP
    fill(state.cumulative_gains, 0.0)


@kernel
def _add_half_space(state: PEPSState, piece: int, reach: float) -> None:
    """List the piece if its value is within reach, and there is room."""
    spaces, test = state.spaces, state.objective.test
    p = test.evidence.p
    p.cutoff = reach
    value = project(p, test.piece_test.project_in_domain, piece)
    if not 0.0 < value < reach:
        return
    list_arms(p)
    at = spaces.start[spaces.count]
    if spaces.count == len(spaces.distances) or at + p.size > len(spaces.arms):
        return
    normal = spaces.entries[at : at + p.size]
    for i in range(p.size):
        arm = spaces.arms[at + i] = p.arms[i]
        normal[i] = math.copysign(math.sqrt(p.weights[arm] * p.gradient[i]), p.point[i] - p.mu[arm])
    length = math.sqrt(dot(normal, normal))
    if length > 0.0:
        for i in range(p.size):
            normal[i] /= length
        spaces.distances[spaces.count] = math.sqrt(2.0 * value)
        spaces.count += 1
        spaces.start[spaces.count] = at + p.size


@kernel
def _draw_gains(state: PEPSState) -> bool:
    """Draw a model in which the leading answer is wrong, and set `gains`. False if none is."""
    objective, spaces, pulls = state.objective, state.spaces, state.pulls
    if not find_hardest_at(objective, pulls):
        return False
    reach = objective.least + _NEGLIGIBLE
    spaces.count = 0
    _add_half_space(state, objective.hardest_piece, reach)
    for piece in range(objective.test.leader.n_pieces):
        is_near = objective.root_lower_bounds[piece] < math.sqrt(reach)
        if piece != objective.hardest_piece and is_near:
            _add_half_space(state, piece, reach)
    if spaces.count == 0:
        return False
    draw_in_union(spaces)

    p = objective.test.evidence.p
    features, scale = p.model.features, p.model.scale
    if p.model.dimension == 0:
        for arm in range(len(pulls)):
            state.gains[arm] = 0.5 * spaces.point[arm] ** 2 / pulls[arm]
        return True
    fill(state.noise, 0.0)
    for arm in range(len(pulls)):
        size = spaces.point[arm] * math.sqrt(pulls[arm] * scale[arm])
        add_multiple(state.noise, size, features[arm])
    for i in range(len(state.shift)):
        state.shift[i] = dot(p.inverse[i], state.noise)
    for arm in range(len(pulls)):
        state.gains[arm] = 0.5 * scale[arm] * dot(features[arm], state.shift) ** 2
    return True


@kernel
def _choose(state: PEPSState, _: int) -> int:
    """Draw an arm from the learner's weights, and show the learner this round's gains."""
    pulls, weights, rng = state.pulls, state.weights, state.spaces.rng
    if len(pulls) == 1 or not _draw_gains(state):
        return least_pulled(pulls)
    rate = math.log(len(pulls)) / state.mixability_gap
    before = set_weights(state.cumulative_gains, rate, weights)
    after, earned = add_gains(state.cumulative_gains, rate, weights, state.gains)
    state.mixability_gap += max((after - before) / rate - earned, 0.0)

    even = total(pulls) ** -_EXPLORATION_POWER
    remaining = uniform(rng)
    for arm in range(len(pulls)):
        remaining -= (1.0 - even) * weights[arm] + even / len(pulls)
        if remaining < 0.0:
            return arm
    return len(pulls) - 1


class PEPS(SamplingRule):
    """A learner against posterior draws in which the answer is wrong; for Gaussian rewards."""

    name = "peps"

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        family, n_arms = monitor.tally.family, monitor.structure.n_arms
        if not family.is_quadratic or monitor.tally.estimates_variance:
            need = "Gaussian rewards of known variance, since it draws from their posterior"
            raise unsupported(self, need, "'top-two' takes any rewards.")
        objective = monitor.free_objective()
        room = objective.active
        state = PEPSState(
            pulls=monitor.pulls,
            objective=objective,
            spaces=new_half_spaces(n_arms, len(room.pieces), len(room.entries)),
            noise=np.zeros(family.dimension),
            shift=np.zeros(family.dimension),
            **{name: np.zeros(n_arms) for name in ("gains", "cumulative_gains", "weights")},
        )
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
