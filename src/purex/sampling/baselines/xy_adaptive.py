"""XY-Adaptive (Soare, Lazaric and Munos 2014), keeping samples across phases: XY-A in the paper."""

from __future__ import annotations

import math

import numpy as np

from purex import limits
from purex.arrays import Floats, Ints, Matrix, as_number, ints
from purex.errors import InputError
from purex.evidence.answer_test import Lane
from purex.evidence.monitor import Monitor
from purex.native.callbacks import Callback, bind, bind_python, call
from purex.native.kernels import inline, kernel
from purex.native.random import SplitMix64, uniform
from purex.native.structs import Struct
from purex.native.vectors import dot, total
from purex.projection.design_matrix import DesignMatrix, invert, new_design_matrix
from purex.projection.projector import Projector
from purex.sampling.base import CompiledSamplingRule, SamplingRule
from purex.sampling.requirements import contest_of, unsupported
from purex.sampling.tracking import least_pulled
from purex.stopping.base import CompiledStoppingRule, StoppingRule


class Phases(Struct):
    pulls: Floats
    lane: Lane
    design: DesignMatrix  # at the pulls
    chance: SplitMix64
    items: Matrix  # signed, so that larger is better
    alpha: float
    unit: float  # a typical reward's variance
    read_delta: Callback
    delta: float

    phase: int
    rho: float  # the largest variance of a difference of active items
    goal: float  # the phase ends when rho/t falls below it
    finished: bool  # the last phase left one item
    n_active: int
    active: Ints

    mapped: Matrix  # for each active item z: V⁻¹z
    covariance: Matrix  # of their estimated scores
    along: Floats


@kernel
def _cover(state: Phases) -> None:
    """Compute `mapped` and `covariance`."""
    for i in range(state.n_active):
        item = state.items[state.active[i]]
        for c in range(len(item)):
            state.mapped[i, c] = dot(state.design.inverse[c], item)
        for j in range(i + 1):
            state.covariance[i, j] = state.covariance[j, i] = dot(state.mapped[j], item)


@inline
def _spread(covariance: Matrix, i: int, j: int) -> float:
    return float(covariance[i, i] + covariance[j, j] - 2.0 * covariance[i, j])


@kernel
def _eliminate(state: Phases) -> None:
    """Keep, of all the items, those that no other clearly beats; and never fewer than two."""
    n, theta, scores = len(state.items), state.lane.estimate.fitted_theta, state.along
    for i in range(n):
        state.active[i], scores[i] = i, dot(state.items[i], theta)
    state.n_active = n
    _cover(state)
    bar = 2.0 * (2.0 * math.log(math.pi * n * state.phase) - math.log(3.0 * state.delta))
    state.n_active, nearest, least = 0, 0, math.inf
    for i in range(n):
        behind = 0.0
        for j in range(n):
            if scores[j] > scores[i]:
                spread = max(_spread(state.covariance, i, j), 1e-300)
                behind = max(behind, (scores[j] - scores[i]) ** 2 / spread)
        if behind < bar:
            state.active[state.n_active] = i
            state.n_active += 1
        elif behind < least:
            nearest, least = i, behind
    state.finished = state.n_active == 1
    if state.finished:
        state.active[1], state.n_active = nearest, 2


@kernel
def _greedy(state: Phases) -> int:
    """The arm whose pull most lowers `rho`; ties are broken at random."""
    model, inverse, along = state.design.model, state.design.inverse, state.along
    _cover(state)
    best, ties, state.rho = 0, 0, math.inf
    for arm in range(len(state.pulls)):
        features, noise, score = model.features[arm], 1.0 / model.scale[arm], 0.0
        for c in range(len(features)):
            if features[c] != 0.0:
                noise += features[c] * dot(inverse[c], features)
        for i in range(state.n_active):
            along[i] = dot(state.mapped[i], features)
            for j in range(i):
                gain = (along[i] - along[j]) ** 2 / noise
                score = max(score, _spread(state.covariance, i, j) - gain)
        if score < state.rho * (1.0 - 1e-13):
            best, ties, state.rho = arm, 1, score
        elif score <= state.rho * (1.0 + 1e-13):
            ties += 1
            if uniform(state.chance) * ties < 1.0:
                best = arm
    return best


@kernel
def _start(state: Phases, seed: int) -> None:
    call(state.read_delta, 0)
    state.chance.state, state.phase, state.finished = seed, 0, False
    state.rho, state.goal = state.unit, state.alpha * state.unit / len(state.pulls)
    state.n_active = len(state.items)
    for i in range(state.n_active):
        state.active[i] = i


@kernel
def _choose(state: Phases, _: int) -> int:
    t = total(state.pulls)
    invert(state.design, state.pulls)
    if not state.design.valid:
        return least_pulled(state.pulls)
    if state.lane.estimate.usable:
        if state.finished:  # but the stopping rule wants more: follow the closest rival
            _eliminate(state)
            state.goal = state.alpha * state.rho / t
        elif state.rho / t < state.goal:
            state.goal = state.alpha * state.rho / t
            if state.phase:
                _eliminate(state)
                state.lane.gate = -math.inf  # so that `PhaseEnd` is consulted at once
            state.phase += 1
    return _greedy(state)


@kernel
def _pass_when_finished(state: Phases, piece: int) -> None:
    started = state.lane.estimate.tally.total > len(state.pulls)  # or the flag is the last run's
    finished = started and state.finished
    state.lane.overhead = -state.lane.level if finished else 1e300


class PhaseEnd(StoppingRule):
    """XY-Adaptive's own rule: stop when a phase leaves one item. It works with no other sampling.

    Its bound is for designs fixed in advance, so with samples kept across phases it has no proof.
    """

    name, guarantee = "xy-adaptive", "heuristic"

    def compile(self, projector: Projector, lane: Lane) -> CompiledStoppingRule:
        def refuse(_: int) -> None:  # XYAdaptive replaces this
            raise InputError("XY-Adaptive's stopping rule needs the sampling rule 'xy-adaptive'.")

        return CompiledStoppingRule(bind_python(refuse))


class XYAdaptive(SamplingRule):
    """Greedy design on the differences of the items still in the running; for linear best arm.

    A phase ends when the largest variance, per sample, has fallen by the factor `alpha`.
    """

    name, follows_threshold = "xy-adaptive", True

    def __init__(self, *, alpha: float = 0.1) -> None:
        self.alpha = as_number("alpha", alpha)
        if not 0 < self.alpha < 1:
            raise InputError(f"alpha must lie strictly between 0 and 1; got {self.alpha:g}.")

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        sign, items = contest_of(monitor.structure) or (0, None)
        advice = "'lazy-track-and-stop' works on any structure."
        if items is None:
            raise unsupported(self, "a linear best-arm question with no epsilon", advice)
        if len(items) ** 2 > limits.MAX_PAIRS:
            raise unsupported(self, f"at most {math.isqrt(limits.MAX_PAIRS):,} items", advice)
        model, n = monitor.tally.model, len(items)
        monitor.watch.follows = False  # it depends on δ, but never samples for a relaxation
        state = Phases(
            pulls=monitor.tally.pulls,
            lane=monitor.lanes[0],
            design=new_design_matrix(model),
            chance=SplitMix64(),
            items=np.array(sign * items, dtype=np.float64, order="C"),
            alpha=self.alpha,
            unit=np.mean(1 / model.scale),
            active=ints(n),
            mapped=np.zeros(items.shape),
            covariance=np.zeros((n, n)),
            along=np.zeros(n),
        )
        state.read_delta = bind_python(lambda _: setattr(state, "delta", monitor.delta))
        if isinstance(monitor.stopping, PhaseEnd):
            state.lane.price = bind(_pass_when_finished, state)
        return CompiledSamplingRule(start=bind(_start, state), choose=bind(_choose, state))
