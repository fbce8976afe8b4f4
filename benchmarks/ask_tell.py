"""The cost of ask plus tell against Optuna's, and in a long experiment. Needs `pip install optuna`.

Optuna gets its cheapest sampler, and SQLite's default of a full flush at each commit.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import optuna

import purex

MEANS = [0.19, 0.3, 0.3, 0.2, 0.18]  # a tie, so that no verdict cuts a measurement short
STRUCTURE = purex.BestArm(5, purex.Bernoulli())
rng = np.random.default_rng(0)


def purex_round(experiment):
    [ticket] = experiment.ask()
    experiment.tell(ticket.id, float(rng.random() < MEANS[ticket.arm]))


def optuna_round(study):
    trial = study.ask()
    study.tell(trial, float(rng.random() < MEANS[trial.suggest_categorical("arm", range(5))]))


def compare(rounds, *contenders):
    """The median microseconds of each (play, subject). They take turns, to share any noise."""
    times = np.zeros((11, len(contenders)))
    for row in times:
        for place, (play, subject) in enumerate(contenders):
            start = time.perf_counter()
            for _ in range(rounds):
                play(subject)
            row[place] = (time.perf_counter() - start) / rounds * 1e6
    return np.median(times[1:], axis=0)


def experiment_of(outcomes, store):
    experiment = purex.Experiment(STRUCTURE, delta=1e-9, store=store)
    for _ in range(outcomes // 10_000):
        tickets = experiment.ask(10_000)
        rewards = rng.random(len(tickets)) < np.take(MEANS, [t.arm for t in tickets])
        experiment.settle(zip(tickets, rewards.astype(float).tolist(), strict=True))
    return experiment


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outcomes", type=int, default=10**6, help="in the long experiment")
    parser.add_argument("--folder", default=".", help="on the disk to measure")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print(f"{'microseconds':<12}{'Optuna':>10}{'purex':>10}{'ratio':>8}{'long':>10}{'ratio':>8}")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        files = [Path(folder, name) for name in ("optuna.db", "new.db", "long.db")]
        for place, rounds, (theirs, new, long) in (
            ("in memory", 200, [None] * 3),
            ("on SQLite", 30, files),
        ):
            study = optuna.create_study(
                storage=theirs and f"sqlite:///{theirs}", sampler=optuna.samplers.RandomSampler(0)
            )
            with experiment_of(0, new) as young, experiment_of(options.outcomes, long) as old:
                plays = (optuna_round, study), (purex_round, young), (purex_round, old)
                rival, ours, late = compare(rounds, *plays)
            print(
                f"{place:<12}{rival:>10.0f}{ours:>10.0f}{rival / ours:>8.1f}"
                f"{late:>10.0f}{late / ours:>8.2f}"
            )
        start = time.perf_counter()
        with purex.Experiment.open(long) as reopened:
            purex_round(reopened)
        print(
            f"'long' is purex after {options.outcomes:,} outcomes. Its store has "
            f"{long.stat().st_size / 1e6:.0f} MB, and takes {time.perf_counter() - start:.1f} s to "
            "open."
        )


if __name__ == "__main__":
    main()
