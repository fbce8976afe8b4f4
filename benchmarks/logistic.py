"""The logistic link: T*, errors at near ties, votes and the cost of a round. Exits 1 on a miss."""

import argparse
import math
import sys
import time

import numpy as np
from scipy.stats import binom

import purex

DELTA = 0.05
FEATURES = [[0, 1], [0.9, 0.1], [1, 0.3], [-1, 0.5]]
# Each is a structure, its θ and its T*.
TIMES = [
    (purex.LogisticBestArm(FEATURES), [1, 0.3], 34.41805),
    (purex.BradleyTerry(4), [0.2, 0.6, 0, -1], 72.80926),
]
# In each, a wrong answer is wrong by a hair.
NEAR_TIES = {
    "bradley-terry": (purex.BradleyTerry(3), [1e-6, 0, -0.5]),
    "bradley-terry, top 2": (purex.BradleyTerry(4, 2), [1, 1e-6, 0, -1]),
    "bradley-terry, within 0.4": (purex.BradleyTerry(4, epsilon=0.4), [0.400001, 0, 0, 0]),
    "logistic-best-arm": (purex.LogisticBestArm([[1, 0], [0, 1], [-1, -1]]), [0.500001, 0.5]),
    "condorcet": (purex.Condorcet(3), [0.500001, 0.7, 0.7]),
}
TIE_DELTA = 0.1
TIE_BUDGET = 2000


def ratings(n_items):
    """Ratings spread evenly over 400 Elo points, in an order that favours no rule."""
    return np.random.default_rng(0).permutation(np.linspace(0, math.log(10), n_items))


def characteristic_times(_):
    for structure, theta, expected in TIMES:
        found = purex.lower_bound(structure, theta).characteristic_time
        yield f"T* of {type(structure).__name__}: {found:.5f}", abs(found / expected - 1) < 1e-5


def errors(runs):
    runs *= 10
    for name, (structure, truth) in NEAR_TIES.items():
        found = purex.simulate(
            structure, truth, delta=TIE_DELTA, runs=runs, seed=0, budget=TIE_BUDGET
        ).errors
        text = f"{name}: {found} errors in {runs} runs at delta = {TIE_DELTA}"
        yield text, found <= binom.ppf(0.99, runs, TIE_DELTA)


def votes(runs):
    model, theta = purex.BradleyTerry(30), ratings(30)

    def spend(structure, truth, runs, **rules):
        samples = purex.simulate(structure, truth, delta=DELTA, runs=runs, seed=0, **rules).samples
        return samples.mean(), f"{samples.mean():,.0f} ± {samples.std() / math.sqrt(runs):,.0f}"

    ours, words = spend(model, theta, runs)
    yield f"The best of 30 items, by bradley-terry: {words} votes", True
    theirs, words = spend(model, theta, max(runs // 5, 2), sampling="uniform")
    yield f"With uniform pairs: {words}; the ratio is {ours / theirs:.3f}", ours <= theirs / 2
    theirs, words = spend(purex.Condorcet(30), model.arm_means(theta), runs)
    yield f"By condorcet: {words}; the ratio is {ours / theirs:.3f}", ours <= theirs


def rounds(runs):
    def seconds_a_round(structure, truth):
        purex.simulate(structure, truth, runs=1, seed=0, budget=2000)
        start = time.process_time()
        done = purex.simulate(structure, truth, delta=DELTA, runs=max(runs // 10, 2), seed=0)
        return (time.process_time() - start) / done.samples.sum()

    theta = ratings(60)
    ours = seconds_a_round(purex.BradleyTerry(60), theta)
    gaussian = seconds_a_round(purex.BestArm(60), theta / 2)
    text = f"A round at 60 items: {1e6 * ours:.1f} µs, or {ours / gaussian:.0f} Gaussian rounds"
    yield f"{text} of 60 arms", ours <= 100 * gaussian


def main():
    parts = {part.__name__: part for part in (characteristic_times, errors, votes, rounds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    missed = False
    for name in options.only:
        for text, is_met in parts[name](options.runs):
            print(text if is_met else f"{text}  MISSED", flush=True)
            missed = missed or not is_met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
