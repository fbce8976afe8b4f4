"""The cost of a round, stopping test included, against other implementations of FWS.

    python benchmarks/rounds.py [PYTHON] [--against CHECKOUT]

PYTHON is an interpreter that has the package `best-arm`; without it one is set up in a temporary
folder. CHECKOUT is a folder with another version of purex, such as a release, which then takes
turns with this one. All times are processor times.
"""

import argparse
import json
import subprocess
import tempfile
import time
import venv
from functools import partial

import numpy as np
import plain_fws
from checkouts import HERE, Checkout
from common import L1, L2, PAPER, PROBLEMS, inflated, timed

# The paper's problems by their names in tests/problems.py, with runs for about a fifth of a second.
RUNS = {"BERNOULLI": 150, "GAUSSIAN": 200, "LINEAR": 200, "LINEAR_THRESHOLD": 100, "L1": 5, "L2": 5}
TURNS = 9

BEST_ARM = """
import json, sys, time
import numpy as np
from best_arm.algorithms.frank_wolfe import FWS
from best_arm.environment import BaseEnvironment
from best_arm.stopping_conditions import ChernoffStoppingCondition

np.random.seed(0)
rounds, start = 0, time.process_time()
for _ in range(2):
    environment = BaseEnvironment.from_dict(json.loads(sys.argv[1]))
    rounds += FWS(environment, 0.01, ChernoffStoppingCondition()).run()[1].sum()
print(1e6 * (time.process_time() - start) / rounds)
"""


def best_arm_round(python, name, means):
    described = {
        "Bernoulli": {"env_name": "bernoulli", "state": {"probs": means}},
        "Gaussian": {"env_name": "normal", "state": {"mu": means, "sigma": 1}},
    }[name]
    output = subprocess.check_output([python, "-c", BEST_ARM, json.dumps(described)], text=True)
    return float(output.split()[-1])


def plain_round(name, means):
    rng, start = np.random.default_rng(0), time.process_time()
    divergence, pull = {
        "Bernoulli": (plain_fws.bernoulli, lambda arm: rng.random() < means[arm]),
        "Gaussian": (plain_fws.gaussian, lambda arm: rng.normal(means[arm])),
    }[name]
    rounds = len(plain_fws.run(divergence, len(means), pull, 0.01))
    return 1e6 * (time.process_time() - start) / rounds


def quickest(*measures):
    """Each measure's least over a few turns, since a shared machine only ever adds time."""
    return np.min([[measure() for measure in measures] for _ in range(5)], axis=0)


def our_round(problem, **options):
    runs = 20 if problem[0].n_arms >= 10 else 500
    return lambda: timed(problem, runs, **options)[0]


def compare_with(other):
    print("| Problem | Heuristic, µs a round | ÷ the other | `mixture`, µs | ÷ the other |")
    print("|---|---|---|---|---|")
    checkouts = Checkout(HERE), other
    for name, (problem, runs) in zip(PROBLEMS, RUNS.items(), strict=True):
        cells = []
        for stopping in ("heuristic", "mixture"):
            options = {"runs": runs, "sampling": "fws", "stopping": stopping}
            turns = np.array(
                [
                    [each.seconds_and_samples(problem, **options) for each in checkouts]
                    for _ in range(TURNS)
                ]
            )
            ours, theirs = (1e6 * turns[..., 0] / turns[..., 1]).min(axis=0)
            cells.append(f"{ours:.2f} | {ours / theirs:.2f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print()


def main(python):
    print("| Problem | µs a round | `best-arm` | NumPy and `linprog` |\n|---|---|---|---|")
    for name in ("Bernoulli", "Gaussian"):
        means = PROBLEMS[name][1]
        ours, theirs, plain = quickest(
            our_round(PROBLEMS[name], **PAPER),
            partial(best_arm_round, python, name, means),
            partial(plain_round, name, means),
        )
        print(f"| {name} | {ours:.2f} | {theirs / ours:,.0f}× | {plain / ours:,.0f}× |")

    print("\n| Problem | µs a round | Gaussian rounds | `mixture` ÷ this |\n|---|---|---|---|")
    problems = PROBLEMS | {"L1, inflated": inflated(L1), "L2, inflated": inflated(L2)}
    for name, problem in problems.items():
        unit, paper, proven = quickest(
            our_round(PROBLEMS["Gaussian"], **PAPER),
            our_round(problem, **PAPER),
            our_round(problem, stopping="mixture"),
        )
        print(f"| {name} | {paper:.2f} | {paper / unit:.1f} | {proven / paper:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", nargs="?")
    parser.add_argument("--against", metavar="CHECKOUT", type=Checkout)
    arguments = parser.parse_args()
    if arguments.against:
        compare_with(arguments.against)
    if arguments.python:
        main(arguments.python)
    else:
        with tempfile.TemporaryDirectory() as folder:
            venv.create(folder, with_pip=True)
            subprocess.check_call([f"{folder}/bin/pip", "install", "--quiet", "best-arm==0.1.1"])
            main(f"{folder}/bin/python")
