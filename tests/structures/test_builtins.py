import itertools

import numpy as np
import pytest

import purex
from purex.projection.projector import Projector

RNG = np.random.default_rng(0)
FEATURES, POSITIONS = RNG.normal(size=(5, 3)), RNG.random((5, 2))
FAMILIES = {
    "gaussian": purex.Gaussian([1, 0.5, 2, 1, 3]),
    "bernoulli": purex.Bernoulli(),
    "bounded": purex.Bounded(-1, 3),
    "poisson": purex.Poisson(),
    "exponential": purex.Exponential(),
}
NOT_EXPONENTIAL = list(FAMILIES)[:-1]
CASES = [
    ("best-arm", {}, FAMILIES),
    ("best-arm", {"epsilon": 0.05, "minimize": True}, NOT_EXPONENTIAL),
    ("top-m", {"m": 2, "epsilon": 0.05}, NOT_EXPONENTIAL),
    ("ranking", {"minimize": True}, FAMILIES),
    ("threshold", {"threshold": 0.4, "epsilon": 0.05, "minimize": True}, FAMILIES),
    ("monotone-threshold", {"threshold": 0.4}, FAMILIES),
    ("lipschitz-best-arm", {"positions": POSITIONS, "lipschitz_constant": 0.4}, NOT_EXPONENTIAL),
    ("linear-best-arm", {"features": FEATURES, "items": FEATURES[:3] + 1}, ["gaussian"]),
    (
        "linear-top-m",
        {"features": FEATURES, "m": 2, "minimize": True, "epsilon": 0.1},
        ["gaussian"],
    ),
    ("linear-threshold", {"features": FEATURES, "threshold": 0.2, "epsilon": 0.1}, ["gaussian"]),
]


def model(name, structure, rng):
    mu = rng.uniform(0.05, 0.95, structure.dimension)
    if structure.family.low == 0 and structure.family.integral and rng.random() < 0.5:
        mu[rng.integers(5)] = 0
    if name == "lipschitz-best-arm":
        return (mu + 0.4 * np.abs(POSITIONS[:, None] - POSITIONS).max(axis=2)).min(axis=1)
    return np.sort(mu) if name == "monotone-threshold" else mu


@pytest.mark.parametrize(
    ("name", "arguments", "family"), [(n, a, f) for n, a, families in CASES for f in families]
)
def test_closed_forms_agree_with_the_constraints(name, arguments, family):
    structure, rng = purex.make(name, 5, FAMILIES[family], **arguments), np.random.default_rng(1)
    projectors = [Projector(structure, method) for method in ("auto", "constraints", "cvxpy")]
    for case in range(8):
        mu, weights = model(name, structure, rng), 10 ** rng.uniform(-3, 3, 5)
        for projector in projectors:
            count = projector.load(structure.answer(mu))
            projector.set_inputs(weights, mu)
        for piece in range(count):
            closed = projectors[0].solve(piece)
            for projector in projectors[1 : 2 + (case < 2 and piece < 2)]:
                solved = projector.solve(piece)
                assert solved.value == pytest.approx(closed.value, rel=1e-6)
                assert solved.point == pytest.approx(closed.point, abs=1e-3)


def test_lipschitz_errs_low_outside_its_domain():
    structure, rng = (
        purex.LipschitzBestArm(POSITIONS, 0.2, purex.Bernoulli()),
        np.random.default_rng(2),
    )
    closed, exact = Projector(structure), Projector(structure, "constraints")
    for _ in range(100):
        mu, weights, answer = (
            rng.integers(0, 5, 5) / 4,
            rng.integers(1, 50, 5),
            int(rng.integers(5)),
        )
        for projector in (closed, exact):
            projector.load(answer)
            projector.set_inputs(weights, mu)
        assert closed.solve(0).value <= (found := exact.solve(0)).value * (1 + 1e-6)
        reach = 0.2 * np.abs(POSITIONS[:, None] - POSITIONS).max(axis=2)
        assert (np.abs(found.point[:, None] - found.point) <= reach + 1e-5).all()


def test_dueling_pieces_give_the_distance_to_the_nearest_wrong_order():
    structure, rng = purex.DuelingTopM(5, 2), np.random.default_rng(3)
    pairs = np.array(list(itertools.combinations(range(5), 2)))
    for method in ("auto", "constraints") * 5:
        rank, weights = rng.permutation(5), rng.random(10)
        mu = 0.5 + np.sign(rank[pairs[:, 1]] - rank[pairs[:, 0]]) * rng.uniform(0.01, 0.5, 10)
        costs, answer = weights * structure.family.divergence(mu, 0.5), structure.answer(mu)
        assert answer == tuple(np.flatnonzero(rank < 2))
        nearest = min(
            costs[(other[pairs[:, 0]] < other[pairs[:, 1]]) != (mu > 0.5)].sum()
            for other in map(np.array, itertools.permutations(range(5)))
            if tuple(np.flatnonzero(other < 2)) != answer
        )
        projector = Projector(structure, method)
        assert projector.load(answer) == 6
        projector.set_inputs(weights, mu)
        assert min(projector.solve(j).value for j in range(6)) == pytest.approx(nearest)


def test_minimize_and_epsilon():
    mu = np.array([0.5, 0.2, 0.22, 0.9])
    lowest = purex.BestArm(4, minimize=True, epsilon=0.05)
    assert lowest.answer(mu) == 1 and [lowest.is_correct(k, mu) for k in range(4)] == [0, 1, 1, 0]
    below = purex.Threshold(4, 0.21, minimize=True, epsilon=0.05)
    assert (
        below.answer(mu) == (1,) and below.is_correct((2,), mu) and not below.is_correct((0,), mu)
    )
    top = purex.TopM(4, 3, epsilon=0.05)
    assert top.answer(mu) == (0, 2, 3) and top.is_correct((0, 1, 3), mu)
    assert not top.is_correct((1, 2, 3), mu)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: purex.BestArm(1), "at least 2 arms"),
        (lambda: purex.BestArm(2.5), "whole number"),
        (lambda: purex.BestArm(10**6), "at most 100,000"),
        (lambda: purex.BestArm(2, "bernoulli"), "such as purex.Bernoulli"),
        (lambda: purex.BestArm(2, epsilon=-1), "at least 0"),
        (lambda: purex.BestArm(2, minimize="no"), "true or false"),
        (lambda: purex.BestArm(2, purex.Exponential(), epsilon=0.1), "not convex"),
        (lambda: purex.BestArm(3, purex.Gaussian([1, 2])), "2 variances for 3 arms"),
        (lambda: purex.TopM(3, 3), "at most 2"),
        (lambda: purex.TopM(100_000, 500), "5,000,000 pieces"),
        (lambda: purex.Threshold(3, 1.5, purex.Bernoulli()), "strictly between 0 and 1"),
        (lambda: purex.LinearBestArm([[1, 0], [0]]), "table of numbers"),
        (lambda: purex.LinearBestArm(FEATURES, family=purex.Bernoulli()), "need Gaussian"),
        (lambda: purex.LinearBestArm(FEATURES, items=[[1], [2]]), "items have 1 features"),
        (lambda: purex.LipschitzBestArm([0, 0, 1], 1), "same position"),
        (lambda: purex.LipschitzBestArm([0, 1], 1, purex.Exponential()), "not convex"),
        (lambda: purex.make("linear-best-arm", 4, features=FEATURES), "5 arms, not 4"),
        (lambda: purex.Gaussian(0), "positive"),
        (lambda: purex.Bounded(1, 1), "below high"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(purex.InputError, match=message):
        make()
