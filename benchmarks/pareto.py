"""The cost of a Pareto set's round in Gaussian best-arm rounds, and of a run with 20 items.

python benchmarks/pareto.py [TURNS]

Each time is the least processor time over the turns, which are 5 by default.
"""

import sys

import numpy as np
from common import PAPER, PROBLEMS, timed

import purex


def problem(n_items, n_objectives, gap=0.1):
    """Half the items lie on a front. Each other is behind one of those, on every objective."""
    rng = np.random.default_rng(0)
    front = []
    while len(front) < (n_items + 1) // 2:
        point = 2 * rng.dirichlet(np.ones(n_objectives))
        # Points with equal sums never beat each other, but they must not come close to it either.
        if all(min((point - other).max(), (other - point).max()) > gap for other in front):
            front.append(point)
    behind = [point - rng.uniform(gap, 4 * gap, n_objectives) for point in front[: n_items // 2]]
    return purex.ParetoSet(n_items, n_objectives, independent=True), np.ravel(front + behind)


def quickest(turns, *arguments, **options):
    return min((timed(*arguments, **options) for _ in range(turns)), key=lambda timing: timing[0])


def main(turns):
    print("| Items | Objectives | Rules | µs a round | Gaussian rounds | Pulls | Seconds a run |")
    print("|---|---|---|---|---|---|---|")
    for name, rules in (("`fws`, heuristic", PAPER), ("defaults", {})):
        unit, _ = quickest(turns, PROBLEMS["Gaussian"], 500, **rules)
        for n_items, n_objectives, runs in ((4, 2, 100), (5, 3, 50), (20, 3, 1)):
            cost, played = quickest(turns, problem(n_items, n_objectives), runs, **rules)
            assert played.decided.all()
            print(
                f"| {n_items} | {n_objectives} | {name} | {cost:.2f} | {cost / unit:.1f} "
                f"| {played.mean_samples:,.0f} | {1e-6 * cost * played.mean_samples:.2g} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
