"""The aimed search for a bound on shared items is sound, and nearly as tight as can be."""

import math

import numpy as np
import pytest

import purex
from purex.evidence.item_monitor import monitor_of_scores
from purex.stopping.paired import intervals

FAMILIES = {
    "coins": (purex.Bernoulli(), lambda rng, n: rng.random((2, n)) < [[0.05], [0.4]]),
    "ones": (purex.Bernoulli(), lambda rng, n: np.ones((2, n))),
    "bounded": (purex.Bounded(-3, 5), lambda rng, n: rng.uniform(1, 2, (2, n))),
    "known": (purex.Gaussian(), lambda rng, n: rng.normal(7, 1, (2, n))),
    "unknown": (purex.Gaussian("unknown"), lambda rng, n: rng.normal(7, 30, (2, n))),
}


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(("n", "n_items"), [(3, 4), (14, 100), (300, 310), (2000, 5000)])
@pytest.mark.parametrize("about", ["items", "population"])
def test_a_bound_is_rejected_and_one_a_little_tighter_is_not(name, n, n_items, about):
    family, draw = FAMILIES[name]
    table = draw(np.random.default_rng(n), n).astype(float)
    chunks = [([arm] * n, range(n), table[arm]) for arm in range(2)]
    leads = monitor_of_scores(purex.BestArm(2, family), 0.01, chunks, n_items, about).leads()
    mean, widest = (table[1] - table[0]).mean(), family.high - family.low
    for delta in (0.3, 0.01, 1e-9):
        bound = -leads.most(0, 1, delta)
        if bound > -widest:
            assert intervals._peak_at(leads._accounts, bound) > -math.log(delta)
        if bound == -math.inf:
            assert name == "unknown" and n < 100
        elif intervals._peak_at(leads._accounts, mean) > -math.log(delta):
            # Early luck has rejected the mean itself, and no bound goes beyond that.
            assert mean - 1e-4 < bound < mean
        else:
            tighter = bound + 0.005 * (mean - bound)
            assert intervals._peak_at(leads._accounts, tighter) <= -math.log(delta)
