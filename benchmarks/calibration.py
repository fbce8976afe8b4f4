"""How often the default rules accept a wrong answer, with 95% binomial intervals.

The gaps are tiny or nil, which is where errors happen; most runs end undecided at the budget. On an
exact tie, only the first of the tied answers is counted as right. Exits 1 if any rate exceeds δ.
An argument keeps only the cases whose name holds it.
"""

import sys

import cvxpy as cp
import numpy as np
from common import L2, PlainBestArm
from scipy.stats import binomtest

import purex
from purex.engine.engine import Engine
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.sampling.base import CompiledSamplingRule
from purex.simulation.executors import local_workers
from purex.simulation.replication import Replicator

TINY = 1e-6
GREEDY = "threshold, 300 arms, pulling the least evidence"
FAMILIES = {
    "Gaussian": purex.Gaussian(0.25),
    "unknown variance": purex.Gaussian("unknown", true_variances=[0.25, 4, 0.01]),
    "Bernoulli": purex.Bernoulli(),
    "bounded": purex.Bounded(-1, 2),
    "Poisson": purex.Poisson(),
    "exponential": purex.Exponential(),
}


class Skewed(purex.Bounded):
    """Mostly near zero, with rare rewards near one."""

    def sample(self, rng, arms, means):
        return rng.beta(0.1 * means, 0.1 * (1 - means))


class Coin(purex.Gaussian):
    """Rewards of 0 or `unit`, which are sub-Gaussian and often tie."""

    def __init__(self, unit):
        super().__init__(unit**2 / 4)
        self.unit = unit

    def sample(self, rng, arms, means):
        return self.unit * (rng.random(means.shape) * self.unit < means)


class Smooth(PlainBestArm):
    """Best arm under a curved domain, in the unit of its family."""

    def domain(self, lam):
        return [cp.sum_squares(cp.diff(lam)) <= self.family.unit**2]


class WithSlack(PlainBestArm):
    """Keeps a cvxpy variable, which must stay itself in a worker."""

    def __init__(self, n_arms):
        super().__init__(n_arms)
        self.lead = cp.Variable(n_arms)

    def constraints(self, answer, rival, lam):
        return [self.lead == lam[answer] - lam, self.lead[rival] <= 0]


@kernel
def least_evidence(tally, _):
    best = 0
    for arm in range(len(tally.means)):
        if tally.counts[arm] * tally.means[arm] ** 2 < tally.counts[best] * tally.means[best] ** 2:
            best = arm
    return best


class LeastEvidence(purex.SamplingRule):
    """For a threshold of zero. With no forced exploration, it never revisits an early fluke."""

    def compile(self, monitor, truth):
        choose = bind(least_evidence, monitor.tally)
        return CompiledSamplingRule(start=choose, choose=choose)


def cases():
    near = 0.4 + TINY * np.array([-1, 2, 1])
    for label, family in FAMILIES.items():
        yield f"best arm, {label}", purex.BestArm(3, family), near
        yield f"best arm from constraints, {label}", PlainBestArm(3, family), near
        yield f"top 2, {label}", purex.TopM(3, 2, family), near
        yield f"ranking, {label}", purex.Ranking(3, family), near
        yield f"threshold, {label}", purex.Threshold(3, 0.4, family), near
        if label != "unknown variance":
            yield f"monotone, {label}", purex.MonotoneThreshold(3, 0.4, family), np.sort(near)
        if label not in ("unknown variance", "exponential"):  # estimates are mostly outside
            yield f"Lipschitz, {label}", purex.LipschitzBestArm([0, 1, 2], 0.02, family), near
        if label != "exponential":
            yield (
                f"best arm within 0.1, {label}",
                purex.BestArm(3, family, epsilon=0.1),
                [0.3, 0.4 + TINY, 0.3],
            )
    features, theta = [[1, 0], [0, 1], [0.5, 0.5]], [0.4, 0.4 + TINY]
    yield "linear best arm", purex.LinearBestArm(features), theta
    yield "linear top 2", purex.LinearTopM(features, 2), theta
    yield "linear threshold", purex.LinearThreshold(features, 0.4 - TINY), theta
    yield "dueling", purex.DuelingTopM(3, 1), [0.5 - TINY, 0.5 + TINY, 0.5 + TINY]
    yield "exact tie, Bernoulli", purex.BestArm(2, purex.Bernoulli()), [0.05, 0.05]
    yield "exact tie, Gaussian", purex.BestArm(2), [0, 0]
    yield "skewed bounded rewards", purex.BestArm(2, Skewed()), [0.03, 0.03 + TINY]
    for unit in (1e-6, 1e3, 1e9):
        yield f"curved domain, unit {unit:g}", Smooth(3, Coin(unit)), unit * near
        origin = 1e4 * unit
        shifted = purex.Bounded(origin, origin + unit)
        yield f"best arm, shifted, unit {unit:g}", purex.BestArm(3, shifted), origin + unit * near
    yield "best arm with a kept variable, in two workers", WithSlack(3), near
    yield "L2", *L2
    yield "threshold, 300 arms", purex.Threshold(300, 0), np.full(300, 0.3)
    yield GREEDY, purex.Threshold(300, 0), np.full(300, 0.3)


def errors(structure, means, delta, runs, budget, sampling, stopping=None):
    if isinstance(structure, WithSlack):
        with local_workers(2) as pool:
            found = purex.simulate(
                structure, means, delta, runs, 0, budget, pool, stopping=stopping
            )
        return binomtest(found.errors, runs)
    engine = Engine(structure, delta, sampling, stopping, truth=means)
    replicator, wrong = Replicator(engine), 0
    for seed in range(runs):
        (run,) = replicator.run(seed, [delta], budget)
        if run.decided and getattr(structure, "epsilon", 0):
            wrong += not structure.is_correct(run.answer, engine.truth)
        elif run.decided:
            wrong += run.answer != structure.answer(engine.truth)
    return binomtest(wrong, runs)


def cell(test):
    low, high = test.proportion_ci()
    return f"{test.statistic:.3f} ({low:.3f} to {high:.3f})"


def main(only=""):
    print("| Problem | δ = 0.1 | δ = 0.3 | Heuristic, δ = 0.1 |\n|---|---|---|---|")
    failed = False
    for name, structure, means in (case for case in cases() if only in case[0]):
        size = (1000, 2000) if structure.n_arms < 10 else (100, 300_000)
        size += (LeastEvidence() if name == GREEDY else None,)
        tests = {delta: errors(structure, means, delta, *size) for delta in (0.1, 0.3)}
        failed |= any(test.proportion_ci().low > delta for delta, test in tests.items())
        heuristic = (
            ""
            if structure.family.estimates_variance
            else cell(errors(structure, means, 0.1, *size, "heuristic"))
        )
        print(f"| {name} | {' | '.join(map(cell, tests.values()))} | {heuristic} |", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
