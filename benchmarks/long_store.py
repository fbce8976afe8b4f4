"""The time of a shell command on a long store, as a multiple of its time on an empty one.

    python benchmarks/long_store.py                  # a million outcomes, under the default rules
    python benchmarks/long_store.py --outcomes 5000 --cold

With --cold each command has an empty compile cache, and is compared with `purex list`. Times are
the processor's, and medians. Exits 1 if a ratio is over its limit.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import purex

MEANS = [0.19, 0.3, 0.3, 0.2, 0.18]  # a tie, so that there is no verdict
WARM_LIMIT, COLD_LIMIT = 1.3, 4.0
OPEN = "import sys, purex; purex.Experiment.open(sys.argv[1]).result()"


def make_store(path, outcomes, repeats, sampling):
    """A store with so many outcomes, and the ids of some tickets that are left open."""
    rng = np.random.default_rng(0)
    structure = purex.BestArm(len(MEANS), purex.Bernoulli())
    with purex.Experiment(structure, 1e-9, seed=0, store=path, sampling=sampling) as experiment:
        for done in range(0, outcomes, 10_000):
            tickets = experiment.ask(min(10_000, outcomes - done))
            rewards = rng.random(len(tickets)) < np.take(MEANS, [t.arm for t in tickets])
            experiment.settle(zip(tickets, rewards.astype(float).tolist(), strict=True))
        return [ticket.id for ticket in experiment.ask(2 * repeats)]


def commands(store, tickets):
    """One round of the commands. It uses up two of the open tickets."""
    sheet = store.with_suffix(".csv")
    sheet.write_text(f"ticket,reward\n{tickets.pop(0)},0\n")
    return {
        "status": ["-m", "purex", "status", store],
        "ask": ["-m", "purex", "ask", store],
        "tell FILE": ["-m", "purex", "tell", store, sheet],
        "tell": ["-m", "purex", "tell", store, str(tickets.pop(0)), "1"],
        "open, result": ["-c", OPEN, store],
    }


def seconds(arguments, cold):
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | ({"PUREX_CACHE_DIR": cache} if cold else {})
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            [sys.executable, *arguments], env=environment, check=True, stdout=subprocess.DEVNULL
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--outcomes", type=int, default=10**6)
    parser.add_argument("--sampling", help="a sampling rule, in place of the default")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cold", action="store_true", help="with an empty compile cache")
    options = parser.parse_args()
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        long, empty = Path(folder, "long.db"), Path(folder, "empty.db")
        long_tickets = make_store(long, options.outcomes, options.repeats, options.sampling)
        empty_tickets = make_store(empty, 0, options.repeats, options.sampling)
        for _ in range(options.repeats):
            on_empty = commands(empty, empty_tickets)
            for name, on_long in commands(long, long_tickets).items():
                rival = ["-m", "purex", "list"] if options.cold else on_empty[name]
                pair = [seconds(each, options.cold) for each in (rival, on_long)]
                times.setdefault(name, []).append(pair)
        size = long.stat().st_size
    limit, rival = (COLD_LIMIT, "purex list") if options.cold else (WARM_LIMIT, "empty store")
    print(f"{'seconds':<14}{rival:>12}{f'{options.outcomes:,} outcomes':>20}{'ratio':>8}")
    ratios = []
    for name, pairs in times.items():
        short, long = map(statistics.median, zip(*pairs, strict=True))
        ratios.append(long / short)
        print(f"{name:<14}{short:>12.2f}{long:>20.2f}{ratios[-1]:>8.2f}")
    print(f"The limit is {limit}. The store has {size / 1e6:.1f} MB.")
    return max(ratios) > limit


if __name__ == "__main__":
    sys.exit(main())
