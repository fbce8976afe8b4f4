"""LinGapE (Xu, Honda and Sugiyama 2018), with the top m of Réda and others (2021).

With V the design matrix, the *gap index* of a leader and another item is their estimated difference
y·θ plus √(2·rate·yᵀV⁻¹y). The rule takes the pair with the largest, and greedily pulls the arm that
most lowers its variance yᵀV⁻¹y.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.evidence.active_pieces import CLEARLY_MORE
from purex.evidence.answer_test import AnswerTest
from purex.evidence.monitor import Monitor
from purex.evidence.podium import podium_of
from purex.native.callbacks import bind
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import dot
from purex.projection.design_matrix import DesignMatrix, invert, new_design_matrix
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.baselines.standings import exploration_rate, mark_leaders
from purex.sampling.requirements import contest_of, require_features, unsupported
from purex.sampling.tracking import least_pulled


class LinGapEState(Struct):
    pulls: Floats
    test: AnswerTest
    design: DesignMatrix  # This is V, at the pulls.
    items: Matrix  # They are signed so that a larger score is better.
    size: int  # The number of leaders.
    scores: Floats
    leads: Ints
    direction: Floats  # This is y.
    solved: Floats  # This is V⁻¹y.


@inline
def _variance_between(state: LinGapEState, leader: int, rival: int) -> float:
    """Set `direction` and `solved` for a pair of items, and return yᵀV⁻¹y."""
    for i in range(len(state.direction)):
        state.direction[i] = state.items[rival, i] - state.items[leader, i]
    for i in range(len(state.direction)):
        state.solved[i] = dot(state.design.inverse[i], state.direction)
    return dot(state.solved, state.direction)


@kernel
def _turn_to_most_ambiguous(state: LinGapEState) -> bool:
    """Set `solved` for the pair with the largest gap index. False if all the items are the same."""
    scores = state.scores
    for i in range(len(scores)):
        scores[i] = dot(state.items[i], state.test.fit.estimator.fitted_theta)
    mark_leaders(scores, 1, state.size, state.leads)
    rate = exploration_rate(state.test, state.pulls)
    found = (-1, -1)
    highest = -math.inf
    for leader in range(len(scores)):
        for rival in range(len(scores) if state.leads[leader] else 0):
            if not state.leads[rival]:
                variance = _variance_between(state, leader, rival)
                index = scores[rival] - scores[leader] + math.sqrt(2.0 * rate * max(variance, 0.0))
                if variance > 0.0 and index > highest:
                    found, highest = (leader, rival), index
    return found[0] >= 0 and _variance_between(state, found[0], found[1]) > 0.0


@kernel
def _choose(state: LinGapEState, _: int) -> int:
    """The arm that most lowers the variance of the most ambiguous pair."""
    design, family = state.design, state.design.model
    invert(design, state.pulls)
    if not (design.valid and state.test.fit.estimator.ready and _turn_to_most_ambiguous(state)):
        return least_pulled(state.pulls)
    best = 0
    most = 0.0
    for arm in range(len(state.pulls)):
        # By the Sherman-Morrison formula, a pull lowers the variance by (yᵀV⁻¹a)²/(σ² + aᵀV⁻¹a).
        features = family.features[arm]
        predictive_variance = 1.0 / family.scale[arm]
        for i in range(len(features)):
            predictive_variance += features[i] * dot(design.inverse[i], features)
        reduction = dot(state.solved, features) ** 2 / predictive_variance
        if reduction > most * CLEARLY_MORE:
            best, most = arm, reduction
    return best


class LinGapE(SamplingRule):
    """Greedy design on the most ambiguous pair of items; for linear best arm and top m."""

    name = "lingape"
    follows_threshold = True

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        structure = monitor.structure
        require_features(self, structure, "'lucb' is the same idea on the arms' own means.")
        size = 1
        sign, items = contest_of(structure) or (0, None)
        if items is None and (podium := podium_of(structure)) is not None:
            sign, size, items = podium.sign, podium.size, structure.features
        if items is None or len(items) <= size:
            need = "a question about the top m arms, or about the best item with no epsilon"
            raise unsupported(self, need, "'peps' works on any linear model.")
        monitor.schedule.may_target_relaxed = False
        state = LinGapEState(
            pulls=monitor.pulls,
            test=monitor.tests[0],
            design=new_design_matrix(monitor.tally.family),
            items=np.array(sign * items, dtype=np.float64, order="C"),
            size=size,
            scores=np.zeros(len(items)),
            leads=ints(len(items)),
            direction=np.zeros(structure.dimension),
            solved=np.zeros(structure.dimension),
        )
        choose = bind(_choose, state)
        return CompiledSamplingRule(start=choose, choose=choose)  # There is no state to start.
