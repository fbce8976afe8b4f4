"""How time and memory grow with the problem, and with the length of a run.

    python benchmarks/scale.py [--against CHECKOUT]

The default rules are compared with `fws` and the heuristic: those of CHECKOUT, a folder with
another version of purex, or else of this one. All times are processor times.
"""

import argparse
import resource
import time

import numpy as np
from checkouts import HERE, Checkout
from common import PAPER, timed

import purex

# A run's length varies by a fifth with the luck of the best arm, so each size has several runs.
RUNS = {1000: 10, 10_000: 5, 100_000: 3}
ARMS_OF_YARDSTICK = 10_000

rng = np.random.default_rng(0)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def one_best(n_arms):
    means = rng.uniform(0, 0.7, n_arms)
    means[n_arms // 2] = 1
    return purex.BestArm(n_arms), means


def whole_runs(checkout, n_arms, family, runs, **options):
    """The mean seconds and samples of separate simulations, each with its own set-up."""
    means = f"np.insert(np.random.default_rng(0).uniform(0, 0.7, {n_arms - 1}), {n_arms // 2}, 1)"
    problem = f"purex.BestArm({n_arms}, purex.{family}()), {means}"
    warm_up = f"purex.BestArm(3, purex.{family}()), [0.2, 0.6, 0.4]"
    checkout.seconds_and_samples(warm_up, runs=1, **options)
    options |= {"runs": 1, "budget": 10**9}
    found = [checkout.seconds_and_samples(problem, seed=seed, **options) for seed in range(runs)]
    return np.mean(found, axis=0)


def default_rules(other):
    print(
        "| Best arm of | Samples | Seconds | Growth | ÷ `fws`, heuristic |\n|---|---|---|---|---|"
    )
    ours = Checkout(HERE)
    for family in ("Gaussian", "Bernoulli"):
        previous = None
        for n_arms, runs in RUNS.items():
            seconds, samples = whole_runs(ours, n_arms, family, runs)
            growth, previous = f"{seconds / previous:.1f}×" if previous else "", seconds
            share = ""
            if n_arms == ARMS_OF_YARDSTICK:
                yardstick = whole_runs(other or ours, n_arms, family, 1, **PAPER)[0]
                share = f"{seconds / yardstick:.3f} of {yardstick:.0f} s"
            measured = f"{samples:,.0f} | {seconds:.2f} | {growth} | {share}"
            print(f"| {n_arms:,}, {family} | {measured} |", flush=True)
    print()


def large_problems():
    means = rng.permutation(np.append(rng.uniform(0, 0.7, 950), rng.uniform(1, 1.5, 50)))
    yield "Top 50 of 1,000", purex.TopM(1000, 50), means
    features = rng.normal(size=(1000, 20))
    features /= np.linalg.norm(features, axis=1)[:, None]
    yield "Linear, 1,000 arms in 20 dimensions", purex.LinearBestArm(features), features[7]
    x = np.linspace(0, 10, 200)
    means = 0.3 * np.sin(x) + np.maximum(0, 1 - 2 * np.abs(x - x[150]))
    yield "Lipschitz, 200 arms", purex.LipschitzBestArm(x, 2.5), means
    strength, (a, b) = 0.3 * rng.permutation(30), np.triu_indices(30, 1)
    yield (
        "Dueling, top 5 of 30",
        purex.DuelingTopM(30, 5),
        1 / (1 + np.exp(strength[b] - strength[a])),
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--against", metavar="CHECKOUT", type=Checkout)
default_rules(parser.parse_args().against)

peaks = []
for budget in (10**5, 10**7):
    purex.simulate(purex.BestArm(2), [0, 0], 1e-9, runs=1, seed=0, budget=budget)
    peaks.append(peak_megabytes())
print(f"Peak memory after 10⁵ and 10⁷ rounds: {peaks[0]:.0f} and {peaks[1]:.0f} MB\n")

print("| `fws` on | Rounds a run | µs a round | Growth | Peak MB |\n|---|---|---|---|---|")
previous = None
for n_arms, runs in ((100, 200), (1000, 10), (10_000, 1)):
    cost, runs = timed(one_best(n_arms), runs, **PAPER)
    growth, previous = f"{cost / previous:.1f}×" if previous else "", cost
    measured = f"{runs.mean_samples:,.0f} | {cost:.1f} | {growth} | {peak_megabytes():.0f}"
    print(f"| {n_arms:,} | {measured} |")

print("\n| One run | `fws`, heuristic | `fws-guarded`, `mixture` |\n|---|---|---|")
for name, *problem in large_problems():
    cells = []
    for options in (PAPER, {"stopping": "mixture"}):
        cost, run = timed(problem, 1, **options)
        assert run.correct.all()
        cells.append(f"{cost * run.samples[0] / 1e6:.1f} s, {run.samples[0]:,} samples")
    print(f"| {name} | {' | '.join(cells)} |")

purex.lower_bound(*one_best(5))
start = time.process_time()
gap = purex.lower_bound(*one_best(1000)).gap
print(f"\nlower_bound for 1,000 arms: {time.process_time() - start:.1f} s, gap {gap:.0e}")
