"""Calls and errors on shared items: on a table of scores, on made-up tables, and beside banditeval.

The table is a CSV file with an id column, and a column of scores in [0, 1] for each model.
`--banditeval PYTHON` names an interpreter that has that package, which is run on this same file.
"""

import argparse
import heapq
import json
import math
import subprocess
import sys
import time
import tracemalloc

import numpy as np

DELTA = 0.05
IN_FLIGHT = 16


def engine_for(table, epsilon=0.0, delta=DELTA, about=None):
    import purex
    from purex.engine.engine import Engine

    structure = purex.BestArm(table.shape[1], purex.Bounded(), epsilon=epsilon)
    return Engine(structure, delta, items=len(table), about=about)


def one_at_a_time(engine, table, rng):
    from purex.simulation.item_replay import replay_table

    replay_table(engine, table, rng.permutation(len(table)))
    return engine.samples


def in_flight(engine, table, rng, workers=IN_FLIGHT):
    """Latencies are uneven, and longer for high scores. Calls in flight at the end are paid for."""
    table = table[rng.permutation(len(table))]
    engine.restart(0)
    calls, now, out = 0, 0.0, []
    while not engine.monitor.is_over:
        while len(out) < workers and (arm := engine.ask()) >= 0:
            score = table[engine.position, arm]
            heapq.heappush(out, (now + rng.lognormal() * (1 + 3 * score), arm, engine.position))
            calls += 1
        now, arm, position = heapq.heappop(out)
        engine.observe(arm, table[position, arm], position=position)
    return calls


def measure(engine, table, play, runs):
    """The mean calls, their standard error, and the number of wrong verdicts."""
    means = np.array([math.fsum(column) for column in table.T]) / len(table)
    calls, errors = [], 0
    for seed in range(runs):
        calls.append(play(engine, table, np.random.default_rng(seed)))
        reading = engine.monitor.read()
        # No table here has a tie for the best, so to report one is an error too.
        errors += reading.tied or not engine.monitor.structure.is_correct(reading.answer, means)
    return np.mean(calls), np.std(calls) / runs**0.5, errors


def yes_or_no(n_items, abilities, seed=0):
    """Items differ in difficulty, so models' scores go together."""
    rng = np.random.default_rng(seed)
    noise = 0.6 * rng.logistic(size=(n_items, len(abilities)))
    return (1.5 * rng.normal(size=(n_items, 1)) + noise + abilities > 0).astype(float)


def one_item_apart(n_items, n_rivals):
    """Yes/no columns, of which the first has one more yes than each of the others."""
    rng = np.random.default_rng(0)
    counts = [n_items // 2 + 1] + [n_items // 2] * n_rivals
    return np.column_stack([rng.permutation(n_items) < count for count in counts]).astype(float)


def problems(path):
    if path:
        with open(path, encoding="utf-8") as file:
            n_columns = len(file.readline().split(","))
        table = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, n_columns))
        table = table[:, np.argsort(-table.mean(axis=0))]
        yield f"all {table.shape[1]}", table, 0.0
        if table.shape[1] >= 12:
            yield "2nd to 6th", table[:, 1:6], 0.0
            yield "8th to 12th, ε = 0.02", table[:, 7:12], 0.02
    yield "yes/no, 128 items, 6 models", yes_or_no(128, np.linspace(-1, 1.5, 6)), 0.0
    yield "yes/no, 3,000 items, 8 models", yes_or_no(3000, np.linspace(0, 1, 8)), 0.0


def banditeval_errors(python, table, epsilon, spend, runs):
    job = json.dumps([table.T.tolist(), epsilon, spend, runs])
    command = [python, __file__, "--as-banditeval"]
    return int(
        subprocess.run(command, input=job, text=True, capture_output=True, check=True).stdout
    )


def be_banditeval():
    """UCB-E at its defaults, which names the highest observed mean once the calls are spent."""
    import torch
    from banditeval.bandits import upper_confidence_bound_exploration

    scores, epsilon, spend, runs = json.load(sys.stdin)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    scores = torch.tensor(scores)
    means, errors = scores.mean(dim=1), 0
    for _ in range(runs):
        seen, left = torch.full_like(scores, torch.nan), spend
        while left > 0:
            models, items = upper_confidence_bound_exploration(seen)[:, :left]
            seen[models, items] = scores[models, items]
            left -= len(models)
        errors += bool(means[seen.nanmean(dim=1).nan_to_num(-1).argmax()] < means.max() - epsilon)
    print(errors)


def large_table():
    """1,000 models on 100,000 items, whose scores are made when they are asked for."""
    import purex
    from purex.engine.engine import Engine

    rng = np.random.default_rng(0)
    abilities, ease = np.append(rng.normal(-1, 0.6, 999), 1.2), 1.5 * rng.normal(size=100_000)
    tracemalloc.start()
    start = time.perf_counter()
    engine = Engine(purex.BestArm(1000, purex.Bernoulli()), DELTA, items=len(ease))
    while (arm := engine.ask()) >= 0:
        score = float(ease[engine.position] + 0.6 * rng.logistic() + abilities[arm] > 0)
        engine.observe(arm, score, position=engine.position)
    print(
        f"1,000 models on 100,000 items: {engine.samples:,} calls, answer "
        f"{engine.monitor.accepted()} (the best is {abilities.argmax()}), "
        f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at most (the table has 800), "
        f"{time.perf_counter() - start:.0f} s while tracing memory"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--banditeval", metavar="PYTHON")
    parser.add_argument("--as-banditeval", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_banditeval:
        return be_banditeval()
    runs = options.runs
    for name, table, epsilon in problems(options.table):
        engine = engine_for(table, epsilon)
        calls, stderr, errors = measure(engine, table, one_at_a_time, runs)
        few = max(runs // 4, 1)
        together = measure(engine, table, in_flight, few)[0]
        ratio = together / measure(engine, table, one_at_a_time, few)[0]
        line = (
            f"{name}: {calls:,.0f} ± {stderr:.0f} calls, {calls / table.size:.1%} of "
            f"{table.size:,}; {errors} of {runs} wrong; "
            f"{ratio:.2f} times with {IN_FLIGHT} in flight"
        )
        if options.banditeval:
            wrong = banditeval_errors(options.banditeval, table, epsilon, round(calls), runs)
            line += f"; banditeval at that spend: {wrong} wrong"
        print(line, flush=True)
    for n_items, n_rivals, delta in [(128, 1, 0.1), (128, 1, 0.3), (128, 4, 0.1), (500, 1, 0.1)]:
        table = one_item_apart(n_items, n_rivals)
        errors = measure(engine_for(table, delta=delta), table, in_flight, 2 * runs)[2]
        print(
            f"one item apart, {n_items} items, {n_rivals + 1} models, δ = {delta}, out of order: "
            f"{errors / (2 * runs):.3f} wrong in {2 * runs} runs",
            flush=True,
        )
    return large_table()


if __name__ == "__main__":
    main()
