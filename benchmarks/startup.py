"""How long the first commands take on a machine that has compiled nothing.

    python benchmarks/startup.py [--against OTHER/src]

Each command runs five times, each with an empty cache of its own, and the median wall time is set
beside that of `purex list`. `--against` names the source folder of another version, whose first
large simulation is timed in the same run.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
PROBLEM = str(EXAMPLES / "best-arm.toml")
COUNTS = "variant,visitors,conversions\nA,5000,250\nB,5000,330\nC,5000,260\n"
TURNS = 5


def commands(turn):
    """Each is a label and its arguments. They are run in this order, in one folder."""
    return {
        "list": ["list"],
        "analyze counts.csv": ["analyze", "counts.csv"],
        "start": ["start", PROBLEM, f"{turn}.db"],
        "ask": ["ask", f"{turn}.db"],
        "tell": ["tell", f"{turn}.db", "1", "0"],
        **{
            f"run {name}.toml": ["run", str(EXAMPLES / f"{name}.toml"), "--seed", str(turn)]
            for name in ("best-arm", "threshold", "linear-best-arm", "lipschitz-best-arm")
        },
    }


def seconds(arguments, folder, cache, **variables):
    settings = {"PUREX_CACHE_DIR": cache, "PUREX_COMPILE": "auto", **variables}
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "purex", *arguments],
        env=os.environ | settings,
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - began


def first_commands(folder):
    Path(folder, "counts.csv").write_text(COUNTS)
    times = {label: [] for label in commands(0)}
    for turn in range(TURNS):
        for label, arguments in commands(turn).items():
            with tempfile.TemporaryDirectory() as cache:
                times[label].append(seconds(arguments, folder, cache))
    medians = {label: statistics.median(each) for label, each in times.items()}
    print("| With an empty cache | Seconds | ÷ `purex list` |\n|---|---|---|")
    for label, median in medians.items():
        print(f"| `purex {label}` | {median:.2f} | {median / medians['list']:.1f} |")


def compiling(folder, **variables):
    """How much longer a simulation takes the first time than the second."""
    arguments = ["simulate", PROBLEM, "--runs", "100"]
    with tempfile.TemporaryDirectory() as cache:
        first, second = (seconds(arguments, folder, cache, **variables) for _ in range(2))
    return first - second


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--against", type=Path, help="the source folder of another version")
    other = parser.parse_args().against
    with tempfile.TemporaryDirectory() as folder:
        first_commands(folder)
        here = compiling(folder)
        print(f"\nA first simulation compiles for {here:.1f} s.")
        if other is not None:
            there = compiling(folder, PYTHONPATH=str(other.resolve()))
            print(f"That is {here / there:.2f} of the other version's {there:.1f} s.")
