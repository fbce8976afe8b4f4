"""A mixture over exponential tilts of the arms that a piece moves (docs/guarantee.md, section 1).

The piece's evidence is its value minus the overhead computed here. That is a lower bound on the
log of the mixture martingale at every model in the piece.
"""

from __future__ import annotations

import math

from purex.arrays import Ints, ints
from purex.evidence.answer_test import Lane
from purex.families.divergence import BERNOULLI, EXPONENTIAL, GAUSSIAN, CompiledFamily
from purex.native.callbacks import bind
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.projector import Projector
from purex.projection.workspace import Projection
from purex.stopping.base import CompiledStoppingRule

# The prior. Where the range has ends, a tilt is infinite with probability ATOM and zero with
# probability IDLE. The other tilts' total size T has density TYPICAL/(TYPICAL + T)².
TYPICAL, ATOM, IDLE = 0.2, 0.05, 0.01
# With no promise from the structure: the shares of one arm, of two opposed arms, and of the rest.
SINGLE, OPPOSED, OTHER = 0.11, 0.78, 0.11


class Tilts(Struct):
    lane: Lane
    promised: float  # the log of the promised number of comparisons; negative with no promise
    chosen: Ints  # places in the reply


@inline
def _standard(
    model: CompiledFamily, arm: int, count: float, mean: float, other: float
) -> tuple[float, float, float]:
    """(n, x, y) such that the arm counts as n draws of mean x, tested against y, at unit scale."""
    scale = model.scale[arm]
    if model.kind == GAUSSIAN:
        return count, 0.0, (other - mean) * math.sqrt(scale)
    if model.kind == BERNOULLI:
        width = model.high - model.low
        if mean - model.low > model.high - mean:  # mirror, so that x is accurate near the top
            return count * scale, (model.high - mean) / width, (model.high - other) / width
        return count * scale, (mean - model.low) / width, (other - model.low) / width
    if model.kind == EXPONENTIAL:  # waiting times are a Poisson process, seen for their sum
        return count * scale * mean, 1.0 / mean, 1.0 / other
    return count * scale, mean, other


@inline
def _variance(kind: int, x: float) -> float:
    return 1.0 if kind == GAUSSIAN else x * (1.0 - x) if kind == BERNOULLI else x


@inline
def _tilt(kind: int, x: float, y: float) -> float:
    """The size of the tilt that moves the mean y to x."""
    if kind == GAUSSIAN:
        return abs(x - y)
    return abs(math.log(x * (1.0 - y) / (y * (1.0 - x)) if kind == BERNOULLI else x / y))


@kernel
def arm_cost(
    model: CompiledFamily, arm: int, count: float, mean: float, other: float, signed: bool
) -> tuple[float, float]:
    """One arm's part of the overhead, and a bound on its expected tilt (−1 if that is infinite)."""
    kind = model.kind
    n, x, y = _standard(model, arm, count, mean, other)
    sides = 0.0 if signed else math.log(2.0)
    if kind != GAUSSIAN and x == 0.0:
        # An arm that stays at its end may be one that a promised comparison would push beyond it.
        return sides - math.log(IDLE if signed and y < 1e-12 else ATOM), -1.0
    spread = _variance(kind, x)
    half_width = math.sqrt(3.0 * spread / n)
    if kind != GAUSSIAN:
        half_width = min(half_width, 0.6 * x)
    if signed:
        half_width = min(half_width, abs(x - y))
    below, above = 1.0 / _variance(kind, x - half_width), 1.0 / _variance(kind, x + half_width)
    finite = 1.0 if kind == GAUSSIAN else 1.0 - ATOM - IDLE
    cost = n * half_width**2 * (below + above) / 12.0 + math.log(
        spread / (2.0 * half_width * finite)
    )
    if half_width <= abs(x - y):
        return sides + cost, _tilt(kind, x, y) + 0.25 * half_width * abs(above - below)
    return sides + cost, _tilt(kind, x, y) + 0.25 * half_width * (above + below)


@kernel
def size_cost(n_finite: int, size: float) -> float:
    """Minus the log prior density of finite tilts in a given orthant, whose sizes sum to `size`."""
    if n_finite == 0:
        return 0.0
    cost = math.log((TYPICAL + size) ** 2 / TYPICAL * (size if n_finite == 2 else 1.0))
    return cost if n_finite <= 2 else cost + (n_finite - 1) * math.log(size) - math.lgamma(n_finite)


@kernel
def _cost(p: Projection, chosen: Ints, signed: bool) -> float:
    """The overhead of the chosen arms, without the weight of their set."""
    cost, size, n_finite = 0.0, 0.0, 0
    for i in chosen:
        arm = p.arms[i]
        if p.weights[arm] == 0.0:
            return math.inf
        part, tilt = arm_cost(p.model, arm, p.weights[arm], p.mu[arm], p.point[i], signed)
        cost += part
        if tilt >= 0.0:
            size, n_finite = size + tilt, n_finite + 1
    cost += size_cost(n_finite, size)
    return cost if abs(cost) < math.inf else math.inf


@inline
def _pushes_up(p: Projection, i: int) -> bool:
    mean = p.mu[p.arms[i]]
    return bool(p.point[i] > mean or mean == p.model.low)


@kernel
def _unpromised_cost(p: Projection, chosen: Ints) -> float:
    """The overhead when nothing is known about which sets of arms can matter."""
    n, s = len(p.mu), len(chosen)
    if s == 1:
        return _cost(p, chosen, True) + math.log(2 * n / SINGLE)
    if s == 2 and _pushes_up(p, chosen[0]) != _pushes_up(p, chosen[1]):
        cost = _cost(p, chosen, True) + math.log(n * (n - 1) / OPPOSED)
        if cost < math.inf:
            return cost
    n_sets = math.lgamma(n + 1) - math.lgamma(s + 1) - math.lgamma(n - s + 1)
    return _cost(p, chosen, False) + n_sets + math.log(s * (s - 1) / OTHER)


@kernel
def _best_part(p: Projection, chosen: Ints) -> float:
    """For a box, the overhead of the best few arms, counting the value of the others as lost."""
    best, previous = math.inf, math.inf
    for s in range(1, p.size + 1):
        top = s - 1
        for j in range(s, p.size):
            if _share(p, chosen[j]) > _share(p, chosen[top]):
                top = j
        chosen[s - 1], chosen[top] = chosen[top], chosen[s - 1]
        if s > 1 and _share(p, chosen[s - 1]) < 1.0:
            break
        lost = 0.0
        for j in range(s, p.size):
            lost += _share(p, chosen[j])
        cost = _unpromised_cost(p, chosen[:s]) + lost
        if s > 3 and cost > previous:
            break
        best, previous = min(best, cost), cost
    return best


@inline
def _share(p: Projection, i: int) -> float:
    return float(p.weights[p.arms[i]] * p.gradient[i])


@kernel
def _price(rule: Tilts, piece: int) -> None:
    lane, p = rule.lane, rule.lane.p
    chosen = rule.chosen[: p.size]
    for i in range(p.size):
        chosen[i] = i
    if p.value == 0.0:  # no evidence either way; any threshold will do
        cost = max(rule.promised, 0.0)
    elif p.size == 0:
        cost = math.inf
    elif rule.promised >= 0.0:
        cost = rule.promised + _cost(p, chosen, True)
    else:
        cost = _best_part(p, chosen) if p.separable else _unpromised_cost(p, chosen)
    lane.overhead = cost if cost < math.inf else p.value  # with no bound, there is no evidence


def criterion(projector: Projector, lane: Lane) -> CompiledStoppingRule:
    promise = projector.comparisons
    promised = math.log(promise.count) if promise else -1.0
    return CompiledStoppingRule(
        bind(_price, Tilts(lane=lane, promised=promised, chosen=ints(len(lane.p.arms))))
    )
