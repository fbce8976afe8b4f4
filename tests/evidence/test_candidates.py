"""With several right answers, a run stops on any of them and samples for the cheapest."""

import itertools
import math

import numpy as np
import pytest
from several_answers import AnyGood
from with_actions import Listed

import purex
from purex import registry
from purex.actions import actions_of
from purex.engine.engine import Engine
from purex.estimation.totals import Totals
from purex.evidence.candidates import has_candidates
from purex.evidence.monitor import Monitor
from purex.evidence.prices import new_pricer, price

FEATURES = np.random.default_rng(0).normal(size=(5, 3))
SUBSETS = [s for size in range(6) for s in itertools.combinations(range(5), size)]


def loaded(structure, counts, means, stopping="mixture", costs=None):
    rule = registry.stopping_rule(stopping)
    monitor = Monitor(structure, rule, 0.01, actions=actions_of(structure, costs))
    counts = np.array(counts, dtype=float)
    monitor.load(Totals(counts, np.array(means, dtype=float), counts - 1))
    return monitor


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize(
    ("kind", "arguments", "answers"),
    [
        (purex.BestArm, [5], range(5)),
        (purex.LinearBestArm, [FEATURES], range(5)),
        (purex.TopM, [5, 2], [s for s in SUBSETS if len(s) == 2]),
        (purex.LinearTopM, [FEATURES, 3], [s for s in SUBSETS if len(s) == 3]),
        (purex.Threshold, [5, 0.2], SUBSETS),
        (purex.LinearThreshold, [FEATURES, 0.2], SUBSETS),
    ],
)
def test_built_in_candidates_are_just_the_right_answers(kind, arguments, answers, minimize):
    rng = np.random.default_rng(0)
    for epsilon in (0.0, 0.5, 2.0):
        structure = kind(*arguments, epsilon=epsilon, minimize=minimize)
        assert has_candidates(structure) == (epsilon > 0)
        for mu in rng.integers(-4, 5, (20, structure.dimension)) / 4:
            listed = list(structure.candidates(mu))
            assert listed[0] == structure.answer(mu)
            assert sorted(listed) == sorted(a for a in answers if structure.is_correct(a, mu))


def test_a_subclass_that_changes_the_question_inherits_no_candidates():
    class Strict(purex.BestArm):
        def constraints(self, answer, piece, lam):
            return [lam[piece] >= lam[answer]]

    class Capped(purex.BestArm):
        def domain(self, lam):
            return [lam <= 1]

    class WithAnArray(purex.BestArm):
        candidates = np.eye(3)

    assert not has_candidates(Strict(3, epsilon=0.1))
    assert not has_candidates(WithAnArray(3, epsilon=0.1))
    assert has_candidates(Capped(3, epsilon=0.1))


@pytest.mark.parametrize(
    ("structure", "mu", "costs"),
    [
        (purex.BestArm(4), [0.85, 1, 0.8, 0.7], [1, 25, 1, 4]),
        (purex.Threshold(4, 0.0), [0.01, 1, -3, 0.3], None),
        (purex.TopM(6, 3), [0.1, 0.9, 0.5, 0.4, -1, 2], None),
        (purex.LinearBestArm(FEATURES), [1, 0.2, -0.5], None),
        (Listed([[0, 1], [1, 2], [2, 3], [0, 3], [2]]), [0.6, 0.35, 1, 0.5], [1, 2, 3, 1, 0.5]),
    ],
)
def test_a_price_is_near_the_characteristic_time(structure, mu, costs):
    means = structure.arm_means(np.array(mu, dtype=float))
    monitor = loaded(structure, [3] * structure.n_arms, means, costs=costs)
    monitor.test_now()
    exact = purex.lower_bound(structure, mu, costs=costs).characteristic_time
    assert 1 - 1e-6 < monitor.run(price, new_pricer(monitor.tests[0])) / exact < 1.2


@pytest.mark.parametrize("stopping", ["mixture", "heuristic", "kaufmann-koolen"])
def test_a_run_samples_for_the_cheapest_answer(stopping):
    runs = purex.simulate(AnyGood([100, 1, 1]), [1.1, 1, -1], runs=60, seed=0, stopping=stopping)
    # The dear answer takes over 750 samples.
    assert runs.errors == 0 and runs.samples.mean() < 100


@pytest.mark.parametrize(("costs", "answer"), [([50, 1], 1), ([1, 50], 0)])
def test_the_cheapest_is_by_cost(costs, answer):
    engine = Engine(AnyGood([1, 1]), 0.01, "fws-guarded", costs=costs)
    while not engine.observe(arm := engine.ask(), [0.3, 0.25][arm]):
        pass
    assert engine.monitor.accepted() == answer
    assert engine.monitor.pulls[1 - answer] < 0.1 * engine.monitor.pulls[answer]


def test_equally_cheap_answers_are_not_sampled_in_turn():
    runs = purex.simulate(AnyGood([1] * 4), [0.1] * 4, runs=20, seed=0, sampling="fws-guarded")
    assert np.median(runs.counts.max(axis=1) / runs.samples) > 0.7


def test_a_dear_answer_is_given_up_though_it_has_had_the_samples():
    engine = Engine(AnyGood([100, 1]), 0.01, "fws-guarded")
    engine.monitor.add_rows(np.array([[0, 800, 1.1, 0.0], [1, 2, 1.0, 0.0]]))
    while not engine.observe(arm := engine.ask(), [1.1, 1.0][arm]):
        pass
    assert engine.monitor.accepted() == 1 and engine.samples < 802 + 60


def test_a_reading_tries_every_answer():
    means = np.linspace(2, 1, 40)
    counts = np.where(np.arange(40) == 33, 100, 1)
    assert (reading := loaded(AnyGood([1] * 40), counts, means).read()).passed
    assert reading.answer == 33
    assert (monitor := loaded(AnyGood([1] * 40), counts, means)).test_now()
    assert monitor.accepted() == 33
    # With too little, it reports the nearest to passing.
    reading = loaded(AnyGood([1] * 40), np.minimum(counts, 18), means).read()
    assert (reading.answer, reading.passed) == (33, False) and reading.smallest_delta < 1


def test_a_tolerance_accepts_an_arm_that_is_not_the_highest():
    structure = purex.BestArm(3, epsilon=0.5)
    reading = loaded(structure, [400, 1e5, 400], [0.02, 0, 0.01]).read()
    assert loaded(structure, [120, 1000, 120], [0.02, 0, 0.01]).read().answer == 1
    assert reading.passed and reading.answer == 0
    # While nothing passes, the highest leads.
    assert loaded(structure, [20, 1e5, 20], [0.02, 0, 0.01]).read().answer == 0


def test_trying_many_answers_keeps_the_error_rate():
    runs = purex.simulate(
        AnyGood([1] * 6), [-1e-6] * 6, 0.2, runs=100, seed=0, budget=300, stopping="mixture"
    )
    assert runs.errors <= 20 + 2 * math.sqrt(100 * 0.2 * 0.8)


def test_the_audit_refuses_a_candidate_that_is_not_correct():
    class Careless(AnyGood):
        def candidates(self, mu):
            return super().candidates(mu)

        def is_correct(self, answer, mu):
            return answer is not None and mu[answer] > 5

    with pytest.raises(purex.StructureError, match="is_correct rejects it"):
        loaded(Careless([1, 1]), [100, 100], [1, -1]).read()


@pytest.mark.parametrize(("given", "message"), [([], "gave no answer"), ([[0]], "not hashable")])
def test_bad_candidates_are_named(given, message):
    class Bad(AnyGood):
        def answer(self, mu):
            return 0

        def candidates(self, mu):
            return given

    with pytest.raises(purex.StructureError, match=f"Bad.candidates.*{message}"):
        loaded(Bad([1, 1]), [1, 1], [1, 1]).read()
