from pathlib import Path

import numpy as np
import pytest
from problems import BERNOULLI, GAUSSIAN, LINEAR, LINEAR_THRESHOLD, PlainBestArm

import purex
from purex.engine.engine import Engine
from purex.registry import Registry
from purex.sampling.baselines.xy_adaptive import PhaseEnd

GENERIC = [
    "oracle",
    "best-challenger",
    "top-two",
    "track-and-stop",
    "track-and-stop-c",
    "lazy-track-and-stop",
    "game",
    "mirror-ascent",
]
LINEAR_ONLY = ["lingame", "lingame-c", "xy-adaptive", "lingape", "peps"]
ON_ARMS = ["lucb", "successive-elimination", "top-two-thompson", "eb-tci"]
OPTIMISTIC = "optimistic-track-and-stop"
EVERY = [(rule, BERNOULLI) for rule in [*GENERIC, OPTIMISTIC, *ON_ARMS]]
EVERY += [(rule, LINEAR) for rule in LINEAR_ONLY]
EVERY = [pytest.param(rule, problem, id=rule) for rule, problem in EVERY]


class Capped(purex.Structure):
    """The largest mean under 1, or None: a stranger's structure, with pieces of several shapes."""

    def answer(self, mu):
        return max((k for k in range(self.n_arms) if mu[k] < 1), key=lambda k: mu[k], default=None)

    def pieces(self, answer):
        return range(self.n_arms)

    def constraints(self, answer, k, lam):
        if answer is None:
            return [lam[k] <= 1]
        return [lam[k] >= 1] if k == answer else [lam[k] >= lam[answer], lam[k] <= 1]


STRUCTURES = {
    "capped": (Capped(4), [1.6, 0.0, 0.5, -0.4]),
    "capped, none": (Capped(2), [1.6, 2.0]),
    "top-m": (purex.TopM(4, 2, purex.Poisson()), [0.1, 3, 1, 5]),
    "ranking": (purex.Ranking(3, purex.Exponential()), [2, 8, 0.5]),
    "threshold": (purex.Threshold(3, 0.5, purex.Bernoulli()), [0, 1, 0.7]),
    "one arm": (purex.Threshold(1, 0.0), [0.5]),
    "ends": (purex.BestArm(3, purex.Bernoulli()), [0, 1, 0]),
    "tolerant tie": (purex.BestArm(3, epsilon=0.5), [0, 1, 1]),
    "unknown variances": (purex.BestArm(3, purex.Gaussian("unknown")), [0, 1, 0.2]),
    "lipschitz": (purex.LipschitzBestArm([0, 1, 2, 3], 0.6), [0, 0.5, 1, 0.5]),
    "linear": (purex.LinearThreshold([[1, 0], [0, 1], [1, 1]], 0.5), [1, 0]),
}


@pytest.mark.parametrize("rule", GENERIC)
@pytest.mark.parametrize("name", STRUCTURES)
def test_generic_rules_solve_any_structure(rule, name):
    found, plain = (
        purex.simulate(*STRUCTURES[name], runs=10, seed=0, budget=50_000, sampling=each)
        for each in (rule, "uniform")
    )
    assert found.correct.all()
    assert found.median_samples < 3 * plain.median_samples


def test_the_tutorials_plugin_runs_under_every_generic_rule():
    file = Path(__file__).parents[2] / "plugins" / "capped-best-arm" / "purex_capped_best_arm.py"
    structure = Registry().load_file(file).CappedBestArm(4, cap=1.0)
    rules = ["fws", "fws-guarded", "uniform", *GENERIC]
    comparison = purex.compare(structure, [1.6, 0.0, 0.5, -0.4], rules, runs=5, seed=0)
    assert [each.sampling for each in comparison if each.correct.all()] == rules


@pytest.mark.parametrize(("rule", "problem"), EVERY)
def test_a_run_leaves_nothing_for_the_next(rule, problem):
    from purex.simulation.replication import Replicator

    used, fresh = (Replicator(Engine(problem[0], 0.1, rule, truth=problem[1])) for _ in range(2))
    used.run(1, [0.1], 10**5)
    for seed in (2, 3):
        again, first = (each.run(seed, [0.1], 10**5)[0] for each in (used, fresh))
        assert again.decided and np.array_equal(again.counts, first.counts)


@pytest.mark.parametrize(("rule", "problem"), EVERY)
def test_pulls_may_run_ahead_of_rewards(rule, problem):
    structure, mu = problem
    engine, rng = Engine(structure, 0.01, rule, truth=mu), np.random.default_rng(0)
    means = structure.arm_means(np.array(mu, dtype=float))
    engine.restart(0)
    for _ in range(2000):
        arms = np.array([engine.ask() for _ in range(50)])
        engine.withdraw(arms[-1])
        rewards = structure.family.sample(rng, arms, means[arms])
        if any(engine.observe(*told) for told in zip(arms[:-1].tolist(), rewards, strict=False)):
            break
    assert engine.monitor.schedule.accepted_by
    assert engine.monitor.accepted() == structure.answer(np.array(mu))


@pytest.mark.parametrize("rule", [*GENERIC, OPTIMISTIC, "lucb", "successive-elimination", "eb-tci"])
def test_units_and_direction_do_not_matter(rule):
    def median(structure, mu):
        settings = {"runs": 20, "seed": 0, "sampling": rule, "stopping": "heuristic"}
        return purex.simulate(structure, mu, **settings).median_samples

    class Mirrored(purex.Gaussian):
        def sample(self, rng, arms, means):
            return -super().sample(rng, arms, -means)

    mu = np.array([0.5, 1, 0.2])
    usual = median(purex.BestArm(3), mu)
    for other in (
        median(purex.BestArm(3, purex.Gaussian(1e-12)), mu * 1e-6),
        median(purex.BestArm(3), mu + 1e9),
        median(purex.BestArm(3, Mirrored(), minimize=True), -mu),
    ):
        assert other == pytest.approx(usual, rel=0.1)


@pytest.mark.parametrize("rule", [rule for rule in GENERIC if rule != "best-challenger"])
def test_allocations_approach_the_optimum(rule):
    problem = Capped(4), [1.6, 0.0, 0.5, -0.4]
    found = purex.simulate(*problem, 1e-300, 5, 0, sampling=rule, stopping="heuristic")
    assert found.allocation == pytest.approx(purex.lower_bound(*problem).allocation, abs=0.06)


def test_the_formula_and_the_warm_starts_sample_alike():
    # The default threshold is lower for the built-in, which declares its comparisons.
    rules = {"sampling": "track-and-stop", "stopping": "heuristic"}
    by_formula, by_ascent = (
        purex.simulate(each, GAUSSIAN[1], runs=20, seed=0, **rules)
        for each in (GAUSSIAN[0], PlainBestArm(4))
    )
    assert by_ascent.samples == pytest.approx(by_formula.samples, rel=0.05)


class Changed(purex.BestArm):
    def domain(self, lam):
        return [lam >= 0]


@pytest.mark.parametrize(
    ("rule", "problem", "message"),
    [
        (OPTIMISTIC, LINEAR, "needs a best-arm question"),
        (OPTIMISTIC, (Changed(2), [0.1, 1]), "needs a best-arm question"),
        (OPTIMISTIC, (purex.BestArm(2, epsilon=0.1), [0, 1]), "no epsilon"),
        ("lingame", GAUSSIAN, "BestArm has no features"),
        ("lingame-c", GAUSSIAN, "BestArm has no features"),
        ("xy-adaptive", LINEAR_THRESHOLD, "needs a linear best-arm question"),
        ("mirror-ascent", (purex.BestArm(2), [1, 1]), "these means tie"),
    ],
)
def test_a_rule_says_what_it_needs(rule, problem, message):
    with pytest.raises(purex.InputError, match=message):
        purex.simulate(*problem, sampling=rule)


@pytest.mark.parametrize("rule", ["oracle", "mirror-ascent"])
def test_real_experiments_have_no_true_means(rule):
    with pytest.raises(purex.InputError, match="needs the true means"):
        Engine(GAUSSIAN[0], 0.01, rule)


def test_mirror_ascent_takes_a_guess_in_place_of_the_truth():
    engine = Engine(GAUSSIAN[0], 0.01, purex.MirrorAscent(characteristic_time=400))
    assert [engine.ask() for _ in range(8)] == [0, 1, 2, 3] * 2


def test_xy_adaptives_own_stopping_is_a_heuristic_for_it_alone():
    found = purex.simulate(*LINEAR, runs=10, seed=0, sampling="xy-adaptive", stopping=PhaseEnd())
    assert found.guarantee == "heuristic" and found.correct.all()
    with pytest.raises(purex.InputError, match="needs the sampling rule 'xy-adaptive'"):
        purex.simulate(*LINEAR, stopping=PhaseEnd())
