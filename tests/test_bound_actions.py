"""T* with costs, actions and several right answers, and the bounds that follow from it."""

import itertools
import json
import math

import cvxpy as cp
import numpy as np
import pytest
from problems import SHARED
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import norm
from several_answers import AnyGood
from with_actions import Cascade, Listed, PooledCascade, PooledSubsets

import purex
from purex.bound import fewest_samples
from purex.bound.information import least_spent
from purex.files.problem import build_problem


def best_arm_time(means, yields):
    """T* for unit Gaussians by a cone program, given each action's rewards for a unit of cost."""
    means, best = np.array(means), int(np.argmax(means))
    spent = cp.Variable(len(yields), nonneg=True)
    variances = cp.inv_pos(spent @ yields)
    gaps = means[best] - means
    pieces = [variances[best] + variances[k] <= gaps[k] ** 2 / 2 for k in np.flatnonzero(gaps)]
    return cp.Problem(cp.Minimize(cp.sum(spent)), pieces).solve(solver="CLARABEL")


def reveals(structure):
    return np.array([np.isin(range(structure.n_arms), arms) for arms in structure.actions()]) * 1.0


@pytest.mark.parametrize("place", range(7))
def test_matches_the_reference(place):
    if not (path := SHARED / "action-times.json").exists():
        pytest.skip("no reference figures here")
    entry = json.loads(path.read_text())[place]
    problem = build_problem(entry["problem"])
    bound = purex.lower_bound(problem.structure, problem.truth, costs=problem.costs)
    assert bound.characteristic_time == pytest.approx(entry["characteristic_time"], rel=1e-5)


def test_costs_give_a_bound_on_cost_and_another_on_pulls():
    means, costs = [0.85, 1, 0.8, 0.7], np.array([1, 25, 1, 4])
    bound = purex.lower_bound(purex.BestArm(4), means, costs=costs)
    free = purex.lower_bound(purex.BestArm(4), means)
    assert bound.characteristic_time == pytest.approx(3406.199, rel=1e-6)
    assert bound.cost == pytest.approx(fewest_samples(bound.characteristic_time, 0.01))
    assert bound.samples == pytest.approx(free.samples) and free.cost == free.samples
    # The allocation is of pulls: T* buys just enough of them.
    pulls = bound.allocation * bound.characteristic_time / (bound.allocation @ costs)
    values = [(1 - means[k]) ** 2 / 2 / (1 / pulls[1] + 1 / pulls[k]) for k in (0, 2, 3)]
    assert min(values) == pytest.approx(1) and bound.allocation.sum() == pytest.approx(1)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_cost_does_not_matter(unit):
    costs = unit * np.array([10, 1, 0.1])
    bound = purex.lower_bound(purex.BestArm(3, purex.Bernoulli()), [0.21, 0.3, 0.2], costs=costs)
    assert bound.characteristic_time / unit == pytest.approx(829.7673, rel=1e-6)


@pytest.mark.parametrize("n_sets", [12, 700])
def test_listed_actions_match_a_cone_program(n_sets):
    rng = np.random.default_rng(0)
    sets = [[k] for k in range(9)] + [rng.choice(9, 3, replace=False) for _ in range(n_sets - 9)]
    structure, means, costs = Listed(sets), rng.normal(size=9), rng.uniform(1, 3, n_sets)
    bound = purex.lower_bound(structure, means, costs=costs)
    expected = best_arm_time(means, reveals(structure) / costs[:, None])
    assert bound.characteristic_time == pytest.approx(expected, rel=1e-5)
    assert bound.actions is None and len(bound.allocation) == n_sets


def test_actions_on_demand_are_all_covered():
    structure, means = PooledSubsets(12, 4), np.linspace(0, 1, 12)
    bound = purex.lower_bound(structure, means)
    expected = best_arm_time(means, reveals(structure))
    assert bound.characteristic_time == pytest.approx(expected, rel=1e-5)
    used = best_arm_time(means, reveals(structure)[bound.actions])
    assert used == pytest.approx(expected, rel=1e-5) and len(bound.actions) < 100
    assert bound.allocation.sum() == pytest.approx(1)


def test_a_cascade_on_demand_matches_the_same_one_listed():
    means = np.linspace(0.1, 0.6, 10)
    pooled, listed = (purex.lower_bound(kind(10, 3), means) for kind in (PooledCascade, Cascade))
    assert pooled.characteristic_time == pytest.approx(listed.characteristic_time, rel=2e-6)
    seen = purex.lower_bound(Listed(Cascade(10, 3).sets, purex.Bernoulli()), means)
    assert listed.characteristic_time > 1.1 * seen.characteristic_time


def test_a_best_action_that_is_not_the_best_is_caught():
    class Lazy(PooledSubsets):
        def best_action(self, gains, means):
            is_cover = set(gains.tolist()) <= {0.0, 1.0}
            return super().best_action(gains, means) if is_cover else int(gains.argmax())

    with pytest.raises(purex.StructureError, match="It must return the best"):
        purex.lower_bound(Lazy(12, 4), np.linspace(0, 1, 12))


def test_the_cheapest_right_answer_sets_the_time():
    bound = purex.lower_bound(AnyGood([100, 1, 1]), [1.1, 1, -1])
    assert (bound.answer, bound.n_answers) == (1, 2)
    assert bound.characteristic_time == pytest.approx(2)
    assert 0.9 * fewest_samples(2, 0.01) < bound.samples < fewest_samples(2, 0.01)
    priced = purex.lower_bound(AnyGood([100, 1, 1]), [1.1, 1, -1], costs=[1, 1000, 1])
    assert priced.answer == 0 and priced.characteristic_time == pytest.approx(200 / 1.1**2)


def test_the_bound_for_equally_cheap_answers_has_a_formula():
    p = 0.99 / 5
    expected = 7 * (rel_entr(p, 0.01) + rel_entr(1 - p, 0.99))
    assert least_spent([7.0] * 5, 0.01) == pytest.approx(expected)
    assert least_spent([7.0, math.inf], 0.01) == pytest.approx(
        7 * (rel_entr(0.98, 0.01) + rel_entr(0.02, 0.99))
    )
    assert least_spent([7.0] * 99, 0.01) == 0


def test_a_method_can_beat_the_usual_formula_but_not_the_bound():
    # Two arms of unit variance, within ε of each other. Draw n of each, and name the higher.
    epsilon, delta = 0.1, 0.25
    n = brentq(lambda n: norm.cdf(-epsilon * math.sqrt(n / 2)) - delta, 1, 1e6)
    bound = purex.lower_bound(purex.BestArm(2, epsilon=epsilon), [0, 0], delta)
    assert 0 < bound.samples < 2 * math.ceil(n) < fewest_samples(bound.characteristic_time, delta)


def test_too_many_right_answers_give_no_bound():
    bound = purex.lower_bound(purex.TopM(300, 3, epsilon=1.0), np.linspace(0, 0.5, 300) ** 4 * 15)
    assert not bound.covers_all_answers and bound.samples == bound.cost == 0
    assert "no lower bound follows" in bound.notes[0]


class Unlisted(AnyGood):
    candidates = None

    def answer(self, mu):
        return next((arm for arm in range(self.n_arms) if mu[arm] > 0), None)

    def is_correct(self, answer, mu):
        return max(mu) <= 0 if answer is None else mu[answer] > 0


class WithAnswers(Unlisted):
    def answers(self):
        return [None, *range(self.n_arms)]


def test_a_tolerance_without_candidates():
    unlisted = purex.lower_bound(Unlisted([100, 1, 1]), [1.1, 1, -1])
    assert unlisted.characteristic_time == pytest.approx(2)
    assert unlisted.samples == 0 and not unlisted.covers_all_answers
    alone = purex.lower_bound(Unlisted([100, 1, 1]), [-1, 1, -1])
    assert alone.samples > 0 and "if no other answer is right" in alone.notes[0]
    filtered = purex.lower_bound(WithAnswers([100, 1, 1]), [1.1, 1, -1])
    assert filtered.samples == purex.lower_bound(AnyGood([100, 1, 1]), [1.1, 1, -1]).samples


def test_a_bound_says_when_it_is_only_for_the_worst_case():
    class Dependent(Listed):
        independent = False

    sets = list(itertools.combinations(range(3), 2))
    for structure, is_worst_case in [
        (Dependent(sets), True),
        (Listed(sets), False),
        (purex.BestArm(3, purex.Bounded()), True),
        (purex.BestArm(3, purex.Bernoulli()), False),
    ]:
        bound = purex.lower_bound(structure, [0.2, 0.5, 0.4])
        assert bound.is_worst_case == is_worst_case == bool(bound.notes)
