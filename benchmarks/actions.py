"""T*, and what runs spend, where pulls reveal several arms or have prices. Exits 1 on a miss."""

import argparse
import math
import sys

import numpy as np

import purex

DELTA = 0.01
BERNOULLI = purex.Bernoulli()
# Each problem is a structure, its means, its costs and its T*.
PROBLEMS = {
    "Gaussian best arm, priced": (
        purex.BestArm(4),
        [0.85, 1, 0.8, 0.7],
        [1, 25, 1, 4],
        3406.199,
    ),
    "Bernoulli best arm, priced": (
        purex.BestArm(3, BERNOULLI),
        [0.21, 0.3, 0.2],
        [10, 1, 0.1],
        829.7673,
    ),
    "Any good arm": (
        purex.make("any-good-arm", n_arms=3, threshold=0, family=purex.Gaussian([100, 1, 1])),
        [1.1, 1, -1],
        None,
        2.0,
    ),
    "Semi-bandit": (
        purex.make("semi-bandit-best-set", sets=[[0, 1], [1, 2], [2, 3], [3, 4], [0, 2, 4]]),
        [0.3, 0.9, 0.5, 0.7, 0.2],
        None,
        205.5508,
    ),
    "Cascade": (
        purex.make("cascading-top-m", n_arms=4, m=2, family=BERNOULLI),
        [0.1, 0.4, 0.2, 0.3],
        None,
        94.24548,
    ),
    "Pareto set": (
        purex.make("pareto-set", n_items=4, n_objectives=2, independent=True),
        [0.2, 0.3, 1, 0, 0.6, 0.7, 0, 1],
        None,
        123.1816,
    ),
    "Safe best arm": (
        purex.make("safe-best-arm", n_items=4, cap=0.5, independent=True),
        [1, 0.9, 0.7, 0.2, 0.4, 0.1, 0.5, 0.7],
        None,
        132.8451,
    ),
}
DEAR_MEANS, DEAR_COSTS = [0.85, 1, 0.8, 0.7], np.array([1, 40, 1, 1])

MOST_ERROR_IN_TIME = 1e-5
# A run may cost this many times T*·log(1/δ), if it takes more pulls than the second number.
MOST_RATIO, FEW_PULLS = 2.5, 200
MOST_SHARE_OF_BLIND_COST = 0.8


def row(name, options):
    """Print one problem's figures, and return whether they meet their targets."""
    structure, means, costs, expected = PROBLEMS[name]
    time = purex.lower_bound(structure, means, costs=costs).characteristic_time
    found = purex.simulate(structure, means, DELTA, costs=costs, **options)
    unit = expected * math.log(1 / DELTA)
    is_met = abs(time / expected - 1) <= MOST_ERROR_IN_TIME and not found.undecided
    is_met &= found.mean_cost <= MOST_RATIO * unit or found.mean_samples <= FEW_PULLS
    print(
        f"{name:<28}{time:>11.7g}{abs(time / expected - 1):>9.0e}{found.mean_samples:>9,.0f}"
        f"{found.mean_cost / unit:>8.2f} ± {found.cost_stderr / unit:.2f}{found.errors:>7}  "
        f"{found.sampling}, {found.stopping}{'' if is_met else '  MISSED'}"
    )
    return is_met


def dear_best_arm(options):
    """Print what knowing the prices saves, and return whether that is enough."""
    asked = (purex.BestArm(len(DEAR_MEANS)), DEAR_MEANS, DELTA)
    priced = purex.simulate(*asked, costs=DEAR_COSTS, **options)
    blind = purex.simulate(*asked, **options).pulls @ DEAR_COSTS
    share = priced.mean_cost / blind.mean()
    blind_stderr = blind.std(ddof=1) / math.sqrt(len(blind))
    stderr = share * math.hypot(priced.cost_stderr / priced.mean_cost, blind_stderr / blind.mean())
    is_met = share <= MOST_SHARE_OF_BLIND_COST
    print(
        f"\nWith the best arm {DEAR_COSTS.max()} times dearer, a run costs {share:.2f} ± "
        f"{stderr:.2f} of one that ignores prices.{'' if is_met else '  MISSED'}"
    )
    return is_met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--sampling", help="the default is the rule that purex picks")
    options = {**vars(parser.parse_args()), "seed": 0}
    print(f"δ = {DELTA}. The ratio is the mean cost over T*·log(1/δ).\n")
    print(f"{'problem':<28}{'T*':>11}{'error':>9}{'pulls':>9}{'ratio':>15}{'wrong':>7}  rules")
    met = [row(name, options) for name in PROBLEMS]
    return 0 if dear_best_arm(options) and all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
