"""How busy 16 workers are kept when latencies are uneven, and what that costs in calls.

The latencies pass on a simulated clock, so the figures do not depend on the machine. With --real,
one run of each kind also sleeps in earnest, in asyncio and in threads, and with a store.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import purex

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from simulated_time import run_in_simulated_time

WORKERS = 16
MEANS = np.array([0.45, 0.55, 0.66, 0.5, 0.57])
QUESTION = purex.BestArm(len(MEANS), purex.Bernoulli())
N_ITEMS = 2000
# Each gives a call's latency, of about one on average, from a generator and the call's score.
LATENCIES = {
    "exponential": lambda rng, score: rng.exponential(),
    "lognormal, sd 1": lambda rng, score: rng.lognormal(-0.5, 1.0),
    "1 in 20 takes 10 times as long": lambda rng, score: 0.7 * (10 if rng.random() < 0.05 else 1),
    "wrong answers take 4 times as long": lambda rng, score: rng.exponential(
        0.45 if score else 1.8
    ),
}


class Model:
    """Scores that share each item's difficulty, or that are drawn afresh; and the time spent."""

    def __init__(self, seed, latency, unit=1.0):
        self.rng = np.random.default_rng(seed)
        own = self.rng.random((N_ITEMS, len(MEANS)))
        shared = self.rng.random((N_ITEMS, 1))
        self.table = np.where(self.rng.random(own.shape) < 0.6, shared, own) < MEANS
        self.draws = [iter(stream.random, None) for stream in self.rng.spawn(len(MEANS))]
        self.latency, self.unit, self.busy = latency, unit, 0.0

    def score(self, arm, item=None):
        return next(self.draws[arm]) < MEANS[arm] if item is None else self.table[item, arm]

    def timed(self, *cell):
        score = self.score(*cell)
        seconds = self.unit * self.latency(self.rng, score)
        self.busy += seconds
        return score, seconds

    async def awaiting(self, *cell):
        score, seconds = self.timed(*cell)
        await asyncio.sleep(seconds)
        return score

    def sleeping(self, *cell):
        score, seconds = self.timed(*cell)
        time.sleep(seconds)
        return score


async def rolling(model, **settings):
    return await purex.arun(QUESTION, model.awaiting, concurrency=WORKERS, **settings)


async def in_batches(model, items, **settings):
    experiment = purex.Experiment(QUESTION, items=items, **settings)
    while tickets := experiment.ask(WORKERS):
        scores = await asyncio.gather(*(model.awaiting(t.arm, t.item) for t in tickets))
        experiment.settle(zip(tickets, scores, strict=True))
    return experiment.result()


def measure(drive, latency, runs, **settings):
    """The mean number of calls, and the share of the time that the workers were busy."""
    calls = busy = elapsed = 0.0
    for seed in range(runs):
        model = Model(seed, latency)
        result, seconds = run_in_simulated_time(drive(model, seed=seed, **settings))
        calls, busy, elapsed = calls + result.samples, busy + model.busy, elapsed + seconds
    return calls / runs, busy / (WORKERS * elapsed)


def in_earnest(**settings):
    for name in ("arun", "run with an executor"):
        model = Model(0, LATENCIES["lognormal, sd 1"], unit=0.2)
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(WORKERS) as pool:
            given = {"store": f"{folder}/run.db", "seed": 0, "progress": lambda _: None, **settings}
            start = time.perf_counter()
            if name == "arun":
                asyncio.run(rolling(model, **given))
            else:
                purex.run(QUESTION, model.sleeping, executor=pool, **given)
            busy = model.busy / (WORKERS * (time.perf_counter() - start))
        print(f"  {name}, with real calls of 0.2 s, a store and progress: {busy:.0%} busy")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--real", action="store_true")
    options = parser.parse_args()
    for items in (None, N_ITEMS):
        settings = {"items": items, "delta": 0.05}
        results = [
            purex.run(QUESTION, Model(seed, None).score, seed=seed, progress=False, **settings)
            for seed in range(options.runs)
        ]
        alone = np.mean([result.samples for result in results])
        print(f"{'Shared items' if items else 'Fresh draws'}: {alone:,.0f} calls one at a time")
        for name, latency in LATENCIES.items():
            calls, busy = measure(rolling, latency, options.runs, progress=False, **settings)
            _, batched = measure(in_batches, latency, min(options.runs, 5), **settings)
            print(
                f"  {name}: {busy:.0%} busy ({batched:.0%} in batches), "
                f"{calls / alone:.2f} times the calls"
            )
        if options.real:
            in_earnest(**settings)


if __name__ == "__main__":
    main()
