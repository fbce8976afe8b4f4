"""Every generic rule spends nearly as well as possible, by a convex program of the test's own."""

import functools
import itertools

import cvxpy as cp
import numpy as np
import pytest
from with_actions import Cascade, Listed, PooledCascade, PooledSubsets

import purex
from purex.engine.engine import Engine
from purex.simulation.jobs import Runner
from purex.simulation.replication import Replicator
from purex.simulation.simulate import plan


class Greedy(purex.SamplingRule):
    def choose(self, now):
        return now.best_action(now.gradient())


class Steepest(Greedy):
    def choose(self, now):
        if now.counts.min() ** 2 < now.t:
            return now.best_action(np.eye(len(now.counts))[now.counts.argmin()])
        return super().choose(now)


RULES = [
    *("fws", "fws-guarded", "best-challenger", "top-two", "game", "mirror-ascent", "oracle"),
    *("track-and-stop", "track-and-stop-c", "lazy-track-and-stop"),
]
PROBLEMS = {
    "costs": (purex.BestArm(4), [1, 2, 0.8, 0], [1, 25, 1, 4]),
    "sets": (
        Listed([[0, 1], [1, 2], [2, 3], [0, 1, 2, 3], [3], [0, 3]]),
        [1, 0.2, 0, 0.5],
        [300, 100, 100, 2000, 100, 150],
    ),
    "pool": (PooledSubsets(12, 4), [2, -4, -4, -4, 1, -4, -4, -4, 1, -4, -4, 1], None),
}


def time_of(counts, means, inverse):
    """For each rival of the best arm, one over the value of its piece."""
    best = int(np.argmax(means))
    return [
        2 * (inverse(counts[best]) + inverse(counts[arm])) / (means[best] - mean) ** 2
        for arm, mean in enumerate(means)
        if arm != best
    ]


@functools.cache
def least_cost(name):
    structure, means, costs = PROBLEMS[name]
    reveals = np.array([[k in arms for k in range(len(means))] for arms in structure.actions()])
    pulls = cp.Variable(len(reveals), nonneg=True)
    enough = [time <= 1 for time in time_of(pulls @ reveals, means, cp.inv_pos)]
    cost = cp.sum(pulls) if costs is None else pulls @ costs
    return cp.Problem(cp.Minimize(cost), enough).solve()


@pytest.mark.parametrize(
    ("rule", "name"),
    [*itertools.product(RULES, PROBLEMS), (Steepest(), "costs"), (Steepest(), "sets")],
    ids=str,
)
def test_a_long_run_buys_evidence_near_the_best_price(rule, name):
    structure, means, costs = PROBLEMS[name]
    truth = np.array(means, dtype=float)
    engine = Engine(structure, 1e-300, rule, "heuristic", truth=truth, costs=costs)
    # The rewards have no noise, so that only the rule's own waste is measured.
    (run,) = Replicator(engine, lambda rng, arms: truth[arms]).run(0, [1e-300], 1500)
    price = run.cost * max(time_of(run.counts, means, lambda count: 1 / count))
    # These two learn slowly, and hedge over every action that they know.
    assert 0.999 < price / least_cost(name) < (1.5 if rule in ("game", "mirror-ascent") else 1.15)


@pytest.mark.parametrize("structure", [Cascade(4, 2), PooledCascade(10, 3)], ids=["list", "pool"])
@pytest.mark.parametrize("rule", [*RULES, "uniform", Steepest()], ids=str)
def test_hidden_rewards_give_the_right_answer_whatever_ran_before(rule, structure):
    means = [0.05] * (structure.n_arms - 2) + [0.7, 0.2]
    simulate = functools.partial(purex.simulate, structure, means, 0.1, sampling=rule, seed=0)
    found = simulate(runs=2, stopping="mixture")
    assert found.correct.all()
    (job,) = plan(structure, means, [rule], "mixture", [0.1], 2, 0, 10**7)
    assert Runner(job).play(range(1, 2), 1.0).counts[0, 0].tolist() == found.counts[1].tolist()


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_the_unit_of_cost_changes_no_choice(rule):
    structure, means, costs = PROBLEMS["sets"]
    first, second = (
        purex.simulate(structure, means, 0.1, 1, 0, sampling=rule, costs=np.array(costs) * unit)
        for unit in (1, 2.0**-12)
    )
    assert first.pulls.tolist() == second.pulls.tolist()


@pytest.mark.parametrize("rule", ["best-challenger", "top-two", Greedy()], ids=str)
def test_a_batch_is_spread_as_if_its_rewards_will_come(rule):
    engine = Engine(Listed([[0, 1], [2, 3]]), 0.1, rule)
    for rewards in ([1.0, -5.0], [0.0, -5.0]):
        engine.observe(engine.ask(), *rewards)
    assert np.mean([engine.ask() for _ in range(200)]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    "rule", ["lingame", "lingame-c", "xy-adaptive", "optimistic-track-and-stop"]
)
def test_a_rule_that_is_tied_to_its_paper_refuses_costs(rule):
    with pytest.raises(purex.InputError, match="one action for each arm, and no costs"):
        Engine(purex.LinearBestArm(np.eye(2)), 0.1, rule, costs=[1, 2])


def test_a_python_rule_cannot_list_the_pulls_of_a_pool():
    class LeastPulled(purex.SamplingRule):
        def choose(self, now):
            return now.pulls.argmin()

    with pytest.raises(purex.InputError, match="too many actions to list their pulls"):
        purex.simulate(*PROBLEMS["pool"][:2], sampling=LeastPulled())
