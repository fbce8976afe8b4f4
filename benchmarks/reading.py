"""How reading a log scales from one million rows to ten million.

Run `python benchmarks/reading.py`, with `--ids` for a log that also has users and timestamps. Each
file is read in a fresh process, so that the peak memory is that of the reading alone. Processor
time is reported, which other work disturbs less than it does the clock.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from purex.files.tables import read_data


def write_log(path, rows, has_ids):
    """A log of 50 arms whose rewards hardly ever repeat, so the reader's cache does not help."""
    rng = np.random.default_rng(0)
    with open(path, "w") as file:
        file.write("user_id,timestamp," * has_ids + "arm,reward\n")
        for start in range(0, rows, 100_000):
            size = min(100_000, rows - start)
            arms, rewards = rng.integers(50, size=size).tolist(), rng.normal(size=size).tolist()
            lines = [f"model-{arm},{x:.6f}\n" for arm, x in zip(arms, rewards, strict=True)]
            if has_ids:
                # Some users come back, and the log spans thirty days.
                users = rng.integers(5 * rows, size=size).tolist()
                seconds = np.arange(start, start + size) * (30 * 86_400) // rows
                times = (np.datetime64("2026-03-01T00:00:00") + seconds).astype(str).tolist()
                lines = map("u{},{},{}".format, users, times, lines)
            file.writelines(lines)


def measure(path):
    start = time.process_time()
    data = read_data(path)[None]
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return int(data.counts.sum()), seconds, peak * (1 if sys.platform == "darwin" else 1024)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows of the smaller log")
    parser.add_argument("--ids", action="store_true", help="add ids and timestamps")
    options = parser.parse_args()
    times = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        for rows in (options.rows, 10 * options.rows):
            write_log(path, rows, options.ids)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                read, seconds, peak = pool.apply(measure, (path,))
            if read != rows:
                sys.exit(f"Read {read:,} of {rows:,} rows.")
            times.append(seconds)
            print(f"{rows:>12,} rows {seconds:7.2f} s {peak / 1e6:6.0f} MB at the peak")
    print(f"Ten times the rows took {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
