"""Experiments that release 0.1.0 left undecided, and how each is carried on to its verdict.

Run as a script under a release, this writes a store for each scenario, and `expected.json` with
what that release goes on to. The files here are those of 0.1.0: add to them, and never make them
again with a later release.
"""

import json
import shutil
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import purex

HERE = Path(__file__).parent
FEATURES = [[1.0, 0.0], [0.0, 1.0], [0.8, 0.5], [-0.5, 0.6]]


def quantile(number):
    """A number in (0, 1) that looks random, and is the same on every machine."""
    return ((number * number * 7919 + number * 104_729) % 1009 + 0.5) / 1009


def coin(mean, number):
    return float(quantile(number) < mean)


def normal(mean, number):
    return round(mean + statistics.NormalDist().inv_cdf(quantile(number)), 3)


class Scenario(NamedTuple):
    structure: purex.Structure
    means: list[float]
    draw: Callable[[float, int], float]

    def reward(self, ticket):
        return self.draw(self.means[ticket.arm], ticket.id)


SCENARIOS = {
    "bernoulli": Scenario(purex.BestArm(4, purex.Bernoulli()), [0.3, 0.7, 0.45, 0.2], coin),
    "linear": Scenario(purex.LinearBestArm(FEATURES), [2.0, 0.0, 1.6, -1.0], normal),
    "unknown-variances": Scenario(
        purex.TopM(4, 2, purex.Gaussian("unknown")), [1.2, 0.0, 1.0, 0.2], normal
    ),
    "domain": Scenario(
        purex.LipschitzBestArm([0, 1, 2, 3, 4], 0.7), [0.0, 0.6, 1.2, 0.6, 0.1], normal
    ),
}


def begin(scenario, path):
    """Leave a store with earlier data, and with told, failed and open tickets."""
    rules = {"sampling": "fws-guarded", "stopping": "mixture"}  # The defaults of that release.
    with purex.Experiment(scenario.structure, 0.05, 5000, 3, path, **rules) as experiment:
        arms = [0, 1, 1, 2, 0, 1]
        rewards = [scenario.draw(scenario.means[arm], 9000 + i) for i, arm in enumerate(arms)]
        experiment.add(arms, rewards)
        experiment.add_summary(3, 5, 0.2, 0.4)
        for _ in range(8):
            for ticket in reversed(experiment.ask(4)):
                if ticket.id in (6, 19):
                    experiment.fail(ticket)
                elif ticket.id not in (23, 30):
                    experiment.tell(ticket, scenario.reward(ticket))
        experiment.ask(3)


def carry_on(scenario, experiment):
    """Fail the oldest open ticket, tell the others, and go on in threes until the verdict."""
    oldest, *others = experiment.tickets("open")
    experiment.settle({ticket: scenario.reward(ticket) for ticket in others}, [oldest])
    while tickets := experiment.ask(3):
        for ticket in reversed(tickets):
            experiment.tell(ticket, scenario.reward(ticket))


def observed(experiment):
    """What a user sees of the experiment, as plain data."""
    result = experiment.result()
    tickets = experiment.tickets()
    exact = {
        "arms": "".join(str(ticket.arm) for ticket in tickets),
        "states": "".join(ticket.state[0] for ticket in tickets),
        "decided": result.decided,
        "answer": repr(result.answer),
        "samples": result.samples,
        "samples_used": result.samples_used,
        "counts": result.counts.tolist(),
        "failed": result.failed,
        "open_tickets": list(result.open_tickets),
        "blocking_ticket": result.blocking_ticket,
    }
    numbers = [result.statistic, result.threshold, result.smallest_delta, *result.means.tolist()]
    return {"exact": exact, "numbers": numbers}


def record():
    expected = {}
    for name, scenario in SCENARIOS.items():
        begin(scenario, HERE / f"{name}.db")
        with tempfile.TemporaryDirectory() as folder:
            copy = shutil.copy(HERE / f"{name}.db", folder)
            with purex.Experiment.open(copy) as experiment:
                reopened = observed(experiment)
                carry_on(scenario, experiment)
                expected[name] = {"reopened": reopened, "finished": observed(experiment)}
    (HERE / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    record()
