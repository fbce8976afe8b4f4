"""The samples at which `purex analyze` decides on bounded rewards, and its errors near a tie.

Two arms are pulled in turn. The totals are tested whenever the samples have grown by 1%.
"""

import argparse

import numpy as np

import purex
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.stopping.mixture import Mixture
from purex.stopping.mixture.spread import MixtureWithSpread


def beta(a, b):
    return lambda rng, n: rng.beta(a, b, n)


def prize(value, chance):
    return lambda rng, n: value * (rng.random(n) < chance)


def buying(chance):
    return lambda rng, n: rng.uniform(10, 50, n) * (rng.random(n) < chance)


def constant(value):
    return lambda rng, n: np.full(n, value)


# Each row has the top of the range, the worse arm and the better.
PROBLEMS = {
    "Beta(14, 6), Beta(15, 5)": (1, beta(14, 6), beta(15, 5)),
    "10% and 13% buy": (500, buying(0.1), buying(0.13)),
    "5 at 20%, 100 at 2%": (100, prize(5, 0.2), prize(100, 0.02)),
    "Bernoulli 0.3, 0.4": (1, prize(1, 0.3), prize(1, 0.4)),
}
NEAR_TIES = {
    "Beta(14, 6), Beta(14.001, 6)": (1, beta(14, 6), beta(14.001, 6)),
    "always 0.01, 1 at 1.001%": (1, constant(0.01), prize(1, 0.01001)),
    "always 0.2, 500 at 0.04001%": (500, constant(0.2), prize(500, 0.0004001)),
    "1 at 98.999%, always 0.99": (1, prize(1, 0.98999), constant(0.99)),
}


def play(monitor, arms, seed, most):
    """The samples taken and the verdict, which is None if `most` pulls of each are too few."""
    rng = np.random.default_rng(seed)
    rewards = np.array([draw(rng, most) for draw in arms], dtype=float)
    sums, squares = rewards.cumsum(axis=1), (rewards**2).cumsum(axis=1)
    n = 2
    while n <= most:
        means = sums[:, n - 1] / n
        deviations = np.maximum(squares[:, n - 1] - n * means**2, 0)
        monitor.load(Totals(np.full(2, float(n)), means, deviations))
        if monitor.test_now():
            return 2 * n, monitor.accepted()
        n += 1 + n // 100
    return 2 * most, None


def runs_of(problem, rule, delta, runs, most):
    high, *arms = problem
    monitor = Monitor(purex.BestArm(2, purex.Bounded(0, high)), rule, delta, for_reading=True)
    samples, verdicts = zip(*(play(monitor, arms, seed, most) for seed in range(runs)), strict=True)
    return np.array(samples), verdicts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    runs = parser.parse_args().runs
    print("Samples at δ = 0.05")
    for name, problem in PROBLEMS.items():
        for basis, rule in (("spread", MixtureWithSpread()), ("range", Mixture())):
            samples, verdicts = runs_of(problem, rule, 0.05, runs, 150_000)
            print(
                f"  {name}, by {basis}: {samples.mean():,.0f} ± {samples.std() / runs**0.5:.0f}; "
                f"{verdicts.count(0)} wrong, {verdicts.count(None)} undecided"
            )
    print("Near ties at δ = 0.2, for up to 50,000 pulls of each arm")
    for name, problem in NEAR_TIES.items():
        _, verdicts = runs_of(problem, MixtureWithSpread(), 0.2, runs, 50_000)
        print(f"  {name}: {verdicts.count(0)} wrong of {runs}")


if __name__ == "__main__":
    main()
