"""The Pareto set, the safe best arm and the cheapest good arm, against their definitions."""

import itertools
import math

import numpy as np
import pytest

import purex
from purex.projection.projector import Projector

GAUSSIAN, BERNOULLI, POISSON = purex.Gaussian(2), purex.Bernoulli(), purex.Poisson()
STRUCTURES = {
    "pareto": lambda: purex.ParetoSet(4, 2, purex.Gaussian([1, 2, 3, 1, 0.5, 1, 4, 2])),
    "pareto bernoulli": lambda: purex.ParetoSet(3, 3, BERNOULLI, minimize=[True, False, True]),
    "pareto exponential": lambda: purex.ParetoSet(3, 2, purex.Exponential(), minimize=True),
    "pareto epsilon": lambda: purex.ParetoSet(
        4, 2, BERNOULLI, epsilon=[0.1, 0.25], minimize=[False, True]
    ),
    "pareto poisson": lambda: purex.ParetoSet(3, 2, POISSON, epsilon=0.1, minimize=[False, True]),
    "pareto by objective": lambda: purex.ParetoSet(3, 2, [BERNOULLI, GAUSSIAN], epsilon=0.1),
    "pareto by arm": lambda: purex.ParetoSet(
        3, 2, [BERNOULLI, POISSON, GAUSSIAN] * 2, minimize=[False, True]
    ),
    "safe": lambda: purex.SafeBestArm(3, 0.5, BERNOULLI),
    "cheapest": lambda: purex.CheapestGoodArm([3, 1, 2, 1, 5], 0.25, GAUSSIAN),
    "cheapest bernoulli": lambda: purex.CheapestGoodArm([4, 1, 2, 3], 0.1, BERNOULLI),
    "cheapest lowest": lambda: purex.CheapestGoodArm([4, 1, 2, 3], 0.1, POISSON, minimize=True),
}


def values_of(structure, answer, weights, mu):
    """Each piece's value, by its label."""
    projector = Projector(structure)
    count = projector.load(answer)
    projector.set_inputs(weights, mu)
    return {projector.labels()[piece]: projector.solve(piece).value for piece in range(count)}


@pytest.mark.parametrize("name", STRUCTURES)
def test_closed_forms_agree_with_the_constraints(name):
    structure, rng = STRUCTURES[name](), np.random.default_rng(0)
    closed, solved = Projector(structure), Projector(structure, "constraints")
    assert closed.closed_form is not None
    answer = structure.answer(rng.random(structure.n_arms))
    for case in range(12):
        mu = rng.uniform(0.02, 0.98, structure.n_arms)
        if case % 2 and structure.family.integral:
            mu[rng.permutation(structure.n_arms)[:2]] = 0, 1
        weights = 10 ** rng.uniform(-2, 2, structure.n_arms)
        for projector in (closed, solved):
            count = projector.load(answer)
            projector.set_inputs(weights, mu)
        for piece in range(count):
            assert closed.solve(piece).value == pytest.approx(solved.solve(piece).value, rel=1e-5)


@pytest.mark.parametrize("name", STRUCTURES)
def test_an_answer_is_wrong_exactly_in_its_pieces(name):
    structure, rng = STRUCTURES[name](), np.random.default_rng(1)
    projector, ones = Projector(structure), np.ones(structure.n_arms)
    for case in range(30):
        # Half the models are on a coarse grid, for its ties. An answer may be right on a boundary.
        has_ties = case % 2
        mu = rng.integers(1, 4, len(ones)) / 4 if has_ties else rng.random(len(ones))
        projector.set_inputs(ones, mu)
        assert structure.is_correct(structure.answer(mu), mu)
        assert structure.answer(mu) in list(structure.answers())
        for answer in structure.answers():
            is_held = any(projector.solve(j).value == 0 for j in range(projector.load(answer)))
            is_wrong = not structure.is_correct(answer, mu)
            assert is_held >= is_wrong if has_ties else is_held == is_wrong


@pytest.mark.parametrize(
    "structure",
    [
        purex.ParetoSet(6, 3),
        purex.ParetoSet(4, 3),
        purex.ParetoSet(6, 3, BERNOULLI, epsilon=[0.1, 0, 0.05], minimize=[True, False, False]),
    ],
)
def test_the_search_finds_exactly_the_pieces_under_the_limit(structure):
    rng, n = np.random.default_rng(2), structure.n_arms
    for case in range(12):
        mu, weights = rng.random(n), rng.random(n) * (rng.random(n) > 0.1 * (case % 3))
        answer = structure.answer(mu if case % 4 else rng.random(n))
        values = values_of(structure, answer, weights, mu)
        least = min(values.values())
        for limit in (0.5 * least, 1.05 * least + 1e-6, 5 * least + 1e-3, math.inf):
            found = list(structure.pieces_within(answer, weights, mu, limit))
            assert sorted(found) == sorted(j for j, value in values.items() if value < limit)
            assert not found or values[found[0]] == pytest.approx(least)


def test_pieces_on_demand_use_the_closed_form():
    listed, on_demand = purex.ParetoSet(6, 3), purex.ParetoSet(6, 3)
    on_demand.pieces_are_few = False
    rng = np.random.default_rng(3)
    projector = Projector(on_demand)
    assert projector.on_demand and not Projector(listed).on_demand
    for _ in range(10):
        mu, weights = rng.random(18), rng.random(18)
        values = values_of(listed, listed.answer(mu), weights, mu)
        projector.load(listed.answer(mu))
        projector.set_inputs(weights, mu)
        count = projector.generate(projector.in_domain)
        assert projector.kinds() == {"compiled closed form": count}
        found = {projector.labels()[j]: projector.solve(j).value for j in range(count)}
        assert found.items() <= values.items() and min(found.values()) == min(values.values())


def test_a_piece_with_a_billion_twins_is_found_without_them():
    # The outsider is 0.2 behind member 0, and ahead of each of the others on two objectives.
    others = [[-1 - k, -40 + k, 5] for k in range(30)]
    mu = np.ravel([[1, 1, 1], *others, [0.8, 0.8, 0.8]]).astype(float)
    structure = purex.ParetoSet(32, 3)
    projector = Projector(structure)
    projector.load(structure.answer(mu))
    projector.set_inputs(np.ones(96), mu)
    count = projector.generate(projector.in_domain)
    assert count < 300
    assert min(projector.solve(j).value for j in range(count)) == pytest.approx(0.2**2 / 4)


def test_setting_outsiders_against_members_alone_gives_the_same_least_value():
    shared, plain = purex.ParetoSet(4, 3), purex.ParetoSet(4, 3)
    plain._shares_pieces = False
    assert shared.closed_form().shared_pieces == 4 and plain.closed_form().shared_pieces is None
    for mu, weights in np.random.default_rng(5).random((30, 2, 12)):
        answer = shared.answer(mu)
        first, second = (min(values_of(s, answer, weights, mu).values()) for s in (shared, plain))
        assert first == pytest.approx(second)


def test_a_set_with_too_many_answers_to_list_has_a_bound_and_runs():
    structure = purex.ParetoSet(17, 2, epsilon=0.1)
    mu = np.ravel([[4, 0], [0, 4], *([-2 - k, -2] for k in range(15))])
    assert structure.answers() is None and not structure.pieces_are_few
    assert purex.lower_bound(structure, mu).answer == (0, 1)
    runs = purex.simulate(structure, mu, runs=2, seed=0)
    assert runs.decided.all() and runs.correct.all()


def test_the_pareto_set_is_what_no_item_beats():
    structure = purex.ParetoSet(7, 3, minimize=[False, True, False])
    for table in np.random.default_rng(4).integers(0, 4, (50, 7, 3)).tolist():
        beaten = {
            j
            for (_, a), (j, b) in itertools.product(enumerate(table), repeat=2)
            if a[0] > b[0] and a[1] < b[1] and a[2] > b[2]
        }
        assert structure.answer(np.ravel(table)) == tuple(sorted(set(range(7)) - beaten))


def test_tolerances_ties_and_no_answer():
    near = purex.ParetoSet(3, 2, epsilon=[0.1, 0.2])
    mu = [1.0, 0.0, 0.95, 0.15, 0.0, 1.0]
    right = [answer for answer in near.answers() if near.is_correct(answer, mu)]
    assert right == [(0, 2), (1, 2), (0, 1, 2)]
    safe = purex.SafeBestArm(3, 0.5)
    tied = [1, 0.5, 1, 0.2, 2, 0.6]
    assert [answer for answer in safe.answers() if safe.is_correct(answer, tied)] == [0, 1]
    assert safe.describe(None, "abcdef") == "no item is within the cap of 0.5"
    cheapest = purex.CheapestGoodArm([1, 1, 5, 0], 0.1)
    assert cheapest.candidates([0.92, 0.95, 1.0, 0.5]) == [1, 0]
    assert cheapest.candidates([0.85, 0.89, 1.0, 0.5]) == [2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: purex.ParetoSet(1, 2), "at least 2 items"),
        (lambda: purex.ParetoSet(3, 1), "n_objectives must be at least 2"),
        (lambda: purex.ParetoSet(5_000, 2), "at most 1,000 items"),
        (lambda: purex.ParetoSet(3, 2, epsilon=[0.1]), "one for each of the 2 objectives"),
        (lambda: purex.ParetoSet(3, 2, epsilon=[0.1, -1]), "at least 0"),
        (lambda: purex.ParetoSet(3, 2, minimize="no"), "true or false"),
        (lambda: purex.ParetoSet(3, 2, independent=1), "true or false"),
        (lambda: purex.ParetoSet(3, 2, [BERNOULLI] * 3), "a list of 2 .* or a list of 6"),
        (lambda: purex.ParetoSet(3, 2, purex.Exponential(), epsilon=0.1), "not convex"),
        (lambda: purex.ParetoSet(2, 2, [purex.Exponential(), *[POISSON] * 3]), "only some items"),
        (lambda: purex.SafeBestArm(3, 1.5, [GAUSSIAN, BERNOULLI]), "strictly between 0 and 1"),
        (lambda: purex.CheapestGoodArm([1], 0.1), "at least 2 arms"),
        (lambda: purex.CheapestGoodArm([1, math.nan], 0.1), "prices must be finite"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(purex.InputError, match=message):
        make()


@pytest.mark.parametrize("family", [GAUSSIAN, BERNOULLI])
@pytest.mark.parametrize("weight", [1e6, 1e12, 1e20])
def test_a_rival_that_is_left_behind_does_not_count_however_heavy(family, weight):
    structure = purex.CheapestGoodArm([3, 2, 1], 0.05, family)
    for middle in np.linspace(0.2, 0.45, 20):
        light, heavy = (
            values_of(structure, 0, [1, each, 1], [0.9, middle, 0.1])["is good", 2]
            for each in (0, weight)
        )
        assert heavy == pytest.approx(light, rel=1e-9)
