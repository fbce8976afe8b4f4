"""How often `contenders` or `smallest_epsilon` is ever wrong, on near ties and at every look.

It also gives the last look's smallest epsilon as a share of what the arms' own intervals allow.
Exits 1 if any rate exceeds δ. An argument sets the number of runs.
"""

import sys

import numpy as np

import purex
from purex.engine.engine import Engine
from purex.engine.result import result_of
from purex.estimation.periods import Period
from purex.evidence.periods import PeriodMonitor
from purex.simulation.replication import Replicator

DELTA = 0.2
MEANS = np.array([0.3, 0.3001, 0.3, 0.22])
LOOKS = (50, 100, 200, 400, 800, 1600, 3200, 6400)
BEST = purex.BestArm(len(MEANS), purex.Bernoulli())


def by_tickets(structure, sampling, stopping):
    engine = Engine(structure, DELTA, sampling, stopping, truth=MEANS)
    replicator = Replicator(engine)

    def looks(rng):
        replicator.restart(rng)
        for budget in LOOKS:
            has_ended = replicator.advance(budget)
            yield result_of(engine.monitor, ""), MEANS
            if has_ended:
                return

    return looks


def by_periods():
    monitor = PeriodMonitor(BEST, DELTA)

    def looks(rng):
        """The base rate rises at weekends, and the split ramps toward the last arm."""
        monitor.clear_periods()
        for day in range(8):
            split = np.array([3.0, 3.0, 3.0, 1.0 + day]) / (10 + day)
            counts = rng.multinomial(800, split)
            means = rng.binomial(counts, MEANS + 0.15 * (day % 7 > 4)) / counts
            monitor.add_period(Period(1.0 * counts, means, counts * means * (1 - means), split))
            yield result_of(monitor, ""), MEANS

    return looks


def on_items(n_items=1000):
    engine = Engine(BEST, DELTA, items=n_items)
    draws = np.random.default_rng(0).random((n_items, len(MEANS)))
    draws[::2] = draws[::2, :1]  # On half of the items, the arms rise and fall together.
    # Each column has exactly its number of successes, and the best has one more than the next.
    table = 1.0 * (draws.argsort(axis=0).argsort(axis=0) < np.ceil(n_items * MEANS - 1e-9))

    def looks(rng):
        engine.restart(int(rng.integers(2**31)))
        order = rng.permutation(n_items)
        for pull in range(1, 1601):
            if not engine.monitor.is_over:
                arm, position = engine.ask(), engine.position
                engine.observe(arm, table[order[position], arm], position=position)
            if pull in LOOKS:
                yield result_of(engine.monitor, ""), table.mean(axis=0)

    return looks


def errors(result, means):
    """Whether one of the best arms is ruled out, and whether the answer loses more than is said."""
    members = np.atleast_1d(result.answer)
    best = np.argsort(-means, kind="stable")[: len(members)]
    loss = np.delete(means, members).max() - means[members].min()
    return not set(best.tolist()) <= set(result.contenders), loss > result.smallest_epsilon


def share_of_intervals(result):
    members = np.atleast_1d(result.answer)
    lows, highs = result.intervals.T
    return result.smallest_epsilon / max(
        np.delete(highs, members).max() - lows[members].min(), 1e-9
    )


def main(n_runs):
    cases = {
        "mixture": by_tickets(BEST, None, "mixture"),
        "mixture, top 2": by_tickets(purex.TopM(4, 2, purex.Bernoulli()), None, "mixture"),
        "betting": by_tickets(BEST, "fws-blocks", "betting"),
        "periods, with drift": by_periods(),
        "shared items": on_items(),
    }
    print(f"{n_runs} runs each, at delta = {DELTA}")
    print(f"{'evidence':20}  best ruled out  loss understated  epsilon / intervals'")
    worst = 0.0
    for name, looks in cases.items():
        rng = np.random.default_rng(0)
        wrong, shares = [], []
        for _ in range(n_runs):
            seen = list(looks(rng))
            wrong.append(np.any([errors(*look) for look in seen], axis=0))
            if not seen[-1][0].decided:
                shares.append(share_of_intervals(seen[-1][0]))
        out, understated = np.mean(wrong, axis=0)
        worst = max(worst, out, understated)
        print(f"{name:20}  {out:14.3f}  {understated:16.3f}  {np.median(shares):20.2f}", flush=True)
    return int(worst > DELTA)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 400))
