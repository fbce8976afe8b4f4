"""How many samples a run is likely to take.

A forecast is the point at which the stopping rule would pass if the estimates were exactly the
given means. Single runs scatter widely around it, by a third or more.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex import registry
from purex.arrays import Floats, as_array
from purex.bound import optimal_allocation
from purex.errors import InputError, SolverError
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.structure import Structure

_HORIZON = 1e15


@dataclass(frozen=True, kw_only=True, eq=False)
class Forecast:
    """Samples to expect, infinite on a tie. They include any that were already taken."""

    #: Under the default sampling rule, in all and for each arm.
    samples: float
    counts: Floats
    #: Under uniform sampling.
    uniform_samples: float


def forecast(
    structure: Structure, mu: Any, delta: float = 0.01, *, stopping: Any = None, counts: Any = None
) -> Forecast:
    """The samples to expect if the truth is `mu`, given `counts` already taken of each arm."""
    monitor = Monitor(structure, registry.stopping_rule(stopping), delta)
    truth, n_arms = monitor.projector.true_model(mu), structure.n_arms
    taken = np.zeros(n_arms) if counts is None else as_array("counts", counts, 1)
    if len(taken) != n_arms or taken.min() < 0:
        raise InputError(f"counts must be {n_arms} numbers, none negative.")
    means, variances = structure.arm_means(truth), 1 / structure.family.scales(n_arms)

    def enough(allocation: Floats, explores: bool) -> Floats:
        def at(total: float) -> Floats:
            forced = math.sqrt(total / n_arms) if explores else 0.0
            return np.maximum(taken, np.maximum(total * allocation, max(1.0, forced)))

        def passes(total: float) -> bool:
            monitor.load(Totals(at(total), means, (at(total) - 1) * variances))
            return monitor.test_now()

        failing, passing = 0.5, float(n_arms)
        while not passes(passing):
            if passing > _HORIZON:
                return np.full(n_arms, math.inf)
            failing, passing = passing, 8 * passing
        while passing > 1.005 * failing:
            middle = math.sqrt(failing * passing)
            failing, passing = (failing, middle) if passes(middle) else (middle, passing)
        return np.ceil(at(passing))

    allocations = []
    for projector in monitor.projectors:
        model = truth if projector.structure.features is not None else means
        try:
            allocations.append(optimal_allocation(projector, model, tolerance=5e-2, aim=1e-3)[1])
        except SolverError:
            if projector is monitor.projector:
                raise
    best = min((enough(allocation, True) for allocation in allocations), key=np.sum)
    uniform = enough(np.full(n_arms, 1 / n_arms), False)
    return Forecast(samples=float(best.sum()), counts=best, uniform_samples=float(uniform.sum()))
