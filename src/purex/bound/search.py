"""The search for the optimal allocation of one answer, and for the cheapest of several.

With f_j(u) the value of piece j when u is spent on each action, T = min Σu subject to f_j(u) ≥ 1
for every j. The gradient g of f_j anywhere gives a valid linear *cut* g·u ≥ 1. So a linear program
over the cuts found so far bounds T from below, and any allocation bounds it from above. Cuts are
added until the two meet. A large linear model first tries the faster search of `half_spaces`.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from purex.arrays import Floats, Ints
from purex.bound.bracket import Bracket
from purex.bound.cuts import Cuts
from purex.bound.menu import Menu
from purex.bound.program import Program
from purex.errors import SolverError
from purex.projection.projector import Projector
from purex.projection.workspace import has_features, has_link

# The search aims at the first relative gap between the two bounds, and fails above the second.
AIMED_GAP = 1e-9
PROMISED_GAP = 1e-6
_MOST_ITERATIONS = 5000
# In a linear model with no more arms than this, cuts alone are fast.
_FEW_ARMS = 30
# An iteration is idle if it leaves more than this fraction of the gap. The search ends after a few
# idle iterations in a row once it has kept its promise, and after many in any case.
_IDLE_FRACTION = 0.9
_FEW_IDLE = 5
_MANY_IDLE = 300

# A trial allocation lies a fraction of the way from the best so far to the program's solution. That
# fraction grows after a trial that was better and shrinks after one that was not, within limits.
_FIRST_STEP = 0.5
_STEP_GROWTH = 1.3
_STEP_SHRINKAGE = 0.7
_LONGEST_STEP = 0.9
_SHORTEST_STEP = 0.05
# An arm with no weight gives useless cuts. So a trial spreads this fraction of the gap over all the
# arms, which is too little to keep the gap open. A gap counts there as at least the second number.
_SPREAD_WEIGHT = 1e-3
_LEAST_SPREAD_GAP = 1e-8

# An action joins the menu if it is better than those on it by this fraction of the gap.
_SLACK_PER_GAP = 0.1

# A later answer is preferred only if its time is under this fraction of the best so far.
_CLEARLY_CHEAPER = 1 - 1e-8


@dataclass(frozen=True, kw_only=True, eq=False)
class Optimum:
    """The cheapest way to certify an answer."""

    answer: Hashable
    #: T, in units of cost. The true one is at least time·(1 − gap).
    time: float
    gap: float
    #: Some actions, by their public indices, and the share of the pulls that each of them gets.
    actions: Ints
    shares: Floats
    #: What the average pull then costs, and how many rewards of each arm it gives.
    cost_per_pull: float
    rewards_per_pull: Floats

    @property
    def least_time(self) -> float:
        return self.time * (1 - self.gap)


def cheapest(
    projector: Projector,
    mu: Floats,
    menu: Menu,
    answers: Sequence[Hashable],
    tolerance: float = PROMISED_GAP,
    aim: float = AIMED_GAP,
) -> tuple[Optimum, list[float]]:
    """The optimum of the cheapest answer, which is left loaded; and each answer's time.

    The other answers' times err low. The search goes on toward a gap of `aim` while that is cheap.
    It raises SolverError if it cannot reach `tolerance`.
    """
    found: list[Optimum] = []
    place = 0
    with Cuts(projector, mu) as cuts:
        for answer in answers:
            projector.load(answer)
            to_beat = found[place].time if found else math.inf
            found.append(_search(projector, cuts, menu, tolerance, aim, to_beat))
            if found[-1].time < _CLEARLY_CHEAPER * to_beat:
                place = len(found) - 1
    best = found[place]
    projector.load(best.answer)
    times = [each.least_time for each in found]
    if min(times) < best.least_time:
        best = dataclasses.replace(best, gap=1 - min(times) / best.time)
    times[place] = best.time
    return best, times


def _search(
    projector: Projector, cuts: Cuts, menu: Menu, tolerance: float, aim: float, to_beat: float
) -> Optimum:
    """The optimum of the loaded answer. It is rough if the time is sure to exceed `to_beat`."""
    even = np.zeros(len(menu))
    even[: menu.n_covering] = 1 / menu.n_covering
    value = float(cuts.values(menu.weights(even)).min(initial=math.inf))
    if value in (0, math.inf):
        return _optimum(projector.answer, math.inf if value == 0 else 0.0, 0.0, menu, even)
    bracket = Bracket(best=even, value=value, aim=aim, tolerance=tolerance, to_beat=to_beat)
    is_linear = has_features(projector.p) and not has_link(projector.p)
    if is_linear and menu.is_one_for_each_arm and len(menu) > _FEW_ARMS:
        # This is imported here so that small commands do not wait for scipy's linear algebra.
        from purex.bound.half_spaces import narrow_by_half_spaces

        narrow_by_half_spaces(projector, cuts, menu, bracket)
    if not (bracket.gap < tolerance or bracket.is_closed):
        _narrow_by_cuts(cuts, menu, bracket, unit=value)
    if bracket.gap > tolerance and not bracket.is_beaten:
        raise SolverError(
            f"T* of {type(projector.structure).__name__} could only be placed between "
            f"{1 / bracket.ceiling:.8g} and {1 / bracket.value:.8g}."
        )
    return _optimum(projector.answer, 1 / bracket.value, bracket.gap, menu, bracket.best)


def _narrow_by_cuts(cuts: Cuts, menu: Menu, bracket: Bracket, unit: float) -> None:
    """Narrow the bracket until it is closed, or the cuts stall. `unit` is roughly 1/T."""
    n_spread = menu.n_covering
    program = Program(menu, unit)
    cuts.measure(menu.weights(bracket.best))
    program.add(cuts.below(menu.weights(bracket.best), math.inf))
    gap = 1.0
    step = _FIRST_STEP
    n_idle = 0
    for _ in range(_MOST_ITERATIONS):
        vertex, ceiling = program.solve(_SLACK_PER_GAP * gap)
        best = bracket.best = np.append(bracket.best, np.zeros(len(vertex) - len(bracket.best)))
        bracket.lower_ceiling(ceiling)
        previous_gap = gap
        gap = min(gap, max(0.0, 1 - bracket.value / ceiling))
        n_idle = n_idle + 1 if gap > _IDLE_FRACTION * previous_gap else 0
        is_enough = bracket.gap < bracket.tolerance and (n_idle > _FEW_IDLE or program.is_large)
        if bracket.is_closed or is_enough or n_idle > _MANY_IDLE:
            return
        # The vertex alone jumps about, and may leave arms with no weight. So cut at a point between
        # it and the best so far, nearer the vertex for as long as that pays.
        least_weight = _SPREAD_WEIGHT * max(gap, _LEAST_SPREAD_GAP) / n_spread
        trial = best + step * (vertex - best)
        trial[:n_spread] = np.maximum(trial[:n_spread], least_weight)
        trial /= trial.sum()
        reached = cuts.measure(menu.weights(trial))
        program.add(cuts.below(menu.weights(vertex), ceiling))
        if bracket.raise_value(trial, reached):
            step = min(_STEP_GROWTH * step, _LONGEST_STEP)
        else:
            step = max(_STEP_SHRINKAGE * step, _SHORTEST_STEP)


def _optimum(answer: Hashable, time: float, gap: float, menu: Menu, spent: Floats) -> Optimum:
    """The optimum at which each action of the menu gets this share of the cost."""
    pulls = spent / menu.costs
    cost_per_pull = 1.0 if (menu.costs == 1).all() else 1 / float(pulls.sum())
    return Optimum(
        answer=answer,
        time=time,
        gap=gap,
        actions=menu.ids,
        shares=pulls * cost_per_pull,
        cost_per_pull=cost_per_pull,
        rewards_per_pull=menu.weights(spent) * cost_per_pull,
    )
