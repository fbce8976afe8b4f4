import pytest
from purex_best_set import BestSet

import purex
from purex.testing import parametrize_with_checks

SETS = [[0, 1], [1, 2], [0, 2, 3]]


@parametrize_with_checks([BestSet(4, SETS, purex.Bernoulli())], effort=0.3)
def test_contract(structure, check):
    check(structure)


def test_two_sets_need_only_the_arms_in_which_they_differ():
    bound = purex.lower_bound(BestSet(4, [[0, 1], [1, 2, 3]]), [0.2, 5, 0.3, 0.4])
    assert bound.answer == 1
    assert bound.characteristic_time == pytest.approx(2 * 3**2 / 0.5**2, rel=1e-6)


def test_runs_find_the_best_set():
    runs = purex.simulate(purex.make("best-set", 4, sets=SETS), [0, 1, 1, -0.5], runs=20, seed=0)
    assert runs.decided.all() and runs.correct.all()


@pytest.mark.parametrize(
    "sets", [[[0]], [0, 1], [[0], [4]], [[0, 0], [1]], [[0, 1], [1, 0]], [[0.0], [1]], "ab"]
)
def test_bad_sets_are_refused(sets):
    with pytest.raises(purex.InputError):
        BestSet(4, sets)
