"""The shortcuts change nothing: with them on or off, every round has the same outcome."""

import numpy as np
import pytest
from problems import BERNOULLI, GAUSSIAN, L2, LINEAR_THRESHOLD, PlainBestArm

import purex
from purex.engine.engine import Engine
from purex.evidence.objective import find_active_pieces

LINE = np.arange(6.0)
PROBLEMS = {
    "gaussian": GAUSSIAN,
    "bernoulli": BERNOULLI,
    "constraints": (PlainBestArm(4), GAUSSIAN[1]),
    "many arms": (purex.TopM(70, 3), np.append(np.linspace(-1, 0, 67), [0.7, 0.8, 1])),
    "poisson": (purex.Threshold(4, 1.0, purex.Poisson()), [0.7, 1.3, 2, 0.1]),
    "linear": LINEAR_THRESHOLD,
    "lipschitz": (purex.LipschitzBestArm(LINE, 0.3), [0, 0.3, 0.6, 0.4, 0.2, 0.3]),
    "inflated": (purex.LipschitzBestArm(LINE, 0.3, inflate=True), [0, 0.3, 0.6, 0.4, 0.2, 0.3]),
    "on the edge": (L2[0], np.array(L2[1]) + np.arange(10) // 9 * 0.2),
    "monotone": (purex.MonotoneThreshold(5, 1.0), [0, 0.4, 0.8, 1.3, 2]),
}


def near_pieces(engine, objective):
    """The pieces within 0.5 of the hardest at the counts, and the least value."""
    if engine.monitor.tally.unseen or not engine.monitor.run(find_active_pieces, objective, 0.5):
        return None, 0
    return sorted(objective.active.pieces[: objective.active.count]), objective.least


@pytest.mark.parametrize("stopping", ["heuristic", "mixture", "kaufmann-koolen"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_every_round_has_the_same_decision(name, stopping):
    (structure, truth), rng = PROBLEMS[name], np.random.default_rng(0)
    screened, plain = (Engine(structure, 0.1, "fws", stopping) for _ in range(2))
    for test in plain.monitor.tests:
        test.screen.enabled = False
    for seed in range(3):
        screened.restart(seed)
        plain.restart(seed)
        stopped, rewards = False, draw(structure, truth, rng)
        while not stopped:
            arm = screened.ask()
            reward = rewards(arm)
            stopped = screened.observe(arm, reward)
            assert plain.observe(arm, reward) == stopped


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_round_has_the_same_pieces_near_the_minimum(name):
    structure, truth = PROBLEMS[name]
    engines = [Engine(structure, 1e-9, "fws", "kaufmann-koolen") for _ in range(2)]
    engines[1].monitor.tests[0].screen.enabled = False
    objectives = [engine.monitor.objective(engine.monitor.tally.counts) for engine in engines]
    rewards = draw(structure, truth, np.random.default_rng(1))
    for _ in range(1500):
        arm = engines[0].ask()
        reward = rewards(arm)
        for engine, objective in zip(engines, objectives, strict=True):
            engine.observe(arm, reward)
            objective.weighting.updates_left = 0
        screened, plain = map(near_pieces, engines, objectives)
        assert screened[0] == plain[0] and screened[1] == pytest.approx(plain[1])


def draw(structure, truth, rng):
    means = np.tile(structure.arm_means(np.array(truth, float)), (4096, 1))
    rewards = structure.family.sample(rng, np.indices(means.shape)[1], means)
    return lambda arm: rewards[int(rng.random() * 4096), arm]
