from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import GAUSSIAN, LINEAR

import purex
from purex.engine.engine import Engine

EASY = purex.BestArm(3), [0.2, 1, 0.4]


class Forgetful(purex.SamplingRule):
    """Keeps state on itself, and draws at random."""

    def __init__(self):
        self.history = []

    def choose(self, now):
        self.history.append(now.rng.integers(2))
        return sum(self.history) % now.structure.n_arms


class Challenger(purex.SamplingRule):
    def choose(self, now):
        if now.pulls.min() <= np.sqrt(now.t) - len(now.pulls) / 2:
            return now.pulls.argmin()
        return now.gradient().argmax()


def test_one_object_gives_the_same_runs_twice_and_on_two_workers():
    rule = Forgetful()
    with ThreadPoolExecutor(2) as pool:
        found = [
            purex.simulate(*EASY, runs=12, seed=5, sampling=rule, executor=executor).counts
            for executor in (None, None, pool)
        ]
    assert np.array_equal(found[0], found[1]) and np.array_equal(found[0], found[2])
    assert rule.history == []


# With equal variances two arms' gradients tie at equal counts, and either may be chosen.
UNEVEN = purex.BestArm(3, purex.Gaussian([1, 1.37, 0.83])), EASY[1]


@pytest.mark.parametrize("problem", [UNEVEN, LINEAR])
def test_a_rule_in_python_matches_its_compiled_twin(problem):
    ours, twin = (
        purex.simulate(*problem, 0.1, 3, 0, sampling=rule, stopping="heuristic")
        for rule in (Challenger(), "best-challenger")
    )
    assert np.array_equal(ours.counts, twin.counts)
    assert ours.sampling == "Challenger"


def test_what_a_rule_sees_before_and_after_the_rewards():
    seen = []

    class Watcher(purex.SamplingRule):
        def choose(self, now):
            seen.append((now.t, now.answer, now.means, now.counts, now.gradient([1, 1])))
            return 0

    engine = Engine(purex.BestArm(2), 0.01, Watcher())
    assert [engine.ask() for _ in range(3)] == [0, 1, 0]
    engine.observe(0, 0.0), engine.observe(1, 1.0), engine.ask()
    np.testing.assert_equal(seen[0], (2, None, [np.nan] * 2, [0, 0], [0, 0]))
    np.testing.assert_equal(seen[1], (3, 1, [0, 1], [1, 1], [0.125, 0.125]))


@pytest.mark.parametrize("arm", [None, -1, 4, 1.0, True])
def test_a_bad_arm_names_the_rule(arm):
    class Careless(purex.SamplingRule):
        def choose(self, now):
            return arm

    with pytest.raises(purex.InputError, match=r"Careless\.choose must return an arm from 0 to 3"):
        purex.simulate(*GAUSSIAN, sampling=Careless())


def test_a_rule_must_choose():
    with pytest.raises(purex.InputError, match="must define choose"):
        purex.simulate(*GAUSSIAN, sampling=purex.SamplingRule())
