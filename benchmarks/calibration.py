"""How often mixture and betting accept a wrong answer, with 95% binomial intervals.

The gaps are tiny or nil, which is where errors happen; most runs end undecided at the budget. On an
exact tie, only the first of the tied answers is counted as right. Exits 1 if any rate exceeds δ.
Betting is left blank where it refuses the problem. An argument keeps only the cases whose name
holds it.
"""

import functools
import sys

import cvxpy as cp
import numpy as np
from common import L2, ListedBestArm, PlainBestArm
from scipy.stats import binomtest, norm

import purex
from purex.engine.engine import Engine
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.sampling.base import CompiledSamplingRule
from purex.simulation.executors import local_workers
from purex.simulation.replication import Replicator

TINY = 1e-6
GREEDY = "threshold, 300 arms, pulling the least evidence"
LATE = "best arm, with late outcomes and failed tickets"
PRICED = "best arm, with costs"
TIES = {"exact copies": 1, "exact opposites": -1}
LONG = (
    "exact tie, Gaussian",
    "exact tie, Bernoulli",
    "skewed bounded rewards",
    "best arm, Poisson",
    "best arm within 0.1, Gaussian",
    "linear best arm",
)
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

    def answers(self):
        return range(self.n_arms)


class WithSlack(PlainBestArm):
    """Keeps a cvxpy variable, which must stay itself in a worker."""

    def __init__(self, n_arms):
        super().__init__(n_arms)
        self.lead = cp.Variable(n_arms)

    def constraints(self, answer, rival, lam):
        return [self.lead == lam[answer] - lam, self.lead[rival] <= 0]

    def answers(self):
        return range(self.n_arms)


class OnDemand(PlainBestArm):
    def pieces_within(self, answer, weights, mu, limit):
        return self.pieces(answer)


class BothAtOnce(purex.BestArm):
    """One pull reveals both arms, and promises nothing of how their rewards are tied."""

    def actions(self):
        return [(0, 1)]


def tied_draw(structure, means, sign):
    """The rewards of a pull come from one random number: as copies, or in turn as opposites."""
    is_normal = isinstance(structure.family, purex.Gaussian)

    def draw(rng, arms):
        shared = rng.random((len(arms), 1)) - 0.5
        place = 0.5 + shared * sign ** np.arange(arms.shape[1])
        return means[arms] + norm.ppf(place) if is_normal else 1.0 * (place < means[arms])

    return draw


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
        yield f"best arm from constraints, {label}", ListedBestArm(3, family), near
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
    yield LATE, purex.BestArm(3, purex.Bernoulli()), near
    yield "best arm from three methods", PlainBestArm(3), near
    yield "best arm, pieces on demand", OnDemand(3), near
    mixed = [purex.Bernoulli(), purex.Bounded(-1, 2), purex.Gaussian(0.25)]
    yield "best arm, a family for each arm", purex.BestArm(3, mixed), near
    yield PRICED, purex.BestArm(3), near
    yield from cases_with_actions()
    yield "L2", *L2
    yield "threshold, 300 arms", purex.Threshold(300, 0), np.full(300, 0.3)
    yield GREEDY, purex.Threshold(300, 0), np.full(300, 0.3)


def cases_with_actions():
    quarter, coin = purex.Gaussian(0.25), purex.Bernoulli()
    yield "Pareto set", purex.ParetoSet(3, 2, quarter), [0.4, 0.9, 0.4 - TINY, 0.2, 2, -1]
    yield (
        "Pareto set, Bernoulli",
        purex.ParetoSet(3, 2, coin, independent=True),
        [0.4, 0.9, 0.4 + TINY, 0.2, 0.95, 0.05],
    )
    yield (
        "Pareto set within 0.1",
        purex.ParetoSet(2, 2, quarter, epsilon=0.1),
        [0.4, 0.4, 0.5 + TINY, 0.2],
    )
    yield "safe best arm", purex.SafeBestArm(3, 0.4, coin), [0.9, 0.4 + TINY, 0.5, 0.1, 0.1, 0.1]
    yield "cheapest good arm", purex.CheapestGoodArm([3, 1, 2], 0.3, quarter), [1, 0.7 - TINY, 1]
    yield (
        "semi-bandit best set",
        purex.make("semi-bandit-best-set", sets=[[0, 1], [1, 2], [2, 3]]),
        [0.4, 0.4, 0.4 + TINY, 0.4 - 2 * TINY],
    )
    yield "cascading top 2", purex.make("cascading-top-m", 4, m=2), [0.6, 0.3 + TINY, 0.3, 0.05]
    yield "any good arm", purex.make("any-good-arm", 3, threshold=0.4), [0.4 - TINY] * 3
    all_good = purex.make("all-good-arms", 3, quarter, epsilon=0.5)
    yield "all good arms", all_good, [1, 0.5 - TINY, 0.9]
    for tie in TIES:
        yield f"two normal arms in one pull, {tie}", BothAtOnce(2), [0.4, 0.4 + TINY]
        yield f"two Bernoulli arms in one pull, {tie}", BothAtOnce(2, coin), [0.5, 0.5 + TINY]
        yield f"Pareto set, {tie}", purex.ParetoSet(2, 2), [0.4, 0.4, 0.4 + TINY, 0.4 + TINY]
        yield (
            f"safe best arm, {tie}",
            purex.SafeBestArm(2, 0.4),
            [0.4, 0.4 + TINY, 0.4 + TINY, 0.4 + TINY],
        )


def errors(name, structure, means, delta, runs, budget, sampling, stopping):
    if isinstance(structure, WithSlack):
        with local_workers(2) as pool:
            found = purex.simulate(
                structure, means, delta, runs, 0, budget, pool, stopping=stopping
            )
        return binomtest(found.errors, runs)
    costs = [1, 25, 4] if name == PRICED else None
    engine = Engine(structure, delta, sampling, stopping, truth=means, costs=costs)
    sign = TIES.get(name.rpartition(", ")[2])
    draw = None if sign is None else tied_draw(structure, engine.truth, sign)
    replicator, wrong = Replicator(engine, draw, jointly=draw is not None), 0
    for seed in range(runs):
        (run,) = replicator.run(seed, [delta], budget)
        if run.decided and getattr(structure, "epsilon", 0):
            wrong += not structure.is_correct(run.answer, engine.truth)
        elif run.decided:
            wrong += run.answer != structure.answer(engine.truth)
    return binomtest(wrong, runs)


def late_result(structure, means, delta, budget, stopping, seed):
    """One live experiment, in which successes come back sooner and a tenth of the tickets fail."""
    rng = np.random.default_rng(seed)
    experiment = purex.Experiment(structure, delta, budget, seed, stopping=stopping)
    waiting = []
    while (tickets := experiment.ask(25)) or waiting:
        waiting += [(ticket, float(rng.random() < means[ticket.arm])) for ticket in tickets]
        told, failed, later = [], [], []
        for ticket, reward in waiting:
            if rng.random() > (0.8 if reward else 0.3):
                later.append((ticket, reward))
            elif rng.random() < 0.1:
                failed.append(ticket)
            else:
                told.append((ticket, reward))
        experiment.settle([told[i] for i in rng.permutation(len(told))], failed)
        waiting = later
    return experiment.result()


def late_errors(name, structure, means, delta, runs, budget, sampling, stopping):
    """As `errors`, but through `Experiment`, with the sampling rule that goes with `stopping`."""
    assert sampling is None
    results = (late_result(structure, means, delta, budget, stopping, seed) for seed in range(runs))
    right = structure.answer(means)
    return binomtest(sum(result.decided and result.answer != right for result in results), runs)


def betting_serves(structure, sampling):
    """Whether betting takes the case. Any other error in a run of it must not pass for a blank."""
    try:
        Engine(structure, 0.1, sampling, "betting")
    except purex.InputError as error:
        if "'betting'" not in str(error):
            raise
        return False
    return True


def cell(test):
    if test is None:
        return ""
    low, high = test.proportion_ci()
    return f"{test.statistic:.3f} ({low:.3f} to {high:.3f})"


def main(only=""):
    print(
        "| Problem | Mixture, δ = 0.1 | Mixture, δ = 0.3 | Betting, δ = 0.1 | Heuristic, δ = 0.1 |"
    )
    print("|---|---|---|---|---|")
    failed = False
    for name, structure, means in (case for case in cases() if only in case[0]):
        measure = functools.partial(late_errors if name == LATE else errors, name)
        sampling = LeastEvidence() if name == GREEDY else None
        size = (1000, 2000) if structure.n_arms < 10 else (100, 300_000)
        # These call Python in their rounds, which then cost far more than the others'.
        if isinstance(structure, Smooth | OnDemand) or name.endswith(tuple(TIES)):
            size = (200, 2000)
        proven = [
            (delta, measure(structure, means, delta, *size, sampling, "mixture"))
            for delta in (0.1, 0.3)
        ]
        betting = None
        if betting_serves(structure, sampling):
            betting = measure(structure, means, 0.1, *size, sampling, "betting")
        proven.append((0.1, betting))
        failed |= any(
            test is not None and test.proportion_ci().low > delta for delta, test in proven
        )
        heuristic = None
        if not structure.family.estimates_variance:
            heuristic = measure(structure, means, 0.1, *size, sampling, "heuristic")
        cells = [*(cell(test) for _, test in proven), cell(heuristic)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return failed | long_bets(only)


def long_bets(only):
    """Betting leaves little slack, so it is also given time to make the errors that it allows."""
    print("\n| Betting, 100,000 samples | δ = 0.1 |\n|---|---|")
    failed = False
    for name, structure, means in cases():
        if name in LONG and only in f"long: {name}":
            test = errors(name, structure, means, 0.1, 1000, 100_000, None, "betting")
            failed |= test.proportion_ci().low > 0.1
            print(f"| {name} | {cell(test)} |", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
