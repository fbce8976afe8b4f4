"""Prints, as JSON, what small cases give. It is run both compiled and interpreted.

Floats are printed in full, so equal output means equal bits. With the argument `all`, it tries
every rule on every problem. With `switching`, it begins as if nothing were cached, and turns to
compiled code in the middle of a kernel.
"""

import contextlib
import io
import itertools
import json
import sys
from pathlib import Path

import numpy as np

import purex
from purex.cli.main import main
from purex.engine.engine import Engine
from purex.native import interpreted, pacing
from purex.native.cache import DiskCache
from purex.registry.builtin import purex_sampling_rules, purex_stopping_rules
from purex.simulation.replication import Replicator

BUDGET = 150
EXAMPLES = Path(__file__).parents[2] / "examples"


class Disc(purex.Structure):
    """Whether the means are outside the unit disc: a curved piece."""

    def answer(self, mu):
        return bool(np.linalg.norm(mu) > 1)

    def pieces(self, answer):
        return ["piece"]

    def constraints(self, answer, piece, lam):
        import cvxpy as cp

        return [cp.norm(lam) <= 1] if answer else []


class AboveTheRest(purex.Structure):
    """Whether the last mean is above the average of the others: a general half-space."""

    def answer(self, mu):
        return bool(mu[-1] > mu[:-1].mean())

    def pieces(self, answer):
        return ["piece"]

    def constraints(self, answer, piece, lam):
        lead = lam[-1] - sum(lam[:-1]) / (self.n_arms - 1)
        return [lead <= 0] if answer else [lead >= 0]


FEATURES = [[0, 1], [1, 0], [0.7, 0.6]]
PROBLEMS = {
    "gaussian": (purex.BestArm(3), [0, 1.5, 0.3]),
    "bernoulli": (purex.BestArm(3, purex.Bernoulli()), [0, 0.9, 0.3]),
    "unknown variances": (purex.BestArm(3, purex.Gaussian("unknown")), [0, 2, 0.2]),
    "tolerant tie": (purex.BestArm(3, epsilon=1.0), [0, 1, 1]),
    "top-m": (purex.TopM(4, 2, purex.Poisson()), [0.1, 4, 1, 6]),
    "ranking": (purex.Ranking(3, purex.Exponential()), [2, 12, 0.3]),
    "threshold": (purex.Threshold(3, 0.5, purex.Bernoulli()), [0, 1, 0.85]),
    "many arms": (purex.Threshold(1024, 0.0), np.tile([-9.0, 9.0], 512)),
    "linear": (purex.LinearBestArm(FEATURES), [3, 0]),
    "linear threshold": (purex.LinearThreshold(FEATURES, 1.0), [3, 0]),
    "linear top-m": (purex.LinearTopM(FEATURES, 2), [3, 0]),
    "lipschitz": (purex.LipschitzBestArm([0, 1, 2, 3], 1.5), [0, 1, 2.4, 1]),
    "monotone": (purex.MonotoneThreshold(3, 0.5, purex.Bernoulli()), [0.1, 0.2, 0.9]),
    "duels": (purex.DuelingTopM(3, 1), [0.1, 0.5, 0.9]),
    "disc": (Disc(2), [1.5, 2]),
    "half-space": (AboveTheRest(3), [0, 0.5, 1.5]),
    "poisson half-space": (AboveTheRest(3, purex.Poisson()), [1, 2, 4]),
}

# A case is a problem, a sampling rule, a stopping rule and a projector.
SAMPLE = [
    ("bernoulli", "fws-blocks", "betting", "auto"),
    ("bernoulli", "fws", "mixture", "auto"),
    ("gaussian", "top-two", "kaufmann-koolen", "auto"),
    ("unknown variances", "fws-guarded", "mixture", "auto"),
    ("top-m", "track-and-stop", "heuristic", "auto"),
    ("linear", "fws", "mixture", "auto"),
    ("half-space", "fws", "mixture", "auto"),
]


def every_case():
    small = [problem for problem in PROBLEMS if problem != "many arms"]
    yield ("many arms", "fws", "mixture", "auto")
    yield from itertools.product(small, purex_sampling_rules(), ["mixture"], ["auto"])
    yield from itertools.product(small, ["fws-blocks"], ["betting"], ["auto", "constraints"])
    yield from itertools.product(small, ["fws"], purex_stopping_rules(), ["auto", "constraints"])
    yield from itertools.product(["gaussian", "disc"], ["fws"], ["mixture"], ["cvxpy"])


def play(problem, sampling, stopping, projector):
    """The arms of one run in order, and its answer if it stops within the budget."""
    structure, mu = PROBLEMS[problem]
    try:
        engine = Engine(structure, 0.05, sampling, stopping, projector=projector, truth=mu)
    except purex.InputError as refusal:
        return {"refused": str(refusal)}
    replicator = Replicator(engine)
    replicator.restart(4)
    arms = []
    for samples in range(1, structure.n_arms + BUDGET):
        before = engine.monitor.tally.counts.copy()
        decided = replicator.advance(samples)
        arms.append(int(np.argmax(engine.monitor.tally.counts - before)))
        if decided:
            answer = repr(engine.monitor.accepted())
            return {"arms": arms, "answer": answer, "statistic": engine.monitor.read().statistic}
    return {"arms": arms, "statistic": engine.monitor.read().statistic}


def example(path):
    """The whole result of a short run of an example, under its default rules."""
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed):
        main(["run", str(path), "--seed", "1", "--budget", "120", "--json"])
    return json.loads(printed.getvalue())


def in_full(result):
    return [result.statistic, result.counts.tolist(), result.intervals.tolist(), str(result)]


def on_shared_items():
    scores = np.random.default_rng(0).random((3, 80)) * [[1.0], [0.6], [0.5]]
    question = purex.BestArm(3, purex.Bounded(0, 1))
    result = purex.run(question, lambda arm, item: scores[arm, item], 0.1, items=80, seed=1)
    return in_full(result)


def by_periods():
    experiment = purex.Experiment(purex.BestArm(3, purex.Bernoulli()), seed=1)
    for day in range(4):
        visitors = np.round(900 * experiment.split(day))
        successes = np.round(visitors * [0.2, 0.25, 0.21])
        experiment.tell_period(visitors, successes / visitors, period=day)
    return in_full(experiment.result())


def switch_in_the_middle():
    """Find nothing cached, and run out of time at the thousandth call between kernels."""
    DiskCache.holds = lambda *_: False
    interpreted._SECONDS_BETWEEN_CHARGES = -1.0
    charges = itertools.count()
    pacing.allowance.charge = lambda seconds: next(charges) == 1000 and pacing.allowance.end()


if __name__ == "__main__":
    if "switching" in sys.argv:
        switch_in_the_middle()
    for case in every_case() if "all" in sys.argv else SAMPLE:
        print(json.dumps([case, play(*case)]), flush=True)
    for path in sorted(EXAMPLES.glob("*.toml")):
        print(json.dumps([path.name, example(path)]))
    print(json.dumps(["items", on_shared_items()]))
    print(json.dumps(["periods", by_periods()]))
    assert pacing.allowance.is_spent == (pacing.MODE != "never")
