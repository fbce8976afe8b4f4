"""How much faster two local workers are than one process: in Python, and as a whole command."""

import subprocess
import sys
import time
from pathlib import Path

import purex
from purex.simulation.executors import local_workers

PROBLEM = purex.BestArm(5, purex.Bernoulli()), [0.19, 0.21, 0.3, 0.2, 0.18]
EXAMPLE = Path(__file__).parent.parent / "examples" / "top-m.toml"


def timed(action, *arguments):
    start = time.perf_counter()
    result = action(*arguments)
    return time.perf_counter() - start, result


def sweep(executor, runs):
    rules, deltas = ["fws", "track-and-stop", "game"], [0.1, 0.01]
    return purex.compare(*PROBLEM, rules, deltas, runs, 0, executor=executor).rows()


def command(jobs, runs):
    options = f"--sampling fws,game --runs {runs} --seed 0 --jobs {jobs} --json".split()
    words = [sys.executable, "-m", "purex", "simulate", EXAMPLE, *options]
    return subprocess.run(words, capture_output=True, check=True).stdout


def report(name, one, two):
    assert one[1] == two[1], "the results differ"
    print(f"{name}: {one[0]:.1f} s alone, {two[0]:.1f} s on two: {one[0] / two[0]:.2f} times")


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 3000
    sweep(None, 1)  # compile
    with local_workers(2) as pool:
        sweep(pool, 100)  # let the workers load
        report("started workers", timed(sweep, None, runs), timed(sweep, pool, runs))
    command(1, 1)
    report("whole command", timed(command, 1, runs), timed(command, 2, runs))
