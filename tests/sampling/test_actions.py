"""FWS over actions that reveal several arms and differ in cost, against plain NumPy."""

import math

import numpy as np
import plain_fws
import pytest

import purex
from purex.actions import listed_actions
from purex.engine.engine import Engine
from purex.simulation.replication import Replicator

MEANS = np.array([0.6, 0.35, 1.0, 0.5, 0.1])
ARMS = [[0, 1], [1, 2], [2, 3], [4, 3], [0, 4], [2]]
COSTS = np.array([1.0, 1.7, 2.3, 0.8, 1.1, 1.45])
COVER = [3, 0, 5]  # The cheapest for each new arm cost 0.4, 0.5 and 1.45.
REVEALS = np.array([[arm in arms for arm in range(5)] for arms in ARMS], dtype=float)


def puller(seed):
    rng = np.random.default_rng(seed)
    return lambda action: rng.normal(MEANS[ARMS[action]])


def plain_run(pull, delta, budget):
    """Algorithm 1 on shares x of the cost. It shares no code with purex."""
    n = len(ARMS)
    sums, pulls, chosen = np.zeros(5), np.zeros(n), []

    def take(action):
        sums[ARMS[action]] += pull(action)
        pulls[action] += 1
        chosen.append(action)

    for action in COVER:
        take(action)
    X = pulls.copy()
    while len(chosen) < budget:
        counts = pulls @ REVEALS
        means = sums / counts
        statistic = (plain_fws.gradients(plain_fws.gaussian, counts, means) @ counts).min()
        if statistic > math.log((1 + math.log(counts.sum())) / delta):
            break
        t = len(chosen) + 1
        z = np.isin(np.arange(n), COVER) / len(COVER)
        if math.isqrt(t // len(COVER)) ** 2 != t // len(COVER):
            by_arm = plain_fws.gradients(plain_fws.gaussian, X @ REVEALS, means)
            rows = by_arm @ REVEALS.T / COSTS
            values = by_arm @ (X @ REVEALS)
            near = values < values.min() + (t - 1) * t**-0.9 / len(COVER)
            z = plain_fws.game(rows[near] - values[near, None] / (X @ COSTS))[0]
        X += z / COSTS / (z / COSTS).sum()
        take(int(np.argmax(np.round(X - pulls, 10))))
    return chosen


def new_engine(sampling, stopping="heuristic", structure=None, **options):
    actions = listed_actions(ARMS, COSTS)
    return Engine(
        structure or purex.BestArm(5), 0.01, sampling, stopping, actions=actions, **options
    )


@pytest.mark.parametrize("seed", range(3))
def test_fws_pulls_the_same_actions_and_stops_at_the_same_time(seed):
    expected = plain_run(puller(seed), 0.01, 2000)
    engine, pull, chosen = new_engine("fws"), puller(seed), []
    while not chosen or not engine.observe(chosen[-1], *pull(chosen[-1])):
        chosen.append(engine.ask())
    assert chosen == expected and 30 < len(chosen) < 2000
    assert engine.monitor.accepted() == 2


@pytest.mark.parametrize("sampling", ["fws-guarded", "uniform"])
@pytest.mark.parametrize("structure", [purex.BestArm(5), purex.LinearBestArm(np.eye(5))], ids=repr)
def test_a_simulated_pull_gives_a_reward_for_each_of_its_arms(structure, sampling):
    engine = new_engine(sampling, "mixture", structure, truth=MEANS)
    (outcome,) = Replicator(engine).run(0, [0.01], 10**5)
    assert outcome.decided and outcome.answer == 2
    assert outcome.counts.tolist() == (engine.monitor.pulls @ REVEALS).tolist()


def test_a_rule_that_knows_only_arms_is_refused():
    with pytest.raises(purex.InputError, match="'lingame' needs one action for each arm"):
        new_engine("lingame")
