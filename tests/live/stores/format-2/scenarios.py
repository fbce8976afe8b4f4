"""Experiments that need format 2.

Run as a script, this writes each store that is missing, and adds what it holds to `expected.json`.
The files here are those of the first release with format 2: add to them, and never make them again.
"""

import itertools
import json
import math
from pathlib import Path

import purex

HERE = Path(__file__).parent
CLICKS = [0.2, 0.7, 0.35]


class Lists(purex.BestArm):
    """A pull shows two of the arms, which are read until the first click."""

    independent = True

    def actions(self):
        return list(itertools.permutations(range(self.n_arms), 2))

    def chances_seen(self, action, means):
        return [1.0, 1.0 - means[self.actions()[action][0]]]

    def are_seen(self, action, rewards):
        return [True, not rewards[0]]


LISTS = Lists(3, purex.Bernoulli())
LIST_COSTS = [0.1, 0.25, 1.1, 0.7, 0.2, 0.3]
# Each store has a structure, its costs, a limit on the cost, and a number of rounds.
SCENARIOS = {
    "cascade-decided": (LISTS, LIST_COSTS, None, math.inf),
    "cascade-undecided": (LISTS, LIST_COSTS, 500, 8),
    "costs-spent": (purex.BestArm(3, purex.Bernoulli()), [0.1, 5, 0.3], 23.4, 30),
}


def outcome(structure, ticket):
    """Rewards that look random, and are the same on every machine."""
    numbers = [3 * ticket.id + arm for arm in ticket.arms]
    quantiles = [(number * number * 7919 + number * 104_729) % 1009 / 1009 for number in numbers]
    clicks = [float(q < CLICKS[arm]) for q, arm in zip(quantiles, ticket.arms, strict=True)]
    return [clicks[0], None if clicks[0] else clicks[1]] if structure is LISTS else clicks[0]


def begin(path, structure, costs, max_cost, rounds):
    """Leave a store with earlier data, and with told, failed and open tickets."""
    settings = {"arms": ["red", "green", "blue"], "costs": costs, "max_cost": max_cost}
    settings |= {"sampling": "fws-guarded", "stopping": "mixture"}
    with purex.Experiment(structure, 0.05, seed=3, store=path, **settings) as experiment:
        experiment.add_summary("blue", 5, 0.4)
        while (rounds := rounds - 1) >= 0 and not experiment.result().decided:
            experiment.ask(4)
            for ticket in reversed(experiment.tickets("open")[:-1]):
                if ticket.id in (2, 9):
                    experiment.fail(ticket)
                else:
                    experiment.tell(ticket, outcome(structure, ticket))


def observed(experiment):
    """What any release must find in the store, as plain data."""
    result = experiment.result()
    tickets = [f"{t.action} {t.name} {t.state} {t.reward}" for t in experiment.tickets()]
    found = {name: getattr(result, name) for name in ("decided", "samples", "cost", "failed")}
    found |= {"counts": result.counts.tolist(), "pulls": result.pulls.tolist(), "tickets": tickets}
    if result.decided:
        found["verdict"] = [result.answer, result.statistic, result.samples_used]
    return found


def record():
    file = HERE / "expected.json"
    expected = json.loads(file.read_text()) if file.exists() else {}
    for name, scenario in SCENARIOS.items():
        if not (path := HERE / f"{name}.db").exists():
            begin(path, *scenario)
            with purex.Experiment.open(path, structure=scenario[0]) as experiment:
                expected[name] = observed(experiment)
    file.write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    record()
