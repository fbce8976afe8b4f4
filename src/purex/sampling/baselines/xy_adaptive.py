"""XY-Adaptive (Soare, Lazaric and Munos 2014): XY-A in the paper's tables.

The answer is the item z with the largest score z·θ. With V the design matrix, the estimated
difference of two scores has the variance yᵀV⁻¹y, where the *direction* y is the difference of the
items. Each pull greedily lowers ρ, the largest such variance among the items that remain. A phase
ends when ρ/t has fallen by the factor α, and the dominated items are then discarded. Unlike the
original, it keeps its samples from one phase to the next.
"""

from __future__ import annotations

import math

import numpy as np

from purex import limits
from purex.arrays import Floats, Ints, Matrix, as_number, ints
from purex.errors import InputError
from purex.evidence.answer_test import AnswerTest
from purex.evidence.monitor import Monitor
from purex.evidence.screening import drop_witness
from purex.native.callbacks import Callback, bind, bind_python, call
from purex.native.kernels import inline, kernel
from purex.native.random import SplitMix64, uniform
from purex.native.structs import Struct
from purex.native.vectors import dot, total
from purex.projection.design_matrix import DesignMatrix, invert, new_design_matrix
from purex.projection.projector import Projector
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.requirements import contest_of, require_features, unsupported
from purex.sampling.tracking import least_pulled
from purex.stopping.base import CompiledStoppingRule, Evidence, StoppingRule

# Two arms tie if the values of ρ that they would leave differ by no more than this fraction.
_TIE_TOLERANCE = 1e-13
# A variance that rounding has made zero or negative is raised to this, so that it can divide.
_LEAST_VARIANCE = 1e-300
# No statistic reaches this threshold, yet it is finite.
_UNREACHABLE = 1e300


class XYState(Struct):
    """The phase, the items that remain in it, and room for their variances."""

    pulls: Floats
    test: AnswerTest
    design: DesignMatrix  # This is V, at the pulls.
    rng: SplitMix64
    items: Matrix  # They are signed so that a larger score is better.
    alpha: float
    reward_variance: float  # It is the mean over the arms, and stands for ρ before the first phase.
    delta: float
    read_delta: Callback  # It sets `delta` to the monitor's, which may change between runs.

    phase: int
    rho: float
    goal: float  # The phase ends when ρ/t falls below this.
    finished: bool  # The last phase left only one item undominated.
    n_remaining: int
    remaining: Ints  # The first `n_remaining` entries are rows of `items`.

    scores: Floats  # Each is an item's estimated score.
    # These three are indexed by place in `remaining`.
    solved: Matrix  # Each row is V⁻¹z.
    covariance: Matrix  # This is the covariance of the estimated scores.
    covariance_with_arm: Floats  # This is their covariance with one arm's estimated mean.


@kernel
def _update_covariance(state: XYState) -> None:
    """Compute `solved` and `covariance` for the items that remain."""
    for i in range(state.n_remaining):
        item = state.items[state.remaining[i]]
        for feature in range(len(item)):
            state.solved[i, feature] = dot(state.design.inverse[feature], item)
        for j in range(i + 1):
            state.covariance[i, j] = state.covariance[j, i] = dot(state.solved[j], item)


@inline
def _variance_of_difference(covariance: Matrix, i: int, j: int) -> float:
    """The variance of score i less score j."""
    return float(covariance[i, i] + covariance[j, j] - 2.0 * covariance[i, j])


@kernel
def _discard_dominated(state: XYState) -> None:
    """Keep, of all the items, those that no other clearly beats; and never fewer than two."""
    n_items = len(state.items)
    theta = state.test.fit.estimator.fitted_theta
    scores = state.scores
    for i in range(n_items):
        state.remaining[i] = i
        scores[i] = dot(state.items[i], theta)
    state.n_remaining = n_items
    _update_covariance(state)

    # An item's deficit is the largest square of its gap to a better one, in standard errors. For n
    # items in phase j, a union bound over pairs and phases allows up to 2·log(π²n²j²/3δ).
    limit = 2.0 * (2.0 * math.log(math.pi * n_items * state.phase) - math.log(3.0 * state.delta))
    state.n_remaining = 0
    closest_rival = 0
    least_deficit = math.inf
    for i in range(n_items):
        deficit = 0.0
        for j in range(n_items):
            if scores[j] > scores[i]:
                variance = max(_variance_of_difference(state.covariance, i, j), _LEAST_VARIANCE)
                deficit = max(deficit, (scores[j] - scores[i]) ** 2 / variance)
        if deficit < limit:
            state.remaining[state.n_remaining] = i
            state.n_remaining += 1
        elif deficit < least_deficit:
            closest_rival = i
            least_deficit = deficit

    state.finished = state.n_remaining == 1
    if state.finished:
        # The stopping rule may want more samples, and they need a direction to measure.
        state.remaining[1] = closest_rival
        state.n_remaining = 2


@kernel
def _greedy_arm(state: XYState) -> int:
    """The arm whose pull most lowers ρ, with ties broken at random. It sets `rho` to the result."""
    family = state.design.model
    inverse = state.design.inverse
    with_arm = state.covariance_with_arm
    _update_covariance(state)
    best = 0
    n_ties = 0
    state.rho = math.inf
    for arm in range(len(state.pulls)):
        # By the Sherman-Morrison formula, a pull of the arm with features a lowers the variance in
        # the direction y by (yᵀV⁻¹a)²/(σ² + aᵀV⁻¹a).
        features = family.features[arm]
        predictive_variance = 1.0 / family.scale[arm]
        for feature in range(len(features)):
            if features[feature] != 0.0:
                predictive_variance += features[feature] * dot(inverse[feature], features)
        rho = 0.0
        for i in range(state.n_remaining):
            with_arm[i] = dot(state.solved[i], features)
            for j in range(i):
                reduction = (with_arm[i] - with_arm[j]) ** 2 / predictive_variance
                rho = max(rho, _variance_of_difference(state.covariance, i, j) - reduction)

        if rho < state.rho * (1.0 - _TIE_TOLERANCE):
            best = arm
            n_ties = 1
            state.rho = rho
        elif rho <= state.rho * (1.0 + _TIE_TOLERANCE):
            # The nth of the tied arms takes over with probability 1/n, so all are equally likely.
            n_ties += 1
            if uniform(state.rng) * n_ties < 1.0:
                best = arm
    return best


@kernel
def _start(state: XYState, seed: int) -> None:
    call(state.read_delta, 0)
    state.rng.state = seed
    state.phase = 0
    state.finished = False
    state.rho = state.reward_variance
    state.goal = state.alpha * state.reward_variance / len(state.pulls)
    state.n_remaining = len(state.items)
    for i in range(state.n_remaining):
        state.remaining[i] = i


@kernel
def _choose(state: XYState, _: int) -> int:
    """End the phase if it has reached its goal, and take the greedy arm."""
    t = total(state.pulls)
    invert(state.design, state.pulls)
    if not state.design.valid:
        return least_pulled(state.pulls)
    if state.test.fit.estimator.ready:
        if state.finished:
            # The stopping rule wants more samples, so the closest rival is found afresh each round.
            _discard_dominated(state)
            state.goal = state.alpha * state.rho / t
        elif state.rho / t < state.goal:
            state.goal = state.alpha * state.rho / t
            # Phase 0 only sets the first goal, and discards nothing.
            if state.phase:
                _discard_dominated(state)
                # Without a witness, screening cannot put off the test of `PhaseEnd`.
                drop_witness(state.test.screen)
            state.phase += 1
    return _greedy_arm(state)


@kernel
def _pass_when_finished(state: XYState, piece: int) -> None:
    """Set the threshold of `PhaseEnd`, which any evidence passes once one item is left."""
    # Until the rule has started, `finished` is left over from the last run.
    has_started = state.test.fit.estimator.tally.total > len(state.pulls)
    state.test.evidence.threshold = 0.0 if has_started and state.finished else _UNREACHABLE


class PhaseEnd(StoppingRule):
    """XY-Adaptive's own rule: stop when a phase leaves one item. It works with no other sampling.

    Its bound is for designs fixed in advance, so with samples kept across phases it has no proof.
    """

    name = "xy-adaptive"
    guarantee = "heuristic"

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        # `XYAdaptive.compile` replaces this callback, so only another sampling rule reaches it.
        def refuse(_: int) -> None:
            raise InputError("XY-Adaptive's stopping rule needs the sampling rule 'xy-adaptive'.")

        return CompiledStoppingRule(bind_python(refuse))


class XYAdaptive(SamplingRule):
    """Greedy design on the differences of the items still in the running; for linear best arm.

    This is the sampling rule of Soare, Lazaric and Munos (2014), but it keeps its samples from one
    phase to the next. Each phase ends by discarding the items that another clearly beats.

    Parameters
    ----------
    alpha
        A phase ends when the largest variance of a difference, over the number of samples, has
        fallen by this factor. It must lie strictly between 0 and 1.

    Examples
    --------
    >>> import purex
    >>> structure = purex.LinearBestArm([[1, 0], [0, 1], [0.5, 0.5]])
    >>> rule = purex.XYAdaptive(alpha=0.2)
    >>> purex.simulate(structure, [1, 0], runs=5, seed=0, sampling=rule).errors
    0
    """

    name = "xy-adaptive"
    follows_threshold = True

    def __init__(self, *, alpha: float = 0.1) -> None:
        self.alpha = as_number("alpha", alpha)
        if not 0 < self.alpha < 1:
            raise InputError(f"alpha must lie strictly between 0 and 1; got {self.alpha:g}.")

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        sign, items = contest_of(monitor.structure) or (0, None)
        advice = "'lazy-track-and-stop' works on any structure."
        if items is None:
            raise unsupported(self, "a linear best-arm question with no epsilon", advice)
        require_features(self, monitor.structure, advice)
        n_items = len(items)
        if n_items**2 > limits.MAX_PAIRS:
            raise unsupported(self, f"at most {math.isqrt(limits.MAX_PAIRS):,} items", advice)
        # This rule depends on δ, but it never samples for a relaxation.
        monitor.schedule.may_target_relaxed = False
        family = monitor.tally.family
        state = XYState(
            pulls=monitor.pulls,
            test=monitor.tests[0],
            design=new_design_matrix(family),
            rng=SplitMix64(),
            items=np.array(sign * items, dtype=np.float64, order="C"),
            alpha=self.alpha,
            reward_variance=np.mean(1 / family.scale),
            remaining=ints(n_items),
            scores=np.zeros(n_items),
            solved=np.zeros(items.shape),
            covariance=np.zeros((n_items, n_items)),
            covariance_with_arm=np.zeros(n_items),
        )

        def read_delta(_: int) -> None:
            state.delta = monitor.delta

        state.read_delta = bind_python(read_delta)
        if isinstance(monitor.stopping, PhaseEnd):
            state.test.piece_test.evaluate = bind(_pass_when_finished, state)
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
