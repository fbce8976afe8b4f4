"""LUCB, the top-two rules and their kin, against the plain versions in `plain_rules.py`."""

import numpy as np
import plain_rules as plain
import pytest
from plain_rules import Flat, Plain
from problems import LINEAR_THRESHOLD
from scipy import stats

import purex
from purex.engine.engine import Engine
from purex.sampling.baselines.half_spaces import draw_in_union, new_half_spaces

COIN = purex.Bernoulli()
MEANS = [0.1, 0.9, 0.3, -0.6]
VARIANCES = np.array([1, 1.37, 0.83, 0.5])
ARMS = np.array([[1, 0.1, 0], [0.2, 1, 0], [0.1, -0.3, 1.1], [0.8, 0.5, 0.2]])
ITEMS = np.array([[1, 1, 0], [0, 1, 1.2], [1.3, 0, -1]])
THETA = [1.5, 0.2, -0.4]
TWINS = {
    "lucb": (
        *(purex.BestArm(3, COIN), [0.3, 0.8, 0.45], "lucb"),
        Plain(plain.lucb, 1, plain.bernoulli_kl, 1 - 1e-15),
    ),
    "lucb, top 2": (
        *(purex.TopM(4, 2, purex.Exponential()), [0.5, 6, 1, 4], "lucb"),
        Plain(plain.lucb, 2, plain.exponential_kl, 1e9),
    ),
    "successive-elimination": (
        *(purex.BestArm(4, purex.Gaussian(VARIANCES)), MEANS, "successive-elimination"),
        Plain(plain.successive_elimination, VARIANCES),
    ),
    "eb-tc": (purex.BestArm(4), MEANS, "eb-tc", Plain(plain.eb_tc, 0.5, 0, False)),
    "eb-tci": (purex.BestArm(4), MEANS, "eb-tci", Plain(plain.eb_tc, 0.5, 0, True)),
    "eb-tc-epsilon": (
        *(purex.BestArm(4, epsilon=0.2), MEANS, "eb-tc-epsilon"),
        Plain(plain.eb_tc, None, 0.2, False),
    ),
    "eb-tc, own slack": (
        *(purex.BestArm(4), MEANS, purex.EBTC(beta=0.375, slack=0.3)),
        Plain(plain.eb_tc, 0.375, 0.3, False),
    ),
    "lingape, items": (
        *(purex.LinearBestArm(ARMS, ITEMS), THETA, "lingape"),
        Plain(plain.lingape, ARMS, ITEMS, 1),
    ),
    "lingape, top 2": (
        *(purex.LinearTopM(ARMS, 2), THETA, "lingape"),
        Plain(plain.lingape, ARMS, ARMS, 2),
    ),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_rule_pulls_what_its_plain_twin_does(name):
    structure, mu, *rules = TWINS[name]
    ours, twin = (
        purex.simulate(structure, mu, 0.1, 3, 0, budget=400, sampling=rule, stopping=Flat())
        for rule in rules
    )
    assert ours.counts.tolist() == twin.counts.tolist()
    assert ours.samples.min() > 30


def engine_after(structure, rule, means, counts):
    """An engine that has had these many rewards of each arm, all equal to its mean."""
    engine = Engine(structure, 1e-9, rule, "heuristic")
    engine.restart(1)
    engine.monitor.pulls[:] = counts
    for arm in np.repeat(np.arange(len(means)), counts):
        engine.observe(arm, means[arm])
    return engine


@pytest.mark.parametrize(("counts", "epsilon"), [([2, 3, 1, 2], 0), ([30, 60, 40, 6], 0.05)])
def test_thompson_pulls_each_arm_as_often_as_redrawing_would(counts, epsilon):
    means, n = np.array([0.3, 0.9, 0.45, -0.1]), 4000
    structure = purex.BestArm(4, purex.Gaussian(VARIANCES), epsilon=epsilon)
    engine = engine_after(structure, purex.TopTwoThompson(beta=0.3), means, counts)
    pulled = np.zeros(4)
    for _ in range(n):
        pulled[arm := engine.ask()] += 1
        engine.withdraw(arm)
    widths = np.sqrt(VARIANCES / counts)
    chances = plain.thompson_chances(means, widths, 0.3, epsilon, np.random.default_rng(0))
    assert stats.chisquare(pulled, n * chances).pvalue > 1e-3


@pytest.mark.parametrize("distance", [-1.0, 2.0, 50.0])
def test_a_draw_beyond_nested_half_spaces_is_a_truncated_normal(distance):
    spaces = new_half_spaces(2, 2, 2)
    spaces.count = 2
    spaces.start[:], spaces.entries[:], spaces.distances[:] = range(3), 1, distance
    spaces.distances[0] += 0.5 / abs(distance)
    draws = []
    for _ in range(2000):
        draw_in_union(spaces)
        draws.append(spaces.point.copy())
    along, across = np.transpose(draws)
    assert stats.kstest(along, stats.truncnorm(distance, np.inf).cdf).pvalue > 1e-3
    assert stats.kstest(across, "norm").pvalue > 1e-3


@pytest.mark.parametrize("arms", [np.eye(3), ARMS], ids=["no features", "features"])
def test_peps_spreads_its_pulls_as_redrawing_would(arms):
    structure = purex.LinearBestArm(arms) if arms is ARMS else purex.BestArm(3)
    means = arms @ [0.42, 0, -2]
    ours, twin = [], []
    for rule, found in (("peps", ours), (Plain(plain.peps, arms), twin)):
        engine = Engine(structure, 1e-9, rule, "heuristic")
        for seed in range(12):
            engine.restart(seed)
            for _ in range(250):
                engine.observe(arm := engine.ask(), means[arm])
            found.append(engine.monitor.pulls.copy())
    assert np.abs(stats.ttest_ind(ours, twin).statistic).max() < 3.5
    assert np.ptp(np.mean(ours, axis=0)) > 10


ON_ARMS = ["lucb", "successive-elimination", "top-two-thompson", "eb-tci"]
PROBLEMS = {
    "ends": (purex.BestArm(3, COIN), [0, 1, 0]),
    "rare counts": (purex.BestArm(3, purex.Poisson()), [0.02, 0.3, 0.1]),
    "lowest time": (purex.BestArm(3, purex.Exponential(), minimize=True), [2, 1, 3]),
    "tolerant tie": (purex.BestArm(3, epsilon=0.5), [0, 1, 1]),
    "unknown variances": (purex.BestArm(3, purex.Gaussian("unknown")), [0, 1, 0.2]),
    "mixed": (purex.BestArm(3, [COIN, purex.Gaussian(0.1), purex.Poisson()]), [0.2, 0.7, 0.3]),
    "one far arm": (purex.BestArm(3), [1, 0.8, -3]),
    "features": (purex.LinearBestArm(ARMS), THETA),
}
CASES = [pytest.param(r, *PROBLEMS[p], id=f"{r}, {p}") for r in ON_ARMS for p in PROBLEMS] + [
    ("successive-elimination", purex.TopM(5, 2, minimize=True), [0, 1, 2, 0.3, 3]),
    ("lingape", purex.LinearBestArm([[1, 0], [1, 0], [0, 1]], epsilon=0.2, minimize=True), [0, 1]),
    ("peps", *LINEAR_THRESHOLD),
    ("peps", purex.Ranking(3), [0, 1, 2]),
    ("peps", purex.Threshold(1, 0.0), [0.5]),
    ("peps", purex.LipschitzBestArm([0, 1, 2, 3], 0.6), [0, 0.5, 1, 0.5]),
]


@pytest.mark.parametrize(("rule", "structure", "mu"), CASES)
def test_a_rule_starves_no_arm_that_the_verdict_needs(rule, structure, mu):
    found, even = (
        purex.simulate(structure, mu, runs=10, seed=0, budget=50_000, sampling=each)
        for each in (rule, "uniform")
    )
    assert found.correct.all()
    assert found.median_samples < 2 * even.median_samples


@pytest.mark.parametrize(
    ("rule", "structure", "message"),
    [
        ("lucb", purex.Threshold(2, 0.0), "the best arm or the top m"),
        ("successive-elimination", purex.Ranking(3), "the best arm or the top m"),
        ("top-two-thompson", purex.TopM(4, 2), "needs a best-arm question"),
        ("eb-tc", purex.LinearBestArm(ARMS, ITEMS), "needs a best-arm question"),
        ("eb-tc", purex.BestArm(4000), "at most 3,162 arms"),
        ("eb-tc-epsilon", purex.BestArm(2), "with an epsilon"),
        (purex.EBTC(slack=0.1), purex.BestArm(2, purex.Exponential()), "a slack of 0"),
        ("lingape", purex.BestArm(2), "BestArm has no features"),
        ("lingape", LINEAR_THRESHOLD[0], "about the top m arms"),
        ("peps", purex.BestArm(2, COIN), "Gaussian rewards of known variance"),
        ("peps", purex.BestArm(2, purex.Gaussian("unknown")), "of known variance"),
    ],
)
def test_a_rule_says_what_it_needs(rule, structure, message):
    with pytest.raises(purex.InputError, match=message):
        Engine(structure, 0.1, rule)


@pytest.mark.parametrize("rule", [*ON_ARMS, "lingape", "peps"])
def test_costs_and_shared_items_are_refused(rule):
    with pytest.raises(purex.InputError, match="and no costs"):
        Engine(purex.BestArm(2), 0.1, rule, costs=[1, 2])
    with pytest.raises(purex.InputError, match="Shared items need"):
        Engine(purex.BestArm(2, COIN), 0.1, rule, items=100)


@pytest.mark.parametrize("make", [purex.EBTC, purex.TopTwoThompson])
def test_the_leaders_share_is_checked(make):
    with pytest.raises(purex.InputError, match="strictly between 0 and 1"):
        make(beta=1)
