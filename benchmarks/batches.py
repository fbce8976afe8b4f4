"""What batches cost in samples, and how often the drift warning is a false alarm."""

import argparse

import numpy as np

import purex

MEANS = np.array([0.19, 0.21, 0.3, 0.2, 0.18])
STRUCTURE = purex.BestArm(5, purex.Bernoulli())


def in_batches(size, seed, stopping):
    experiment = purex.Experiment(STRUCTURE, stopping=stopping)
    rng = np.random.default_rng(seed)
    while tickets := experiment.ask(size):
        rewards = rng.random(size) < MEANS[[ticket.arm for ticket in tickets]]
        experiment.settle(zip(tickets, rewards.astype(float).tolist(), strict=True))
    return experiment.result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs
    for stopping in ("betting", "mixture"):
        print(stopping)
        measure(stopping, runs)


def measure(stopping, runs):
    single = purex.simulate(STRUCTURE, MEANS, runs=10 * runs, seed=0, stopping=stopping)
    print(f"one at a time: {single.mean_samples:,.0f} ± {single.stderr:.0f} samples")
    for size in (100, 1000):
        results = [in_batches(size, seed, stopping) for seed in range(runs)]
        samples = np.array([result.samples for result in results])
        print(
            f"batches of {size}: {samples.mean():,.0f} ± {samples.std() / runs**0.5:.0f} samples, "
            f"{samples.mean() / single.mean_samples:.2f} times; "
            f"{sum(bool(result.warnings) for result in results)} of {runs} warned of drift"
        )


if __name__ == "__main__":
    main()
