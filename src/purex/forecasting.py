"""How many samples a run is likely to take.

A forecast is the point at which the stopping rule would pass if the estimates were exactly the
given means. Single runs scatter widely around it, by a third or more.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from purex import registry
from purex.actions import Actions, actions_of, set_means
from purex.arrays import Floats, as_array
from purex.errors import InputError, SolverError
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.structure import Structure, check_structure_type

# If this many samples would not be enough, the means are taken to be a tie.
_MOST_SAMPLES = 1e15
# The search for the number of samples starts from a total below any that a run can have. It grows
# by a constant factor until the test passes, and then bisects until its ends are within this ratio.
_TOO_FEW_SAMPLES = 0.5
_GROWTH = 8
_FINAL_RATIO = 1.005
# A forecast is rough, so the optimal allocation may be too. These are the relative gaps to the
# optimum that the solver must reach, and that it tries for.
_ALLOCATION_TOLERANCE = 5e-2
_ALLOCATION_AIM = 1e-3


@dataclass(frozen=True, kw_only=True, eq=False)
class Forecast:
    """Samples to expect, infinite on a tie. They include any that were already taken.

    Attributes
    ----------
    samples, counts
        The pulls in all under the default sampling rule, and the rewards of each arm.
    uniform_samples
        The pulls in all under uniform sampling.
    cost, uniform_cost
        What those pulls cost. Without costs, each pull costs one.

    Examples
    --------
    >>> import purex
    >>> expected = purex.forecast(purex.BestArm(4), [1.0, 0.8, 0.0, 0.0])
    >>> expected.samples < expected.uniform_samples
    True
    >>> bool(expected.counts[1] > 10 * expected.counts[2])
    True
    """

    samples: float
    counts: Floats
    uniform_samples: float
    cost: float = math.nan
    uniform_cost: float = math.nan


class _Mix(NamedTuple):
    """What the average pull of an allocation gives and costs."""

    rewards: Floats  # For each arm.
    cost: float


def forecast(
    structure: Structure,
    mu: Any,
    delta: float = 0.01,
    *,
    stopping: Any = None,
    counts: Any = None,
    costs: Any = None,
) -> Forecast:
    """The samples to expect if the truth is `mu`.

    Parameters
    ----------
    structure
        The question to answer, with the number of arms and the family of their rewards.
    mu
        The true arm means, or θ if the structure has features.
    delta
        The largest acceptable probability of a wrong answer.
    stopping
        A registered name or a rule object. By default it is the one that a run would use, which
        is "mixture" if `counts` are given.
    counts
        The samples already taken of each arm.
    costs
        The cost of a pull of each action. The forecast is then of the cheapest allocation.

    Returns
    -------
    Forecast
        The samples at which the stopping rule would pass if the estimates were exactly `mu`. Single
        runs scatter around that by a third or more.

    Examples
    --------
    Half the gap takes about four times the samples.

    >>> import purex
    >>> wide = purex.forecast(purex.BestArm(2), [0.0, 0.2])
    >>> narrow = purex.forecast(purex.BestArm(2), [0.0, 0.1])
    >>> round(narrow.samples / wide.samples)
    4
    """
    check_structure_type(structure)
    actions = actions_of(structure, costs)
    # Uniform sampling is a named rule, so by default it goes with "mixture".
    general = registry.stopping_rule(stopping)
    planned = general if counts is not None else registry.rules_for(structure, None, stopping)[1]
    monitor = for_uniform = Monitor(structure, general.for_forecasts(), delta, actions=actions)
    if planned.name != general.name:
        monitor = Monitor(structure, planned.for_forecasts(), delta, actions=actions)
    truth = monitor.projector.true_model(mu)
    n_arms = structure.n_arms
    taken = np.zeros(n_arms) if counts is None else as_array("counts", counts, 1)
    if len(taken) != n_arms or taken.min() < 0:
        raise InputError(f"counts must be {n_arms} numbers, none negative.")
    means = structure.arm_means(truth)

    def spend(monitor: Monitor, mix: _Mix, *, explores: bool) -> tuple[float, float, Floats]:
        """The cost, the pulls and the counts at which this allocation passes."""
        needed = _counts_to_pass(monitor, means, taken, mix.rewards, explores=explores)
        if actions.reveal_own_arm:
            return float(needed @ actions.cost), float(needed.sum()), needed
        pulls = float(np.ceil(needed.sum() / mix.rewards.sum()))
        return pulls * mix.cost, pulls, needed

    # The default sampling rule aims at whichever of the monitor's tests will pass sooner.
    plans = [spend(monitor, mix, explores=True) for mix in _optimal_mixes(monitor, truth, means)]
    cost, samples, best = min(plans, key=lambda plan: plan[0])
    set_means(actions, structure, means)
    uniform_cost, uniform_samples, _ = spend(
        for_uniform, _uniform_mix(actions, n_arms), explores=False
    )
    return Forecast(
        samples=samples,
        counts=best,
        uniform_samples=uniform_samples,
        cost=cost,
        uniform_cost=uniform_cost,
    )


def _optimal_mixes(monitor: Monitor, truth: Floats, means: Floats) -> list[_Mix]:
    """The optimal allocation for the main test, and for the relaxed one if that can be found."""
    # This is imported here so that a run that needs no forecast does not wait for the solvers.
    from purex.bound import optimum_of

    mixes = []
    for projector in monitor.projectors:
        # A relaxation has no features, so its model is the arm means and not θ.
        model = truth if projector.structure.features is not None else means
        try:
            optimum = optimum_of(
                projector, model, _ALLOCATION_TOLERANCE, _ALLOCATION_AIM, actions=monitor.actions
            )
        except SolverError:
            if projector is monitor.projector:
                raise
        else:
            mixes.append(_Mix(optimum.rewards_per_pull, optimum.cost_per_pull))
    return mixes


def _uniform_mix(actions: Actions, n_arms: int) -> _Mix:
    """Equal pulls of the listed actions; or of a few that reveal every arm, if none are listed."""
    in_use = slice(actions.start[actions.count])
    rewards = np.bincount(actions.arms[in_use], actions.chance[in_use], n_arms) / actions.count
    return _Mix(rewards, float(actions.cost[: actions.count].mean()))


def _counts_to_pass(
    monitor: Monitor, means: Floats, taken: Floats, allocation: Floats, *, explores: bool
) -> Floats:
    """The least counts in these proportions at which rewards with these means pass; or infinity.

    No count is below that already `taken`. If the rule `explores`, none is below what the forced
    exploration of Algorithm 1 gives, which is √(t/K) after t rounds.
    """
    n_arms = len(means)
    variances = 1 / monitor.structure.family.scales(n_arms)

    def counts_at(total: float) -> Floats:
        forced = math.sqrt(total / n_arms) if explores else 0.0
        return np.maximum(taken, np.maximum(total * allocation, max(1.0, forced)))

    def passes(total: float) -> bool:
        counts = counts_at(total)
        monitor.load(Totals(counts, means, (counts - 1) * variances))
        return monitor.test_now()

    too_few = _TOO_FEW_SAMPLES
    enough = float(n_arms)
    while not passes(enough):
        if enough > _MOST_SAMPLES:
            return np.full(n_arms, math.inf)
        too_few = enough
        enough *= _GROWTH
    while enough > _FINAL_RATIO * too_few:
        middle = math.sqrt(too_few * enough)
        if passes(middle):
            enough = middle
        else:
            too_few = middle
    return np.ceil(counts_at(enough))
